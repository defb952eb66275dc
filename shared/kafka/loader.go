// Package kafka loads Debezium's records into the warehouse, however they were delivered,
// and notices when records that a table needs are gone.
package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"pintail/shared/cdc"
	"pintail/shared/checkpoint"
	"pintail/shared/config"
	"pintail/shared/debezium"
	"pintail/shared/kafka/event"
	"pintail/shared/warehouse"
)

// Loader takes records to their tables. Keep one for as long as the process lives: it remembers
// which tables it has checked. It is safe for concurrent use, and must not be copied.
type Loader struct {
	Warehouse *warehouse.Warehouse
	Decoder   *debezium.Decoder
	Config    config.Config
	// Checkpoints, if set, is where Load records each partition's progress. Without it,
	// Load cannot tell that records were lost or that the warehouse was replaced.
	Checkpoints checkpoint.Store
	// OnBatch, if set, is called after each table's commit.
	OnBatch func(cdc.Result)

	mu sync.Mutex
	// stamps has the latest commit of each topic whose table was found to match its progress.
	stamps map[string]cdc.Stamp
}

// Handle loads one Lambda event. On an error Lambda must deliver all of it again.
func (l *Loader) Handle(ctx context.Context, payload []byte) error {
	records, err := event.Parse(payload)
	if err != nil {
		return &cdc.StopError{Err: err}
	}
	_, err = l.Load(ctx, records)
	return err
}

// Load applies records, in one transaction for each topic. It applies none unless every topic
// decodes. With an error it returns the results of the topics that did commit.
func (l *Loader) Load(ctx context.Context, records []cdc.Record) ([]cdc.Result, error) {
	topics := byTopic(records)
	batches := make([]cdc.Batch, len(topics))
	for i, records := range topics {
		var err error
		if batches[i], err = l.Decode(ctx, records[0].Source, records); err != nil {
			return nil, fmt.Errorf("topic %q: %w", records[0].Source, l.Halt(ctx, records[0].Source, Partitions(records), err))
		}
	}
	var results []cdc.Result
	for i, batch := range batches {
		result, err := l.commitAndRecord(ctx, batch, topics[i])
		if err != nil {
			return results, fmt.Errorf("topic %q: %w", batch.Source, err)
		}
		results = append(results, result)
	}
	return results, nil
}

// byTopic groups records in order of first appearance. One topic, the usual case, is not copied.
func byTopic(records []cdc.Record) [][]cdc.Record {
	if len(records) > 0 && !slices.ContainsFunc(records, func(r cdc.Record) bool { return r.Source != records[0].Source }) {
		return [][]cdc.Record{records}
	}
	var topics [][]cdc.Record
	index := map[string]int{}
	for _, r := range records {
		i, ok := index[r.Source]
		if !ok {
			i, index[r.Source] = len(topics), len(topics)
			topics = append(topics, nil)
		}
		topics[i] = append(topics[i], r)
	}
	return topics
}
