package warehouse_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/token"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
)

func binlog(op cdc.Op, file, pos uint64, second int, id any, pairs ...any) cdc.Change {
	return at(token.BinlogPosition(file, pos, 0), second, unordered(op, id, pairs...))
}

func TestRepeatsAtNewOffsetsAreStale(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		old := []cdc.Change{pg(cdc.Create, 10, 1, "v", "old"), pg(cdc.Create, 20, 2, "v", "gone"), pg(cdc.Delete, 30, 3)}
		w.apply(old...)
		w.apply(pg(cdc.Update, 40, 1, "v", "new"), pg(cdc.Delete, 50, 2), pg(cdc.Create, 60, 3, "v", "back"))
		for _, change := range old { // one by one, so that each guard is on its own
			if got := w.apply(change); got.Stale != 1 || got.Upserted+got.Deleted != 0 {
				t.Errorf("a repeat gave %+v", got.Counts)
			}
		}
		w.expect(orders, "1|new", "3|back")
		w.expect(tombstones, "2")
	})
}

func TestTheStreamOutranksTheSnapshotItFollows(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	read := w.in(0, pg(cdc.Read, 500, 1, "v", "read"))
	w.apply(read, pg(cdc.Read, 500, 2, "v", "read"))
	// A transaction that was open across the snapshot, then one that a restart anchors too low.
	first := w.in(0, at(token.PostgresPosition(0, 450), 600, unordered(cdc.Update, 1, "v", "first")))
	w.apply(first, at(token.PostgresPosition(0, 520), 600, unordered(cdc.Update, 2, "v", "first")))
	w.expect(orders, "1|first", "2|first")
	w.apply(at(token.PostgresPosition(460, 510), 601, unordered(cdc.Update, 2, "v", "second")))
	w.apply(read, first, at(token.PostgresPosition(0, 520), 600, unordered(cdc.Update, 2, "v", "first")))
	w.expect(orders, "1|first", "2|second")
}

func TestAResetLogStopsUntilItHasAnEpoch(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	before := []cdc.Change{w.in(0, binlog(cdc.Create, 80, 10, 1, 1, "v", "a")), w.in(1, binlog(cdc.Create, 80, 20, 2, 2, "v", "a"))}
	w.apply(before...)
	// The failed batch, and a partition that lags, both hold changes from each side of the reset.
	mixed := []cdc.Change{w.in(0, binlog(cdc.Update, 80, 30, 3, 1, "v", "b")), w.in(0, binlog(cdc.Update, 1, 8, 101, 1, "v", "c"))}
	lagging := []cdc.Change{w.in(1, binlog(cdc.Update, 80, 40, 4, 2, "v", "b")), w.in(1, binlog(cdc.Update, 1, 4, 100, 2, "v", "c"))}
	w.refuses(`pintail new-epoch --source "shop"`, mixed...)
	w.expect(orders, "1|a", "2|a")

	must(edit.NewSourceEpoch(t.Context(), w.another(nil), "shop"))(t)
	w.apply(mixed...)
	w.apply(lagging...)
	w.apply(append(before, mixed[0], lagging[0])...)
	w.expect(orders, "1|c", "2|c")
	w.refuses("new-epoch", binlog(cdc.Update, 0, 4, 200, 1, "v", "second reset"))
}

func TestAWarmWriterSeesAResetThatOnlyAnotherWritersProgressShows(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(binlog(cdc.Create, 1, 10, 1, 1, "v", "a"))
	must(w.another(nil).Apply(t.Context(), w.with(binlog(cdc.Update, 9, 10, 2, 1, "v", "b"))))(t)
	w.refuses("new-epoch", binlog(cdc.Update, 5, 10, 3, 1, "v", "c"))
}

func TestOffsetOrderStopsWhenOffsetsLoseTheirMeaning(t *testing.T) {
	upset := map[string]func(*world) cdc.Change{
		"re-created":    func(w *world) cdc.Change { clear(w.offsets); return w.in(0, unordered(cdc.Update, 1, "v", "new")) },
		"repartitioned": func(w *world) cdc.Change { w.offsets[1] = 50; return w.in(1, unordered(cdc.Update, 1, "v", "new")) },
	}
	for cause, next := range upset {
		t.Run(cause, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			w.apply(unordered(cdc.Create, 1, "v", "a"), unordered(cdc.Update, 1, "v", "b"))
			change := next(w)
			w.refuses(cause, change)
			must(edit.NewSourceEpoch(t.Context(), w.Warehouse, topic))(t)
			w.apply(change)
			w.expect(orders, "1|new")
		})
	}
}

func TestLosingSourcePositionsStops(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"))
	change := w.in(0, unordered(cdc.Update, 1, "v", "b"))
	w.refuses("no source position", change)
	must(edit.NewSourceEpoch(t.Context(), w.Warehouse, "shop"))(t)
	w.apply(change)
	w.expect(orders, "1|b")
}

func TestARecreatedTopicKeepsSourceOrder(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Update, 20, 1, "v", "b"), pg(cdc.Create, 30, 2, "v", "a"))
	clear(w.offsets)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Update, 40, 2, "v", "c"))
	w.expect(orders, "1|b", "2|c")
	if got, _, _ := w.Table(t.Context(), ordersTable); got.Offsets()[0] != 1 {
		t.Errorf("offsets are %v, want those of the new topic", got.Offsets())
	}
}

func TestATruncateThatCannotBeOrderedStops(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(unordered(cdc.Create, 1, "v", "a"), unordered(cdc.Truncate, nil), unordered(cdc.Create, 2, "v", "b"))
	elsewhere := w.in(1, unordered(cdc.Create, 3, "v", "c"))
	w.refuses("truncated while it had one partition", elsewhere)
	must(edit.NewSourceEpoch(t.Context(), w.Warehouse, topic))(t)
	w.apply(elsewhere)
	w.expect(orders, "2|b", "3|c")
	truncate := w.in(0, unordered(cdc.Truncate, nil))
	w.refuses("on_truncate", truncate)
	w.batch.Options.IgnoreTruncates = true
	if got := w.apply(truncate); got.Skipped != 1 {
		t.Errorf("an ignored truncate gave %+v", got.Counts)
	}

	routed := newWorld(t, duck.StageParquet)
	other := pg(cdc.Truncate, 20, nil)
	other.Origin.Table = "orders_2"
	routed.refuses("several source tables", pg(cdc.Create, 10, 1, "v", "a"), other)
}

func TestANullValueDeletesOnlyOnAFlattenedTopic(t *testing.T) {
	null := cdc.Change{Op: cdc.NullValue, Key: fields("id", 1)}
	for shape, want := range map[cdc.Shape][]string{cdc.Envelope: {"1|a"}, cdc.Flattened: nil} {
		w := newWorld(t, duck.StageParquet)
		create := unordered(cdc.Create, 1, "v", "a")
		create.Shape = shape
		w.apply(create)
		must(w.another(nil).Apply(t.Context(), w.with(null)))(t)
		w.expect(orders, want...)
	}

	w := newWorld(t, duck.StageParquet)
	create := w.in(0, unordered(cdc.Create, 1, "v", "a"))
	create.Shape = cdc.Flattened
	w.apply(null) // before the shape is known
	w.apply(create)
	w.expect(orders)
}

func TestANullValueOfDoubtfulKindDoesNotChooseTheKey(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(cdc.Change{Op: cdc.NullValue, Key: fields("id", `"a"`), MaybeDocument: true})
	document := unordered(cdc.Create, 1, "v", "a")
	document.Key = fields(cdc.IdentityField, "1")
	w.apply(document)
	w.expect(orders, "1|a")
}

func TestAChangeStreamsStampNoticesAnotherTable(t *testing.T) {
	upset := map[string]func(*world){
		"dropped":   func(w *world) { w.sql("DROP TABLE shop.orders") },
		"restored":  func(w *world) { w.sql("UPDATE _skippr.tables SET fence = fence - 1") },
		"new epoch": func(w *world) { must(w.another(nil).Edit(w.t.Context(), ordersTable, edit.NewEpoch("")))(w.t) },
	}
	for name, change := range upset {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			w.batch.Kind = cdc.Collection
			event := func(data string) cdc.Change {
				c := at(token.OplogPosition([]byte("\x82\x00\x00\x00\x01\x00\x00\x00"+data)), 1, unordered(cdc.Update, 1, "v", data))
				c.Record = &cdc.Record{Source: topic}
				return c
			}
			w.batch.After = w.apply(event("a")).Stamp
			w.batch.After = w.apply(event("b")).Stamp
			change(w)
			if _, err := w.Apply(t.Context(), w.with(event("c"))); !errors.Is(err, fault.ErrTableReplaced) {
				t.Errorf("got %v, want ErrTableReplaced", err)
			}
		})
	}
}

func TestATableFirstReadPastItsStartIsIncomplete(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.offsets[0], w.offsets[1] = 500, 70
	if got := w.apply(pg(cdc.Update, 10, 1, "v", "a")); got.Incomplete == "" {
		t.Error("the table is not marked")
	}
	read := pg(cdc.Read, 20, 2, "v", "b")
	read.Snapshot = cdc.SnapshotLast
	if got := w.apply(pg(cdc.Read, 20, 1, "v", "b"), read); got.Incomplete != "" {
		t.Errorf("after a snapshot: %s", got.Incomplete)
	}

	marked := newWorld(t, duck.StageParquet)
	marked.batch.Found = []health.Finding{health.Gap(health.RecordsLost, 0, 0, 0, "records were lost")}
	marked.apply()
	first := pg(cdc.Read, 20, 1, "v", "b")
	first.Snapshot = cdc.SnapshotFirst
	marked.batch.Found = nil
	if marked.apply(first, read).Incomplete != "" {
		t.Error("a snapshot that follows a gap alone left it")
	}

	compacted := newWorld(t, duck.StageParquet)
	compacted.offsets[0], compacted.batch.Intact = 500, []int32{0}
	if got := compacted.apply(pg(cdc.Update, 10, 1, "v", "a")); got.Incomplete != "" {
		t.Errorf("a compacted topic: %s", got.Incomplete)
	}
}

func TestRestartsLeaveNoGrowingStateAndTheirRepeatsChangeNothing(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.batch.Options.History = true
	var all []cdc.Change
	var sizes []int
	for _, restarts := range []int{40, 80} {
		var changes []cdc.Change
		for range restarts {
			n := (len(all)+len(changes))/3 + 1
			lsn, written := uint64(1000*n), uint64(1000*n+2)
			if n <= 3 { // the update's transaction was open across the snapshot before it
				written -= 10
			}
			changes = append(changes, w.in(0, at(token.PostgresPosition(0, lsn), n, unordered(cdc.Read, n%3, "v", "read"))),
				w.in(0, at(token.PostgresPosition(0, written), n, unordered(cdc.Update, n%3, "v", fmt.Sprint("u", n)))),
				w.in(0, at(token.PostgresPosition(lsn+5, lsn+10), n, unordered(cdc.Update, 9, "v", fmt.Sprint("u", n)))))
		}
		w.apply(changes...)
		stored, _, err := w.Table(t.Context(), ordersTable)
		all, sizes = append(all, changes...), append(sizes, len(must(stored, err)(t).State.Order.Marks[0]))
	}
	if sizes[1] > sizes[0] {
		t.Errorf("the marks grew from %d to %d", sizes[0], sizes[1])
	}
	const tokens = "SELECT id, v, hex(_skippr_order_token) FROM shop.orders_history ORDER BY ALL"
	rows, history, ranked := w.sql(orders), w.sql(versions), w.sql(tokens)
	w.expect(orders, "0|u120", "1|u118", "2|u119", "9|u120")
	for _, from := range []int{4, 1, 0} { // the first two start between a snapshot and the update that it lifted
		for chunk := range slices.Chunk(all[from:], 60) {
			w.apply(chunk...)
			w.expect(orders, rows...)
		}
		w.expect(versions, history...)
		w.expect(tokens, ranked...)
	}
}

func TestABulkBatchIsGuardedLikeAnyOther(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	bulk := func(op cdc.Op, lsn uint64, v string) (changes []cdc.Change) {
		for id := range 100 {
			changes = append(changes, pg(op, lsn+uint64(10*id), id, "v", v, "body", strings.Repeat("x", 40_000)))
		}
		return changes
	}
	old := bulk(cdc.Create, 1000, "old")
	w.apply(old...)
	var sent recorder
	newer := w.with(append(bulk(cdc.Update, 3000, "new"), pg(cdc.Delete, 5000, 0))...)
	must(w.another(sent.intercept).Apply(t.Context(), newer))(t)
	if !strings.Contains(sent.verbs(), "MERGE INSERT MERGE") {
		t.Errorf("sent %s", sent.verbs())
	}
	if got := w.apply(old...); got.Stale != 100 {
		t.Errorf("a repeat at new offsets gave %+v", got.Counts)
	}
	w.expect("SELECT v, count(*), count(DISTINCT id), min(id) FROM shop.orders GROUP BY v", "new|99|99|1")
}
