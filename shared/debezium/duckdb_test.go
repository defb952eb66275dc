package debezium_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/warehouse"
)

// checkInDuckDB applies a batch and checks that DuckDB prints each row's last values as the decoder does.
func checkInDuckDB(t *testing.T, w *warehouse.Warehouse, name string, batch cdc.Batch) {
	t.Helper()
	batch.Source, batch.Table = name, cdc.TableName{Schema: "main", Name: name}
	if result, err := w.Apply(t.Context(), batch); err != nil || result.DeadLetters > 0 {
		t.Fatalf("%s: %d dead letters, %v", name, result.DeadLetters, err)
	}
	var columns []string
	for _, f := range batch.Changes[0].Fields {
		switch {
		case f.Type.Is(value.Geometry):
			columns = append(columns,
				fmt.Sprintf(`CASE WHEN %[1]q IS NOT NULL THEN json_object('wkb', %[1]q.wkb::VARCHAR, 'srid', %[1]q.srid) END`, f.Name))
		case f.Type.Dims > 0:
			columns = append(columns, fmt.Sprintf(`to_json(%q::VARCHAR%s)`, f.Name, strings.Repeat("[]", int(f.Type.Dims))))
		case f.Type.Kind == value.Unknown:
			columns = append(columns, "NULL")
		default:
			columns = append(columns, fmt.Sprintf("%q", f.Name))
		}
	}
	rows, err := w.Query(t.Context(), fmt.Sprintf("SELECT %s FROM main.%q", strings.Join(columns, ", "), name))
	if err != nil {
		t.Fatal(err)
	}
	got, want := map[string][]*string{}, map[string][]*string{}
	for _, values := range rows.Values {
		got[*values[0]] = values
	}
	for _, c := range batch.Changes {
		values := make([]*string, len(c.Fields))
		for i, f := range c.Fields {
			if f.Type.Varying() { // which DuckDB pads to its column's scale
				column := f.Type
				for _, other := range batch.Changes {
					column = value.Widen(column, value.Of(other.Fields, f.Name).Type)
				}
				f.Value, _ = value.Fit(f.Value, column.Stored())
			}
			if f.Presence == value.Present {
				values[i] = new(f.Printed())
			}
		}
		want[c.Key[0].Text] = values
	}
	equal(t, got, want)
}

func TestDuckDBPrintsWhatWasDecoded(t *testing.T) {
	w := warehouse.New(warehouse.Options{Target: filepath.Join(t.TempDir(), "test.duckdb")})
	t.Cleanup(func() { _ = w.Close() })
	for capture, tables := range map[string][]string{
		"pg_json":             {"numbers", "texts", "times", "time_edges", "arrays", "shapes", "vectors"},
		"maria_json":          {"numbers", "texts", "time_edges", "shapes"},
		"pg_time_nanoseconds": {"times", "time_edges"},
		"pg_time_structured":  {"times", "time_edges"},
	} {
		for _, table := range tables {
			t.Run(capture+"/"+table, func(t *testing.T) { checkInDuckDB(t, w, capture+"_"+table, decodeCaptured(t, capture, table, "")) })
		}
	}

	var all cdc.Batch // one row, with a column for each case
	for i, c := range valueCases {
		if strings.HasPrefix(c.want, "dead: ") {
			continue
		}
		if batch := c.decode(t); all.Changes == nil {
			all = batch
			all.Changes[0].Layout = nil // which would lack the other cases
		} else {
			all.Changes[0].Fields = append(all.Changes[0].Fields,
				value.Field{Name: fmt.Sprint("v", i), Value: batch.Changes[0].Fields[1].Value})
		}
	}
	checkInDuckDB(t, w, "cases", all)
}
