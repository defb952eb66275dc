package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"pintail/shared/cdc"
)

// Commit applies a batch, and gives its table a finding if the spans show that records are
// missing from it. On success it advances the spans' progress, which the caller then stores.
func (l *Loader) Commit(ctx context.Context, batch cdc.Batch, spans []Span) (cdc.Result, error) {
	var result cdc.Result
	var err error
	batch.Readings = make(map[int32]cdc.Reading, len(spans))
	for _, span := range spans {
		batch.Readings[span.Partition] = cdc.Reading{Dense: span.Dense, Since: span.Progress.Since}
	}
	after, steady := l.expect(batch, spans)
	if steady {
		batch.After = after
		result, err = l.Warehouse.Apply(ctx, batch)
	}
	if !steady || errors.Is(err, cdc.ErrTableReplaced) {
		result, err = l.auditAndApply(ctx, batch, spans)
	}
	if err != nil {
		return cdc.Result{}, err
	}
	advance(spans, batch, result.Stamp)
	if result.Stamp != (cdc.Stamp{}) {
		l.mu.Lock()
		if l.stamps == nil {
			l.stamps = map[string]cdc.Stamp{}
		}
		l.stamps[batch.Source] = result.Stamp
		l.mu.Unlock()
	}
	if l.OnBatch != nil && (result.Stamp != cdc.Stamp{} || result.Skipped > 0) {
		l.OnBatch(result)
	}
	return result, nil
}

func writes(batch cdc.Batch) bool { return len(batch.Changes)+len(batch.DeadLetters) > 0 }

// expect reports whether the batch can go ahead with no look at its table, and if so the stamp that
// the table must cover. The warehouse checks that within the batch, at the cost of no statement.
func (l *Loader) expect(batch cdc.Batch, spans []Span) (after cdc.Stamp, steady bool) {
	if slices.ContainsFunc(spans, func(s Span) bool { return s.Break != Unbroken }) {
		return cdc.Stamp{}, false
	}
	if !writes(batch) {
		return cdc.Stamp{}, true
	}
	l.mu.Lock()
	known := l.stamps[batch.Source]
	l.mu.Unlock()
	for _, span := range spans {
		if span.Progress.Written == 0 {
			continue
		}
		// A cold loader looks, since later commits can carry a restored table past an old stamp.
		stamp := span.Progress.Stamp
		if known == (cdc.Stamp{}) || stamp.Incarnation != known.Incarnation || stamp.Epoch != known.Epoch {
			return cdc.Stamp{}, false
		}
		known.Commits = max(known.Commits, stamp.Commits)
		after = known
	}
	return after, true
}

// auditAndApply compares the spans with the offsets that the table really holds.
func (l *Loader) auditAndApply(ctx context.Context, batch cdc.Batch, spans []Span) (cdc.Result, error) {
	table, exists, err := l.Warehouse.Table(ctx, batch.Table)
	if err != nil {
		return cdc.Result{}, err
	}
	held := map[int32]int64{}
	if exists {
		for partition, offset := range table.Offsets() {
			held[partition] = offset + 1
		}
	}
	// A topic of heartbeats has progress and no table, and is none the worse.
	needsTable := exists || writes(batch) || slices.ContainsFunc(spans, func(s Span) bool { return s.Progress.Stamp != cdc.Stamp{} })
	for _, span := range spans {
		if gap, found := span.gap(held[span.Partition]); found && needsTable {
			batch.Found = append(slices.Clip(batch.Found), gap)
		}
	}
	idle := batch.Empty()
	batch.After = cdc.Stamp{}
	batch.CaughtUp = exists && table.Source == batch.Source && !batch.Aside() && !slices.ContainsFunc(spans, func(s Span) bool { return !s.CaughtUp })
	result, err := l.Warehouse.Apply(ctx, batch)
	if err != nil {
		return cdc.Result{}, err
	}
	if idle && len(result.Raised) == 0 { // it was only checked
		result = cdc.Result{Source: batch.Source, Table: batch.Table, Counts: cdc.Counts{Skipped: batch.Skipped}}
	}
	for i := range spans {
		p := &spans[i].Progress
		p.Checked = time.Now().UTC()
		if needsTable {
			// The table now carries the gap, so it is not found a second time after a repair.
			p.Written, p.Stamp = min(p.Written, held[spans[i].Partition]), table.Stamp
		}
	}
	return result, nil
}

// Refilled is Replayed for a replay of every partition from offset 0.
func (l *Loader) Refilled(ctx context.Context, result *cdc.Result) error {
	return l.Replayed(ctx, result, cdc.WholeTopic)
}

// Replayed takes the result of a finished replay, and the offsets that it read in each partition.
// It clears the gaps that those fill.
func (l *Loader) Replayed(ctx context.Context, result *cdc.Result, read func(partition int32) (from, to int64)) error {
	if result.Incomplete == "" {
		return nil
	}
	table, err := l.Warehouse.Replayed(ctx, result.Table, read)
	if err == nil {
		now := cdc.Result{Source: result.Source, Table: result.Table, Stamp: table.Stamp}
		now.Describe(table.State, table.State.Findings)
		result.Add(now)
	}
	return err
}

// Halt stores a stop that came before the warehouse, such as one in decoding, and returns it. Any other error
// it only returns. blocked lists the partitions that have records waiting.
func (l *Loader) Halt(ctx context.Context, topic string, blocked []int32, cause error) error {
	if !cdc.IsStop(cause) {
		return cause
	}
	batch := cdc.Batch{Source: topic, Kind: cdc.Topic}
	if settings, err := l.Config.Topic(topic); err == nil && blocked != nil {
		batch.Table = settings.Table
	}
	return l.Warehouse.Halt(ctx, batch, blocked, cause)
}

// Partitions returns, in order, the partitions that records are in.
func Partitions(records []cdc.Record) []int32 {
	var partitions []int32
	for _, d := range deliveriesOf(records) {
		partitions = append(partitions, d.partition)
	}
	slices.Sort(partitions)
	return partitions
}

// gap says what a table lacks, given the offset after the last that it holds of the span's partition.
func (s Span) gap(held int64) (f cdc.Finding, found bool) {
	gap := func(kind cdc.FindingKind, from, to int64, format string, args ...any) (cdc.Finding, bool) {
		return cdc.Gap(kind, s.Partition, from, to, fmt.Sprintf(format, args...)), true
	}
	switch {
	case s.Break == Recreated:
		return gap(cdc.RecordsLost, 0, 0, "the topic was re-created, or partition %d lost its newest records, so changes that were never read may be gone", s.Partition)
	case s.Break == Trimmed && s.Resumed > held,
		// With nothing held, the warehouse knows better whether a snapshot covers the start.
		s.Break == Unread && held > 0 && s.Resumed > held+markerOffsets:
		return gap(cdc.RecordsLost, held, s.Resumed, "retention removed partition %d up to offset %d before it was read", s.Partition, s.Resumed-1)
	case s.Progress.Written > held && s.First > held:
		return gap(cdc.RecordsSkipped, held, s.First, "offsets %d to %d of partition %d were consumed but are not in the table, which is new, restored or was dropped",
			held, s.Progress.Written-1, s.Partition)
	case s.Break == Jumped && s.Resumed > held+markerOffsets:
		from := max(held, s.Progress.Next)
		return gap(cdc.RecordsSkipped, from, s.Resumed, "offsets %d to %d of partition %d were never delivered, most likely because retention removed them", from, s.Resumed-1, s.Partition)
	}
	return cdc.Finding{}, false
}

// markerOffsets is the hole that the end of a Kafka transaction leaves.
const markerOffsets = 1
