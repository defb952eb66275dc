package warehouse_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/warehouse/duck"
	"pintail/tests/kit/messages"
	"pintail/tests/kit/warehousetest"
)

const releasedColumns = "format2_columns"

// load applies messages as under one config, which masks one of the tables.
func (w *world) load(name, settings string, offset int64, all ...messages.Message) cdc.Result {
	batch := w.decode(name, settings, offset, all...)
	batch.Options.Config = cdc.ConfigMasks
	return must(w.Apply(w.t.Context(), batch))(w.t)
}

// expectAsToday compares a migrated warehouse with one that today's code has loaded from the same records.
func (w *world) expectAsToday() {
	today := newWorld(w.t, duck.StageParquet)
	for _, story := range messages.ColumnStories() {
		today.load(story.Table, story.Settings, 0, story.Messages...)
	}
	for name := range strings.FieldsSeq("prices prices_all prices_history docs docs_all docs_history mixed strings flat") {
		const values = "SELECT COLUMNS(lambda c: c NOT LIKE '_skippr%' OR c IN ('_skippr_key', '_skippr_overflow')) FROM shop_public."
		for _, query := range []string{values + name, "SELECT column_name, column_type FROM (DESCRIBE " + values + name + ")"} {
			w.expect(query, today.sql(query)...)
		}
	}
}

func TestFormat2GetsTodaysColumnsAndValues(t *testing.T) {
	w := unpacked(t, releasedColumns)
	const tokens = "SELECT _skippr_key, _skippr_order_token, _skippr_synced_at FROM shop_public.docs"
	before := w.sql(tokens)
	w.expect("SELECT count(*) FROM shop_public.docs_all WHERE contains(json || _skippr_overflow, '$numberDecimal')", "2")
	must(0, w.Init(t.Context()))(t)
	w.expectAsToday()
	w.expect(tokens, before...)
	w.expect("SELECT typeof(id), typeof(v), typeof(unset), typeof(fixed) FROM shop_public.prices",
		"DECIMAL(38,9)|DECIMAL(38,9)|DECIMAL(38,9)|DECIMAL(5,2)")
	w.expect(tableHealth, "prices|ok", "docs|ok", "flat|ok", "mixed|suspect", "strings|suspect", "full|suspect")

	// The keys still find their rows and tombstones.
	prices := messages.ColumnStories()[0]
	w.load(prices.Table, prices.Settings, 3, prices.Messages[:2]...)
	w.expect("SELECT id FROM shop_public.prices", "1.000000000")
	// Columns that ids had used up are free for a real field, and go on being filled.
	w.load("full", "flatten: 1, max_columns: 3", 2, messages.Mongo("u", 3, 2, `"real": 1, "a": {"1": 5}`))
	w.expect(`SELECT "real", "a.1", _skippr_overflow FROM shop_public."full" WHERE _id = 2`, "1|5|NULL")
}

func TestAMigrationOfColumnsOutlastsACrash(t *testing.T) {
	w := unpacked(t, releasedColumns)
	killed := w.another(func(statement string, run func() error) error {
		if statement == "COMMIT" {
			return errors.New("killed")
		}
		return run()
	})
	if killed.Init(t.Context()) == nil {
		t.Fatal("it was not killed")
	}
	w.expect("SELECT typeof(v), (SELECT version FROM _skippr.format) FROM shop_public.prices", "DECIMAL(5,2)|2")

	must(0, w.Init(t.Context()))(t)
	w.crash()
	w.expectAsToday()

	nan := messages.Postgres("c", 40, messages.Row("id", "3", "v", "NaN", "unset", nil, "fixed", nil))
	numeric := messages.Numeric
	w.load("prices", "", 3, nan.WithSchema("id", numeric, "v", numeric, "unset", numeric, "fixed", messages.Decimal(5, 2)))
	w.crash()
	w.expect("SELECT v FROM shop_public.prices", "999", "NaN")
}

// crash goes on with a copy of the file whose last commits are only in its log.
func (w *world) crash() {
	file := warehousetest.File(w.t)
	for _, suffix := range []string{"", ".wal"} {
		must(0, os.WriteFile(file+suffix, must(os.ReadFile(w.options.Target+suffix))(w.t), 0o600))(w.t)
	}
	w.options.Target = file
	w.Warehouse = w.another(nil)
}

func TestATableThatWasChangedByHandHoldsUpNoMigration(t *testing.T) {
	w := unpacked(t, releasedColumns)
	for _, name := range []string{"docs_history", "mixed"} {
		w.sql("DROP TABLE shop_public." + name)
	}
	w.sql("CREATE INDEX own ON shop_public.prices (v)")
	if err := w.Init(t.Context()); !strings.Contains(fmt.Sprint(err), `"shop_public.prices", for which it may have no index`) {
		t.Errorf("got %v", err)
	}
	w.sql("DROP INDEX shop_public.own")
	must(0, w.Init(t.Context()))(t)
	w.expect("SELECT json->>'id' FROM shop_public.docs WHERE _id = 1", "65a000000000000000000001")
}

func TestAMigrationRewritesMoreJSONThanItHasMemory(t *testing.T) {
	const rows, limit = "300000", 96 << 20
	w := unpacked(t, releasedColumns)
	w.sql(`INSERT INTO shop_public.flat (a) SELECT '{"id":{"$oid":"' || md5(range::VARCHAR)[:24] || '"},"text":"' ||
		repeat(md5(range::VARCHAR), 14) || '"}' FROM range(` + rows + ")")
	must(0, w.Close())(t)
	w.options.MemoryLimit, w.options.Threads = limit, 1
	w.Warehouse = w.another(nil)
	must(0, w.Init(t.Context()))(t)
	w.expect(fmt.Sprintf("SELECT count(*), sum(strlen(a)) > %d FROM shop_public.flat WHERE length(a->>'id') = 24", limit),
		rows+"|true")
}
