// Package load loads Debezium's records into the warehouse, however they were delivered,
// and notices when records that a table needs are gone.
package load

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/health"
	"pintail/shared/checkpoint"
	"pintail/shared/config"
	"pintail/shared/debezium"
	"pintail/shared/kafka/client"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/edit"
)

// Loader takes records to their tables. Keep one for as long as the process lives: it remembers
// which tables it has checked. It is safe for concurrent use, and must not be copied.
type Loader struct {
	Warehouse *warehouse.Warehouse
	Decoder   *debezium.Decoder
	Config    config.Config
	// Checkpoints, if set, is where Load keeps each partition's checkpoint. Without it,
	// Load cannot tell that records were lost or that the warehouse was replaced. A drainer does not use it.
	Checkpoints checkpoint.Store
	// OnBatch, if set, is called after each table's commit.
	OnBatch func(cdc.Result)

	mu sync.Mutex
	// stamps has the latest commit of each topic whose table was found to match its checkpoints.
	stamps map[string]cdc.Stamp
	// retentions has the settings of the topics for which a reader has seen them.
	retentions map[string]client.Retention
	lostPile   time.Time
}

// Load applies records, in one transaction if they are no more than Take allows. It applies no topic together with
// one that does not decode. Otherwise a failed topic holds up no other, and the results of those come with the error.
func (l *Loader) Load(ctx context.Context, records []cdc.Record) ([]cdc.Result, error) {
	var queue []Backlog
	for _, records := range groupBy(records, func(r *cdc.Record) string { return r.Source }) {
		queue = append(queue, Backlog{Topic: records[0].Source, Records: records})
	}
	var done Tally
	failed := l.judge(ctx, queue)
	hasFailed := func(b Backlog) bool { return failed[b.Topic] != nil }
	for queue = slices.DeleteFunc(queue, hasFailed); len(queue) > 0; queue = slices.DeleteFunc(queue, hasFailed) {
		var parts []Part
		parts, queue = l.Take(ctx, queue)
		if i := slices.IndexFunc(parts, func(p Part) bool { return p.Undecodable != nil }); i >= 0 {
			parts, queue = parts[i:i+1], nil
		}
		writes := newCalls()
		for i, outcome := range l.Commit(ctx, Write{Parts: parts}) {
			if topic := parts[i].Batch.Source; outcome.Err != nil {
				failed[topic] = outcome.Err
			} else {
				done.Add(outcome.Result)
				l.store(ctx, writes, topic, parts[i].Spans)
			}
		}
		// The table is right without its checkpoint, but the next batch would take a stale one for a sign of lost records.
		maps.Copy(failed, writes.wait())
		if last := parts[len(parts)-1]; len(queue) > 0 { // only that one can have been split
			queue[len(queue)-1].follow(last)
		}
	}
	return done.Results(), failed.Err()
}

// Replayed takes the result of a finished replay, and the offsets that it read in each partition.
// It clears the gaps that those fill.
func (l *Loader) Replayed(ctx context.Context, result *cdc.Result, read func(partition int32) (from, to int64)) error {
	if !slices.ContainsFunc(result.Findings, func(f health.Finding) bool { return f.Kind.LacksRows() }) {
		return nil
	}
	tables, err := l.Warehouse.Tables(ctx)
	now, left := cdc.Result{Source: result.Source, Table: result.Table}, health.Findings(nil)
	for _, t := range tables { // a routed topic has several
		if err == nil && t.Source == result.Source && t.Name.Whole().Is(result.Table.Whole()) {
			t, err = l.Warehouse.Edit(ctx, t.Name, edit.Replayed(read))
			now.Stamp, left = cmp.Or(now.Stamp, t.Stamp), append(left, t.State.Findings...)
		}
	}
	if err == nil {
		now.Describe(result.Origin, left, left)
		result.Add(now)
	}
	return err
}

// Halt stores a stop that came before the warehouse, such as one in decoding, and returns it. Any other error
// it only returns. waiting are the records that it holds up.
func (l *Loader) Halt(ctx context.Context, topic string, waiting []cdc.Record, cause error) error {
	if !fault.IsStop(cause) {
		return cause
	}
	to := warehouse.Route{Source: topic, Kind: cdc.Topic}
	if settings, err := l.Config.Topic(topic); err == nil && len(waiting) > 0 {
		to = warehouse.RouteOf(new(settings.Batch(topic)))
		to.Kind = cdc.Topic
	}
	return l.Warehouse.Halt(ctx, to, slices.Sorted(maps.Keys(extentsOf(waiting))), cause)
}

// Tally adds up results by source, in order of first appearance. The mender's steps for each table of a routed topic stay apart.
type Tally struct {
	results []cdc.Result
	places  map[[2]string]int
}

// Add folds in a result.
func (t *Tally) Add(result cdc.Result) {
	key := [2]string{result.Source}
	if result.Table.IsRouted(result.Source) {
		key[1] = result.Table.Member
		if i, placed := t.places[[2]string{result.Source}]; placed {
			t.results[i].Supersede(result)
		}
	}
	if i, placed := t.places[key]; placed {
		t.results[i].Add(result)
		return
	}
	if t.places == nil {
		t.places = map[[2]string]int{}
	}
	t.places[key], t.results = len(t.results), append(t.results, result)
}

// Results returns one result for each source.
func (t *Tally) Results() []cdc.Result { return t.results }
