package warehouse_test

import (
	"testing"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
)

const everyRow = "SELECT id, v, _skippr_deleted_at IS NOT NULL FROM shop.orders_all"

// watermarkCopy is an incremental model of a table: it takes the rows above its watermark, and drops the keys that are gone.
type watermarkCopy struct {
	w            *world
	key, columns string
}

func newWatermarkCopy(w *world, key, columns string) watermarkCopy {
	w.sql("CREATE TABLE copied (key VARCHAR, row VARCHAR, synced TIMESTAMPTZ)")
	return watermarkCopy{w, key, columns}
}

// update fails unless the copy then equals the table.
func (c watermarkCopy) update() {
	c.w.t.Helper()
	if c.w.sql("FROM _skippr.tables WHERE (state->'key') IS NOT NULL") == nil {
		return
	}
	rows := "(SELECT " + c.key + "::VARCHAR AS key, concat_ws('|', " + c.columns +
		", _skippr_changed_at) AS row, _skippr_synced_at AS synced FROM shop.orders t)"
	c.w.sql(
		`CREATE OR REPLACE TEMP TABLE fresh AS FROM ` + rows + ` WHERE synced > (SELECT coalesce(max(synced), '-infinity') FROM copied);
		DELETE FROM copied WHERE key IN (SELECT key FROM fresh) OR key NOT IN (SELECT key FROM ` + rows + `);
		INSERT INTO copied FROM fresh`)
	c.w.expect("FROM copied", c.w.sql("FROM "+rows)...)
}

func TestSyncedAtRisesWhateverTheWritersClock(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Update, 30, 2, "v", unsent), pg(cdc.Create, 40, 3, "v", "c"))
	w.sql("UPDATE _skippr.tables SET synced_at = '2100-01-01 00:00:00+00'") // as a writer whose clock is ahead leaves it
	const since = "SELECT id, epoch_us(_skippr_synced_at - TIMESTAMPTZ '2100-01-01 00:00:00+00'), " +
		"second(_skippr_changed_at) FROM shop."
	w.apply(pg(cdc.Update, 50, 1, "v", "b"))
	redrive := w.with(pg(cdc.Create, 20, 2, "v", "late"))
	redrive.Mode, redrive.Redriven = cdc.Redrive, []string{}
	must(w.Apply(t.Context(), redrive))(t)
	w.apply(pg(cdc.Delete, 60, 3))
	w.expect(since+"orders", "1|1|50", "2|2|30")
	w.expect("SELECT * EXCLUDE (s) FROM ("+since+"_skippr_tombstones_orders) t(id, n, s)", "3|3")
}

func TestSoftDeletesKeepWhatASweepOrAnotherTypeWouldLose(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		w.apply(pg(cdc.Create, 10, 1, "v", "text"), pg(cdc.Create, 20, 2, "v", "2"), pg(cdc.Create, 30, 3, "v", "3"),
			pg(cdc.Delete, 35, 9))
		w.batch.Options.SoftDeletes = true
		w.apply(pg(cdc.Delete, 40, 1))
		w.batch.Options.Declared = map[string]value.Type{"v": value.Integer.Type()}
		read := pg(cdc.Read, 50, 2, "v", 2)
		read.Snapshot = cdc.SnapshotLast
		w.apply(read)
		stored, _, err := w.Table(t.Context(), ordersTable)
		must(w.Edit(t.Context(), ordersTable, edit.Sweep(must(stored, err)(t))))(t)
		w.apply(pg(cdc.Delete, 60, 2), pg(cdc.Create, 70, 4, "v", 4))
		w.expect("SELECT id, typeof(v) FROM shop.orders", "4|INTEGER")
		w.expect(everyRow, "1|text|true", "2|2|true", "3|3|true", "4|4|false", "9|NULL|true")

		if removed := w.prune(time.Now()); removed > 0 {
			t.Errorf("%d deleted rows were pruned", removed)
		}
		w.batch.Options.SoftDeletes = false
		w.apply(pg(cdc.Delete, 80, 4))
		w.apply(pg(cdc.Truncate, 90, nil))
		w.expect(everyRow, "1|text|true", "2|2|true", "3|3|true", "4|NULL|true", "9|NULL|true")
	})
}

func TestSoftDeletesOutlastARekeyAndObeyAPurge(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.batch.Options.SoftDeletes = true
	w.apply(pg(cdc.Create, 10, 1, "v", "a", "ssn", "secret"), pg(cdc.Create, 20, 2, "v", "b"), pg(cdc.Delete, 30, 1),
		pg(cdc.Delete, 40, 2), pg(cdc.Create, 50, 3, "v", "b"))
	rekeyed := w.in(0, pg(cdc.Update, 60, 3, "v", "b"))
	rekeyed.Key = fields("v", "b")
	w.refuses("pintail rekey", rekeyed)
	must(w.Edit(t.Context(), ordersTable, edit.Rekey(false)))(t)
	w.apply(rekeyed)
	must(w.Edit(t.Context(), ordersTable, edit.Purge(cdc.Masks{Include: []string{"id"}}, nil)))(t)
	w.expect("SELECT COLUMNS('^[a-z]'), _skippr_deleted_at IS NOT NULL FROM shop.orders_all", "1|a|true", "3|b|false")
}

func TestViewsFollowTheirTable(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	const columns = "SELECT string_agg(column_name || ' ' || data_type, ', ' ORDER BY column_index) FROM duckdb_columns() WHERE " +
		"schema_name = 'clean'"
	w.apply(pg(cdc.Create, 10, 1, "v", 1))
	w.batch.Options.ViewSchema = "clean"
	idle := w.with()
	idle.CaughtUp = true
	must(w.Apply(t.Context(), idle))(t)
	w.expect("FROM clean.orders", "1|1")
	w.apply(pg(cdc.Create, 20, 2, "v", "text", "note", "n"))
	w.expect(columns, "id INTEGER, v VARCHAR, note VARCHAR")
	w.sql("DROP TABLE shop.orders")
	w.apply(pg(cdc.Create, 30, 3, "v", 3))
	w.expect("FROM clean.orders", "3|3")

	w.batch.Options.ViewSchema = ""
	w.apply(pg(cdc.Create, 40, 4, "v", 4))
	w.expect(columns, "NULL")
	w.sql("CREATE VIEW shop.orders_all AS SELECT 'mine'")
	w.batch.Options.SoftDeletes = true
	w.refuses("`soft_deletes` needs the name", pg(cdc.Delete, 50, 4))
	w.expect("FROM shop.orders_all", "mine")
}

func TestAViewReachesASchemaThatHasItsDatabasesName(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.batch.Table.Schema, w.batch.Options.ViewSchema = w.sql("SELECT current_database()")[0], "clean"
	w.apply(pg(cdc.Create, 10, 1, "v", "a"))
	w.expect("FROM clean.orders", "1|a")
}

func TestForget(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.batch.Options.History, w.batch.Options.SoftDeletes = true, true
	ada, forget := value.DecimalType(2, 1).Of("1.5"), func(id string) (erased edit.Erased, err error) {
		letters := must(w.DeadLetters(t.Context(), warehouse.DeadLetterFilter{}))(t)
		for i := range letters {
			letters[i].Key = fields("id", value.NarrowestDecimal(string(letters[i].Record.Key)))
		}
		_, err = w.Edit(t.Context(), ordersTable, edit.Forget(fields("id", id), letters, &erased))
		return erased, err
	}
	letter := func(id string) cdc.DeadLetter {
		record := w.in(0, cdc.Change{}).Record
		record.Key, record.Value = []byte(id), []byte("of "+id)
		return cdc.DeadLetter{Record: *record, Reason: "rejected", Key: fields("id", value.NarrowestDecimal(id))}
	}
	log := w.with(pg(cdc.Create, 10, ada, "v", "ada"), pg(cdc.Create, 20, value.DecimalType(3, 2).Of("2.25"), "v", "other"))
	log.DeadLetters = []cdc.DeadLetter{letter("1.5"), letter("2.25")}
	must(w.Apply(t.Context(), log))(t)
	_, err := forget("1.5")
	expectStop(t, err, "is live")
	_, err = forget("7")
	expectStop(t, err, "nothing shows that it was deleted")

	warm := w.another(nil)
	deletion := w.with(pg(cdc.Delete, 30, ada))
	deletion.DeadLetters = []cdc.DeadLetter{letter("1.5")}
	must(warm.Apply(t.Context(), deletion))(t)
	if erased := must(forget("1.5"))(t); erased.Tombstones != 1 || erased.Versions != 1 || erased.DeadLetters != 1 ||
		len(erased.Later) != 1 {
		t.Errorf("got %+v", erased)
	}
	must(w.DiscardDeadLetters(t.Context(), warehouse.DeadLetterFilter{}))(t)
	deletion.DeadLetters = nil
	replay := func() {
		t.Helper()
		must(warm.Apply(t.Context(), log))(t)
		must(warm.Apply(t.Context(), deletion))(t)
		for _, name := range []string{"orders_all", "orders_history"} {
			w.expect("SELECT v FROM shop."+name, "other")
		}
		w.expect("FROM shop._skippr_ends_orders")
		w.expect("SELECT decode(value) FROM _skippr.dead_letters", "of 2.25")
	}
	replay()
	w.sql("DROP TABLE shop.orders; DROP TABLE shop.orders_history")
	replay()
	w.apply(pg(cdc.Create, 40, ada, "v", "someone else"))
	w.expect(values, "other", "someone else")
}

func TestForgetTakesTheKeyOutOfFindings(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	missing := pg(cdc.Delete, 20, "ada@example.org")
	missing.Attested = true
	w.apply(pg(cdc.Create, 10, "other", "v", "a"))
	w.apply(missing)
	const named = "SELECT contains(state || reason, 'ada@') FROM _skippr.tables"
	w.expect(named, "true")
	must(w.Edit(t.Context(), ordersTable, edit.Forget(fields("id", "ada@example.org"), nil, new(edit.Erased))))(t)
	w.expect(named, "false")
}
