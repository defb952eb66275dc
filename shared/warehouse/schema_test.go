package warehouse_test

import (
	"fmt"
	"hash/crc32"
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/warehouse/duck"
)

func TestKeysWidenInTheTableAndItsTombstones(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		old := w.another(nil)
		must(old.Apply(t.Context(), w.with(pg(cdc.Create, 10, 1, "v", nil), pg(cdc.Delete, 20, 2))))(t)
		w.apply(pg(cdc.Create, 30, "x", "v", 5))
		must(old.Apply(t.Context(), w.with(pg(cdc.Create, 15, 2, "v", 6), pg(cdc.Update, 40, 1, "v", 7))))(t)
		w.expect("SELECT id, typeof(id), v + 1 FROM shop.orders", "1|VARCHAR|8", "x|VARCHAR|6")
		w.expect("SELECT id, typeof(id) FROM shop._skippr_tombstones_orders", "2|VARCHAR")
	})
}

func TestAChangeOfKeyColumnsStops(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"))
	change := pg(cdc.Create, 20, 1, "v", "b")
	change.Key = fields("id", 1, "v", "b")
	w.refuses(`key: ["id"]`, change)
}

func TestACompositeKeyMayHaveANullPart(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	keyed := func(c cdc.Change, key ...any) cdc.Change { c.Key = fields(key...); return c }
	w.apply(keyed(pg(cdc.Create, 10, 1, "v", "a"), "id", 1, "part", nil),
		keyed(pg(cdc.Create, 20, 1, "v", "b"), "id", 1, "part", ""))
	w.apply(keyed(pg(cdc.Update, 30, 1, "v", "c"), "part", nil, "id", 1))
	w.expect("SELECT part, v FROM shop.orders", "NULL|c", "|b")
}

func TestDeclaredTypesHoldAgainstData(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	money := value.DecimalType(4, 2)
	w.batch.Options.Declared = map[string]value.Type{"v": money}
	w.apply(pg(cdc.Create, 10, 1, "v", money.Of("1.50")))

	w.batch.Options.Declared = nil // as in a run that forgot its config, where a decimal is base64
	if got := w.apply(pg(cdc.Create, 20, 2, "v", "12")); got.DeadLetters != 1 {
		t.Errorf("text in a pinned column gave %+v", got.Counts)
	}
	wider := value.DecimalType(12, 3)
	w.batch.Options.Declared = map[string]value.Type{"v": wider}
	w.apply(pg(cdc.Create, 30, 3, "v", wider.Of("123456.789")))
	w.expect("SELECT id, v, typeof(v) FROM shop.orders", "1|1.500|DECIMAL(12,3)", "3|123456.789|DECIMAL(12,3)")

	w.batch.Options.Declared = map[string]value.Type{"v": value.Date.Type()}
	w.refuses("Declare a wider type", pg(cdc.Create, 40, 4, "v", value.Date.Of("2026-01-01")))
}

func TestAnyNameStaysText(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		w.batch.Table, w.batch.Options.History = cdc.TableName{Schema: "warehouse", Name: `a"; DROP TABLE x; -- %s ? $1`}, true
		names := []string{"Name", "name", "", "_skippr_order_token", `q"'%d ? $1`, "t", "s", "e", "staged", "c0", "rowid", "é世🦆"}
		var first, second []any
		for i, name := range names {
			first, second = append(first, name, i), append(second, name, unsent)
		}
		w.apply(pg(cdc.Create, 10, 1, first...))
		w.apply(pg(cdc.Update, 20, 1, second...), pg(cdc.Delete, 30, 2))
		suffix := func(name string) string { return fmt.Sprintf("%04x", uint16(crc32.ChecksumIEEE([]byte(name)))) }
		columns := fmt.Sprintf(
			`"Name", name_%s, _%s, source_skippr_order_token_%s, "q""'%%d ? $1", t, s, e, staged, c0, "rowid", "é世🦆"`,
			suffix("name"), suffix(""), suffix("_skippr_order_token"))
		catalog := w.sql("SELECT current_database()")[0]
		w.expect(`SELECT `+columns+` FROM `+catalog+`.warehouse."a""; DROP TABLE x; -- %s ? $1"`, "0|1|2|3|4|5|6|7|8|9|10|11")
	})
}

func TestFieldsPastTheColumnLimitShareOneColumn(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.batch.Options.MaxColumns = 2
	w.apply(pg(cdc.Create, 10, 1, "v", "a", "x", 1, "y\"", "two", "z", value.JSON.Of("[3]")), pg(cdc.Create, 20, 2, "v", "b"))
	w.expect("SELECT id, v, _skippr_overflow FROM shop.orders", `1|a|{"x":1,"y\"":"two","z":[3]}`, "2|b|NULL")
}

func TestATableHasOneOwner(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.sql("CREATE SCHEMA shop; CREATE TABLE shop.ORDERS AS SELECT 7 AS id, 'mine' AS v")
	w.refuses("Pintail did not create it", pg(cdc.Create, 10, 1, "v", "a"))
	w.expect(orders, "7|mine")

	w.sql("DROP TABLE shop.orders")
	w.apply(pg(cdc.Create, 10, 1, "v", "a"))
	w.batch.Source, w.batch.Table.Name = "other", "Orders"
	w.refuses("both resolve", pg(cdc.Create, 20, 2, "v", "b"))
	w.batch.Table.Name = "_skippr_tombstones_orders"
	w.refuses("another `table`", pg(cdc.Create, 20, 2, "v", "b"))
}

func TestADroppedTableStartsOver(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	create := w.in(0, pg(cdc.Create, 10, 1, "v", "a"))
	w.apply(create, pg(cdc.Delete, 20, 2))
	w.sql("DROP TABLE shop.orders")
	if got := w.apply(pg(cdc.Create, 30, 3, "v", "c")); got.Incomplete == "" {
		t.Error("the new table is not marked incomplete")
	}
	if got := w.apply(create); got.Incomplete != "" {
		t.Errorf("after a replay from the start: %s", got.Incomplete)
	}
	w.expect(orders, "1|a", "3|c")
	w.expect(tombstones)
}

func TestANewerFormatIsRefused(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	must(0, w.Init(t.Context()))(t)
	w.sql("UPDATE _skippr.format SET version = version + 1")
	expectStop(t, w.another(nil).Init(t.Context()), "upgrade Pintail")
}
