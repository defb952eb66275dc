package source

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
)

// spelt is a column's type in each kind of server, some of its values, and what a copy of one type holds for them.
type spelt struct {
	postgres, mySQL string
	literals        string
	stored, texts   string
}

const instants = "'2024-02-29 10:20:30';'1969-12-31 23:59:59.25'"

var spellings = []spelt{
	{"bigint", "bigint", "0;-9223372036854775808", "BIGINT", "0;-9223372036854775808"},
	{"bool", "bit(1)", "true;false", "BOOLEAN", "true;false"},
	{"text", "text", "'';'é|~ 🦆'", "VARCHAR", ";é|~ 🦆"},
	{"", "varchar(4) CHARACTER SET latin1", "'é'", "VARCHAR", "é"},
	{"char(3)", "", "'a'", "VARCHAR", "a  "},
	{"numeric(6,2)", "decimal(6,2)", "0.5;-120", "DECIMAL(6,2)", "0.50;-120.00"},
	{"numeric", "", "0.50;120", "DECIMAL(5,2) VARYING", "0.5;120"},
	{"numeric(6,2)", "", "0.5;120", "DOUBLE", "0.5;120.0"},
	{"float8", "double", "0.1;-3", "DOUBLE", "0.1;-3.0"},
	{"float4", "", "0.1;-3", "FLOAT", "0.1;-3.0"},
	{"uuid", "uuid", "'0000000A-0000-1000-8000-000000000001'", "UUID", "0000000a-0000-1000-8000-000000000001"},
	{"bytea", "blob", "'';'é'", "BLOB", ";é"},
	{"bytea", "blob", "'" + strings.Repeat("a", 60) + "'", "VARCHAR", strings.Repeat("YWFh", 20)},
	{"jsonb", "", `'{"a":[1,2]}'`, "JSON", `{"a": [1, 2]}`},
	{"int[]", "", "'{1,NULL}';'{}'", "INTEGER[]", `["1",null];[]`},
	{"date", "date", "'2024-02-29'", "DATE", "2024-02-29"},
	{"date", "date", "'1970-01-11';'1969-12-31'", "INT53", "10;-1"},
	{"time", "", "'10:20:30.5'", "TIME", "10:20:30.5"},
	{"time", "", "'00:00:01.5'", "INT53", "1500"},
	{"timestamp", "datetime(6)", instants, "TIMESTAMP", "2024-02-29 10:20:30;1969-12-31 23:59:59.25"},
	{"timestamp", "datetime(6)", instants, "INT53", "1709202030000000;-750000"},
	{"timestamp", "datetime(3)", instants, "INT53", "1709202030000;-750"},
	{"timestamp", "", "'infinity'", "TIMESTAMP", "infinity"},
	{"timestamptz", "timestamp(6) NULL", "'2024-02-29 10:20:30.25'", "TIMESTAMPTZ", "2024-02-29 10:20:30.25+00"},
	{"timestamptz", "", "'2024-02-29 10:20:30'", "VARCHAR", "2024-02-29T10:20:30.000000Z"},
	{"", "timestamp NULL", "'2024-02-29 10:20:30'", "VARCHAR", "2024-02-29T10:20:30Z"},
}

func (s surveyed) testSums(t *testing.T) {
	for n, c := range spellings {
		declared := map[bool]string{true: c.postgres, false: c.mySQL}[s.postgres]
		if declared == "" {
			continue
		}
		t.Run(declared+" as "+c.stored, func(t *testing.T) {
			var stored value.Type
			must(t, stored.UnmarshalText([]byte(c.stored)))
			name, texts := fmt.Sprint("summed", n), strings.Split(c.texts, ";")
			s.run(t, "CREATE TABLE @ (id int PRIMARY KEY, c "+declared+", later int); INSERT INTO @ (id) VALUES (-1)", name)
			rows := [][]value.Field{{{Name: "id", Value: value.Integer.Of("-1")}}}
			for id, literal := range strings.Split(c.literals, ";") {
				s.run(t, fmt.Sprintf("INSERT INTO @ (id, c) VALUES (%d, %s)", id, literal), name)
				rows = append(rows,
					[]value.Field{{Name: "id", Value: value.Integer.Of(strconv.Itoa(id))}, {Name: "c", Value: stored.Of(texts[id])}})
			}
			for _, key := range [][]string{{"id"}, {"id", "c"}} {
				columns := []schema.Column{{Field: "id", Name: "id", Type: value.Integer.Type()}, {Field: "c", Name: "c", Type: stored}}
				summer, want := s.summer(t, name, schema.State{Key: key, Columns: columns}, rows)
				expectSums(t, summer, want, 0)
				s.run(t, "UPDATE @ SET later = 0 WHERE id = 0", name)
				expectSums(t, summer, want, 1)
				s.run(t, "UPDATE @ SET later = NULL", name)
			}
		})
	}
	t.Run("keys that are not quite integers", s.testOddKeys)
	t.Run("more columns than a function takes", s.testWideSums)
}

func (s surveyed) testOddKeys(t *testing.T) {
	kinds := map[string]bool{"bigint unsigned": true, "decimal(9,0)": true, "decimal(9,1)": false}
	if s.postgres {
		kinds = map[string]bool{"numeric(9)": true, "numeric": false, "oid": false}
	}
	held := schema.State{Key: []string{"id"}, Columns: []schema.Column{{Field: "id", Name: "id", Type: value.BigInt.Type()}}}
	for declared, sums := range kinds {
		s.run(t, "CREATE TABLE @ (id "+declared+" PRIMARY KEY); INSERT INTO @ VALUES (9000)", "summed_odd")
		summer, want := s.summer(t, "summed_odd", held, [][]value.Field{{{Name: "id", Value: value.BigInt.Of("9000")}}})
		expect(t, "the source sums a key of "+declared, summer != nil, sums)
		if summer != nil {
			expectSums(t, summer, want, 0)
		}
		s.run(t, "DROP TABLE @", "summed_odd")
	}
}

func (s surveyed) testWideSums(t *testing.T) {
	var held schema.State
	var row []value.Field
	var definitions []string
	for n := range 250 {
		name := fmt.Sprint("c", n)
		held.Columns = append(held.Columns, schema.Column{Field: name, Name: name, Type: value.Integer.Type()})
		row = append(row, value.Field{Name: name, Value: value.Integer.Of(strconv.Itoa(n))})
		definitions = append(definitions, fmt.Sprint(name, " int NOT NULL DEFAULT ", n))
	}
	held.Key = []string{"c0"}
	s.run(t, "CREATE TABLE @ ("+strings.Join(definitions, ", ")+"); INSERT INTO @ (c0) VALUES (0)", "summed_wide")
	summer, want := s.summer(t, "summed_wide", held, [][]value.Field{row})
	expectSums(t, summer, want, 0)
	s.run(t, "UPDATE @ SET c249 = 0", "summed_wide")
	expectSums(t, summer, want, 1)
}

// summer returns that of a table whose copy has some rows, and the sums of those.
func (s surveyed) summer(t *testing.T, name string, held schema.State, rows [][]value.Field) (*Summer, *checksum.Sums) {
	t.Helper()
	db := s.open(t)
	catalog, err := db.Catalog(t.Context(), s.schema, name)
	must(t, err)
	table, err := db.Table(catalog, held, config.Table{}, func(string) bool { return false })
	must(t, err)
	must(t, table.Calibrate(t.Context(), func([][]value.Value) ([][]value.Field, error) { return rows, nil }))
	layout, sums := checksum.NewLayout(held, table.Reads, 1<<20), &checksum.Sums{}
	for _, row := range rows {
		bucket, digest := layout.Of(row, false)
		sums.Add(bucket, checksum.Sum{Rows: 1, Digests: digest})
	}
	summer, err := table.Summer(t.Context(), layout)
	must(t, err)
	return summer, sums
}

// expectSums checks how many rows are in buckets that disagree, and that stretches add up to the whole.
func expectSums(t *testing.T, summer *Summer, want *checksum.Sums, differing int) {
	t.Helper()
	if summer == nil {
		t.Fatal("the source cannot sum its rows")
	}
	whole, stretched := &checksum.Sums{}, &checksum.Sums{}
	must(t, summer.All(t.Context(), whole))
	for after, first := Bookmark(nil), true; first || after != nil; first = false {
		var err error
		after, err = summer.Stretch(t.Context(), after, 2, stretched)
		must(t, err)
	}
	expect(t, "stretches add up to the whole", *whole == *stretched, true)
	agreed, _ := whole.Compare(want)
	expect(t, "buckets that disagree", len(agreed.Others()), differing)
	if differing > 0 {
		read := 0
		must(t, summer.Outside(agreed).Walk(t.Context(), nil, func(Row) error { read++; return nil }))
		expect(t, "rows read", read, differing)
	}
}
