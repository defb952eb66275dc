package kafka

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"pintail/shared/cdc"
)

const (
	// headRecords are decoded alone: they show what the topic holds, and fetch its schemas once.
	headRecords = 16
	// partRecords is the fewest that repay a goroutine.
	partRecords = 500
)

// Decode turns one topic's records into a batch for Commit, on every core.
// It does not touch the warehouse.
func (l *Loader) Decode(ctx context.Context, topic string, records []cdc.Record) (cdc.Batch, error) {
	settings, err := l.Config.Topic(topic)
	if err != nil {
		return cdc.Batch{}, err
	}
	workers := min(runtime.GOMAXPROCS(0), len(records)/partRecords)
	if workers < 2 {
		return l.Decoder.Decode(ctx, topic, settings, records)
	}
	batch, err := l.Decoder.Decode(ctx, topic, settings, records[:headRecords])
	if err != nil {
		return cdc.Batch{}, err
	}
	// Rows decode each on its own. A MongoDB document may depend on a later record.
	if !slices.ContainsFunc(batch.Changes, func(c cdc.Change) bool { return c.Op != cdc.NullValue && !c.Document }) {
		return l.Decoder.Decode(ctx, topic, settings, records)
	}
	rest := records[headRecords:]
	parts, errs := make([]cdc.Batch, workers), make([]error, workers)
	var running sync.WaitGroup
	for i := range workers {
		running.Go(func() {
			parts[i], errs[i] = l.Decoder.Decode(ctx, topic, settings, rest[i*len(rest)/workers:(i+1)*len(rest)/workers])
		})
	}
	batch.Changes = slices.Grow(batch.Changes, len(rest))
	running.Wait()
	if err := cmp.Or(errs...); err != nil {
		return cdc.Batch{}, err
	}
	for _, part := range parts {
		batch.Changes = append(batch.Changes, part.Changes...)
		batch.DeadLetters = append(batch.DeadLetters, part.DeadLetters...)
		batch.Skipped += part.Skipped
		for _, field := range part.MasksMet {
			batch.MeetMask(field)
		}
	}
	return batch, nil
}
