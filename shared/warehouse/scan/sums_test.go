package scan_test

import (
	"slices"
	"testing"

	"pintail/shared/cdc/value"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/scan"
	"pintail/tests/kit/warehousetest"
)

func TestTheWarehouseSumsRowsAsTheirValuesDo(t *testing.T) {
	w, entry := warehousetest.Numbered(t, 20_000)
	held := &entry.State.Schema
	held.Columns = held.Columns[:1:1]
	for name, c := range map[string]struct{ declared, values string }{
		"bytes":  {"BLOB", "encode(id || 'é')"},
		"price":  {"DECIMAL(9,2)", "id / 4"},
		"ratio":  {"DOUBLE", "id * 1e15"},
		"seen":   {"TIMESTAMPTZ", "make_timestamptz(id * 1000::BIGINT)"},
		"tags":   {"VARCHAR[]", "['a\"', NULL]"},
		"zeroed": {"DOUBLE", "0"},
		"note":   {"VARCHAR", "CASE WHEN id = 7 THEN 'x' ELSE '' END"},
	} {
		kind, err := value.ParseType(c.declared)
		must(t, err)
		held.Columns = append(held.Columns, schema.Column{Field: name, Name: name, Type: kind})
		warehousetest.Rows(t, w, "ALTER TABLE shop.orders ADD "+name+" "+c.declared)
		warehousetest.Rows(t, w, "UPDATE shop.orders SET "+name+" = "+c.values+" WHERE id % 3 > 0")
	}
	warehousetest.Rows(t, w, "INSERT INTO shop.orders (id) VALUES (NULL), (-5)")
	rows, err := scan.Newest(t.Context(), w, entry, 30_000)
	must(t, err)
	for _, key := range [][]string{{"id"}, {"id", "bytes"}, {}} {
		held.Key = key
		layout, want := checksum.NewLayout(*held, func(string) bool { return true }, 1<<20), &checksum.Sums{}
		noted := 0
		for _, row := range rows {
			bucket, digest := layout.Of(row.Fields, false)
			want.Add(bucket, checksum.Sum{Rows: 1, Digests: digest})
			if value.Of(row.Fields, "note").Text == "x" {
				noted = bucket
			}
		}
		got, err := scan.Sum(t.Context(), w, entry, layout, held.Columns)
		must(t, err)
		if got.Sums != *want {
			t.Errorf("with the key %q, the sums differ", key)
		}
		if got.Rows != int64(len(rows)) || got.Bytes < 50*got.Rows || got.Bytes > 150*got.Rows {
			t.Errorf("with the key %q, %d rows have %d bytes", key, got.Rows, got.Bytes)
		}
		want.Add(noted, checksum.Sum{Rows: 1})
		agreed, _ := want.Compare(&got.Sums)
		valued := slices.Sorted(slices.Values(got.Valued(agreed)))
		if !slices.Equal(valued, []string{"bytes", "id", "price", "ratio", "seen", "tags"}) {
			t.Errorf("with the key %q, the buckets that agree have values in %q", key, valued)
		}
	}
}
