package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pintail/shared/kafka/client"
	"pintail/shared/kafka/load"
)

const (
	// DefaultBatchBytes keeps a drain's batches, the fetch buffers and DuckDB within 1 GB.
	DefaultBatchBytes = 48 << 20
	pollWait          = 100 * time.Millisecond
	// pollRecords are taken until their weight is known.
	pollRecords = 100
)

// load reads until the ends are reached or reading ends, and commits for as long as ctx lasts. It fetches a batch
// while one goroutine decodes the one before, and another commits the one before that, so at most three are in memory.
func (r *run) load(ctx, reading context.Context) (err error) {
	check := r.checks()
	if ctx, err = r.enterGroup(ctx); err != nil {
		return err
	}
	if r.hasFound() && !r.isMember() && !r.seat.take(reading, r.admin, r.Group, r.survey) {
		return nil
	}
	r.reader, err = r.admin.OpenReader(client.MaxFetchBytes, append(r.claim(ctx, check),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchMaxWait(500*time.Millisecond),
		// Within a fetch session the broker keeps an order of its own.
		kgo.DisableFetchSessions(), kgo.ConsumePreferringLagFn(r.claims.orderFetch))...)
	if err != nil {
		return err
	}
	defer r.reader.Close()

	c := &committer{run: r, fed: make(chan fed, piecesAhead), queue: make(chan work), pile: r.Loader.NewPile()}
	var committing sync.WaitGroup
	committing.Go(func() { c.decode(ctx) })
	committing.Go(func() { c.serve(ctx) })
	err = r.read(reading, func() bool { return c.feed(ctx, false) })
	c.feed(ctx, reading.Err() != nil && ctx.Err() == nil)
	close(c.fed)
	committing.Wait()
	for _, from := range r.gates {
		from.Close()
	}
	r.behind = r.claims.behind(r.found)
	if r.gates != nil && r.claims.remaining().own == 0 && !c.outOfTime.Load() {
		r.held, r.behind = r.behind, 0
	}
	return err
}

// read polls, and calls flush for each batch until that says that the run has no time for more.
func (r *run) read(ctx context.Context, flush func() (more bool)) error {
	var weight int
	var remaining int64
	var wanted, paused []string
	flushed, moved, looked := time.Now(), time.Now(), time.Now()
	for ctx.Err() == nil && !r.seat.isShared() {
		left := r.claims.remaining()
		if left.own+left.others != remaining {
			remaining, moved = left.own+left.others, time.Now()
		}
		// A run that has read its own partitions waits for the other members to finish theirs. It does not wait if it holds
		// a partition of a failed topic: it will never commit that one, and the others may be waiting for it.
		switch stalled, finished := time.Since(moved) > client.Patience, left.settled && left.own == 0; {
		case r.follow:
		case finished && (left.others == 0 || left.blocking || stalled):
			return nil
		case stalled:
			return fmt.Errorf("nothing came from Kafka for %s, with %d offsets left; "+
				"check that every broker's advertised address is reachable", client.Patience, remaining)
		case finished && time.Since(looked) > time.Second:
			// Staying in the group lets this run take over if another member leaves.
			// That member is waiting for this one's offsets in the same way, so they go first.
			if !flush() {
				return nil
			}
			if err := r.seeGroup(ctx); err != nil {
				return err
			}
			weight, looked = 0, time.Now()
		}

		r.backlogged = r.backlogged || int64(weight)+left.own*int64(r.recordWeight) > 2*int64(r.BatchBytes)
		more, err := r.poll(ctx, r.BatchBytes-weight)
		if err != nil {
			return err
		}
		weight += more
		full := weight >= r.BatchBytes || r.inPieces() && weight >= pieceBytes
		if full || r.follow && time.Since(flushed) >= linger || paused != nil && !r.claims.hasUnread(wanted) {
			if !flush() {
				return nil
			}
			// While a gate is full, only the topics that it waits for are read.
			r.reader.ResumeFetchTopics(slices.DeleteFunc(paused, r.claims.hasFailed)...)
			wanted, paused = r.gates.wanted()
			r.reader.PauseFetchTopics(paused...)
			weight, flushed, moved = 0, time.Now(), time.Now()
		}
	}
	return nil
}

// poll moves fetched records to their claims, with no rebalance in between, and returns their weight.
// It takes as many as should fill a batch's room, since the client fetches again only once it has handed over all.
func (r *run) poll(ctx context.Context, room int) (weight int, failure error) {
	ctx, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	most, taken := min(pollRecords, 1+room/load.RecordOverhead), 0
	if r.recordWeight > 0 {
		most = 1 + room/r.recordWeight
	}
	r.reader.Poll(ctx, most, func(id client.PartitionID, fetched kgo.FetchPartition) {
		weight, taken = weight+r.claims.read(id, fetched), taken+len(fetched.Records)
		switch _, truncated := errors.AsType[*kgo.ErrDataLoss](fetched.Err); {
		case fetched.Err == nil, truncated:
		case id.Topic != "":
			r.fail(id.Topic, r.admin.Explain(fetched.Err))
		case errors.Is(fetched.Err, ErrForeignGroup):
			failure = fetched.Err
		default:
			failure = r.admin.Explain(fetched.Err)
		}
	})
	r.recordWeight = weight / max(taken, 1)
	return weight, failure
}
