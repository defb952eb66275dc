package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"pintail/shared/cdc"
	"pintail/shared/checkpoint"
)

// checkpointCalls bounds the partitions whose checkpoints are read or written at once.
const checkpointCalls = 16

// Each partition has a record of its own, so that Lambda's parallel invocations never contend.
func checkpointKey(topic string, partition int32) string {
	return fmt.Sprintf("kafka/%s/%d", topic, partition)
}

// ReadProgress returns a partition's recorded progress, which is zero if there is none.
func ReadProgress(ctx context.Context, store checkpoint.Store, topic string, partition int32) (Progress, error) {
	data, _, err := store.LoadCheckpoint(ctx, checkpointKey(topic, partition))
	if err != nil {
		return Progress{}, err
	}
	return parseProgress(data), nil
}

// parseProgress takes an unreadable record for none: a checkpoint must never keep records from loading.
func parseProgress(data []byte) (p Progress) {
	if json.Unmarshal(data, &p) != nil {
		return Progress{}
	}
	return p
}

// Record stores the progress of committed spans in Checkpoints, if that is set.
// A writer that was overtaken moves nothing back. One that found the topic re-created does.
func (l *Loader) Record(ctx context.Context, topic string, spans []Span) error {
	if l.Checkpoints == nil {
		return nil
	}
	var calls errgroup.Group
	calls.SetLimit(checkpointCalls)
	for _, span := range spans {
		if span.First == span.Next {
			continue
		}
		calls.Go(func() error {
			return checkpoint.Update(ctx, l.Checkpoints, checkpointKey(topic, span.Partition), func(data []byte) ([]byte, error) {
				stored, next := parseProgress(data), span.Progress
				if stored.Next > next.Next && (span.Break != Recreated || stored.RecordTime.After(next.RecordTime)) {
					return nil, nil
				}
				if stored.SourceTime.After(next.SourceTime) {
					next.SourceTime = stored.SourceTime
				}
				return json.Marshal(next)
			})
		})
	}
	if err := calls.Wait(); err != nil {
		return fmt.Errorf("the batch is in the warehouse, but its checkpoint is not: %w", err)
	}
	return nil
}

// commitAndRecord fails if the checkpoint cannot be written, though the table is right: the next
// batch would otherwise take the stale checkpoint for a sign of lost records.
func (l *Loader) commitAndRecord(ctx context.Context, batch cdc.Batch, records []cdc.Record) (cdc.Result, error) {
	if l.Checkpoints == nil {
		return l.Commit(ctx, batch, nil)
	}
	offsets := deliveriesOf(records)
	spans := make([]Span, len(offsets))
	var calls errgroup.Group
	calls.SetLimit(checkpointCalls)
	for i, d := range offsets {
		calls.Go(func() error {
			progress, err := ReadProgress(ctx, l.Checkpoints, batch.Source, d.partition)
			spans[i] = d.span(progress, records)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		return cdc.Result{}, err
	}
	result, err := l.Commit(ctx, batch, spans)
	if err != nil {
		return cdc.Result{}, err
	}
	return result, l.Record(ctx, batch.Source, spans)
}

// delivery is one partition's offsets within an event.
type delivery struct {
	partition   int32
	first, next int64
	firstTime   time.Time
	latest      time.Time
	widestHole  int64
}

func deliveriesOf(records []cdc.Record) []delivery {
	var all []delivery
	at := -1
	for i := range records {
		r := &records[i]
		if at < 0 || all[at].partition != r.Partition {
			if at = slices.IndexFunc(all, func(d delivery) bool { return d.partition == r.Partition }); at < 0 {
				at, all = len(all), append(all, delivery{partition: r.Partition, first: r.Offset, next: r.Offset, firstTime: r.Time})
			}
		}
		d := &all[at]
		d.widestHole = max(d.widestHole, r.Offset-d.next)
		if r.Time.After(d.latest) {
			d.latest = r.Time
		}
		d.first, d.next = min(d.first, r.Offset), max(d.next, r.Offset+1)
	}
	return all
}

// abortedAge is the age past which records after a hole suggest a reader that fell behind,
// more than a transaction that aborted.
const abortedAge = time.Hour

// span judges the hole between progress and the delivery. Lambda does not say where a log starts,
// so retention is told from the harmless causes by their traces: compaction leaves holes all over
// a batch, and transactions leave one at every commit.
func (d delivery) span(progress Progress, records []cdc.Record) Span {
	span := Span{Partition: d.partition, First: d.first, Next: d.next, Resumed: d.first, Progress: progress, Latest: d.latest}
	// A checkpoint of format 1 has no record time, but was written after every record that it covers.
	seen := cmp.Or(progress.RecordTime, progress.Checked)
	if d.first < progress.Next && !seen.IsZero() && slices.ContainsFunc(records, func(r cdc.Record) bool {
		return r.Partition == d.partition && r.Offset < progress.Next && r.Time.After(seen)
	}) {
		span.Break, span.Progress = Recreated, Progress{}
		return span
	}
	span.Dense = d.widestHole == 0 && d.first <= progress.Next
	var hole int64
	if progress.Next > 0 {
		hole = d.first - progress.Next
	}
	span.Progress.Sparse = progress.Sparse || d.widestHole > 0 || hole == markerOffsets
	if hole > markerOffsets && d.widestHole <= markerOffsets && (!span.Progress.Sparse || time.Since(d.firstTime) > abortedAge) {
		span.Break = Jumped
	}
	return span
}
