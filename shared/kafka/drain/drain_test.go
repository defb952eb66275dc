package drain_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/kafka/client"
	"pintail/shared/kafka/load"
	"pintail/tests/kit/messages"
)

func TestDrainLoadsInBoundedBatchesThenLeavesTheWarehouseAsleep(t *testing.T) {
	w := newWorld(t)
	must(t, w.cluster.CreateTopic("__debezium-heartbeat.shop", 1, nil))
	must(t, w.cluster.CreateTopic("shop_public_other", 1, nil))
	w.Topics, w.Pattern, w.BatchBytes = []string{orders}, `.*heartbeat\..*|shop`, 5_000
	w.produce(orders, 0, creates(1, 200)...)
	w.produce(orders, 1, creates(201, 300)...)
	w.produce("shop_public_other", 0, creates(1, 1)...)
	var batches []cdc.Result
	w.Loader.OnBatch = func(r cdc.Result) { batches = append(batches, r) }

	w.expectIncomplete(w.drain(), "")
	w.expect(orderCount, "300")
	w.expectOffsets(orders, 200, 100)
	if len(batches) < 3 || slices.ContainsFunc(batches, func(r cdc.Result) bool { return r.Upserted > 150 }) {
		t.Errorf("the batches were not bounded: %+v", batches)
	}

	w.statements.Store(0)
	w.Loader = &load.Loader{Warehouse: w.Loader.Warehouse, Decoder: w.Loader.Decoder} // a cold start
	w.drain()
	w.produce("__debezium-heartbeat.shop", 0, messages.Heartbeat())
	w.drain()
	w.expectOffsets("__debezium-heartbeat.shop", 1)
	if n := w.statements.Load(); n != 0 {
		t.Errorf("runs with no change sent %d statements", n)
	}
}

func TestAClustersFirstGroupWaitsForItsCoordinator(t *testing.T) {
	w := newWorld(t)
	w.produce(orders, 0, creates(1, 1)...)
	w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator}, Err: kerr.CoordinatorNotAvailable, Count: 3})
	w.drain()
	w.expect(orderIDs, "1")
}

func TestCrashBeforeTheOffsetCommitRepeatsHarmlessly(t *testing.T) {
	w := newWorld(t)
	w.produce(orders, 0, append(creates(1, 3), messages.Postgres("d", 50, messages.Row("id", 2)))...)
	flaw := w.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetCommit}, Err: kerr.UnknownServerError, Count: -1})
	if _, err := w.Drain(t.Context()); err == nil || fault.IsStop(err) {
		t.Fatalf("got %v, want an error to retry", err)
	}
	w.expect(orderIDs, "1 3")
	w.expectOffsets(orders, 0)

	flaw.Remove()
	report := w.drain()
	w.expectIncomplete(report, "")
	if r := report.Results[0]; r.Upserted != 0 || r.Stale+r.Superseded != 4 {
		t.Errorf("the repeat gave %+v, want all stale", r.Counts)
	}
	w.expect(orderIDs, "1 3")
	w.expectOffsets(orders, 4)
}

func TestNoOffsetPassesAFailedBatch(t *testing.T) {
	w := newWorld(t)
	w.BatchBytes = 1
	w.produce(orders, 0, creates(1, 5)...)
	// The second batch fails for good, on a pile and then by itself. Had the third been tried, it would have gone through.
	var failures atomic.Int32
	w.Loader.OnBatch = func(cdc.Result) {
		w.before.CompareAndSwap(nil, new(func(string) error {
			if failures.Add(1) <= 8 {
				return errors.New("connection reset")
			}
			return nil
		}))
	}
	if _, err := w.Drain(t.Context()); err == nil {
		t.Fatal("the drain hid a failed batch")
	}
	w.expectOffsets(orders, 1)
	w.expect(orderIDs, "1")
	w.expectIncomplete(w.drain(), "")
	w.expect(orderIDs, "1 2 3 4 5")
}

func TestTransactions(t *testing.T) {
	w := newWorld(t)
	client := w.client(kgo.TransactionalID("connect"))
	transact := func(end kgo.TransactionEndTry, all []messages.Message) {
		must(t, client.BeginTransaction())
		w.send(client, orders, 0, all...)
		must(t, client.EndTransaction(t.Context(), end))
	}
	transact(kgo.TryAbort, creates(1, 2))
	transact(kgo.TryCommit, creates(3, 4))
	transact(kgo.TryAbort, creates(5, 6))
	must(t, client.BeginTransaction())
	w.send(client, orders, 0, creates(7, 7)...)

	w.expectIncomplete(w.drain(), "")
	w.expect(orderIDs, "3 4")
	w.expectOffsets(orders, 9)

	must(t, client.EndTransaction(t.Context(), kgo.TryCommit))
	w.AlwaysCheck = true
	w.expectIncomplete(w.drain(), "")
	w.expect(orderIDs, "3 4 7")
	w.expectOffsets(orders, 11)
}

func TestAStoppedTopicKeepsItsOffsetsWhileOthersGoOn(t *testing.T) {
	w := newWorld(t)
	must(t, w.cluster.CreateTopic(users, 1, nil))
	w.produce(orders, 0, creates(1, 1)...)
	w.drain()
	w.produce(orders, 0, messages.Postgres("c", 20, messages.Row("id", 2, "region", "eu")).KeyedOn("region"))
	w.produce(orders, 0, creates(3, 9)...)
	w.produce(users, 0, creates(1, 9)...)
	w.Topics, w.BatchBytes = append(w.Topics, "shop.public.misspelt"), 1

	report, err := w.Drain(t.Context())
	if !fault.IsStop(err) || !strings.Contains(err.Error(), "is keyed on") ||
		!slices.Equal(report.Stopped, []string{"shop.public.misspelt", orders}) {
		t.Fatalf("stopped %q with %v", report.Stopped, err)
	}
	w.expectOffsets(orders, 1)
	w.expect(orderIDs, "1")
	w.expectOffsets(users, 9)
	w.expect("SELECT count(*) FROM shop_public.users", "9")
}

// softDeadline announces a deadline that never strikes, so that a slow machine cannot fail a commit.
type softDeadline struct {
	context.Context //nolint:containedctx // it is a context
	at              time.Time
}

func (d softDeadline) Deadline() (time.Time, bool) { return d.at, true }

func TestADrainOutOfTimeSaysWhatIsLeft(t *testing.T) {
	w := newWorld(t)
	w.produce(orders, 0, creates(1, 3)...)
	w.produce(orders, 1, creates(4, 5)...)
	w.cluster.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Fetch}, Topic: orders, Partitions: []int32{1}, Err: kerr.NotLeaderForPartition, Count: -1,
	})
	for behind := int64(5); behind != 2; {
		report, err := w.Drain(softDeadline{t.Context(), time.Now().Add(3 * time.Second)})
		behind = report.Behind
		if err != nil || behind < 2 {
			t.Fatalf("got %+v, %v; want 2 offsets behind and no error", report, err)
		}
	}
	w.expectOffsets(orders, 3, 0)
	w.expect(orderIDs, "1 2 3")
}

func TestRebalanceDuringACommitLosesNothing(t *testing.T) {
	w := newWorld(t)
	w.BatchBytes = 20_000
	w.produce(orders, 0, creates(1, 100)...)
	w.produce(orders, 1, creates(101, 200)...)
	onError := func(err error) { t.Errorf("a rebalance is no error: %v", err) }

	// The first member is held between its warehouse commit and its offset commit until a second has joined.
	held, joined := make(chan struct{}), make(chan struct{})
	var once sync.Once
	w.Loader.OnBatch = func(r cdc.Result) {
		if r.Incomplete != "" {
			t.Errorf("a rebalance is no gap: %s", r.Incomplete)
		}
		once.Do(func() { close(held); <-joined })
	}
	stopFirst := w.follow(onError)
	<-held
	stopSecond := w.follow(onError)
	_, err := w.cluster.WaitGroupStable(t.Context(), w.Group, 2)
	close(joined)
	must(t, err)
	w.await(orderCount, "200")

	stopFirst()
	w.produce(orders, 0, creates(201, 210)...)
	w.produce(orders, 1, creates(211, 220)...)
	w.await(orderCount, "220")
	stopSecond()
	w.drain()
	w.expectOffsets(orders, 110, 110)
}

func TestFollowOutlastsAnOutageAndEndsWhenEveryTopicHasStopped(t *testing.T) {
	w := newWorld(t)
	w.before.Store(new(func(string) error { return errors.New("connection reset") }))
	w.produce(orders, 0, creates(1, 2)...)
	var outages int
	done := make(chan error, 1)
	go func() {
		done <- w.followRounds(t.Context(), func(error) { outages++; w.before.Store(nil) })
	}()
	w.await(orderIDs, "1 2")
	w.produce(orders, 0, messages.Postgres("c", 30, messages.Row("id", 3, "region", "eu")).KeyedOn("region"))
	if failure, ok := errors.AsType[*client.TopicError](<-done); !ok || failure.Topic != orders || !fault.IsStop(failure) ||
		outages != 1 {
		t.Fatalf("ended with %v after %d outages", failure, outages)
	}
}
