package warehouse_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/tests/kit/warehousetest"
)

func TestASteadyBatchIsSixStatements(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		var sent recorder
		record := sent.intercept
		writers := []*warehouse.Warehouse{w.another(record), w.another(record)}
		for round := range 6 { // the partition passes between two writers
			sent = nil
			lsn := uint64(10 * (round + 1))
			batch := w.with(pg(cdc.Update, lsn, round%3, "v", "a"), pg(cdc.Delete, lsn+2, (round+1)%3))
			result := must(writers[round%2].Apply(t.Context(), batch))(t)
			if got := sent.verbs(); round >= 2 && (got != "BEGIN UPDATE MERGE MERGE INSERT COMMIT" || result.Statements != 6) {
				t.Errorf("round %d sent %s, and counted %d", round, got, result.Statements)
			}
		}
		sent, w.batch.Skipped = nil, 3
		must(w.another(record).Apply(t.Context(), w.batch))(t)
		if sent != nil {
			t.Errorf("a batch with no changes sent %v", sent)
		}
	})
}

// Each writer is held once it is past BEGIN until the other is too, so their transactions overlap.
func TestTwoWritersCannotBothInsertAKey(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		w.apply(pg(cdc.Create, 10, 1, "v", "a"), w.in(1, pg(cdc.Create, 11, 3, "v", "a")))
		var begun sync.WaitGroup
		var writers errgroup.Group
		results := make([]cdc.Result, 2)
		begun.Add(2)
		for i := range results {
			meet := sync.OnceFunc(func() { begun.Done(); begun.Wait() })
			writer := w.another(func(statement string, run func() error) error {
				err := run()
				if strings.HasPrefix(statement, "UPDATE") || strings.HasPrefix(statement, "INSERT") {
					meet()
				}
				return err
			})
			batch := w.with(w.in(int32(i), pg(cdc.Create, uint64(20+10*i), 2, "v", fmt.Sprint("writer ", i))))
			writers.Go(func() (err error) { results[i], err = writer.Apply(t.Context(), batch); return err })
		}
		must(0, writers.Wait())(t)
		w.expect(orders, "1|a", "2|writer 1", "3|a")
		if results[0].Conflicts+results[1].Conflicts == 0 {
			t.Error("the writers never conflicted")
		}
	})
}

// The connection breaks at each statement in turn, before it runs or with its reply lost.
func TestABatchLandsOnceWhereverItsConnectionBreaks(t *testing.T) {
	for _, replyLost := range []bool{false, true} {
		for at, reached := 0, true; reached; at++ {
			w := newWorld(t, duck.StageParquet)
			w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Create, 20, 2, "v", "a"))
			sent := 0
			writer := w.another(func(_ string, run func() error) error {
				sent++
				if sent-1 != at {
					return run()
				} else if replyLost {
					_ = run()
				}
				return errors.New("connection reset")
			})
			batch := w.with(pg(cdc.Update, 30, 1, "v", "b", "note", "n"), pg(cdc.Delete, 40, 2))
			batch.DeadLetters = []cdc.DeadLetter{{Record: *w.in(0, cdc.Change{}).Record, Reason: "malformed"}}
			must(writer.Apply(t.Context(), batch))(t)
			w.expect("SELECT id, v, note FROM shop.orders", "1|b|n")
			w.expect(tombstones, "2")
			w.expect("SELECT reason FROM _skippr.dead_letters", "malformed")
			reached = sent > at
		}
	}
}

func TestAnOutageIsARetryAndWritesNothing(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"))
	writer := w.another(func(statement string, run func() error) error {
		if statement == "COMMIT" {
			return errors.New("connection reset")
		}
		return run()
	})
	if _, err := writer.Apply(t.Context(), w.with(pg(cdc.Delete, 20, 1))); err == nil || fault.IsStop(err) {
		t.Errorf("got %v, want an error to retry", err)
	}
	w.expect(orders, "1|a")
	w.expect("FROM _skippr.dead_letters")
}

func TestAStatementThatHangsIsAbandonedAtTheDeadline(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	ctx, expire := context.WithCancel(t.Context())
	release := make(chan struct{})
	defer close(release)
	var hung atomic.Bool
	writer := w.another(func(statement string, run func() error) error {
		if statement == "BEGIN" && !hung.Swap(true) {
			expire()
			<-release
			return errors.New("too late")
		}
		return run()
	})
	batch := w.with(pg(cdc.Create, 10, 1, "v", "a"))
	if _, err := writer.Apply(ctx, batch); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the context's error", err)
	}
	must(writer.Apply(t.Context(), batch))(t)
	w.expect(orders, "1|a")
}

func TestALongStatementIsInterrupted(t *testing.T) {
	w := warehousetest.Open(t, newTarget(t))
	must(0, w.Init(t.Context()))(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := w.Query(ctx, "SELECT max(hash(i)) FROM range(1000000000000) t(i)"); err == nil {
		t.Fatal("the query finished")
	}
	warehousetest.Expect(t, w, "SELECT 1", "1")
}
