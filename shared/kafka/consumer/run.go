package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"pintail/shared/cdc"
	"pintail/shared/kafka"
)

const (
	// DefaultBatchBytes keeps a drain's two batches, the fetch buffers and DuckDB within 1 GB.
	DefaultBatchBytes = 48 << 20
	// fetchBytes is compressed. A broker still sends a larger record, alone.
	fetchBytes = 4 << 20
	pollWait   = 100 * time.Millisecond
	// linger is the least time between a follower's batches, since each costs warehouse statements.
	linger = time.Second
	// patience outlasts the session of a member that died, with Kafka's default of 45 s too.
	patience = time.Minute
)

// run reads surveyed partitions on one client. It fetches and decodes a batch while another
// goroutine commits the one before, so at most two are in memory.
type run struct {
	*Drainer
	survey survey
	follow bool // read past the surveyed ends
	admin  *kadm.Client
	// onFailure, if set, hears of each topic as it fails, from either goroutine.
	onFailure func(error)

	client  *client
	claims  claims
	commits map[partitionID]commit // the group's, as last seen
	results []cdc.Result
	behind  int64
}

// load reads until the ends are reached or reading ends, and commits for as long as ctx lasts.
func (r *run) load(ctx, reading context.Context, options []kgo.Opt) (err error) {
	r.client, err = r.open(append(options,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A log may end in a transaction marker, and only reading it shows that the end is reached.
		kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(fetchBytes), kgo.FetchMaxWait(500*time.Millisecond),
	)...)
	if err != nil {
		return err
	}
	defer r.client.close()

	batches, committed := make(chan []*load), make(chan struct{})
	go func() {
		defer close(committed)
		for loads := range batches {
			for _, l := range loads {
				if r.claims.failures()[l.topic] == nil {
					r.fail(l.topic, r.commit(ctx, l))
				}
			}
		}
	}()
	flush := func() { batches <- r.decode(ctx) }
	err = r.read(reading, flush)
	flush()
	close(batches)
	<-committed
	own, others, _ := r.claims.remaining(r.survey, r.commits)
	r.behind = own + others
	return err
}

func (r *run) read(ctx context.Context, flush func()) error {
	var weight int
	var remaining int64
	flushed, moved, looked := time.Now(), time.Now(), time.Now()
	for ctx.Err() == nil {
		more, err := r.poll(ctx)
		if err != nil {
			return err
		}
		weight += more
		if weight >= cmp.Or(r.BatchBytes, DefaultBatchBytes) || r.follow && time.Since(flushed) >= linger {
			flush()
			weight, flushed, moved = 0, time.Now(), time.Now()
		}
		if r.follow {
			continue
		}
		own, others, settled := r.claims.remaining(r.survey, r.commits)
		if own+others != remaining {
			remaining, moved = own+others, time.Now()
		}
		switch stalled := time.Since(moved) > patience; {
		case settled && own == 0 && (others == 0 || stalled):
			return nil
		case stalled:
			return fmt.Errorf("nothing came from Kafka for %s, with %d offsets left; check that every broker's advertised address is reachable", patience, remaining)
		case settled && others > 0 && time.Since(looked) > time.Second:
			// Staying in the group lets this run take over if the other member leaves.
			if commits, err := r.Subscription.commits(ctx, r.admin); err == nil {
				r.commits = commits
			}
			looked = time.Now()
		}
	}
	return nil
}

// poll moves fetched records to their claims, with no rebalance in between, and returns their weight.
func (r *run) poll(ctx context.Context) (weight int, failure error) {
	ctx, cancel := context.WithTimeout(ctx, pollWait)
	defer cancel()
	limit := min(1000, 1+cmp.Or(r.BatchBytes, DefaultBatchBytes)/recordOverhead)
	fetches := r.client.PollRecords(ctx, limit)
	defer r.client.AllowRebalance()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		weight += r.claims.read(fetched)
		loss, truncated := errors.AsType[*kgo.ErrDataLoss](fetched.Err)
		switch {
		case fetched.Err == nil, fetched.Topic == "" && errors.Is(fetched.Err, ctx.Err()):
		case truncated:
			r.claims.truncate(partitionID{loss.Topic, loss.Partition}, loss.ResetTo)
		case fetched.Topic != "":
			r.fail(fetched.Topic, r.explain(fetched.Err))
		default:
			failure = r.explain(fetched.Err)
		}
	})
	return weight, failure
}

func (r *run) decode(ctx context.Context) []*load {
	loads := r.claims.cut()
	for _, l := range loads {
		l.batch, l.undecodable = r.Loader.Decode(ctx, l.topic, l.records)
	}
	return loads
}

// commit is the order that the promise rests on: the warehouse, then the group's offsets.
func (r *run) commit(ctx context.Context, l *load) error {
	l.batch.Repair = r.Group == ""
	if l.undecodable != nil && !l.batch.Repair {
		return r.Loader.Halt(ctx, l.topic, kafka.Partitions(l.records), l.undecodable)
	} else if l.undecodable != nil {
		return l.undecodable
	}
	for i, c := range l.claims {
		if l.spans[i].Break != kafka.Recreated {
			l.spans[i].Progress = c.committed.Progress
		}
		// A log that starts at 0 says nothing for a table that the group has already read past.
		if l.spans[i].Progress.Written == 0 && slices.Contains(l.intact, c.id.number) {
			l.batch.Intact = append(l.batch.Intact, c.id.number)
		}
	}
	result, err := r.Loader.Commit(ctx, l.batch, l.spans)
	if err != nil {
		return err
	}
	r.add(result)
	for i, c := range l.claims {
		c.committed.Progress = l.spans[i].Progress
	}
	if r.Group == "" {
		return nil
	}
	if err := r.commitOffsets(ctx, l); err != nil {
		return err
	}
	return r.Loader.Record(ctx, l.topic, l.spans)
}

func (r *run) add(result cdc.Result) {
	if i := slices.IndexFunc(r.results, func(earlier cdc.Result) bool { return earlier.Source == result.Source }); i >= 0 {
		r.results[i].Add(result)
	} else if result.Stamp != (cdc.Stamp{}) || result.Skipped > 0 {
		r.results = append(r.results, result)
	}
}

// fail halts a topic if err is not nil.
func (r *run) fail(topic string, err error) {
	if err != nil && r.claims.fail(topic, err) {
		r.client.PauseFetchTopics(topic)
		if r.onFailure != nil {
			r.onFailure(&TopicError{Topic: topic, Err: err})
		}
	}
}
