package warehouse_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
	"pintail/tests/kit/warehousetest"
)

// These tests give a local file the ways in which MotherDuck is known to fail.

func expectRetry(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || fault.IsStop(err) || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want an error to retry that mentions %q", err, phrase)
		}
	}
}

// losingReply returns an Intercept that loses the reply to the first statement with a prefix.
func losingReply(prefix string) func(string, func() error) error {
	var lost atomic.Bool
	return func(statement string, run func() error) error {
		err := run()
		if err == nil && strings.HasPrefix(statement, prefix) && !lost.Swap(true) {
			return errors.New("connection reset")
		}
		return err
	}
}

func TestAStaleCatalogResetsNothing(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	created := pg(cdc.Create, 10, 1, "v", "a")
	before := w.apply(created, pg(cdc.Create, 20, 2, "v", "a"), pg(cdc.Delete, 30, 1)).Stamp

	writer := w.another(nil)
	must(0, warehousetest.StaleCatalog(t.Context(), writer))(t)
	warehousetest.Expect(t, writer, "FROM duckdb_tables()")
	after := must(writer.Apply(t.Context(), w.with(created, pg(cdc.Update, 40, 2, "v", "b"))))(t).Stamp
	if after.Incarnation != before.Incarnation {
		t.Error("the table was registered anew")
	}
	w.expect(orders, "2|b")
	w.expect(tombstones, "1")

	must(0, warehousetest.StaleCatalog(t.Context(), writer))(t)
	if _, found, err := writer.Table(t.Context(), ordersTable); err != nil || !found {
		t.Errorf("looking up the table: found %t, %v", found, err)
	}
}

func TestAnAbandonedLockIsWaitedOutInFewStatements(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"))
	release := must(warehousetest.AbandonLock(t.Context(), w.options))(t)
	w.options.Patience = 2 * time.Second
	writer, batch := w.another(nil), w.with(pg(cdc.Update, 20, 1, "v", "b"))

	_, err := writer.Apply(t.Context(), batch)
	expectRetry(t, err, "has left its lock", "onflict")
	if sent := writer.Sent(); sent > 100 { // a slower machine only sends fewer
		t.Errorf("sent %d statements while it waited", sent)
	}
	must(0, release())(t)
	must(writer.Apply(t.Context(), batch))(t)
	w.expect(orders, "1|b")
}

func TestALastingFailureEndsWithItsFirstCause(t *testing.T) {
	for name, c := range map[string]struct {
		first, then error
		attempts    int
		want        []string
	}{
		"changed catalog": {
			first:    &duckdb.Error{Type: duckdb.ErrorTypeCatalog, Msg: "Remote catalog has changed"},
			then:     errors.New("connection is closed"),
			attempts: 4, want: []string{"Remote catalog has changed; then", "connection is closed"},
		},
		"full disk": {
			first:    &duckdb.Error{Type: duckdb.ErrorTypeTransaction, Msg: "Failed to commit: No space left on device"},
			attempts: 1, want: []string{"No space left on device; free some space"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			w.apply(pg(cdc.Create, 10, 1, "v", "a"))
			attempts := 0
			writer := w.another(func(statement string, run func() error) error {
				if statement != "COMMIT" {
					return run()
				}
				attempts++
				if attempts == 1 {
					return c.first
				}
				return c.then
			})
			_, err := writer.Apply(t.Context(), w.with(pg(cdc.Update, 20, 1, "v", "b")))
			expectRetry(t, err, c.want...)
			if attempts != c.attempts {
				t.Errorf("made %d attempts, want %d", attempts, c.attempts)
			}
			w.expect(orders, "1|a")
		})
	}
}

func TestAConnectionThatNeverAnswersIsReplaced(t *testing.T) {
	// A connection that died in a freeze hangs at BEGIN. A later statement has until half of the deadline.
	for _, verb := range []string{"BEGIN", "MERGE"} {
		t.Run(verb, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			w.apply(pg(cdc.Create, 10, 1, "v", "a"))
			w.options.PromptTimeout = 500 * time.Millisecond
			ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
			defer cancel()
			var hung atomic.Bool
			givenUp := make(chan struct{})
			writer := w.another(func(statement string, run func() error) error {
				if strings.HasPrefix(statement, verb) && !hung.Swap(true) {
					<-givenUp
					return errors.New("too late")
				} else if hung.Load() {
					select {
					case givenUp <- struct{}{}: // the server notices at last, and frees the table
					default:
					}
				}
				return run()
			})
			must(writer.Apply(ctx, w.with(pg(cdc.Update, 20, 1, "v", "b"))))(t)
			w.expect(orders, "1|b")
		})
	}
}

func TestAFailedRollbackDoesNotHideAGuard(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 20, 1, "v", "new"))
	rollbacks := 0
	writer := w.another(func(statement string, run func() error) error {
		if statement == "ROLLBACK" {
			rollbacks++
			return errors.New("connection reset")
		}
		return run()
	})
	stored := must(w.Tables(t.Context()))(t)[0]
	// The first change is older than the stored row, which only the guard can tell.
	must(writer.Apply(t.Context(), w.with(w.in(1, pg(cdc.Update, 10, 1, "v", "old")), w.in(1, pg(cdc.Create, 40, 3, "v", "a")))))(t)
	w.expect(orders, "1|new", "3|a")
	if commits := must(w.Tables(t.Context()))(t)[0].Stamp.Commits - stored.Stamp.Commits; rollbacks != 1 || commits != 1 {
		t.Errorf("%d rollbacks and %d commits, want one of each", rollbacks, commits)
	}
}

func TestAWriteWhoseReplyIsLostCountsOnce(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 10, 1, "v", "a"))
	if stamp := must(w.another(losingReply("COMMIT")).Edit(t.Context(), ordersTable, edit.NewEpoch("")))(t).Stamp; stamp.Epoch != 1 {
		t.Errorf("the table is in epoch %d, want 1", stamp.Epoch)
	}
	for revision, last := range []string{"COMMIT", "UPDATE"} {
		if !must(w.another(losingReply(last)).SwapCheckpoint(t.Context(), "key", int64(revision), []byte(last)))(t) {
			t.Errorf("revision %d: the writer took its own checkpoint for a rival's", revision)
		}
	}
	if must(w.another(losingReply("UPDATE")).SwapCheckpoint(t.Context(), "key", 1, []byte("rival")))(t) {
		t.Error("a writer that had lost took the checkpoint for its own")
	}
	w.expect("SELECT revision, decode(data) FROM _skippr.checkpoints", "2|UPDATE")
}
