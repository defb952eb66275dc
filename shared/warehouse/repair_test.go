package warehouse_test

import (
	"strings"
	"testing"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
	"pintail/shared/warehouse/scan"
)

func (w *world) record() warehouse.Table {
	w.t.Helper()
	stored, found, err := w.Table(w.t.Context(), w.batch.Table)
	if err != nil || !found {
		w.t.Fatalf("found %t: %v", found, err)
	}
	return stored
}

func TestSweepRemovesWhatAFinishedSnapshotLacks(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	gone := w.in(0, pg(cdc.Create, 10, 1, "v", "deleted in the gap"))
	w.apply(gone, pg(cdc.Create, 20, 2, "v", "a"), pg(cdc.Read, 100, 2, "v", "read"))
	expectStop(t, failure(w.Edit(t.Context(), w.record().Name, edit.Sweep(w.record()))), "seen to finish")

	last := pg(cdc.Read, 100, 3, "v", "read")
	last.Snapshot = cdc.SnapshotLast
	w.apply(last, at(token.PostgresPosition(0, 90), 101, unordered(cdc.Create, 4, "v", "open across it")))
	if n := must(scan.Sweepable(t.Context(), w.Warehouse, w.record()))(t); n != 1 {
		t.Errorf("%d rows are sweepable, want 1", n)
	}
	must(w.Edit(t.Context(), w.record().Name, edit.Sweep(w.record())))(t)
	w.apply(gone)
	w.expect(orders, "2|read", "3|read", "4|open across it")
}

func TestPruneStopsAtTheSlowestPartitionAndTheCutoff(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	prune := func(second int) {
		w.prune(start.Add(time.Duration(second) * time.Second))
	}
	w.apply(pg(cdc.Delete, 10, 1), pg(cdc.Delete, 30, 2), pg(cdc.Delete, 50, 3), pg(cdc.Create, 70, 4, "v", "a"),
		w.in(1, pg(cdc.Create, 20, 5, "v", "a")))
	prune(100)
	w.expect(tombstones, "2", "3")
	w.apply(w.in(1, pg(cdc.Create, 25, 6, "v", "behind")), w.in(1, pg(cdc.Update, 80, 5, "v", "b")))
	prune(40)
	w.expect(tombstones, "3")
	w.apply(pg(cdc.Create, 5, 1, "v", "repeat"), pg(cdc.Create, 6, 2, "v", "repeat"))
	w.expect(orders, "4|a", "5|b", "6|behind")
}

func TestHistoryCanStartLateAndPause(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	const versions = "SELECT id, v, epoch(_skippr_valid_from) % 1000 - 600, " +
		"epoch(_skippr_valid_to) % 1000 - 600 FROM shop.orders_history"
	w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Create, 20, 2, "v", "a"))
	w.batch.Options.History = true
	w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Update, 30, 1, "v", "b"))
	w.expect(versions, "1|a|NULL|30.0", "1|b|30.0|NULL", "2|a|NULL|NULL")

	w.batch.Options.History = false
	w.apply(pg(cdc.Delete, 40, 2), pg(cdc.Create, 50, 3, "v", "a", "note", "n"))
	w.batch.Options.History = true
	w.apply(pg(cdc.Update, 60, 3, "v", "b"))
	w.expect(versions, "1|a|NULL|30.0", "1|b|30.0|NULL", "2|a|NULL|40.0", "3|a|50.0|60.0", "3|b|60.0|NULL")
}

func TestNewMasksStopUntilStoredValuesArePurged(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		digest := func(v value.Value) value.Value { return value.Varchar.Of("#" + strings.ToUpper(v.Text)) }
		w.batch.Options = cdc.TableOptions{History: true, MaxColumns: 4}
		batch := w.with(pg(cdc.Create, 10, 1, "ssn", "secret", "v", "a", "photo", value.Blob.Of("b'"), "pin", "secret", "mail", "m"),
			pg(cdc.Update, 15, 1, "ssn", unsent, "v", "b"), pg(cdc.Delete, 20, 2))
		batch.DeadLetters = []cdc.DeadLetter{
			{Record: cdc.Record{Source: topic, Offset: 9, Value: []byte("secret")}, Reason: "malformed"},
		}
		must(w.Apply(t.Context(), batch))(t)

		masks := cdc.Masks{Exclude: []string{"PIN", "ssn"}, Hash: []string{"id", "mail", "photo"}, KeyID: "k"}
		w.batch.Options.Masks, w.offsets[0] = masks, 10
		change := w.in(0, pg(cdc.Update, 30, "#1", "v", "c"))
		w.refuses("pintail purge", change)
		must(w.Edit(t.Context(), ordersTable, edit.Purge(masks, digest)))(t)
		w.apply(change)
		w.expect("SELECT * EXCLUDE (_skippr_synced_at, _skippr_changed_at, _skippr_order_token, _skippr_order_hint) FROM shop.orders",
			"#1|c|NULL|NULL")
		w.expect("SELECT id, v, photo, _skippr_overflow FROM shop.orders_history", `#1|a|#B'|{"mail":"#M"}`, "#1|b|NULL|NULL",
			"#1|c|NULL|NULL")
		w.expect("FROM shop.orders_history t WHERE t::VARCHAR LIKE '%secret%'")
		w.expect(tombstones, "#2")
		w.expect("SELECT value, withheld FROM _skippr.dead_letters", "NULL|true")

		masks.KeyID = "another"
		expectStop(t, failure(w.Edit(t.Context(), ordersTable, edit.Purge(masks, digest))), "drop the table")
	})
}
