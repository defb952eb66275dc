package drain_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"pintail/shared/cdc"
	"pintail/tests/kit/messages"
)

// backlog creates 100 rows, updates each three times, and deletes every tenth, in batches of about 50.
func (w *world) backlog() {
	w.BatchBytes = 50_000
	all := creates(1, 100)
	for n := range 300 {
		all = append(all, messages.Postgres("u", uint64(2000+10*n), messages.Row("id", n%100+1)))
	}
	for id := 10; id <= 100; id += 10 {
		all = append(all, messages.Postgres("d", uint64(9000+id), messages.Row("id", id)))
	}
	w.produce(orders, 0, all...)
}

func TestABacklogIsFoldedIntoOneWriteAfterItsFirstBatch(t *testing.T) {
	w := newWorld(t)
	w.backlog()
	var batches []cdc.Result
	w.Loader.OnBatch = func(r cdc.Result) { batches = append(batches, r) }
	report := w.drain()
	w.expectIncomplete(report, "")
	if r := report.Results[0]; len(batches) != 2 || batches[1].Upserted != 90 || r.Upserted+r.Deleted+r.Superseded != 410 {
		t.Errorf("got %+v from %d writes", r.Counts, len(batches))
	}
	w.expect(orderCount, "90")
	w.expect("SELECT count(*) FROM shop_public._skippr_tombstones_orders", "10")
	w.expect("SELECT sum(upserted + deleted + superseded) FROM _skippr.runs", "410")
	w.expectOffsets(orders, 410)

	// The checkpoint that the pile left must match the table.
	w.coldStart()
	w.produce(orders, 0, messages.Postgres("c", 20_000, messages.Row("id", 10)))
	w.expectIncomplete(w.drain(), "")
	w.expect(orderCount, "91")
}

func TestAPileOfLargeRowsEndsAtTheSizeOfABatch(t *testing.T) {
	const rowsPerBatch, rowBytes = 4, 20_000
	w := newWorld(t)
	w.BatchBytes = rowsPerBatch * rowBytes
	for id := 1; id <= 400; id++ {
		w.produce(orders, 0, messages.Postgres("c", uint64(10*id), messages.Row("id", id, "body", strings.Repeat("x", rowBytes))))
	}
	var writes []int
	w.Loader.OnBatch = func(r cdc.Result) { writes = append(writes, r.Upserted) }
	w.expectIncomplete(w.drain(), "")
	// The first batch is read before the size of a record is known.
	if len(writes) < 2 || slices.Max(writes[1:]) > 2*rowsPerBatch {
		t.Errorf("the writes had %d rows", writes)
	}
	w.expect(orderCount, "400")
}

func TestALostPileIsReadAgainBatchByBatch(t *testing.T) {
	w := newWorld(t)
	w.backlog()
	// Only the stored rows can show that this update has none. The next one replaces it on the pile.
	w.produce(orders, 0, messages.Postgres("u", 10_000, messages.Row("id", 777)))
	w.produce(orders, 0, append(creates(2001, 2100), messages.Postgres("u", 30_000, messages.Row("id", 777)))...)
	report := w.drain()
	w.expectIncomplete(report, "id=777")
	if r := report.Results[0]; r.Upserted+r.Deleted+r.Superseded != 512 {
		t.Errorf("got %+v", r.Counts)
	}
	w.expect(orderCount, "191")
	w.expectOffsets(orders, 512)
}

func TestNoOffsetPassesAPileThatWasNotWritten(t *testing.T) {
	w := newWorld(t)
	w.backlog()
	var written atomic.Int64
	w.Loader.OnBatch = func(r cdc.Result) {
		written.Add(int64(r.Upserted + r.Superseded))
		w.before.Store(new(func(statement string) error {
			if strings.HasPrefix(statement, "COMMIT") {
				return errors.New("connection reset")
			}
			return nil
		}))
	}
	if _, err := w.Drain(t.Context()); err == nil {
		t.Fatal("the drain hid a failed write")
	}
	w.expectOffsets(orders, written.Load())
	w.before.Store(nil)
	w.coldStart()
	w.expectIncomplete(w.drain(), "")
	w.expect(orderCount, "90")
}

func TestPiledCutsStayWhole(t *testing.T) {
	b, random := newBank(newWorld(t), 0), rand.New(rand.NewPCG(1, 1))
	b.BatchBytes = 20_000
	for range 200 {
		b.transfer(random.IntN(8), random.IntN(8), 1+random.IntN(100))
	}
	for range 100 { // with truncates, which no pile takes
		b.commitAtRandom(random)
	}
	b.deliverAll()
	superseded, torn := 0, b.watch(nil)
	b.Loader.OnBatch = func(r cdc.Result) { superseded = max(superseded, r.Superseded) }
	b.drain()
	b.expectWhole()
	if *torn > 0 || superseded < 100 {
		t.Errorf("%d commits were torn, and the largest superseded %d changes", *torn, superseded)
	}
}
