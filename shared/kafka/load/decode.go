package load

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"

	"pintail/shared/cdc"
	"pintail/shared/config"
	"pintail/shared/debezium"
)

const (
	// CellsAtOnce bounds the decoded values of one transaction. Bytes are no guide: a null in Avro
	// takes one, and hundreds by the time that it has been decoded, folded and staged.
	CellsAtOnce = 1 << 20
	// topicCells is what a topic's entry and plan count for, since a merged table may have thousands.
	topicCells = 256
	// headRecords are decoded alone, which fetches the topic's schemas once, and shows how wide its rows are.
	headRecords = 16
	// workerRecords is the fewest that repay a goroutine.
	workerRecords = 500
	maxWorkers    = 8
)

// Decode turns one topic's records into a batch, on several cores.
// It does not touch the warehouse. Unlike Take, it decodes them all, however wide they are.
func (l *Loader) Decode(ctx context.Context, topic string, records []cdc.Record) (cdc.Batch, error) {
	part, _, _ := l.DecodeFront(ctx, topic, records, math.MaxInt)
	return part.Batch, part.Undecodable
}

// DecodeFront decodes a topic's first records, at least one, and stops soon after it has reached limit cells.
// It returns how many records and cells that was. An Undecodable part takes all the records.
func (l *Loader) DecodeFront(ctx context.Context, topic string, records []cdc.Record, limit int) (part Part, taken, cells int) {
	d := decoding{decoder: l.Decoder, topic: topic, records: records, limit: limit}
	var err error
	if d.settings, err = l.Config.Topic(topic); err == nil {
		part.Batch, err = d.run(ctx)
	}
	if err != nil {
		return Part{Batch: cdc.Batch{Source: topic}, Undecodable: err, waiting: records}, len(records), 0
	}
	return part, d.taken, d.cells
}

// decoding hands consecutive chunks of records to its workers.
type decoding struct {
	decoder           *debezium.Decoder
	topic             string
	settings          config.Table
	records           []cdc.Record
	limit, chunkCells int
	// room has a place for the change of each of the first records, so that the chunks need not be copied together.
	room []cdc.Change

	mu           sync.Mutex
	chunks       []*chunk
	taken, cells int
	width        int // the most cells that a chunk's records have had on average
	failed       bool
}

type chunk struct {
	records int
	batch   cdc.Batch
	err     error
}

func (d *decoding) run(ctx context.Context) (cdc.Batch, error) {
	workers := max(1, min(runtime.GOMAXPROCS(0), maxWorkers, len(d.records)/workerRecords))
	// Even if every worker is given the widest of rows, together they pass the limit by only half.
	d.chunkCells = CellsAtOnce / 2 / workers
	if len(d.records) > CellsAtOnce/cdc.MaxFields {
		d.step(ctx, headRecords)
		d.room = make([]cdc.Change, min(len(d.records), min(d.limit, math.MaxInt32)/max(d.width, 1)*9/8))
	}
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for d.step(ctx, max(workerRecords, len(d.records)/workers)) {
			}
		})
	}
	running.Wait()
	batch, err := d.join()
	if err == nil && len(d.chunks) > 1 && needsNeighbours(&batch) {
		return d.decoder.Decode(ctx, d.topic, d.settings, d.records[:d.taken])
	}
	return batch, err
}

// step decodes the next chunk, of at most size records, and reports whether there was one.
// There is always a first, so that no records still make a batch.
func (d *decoding) step(ctx context.Context, size int) bool {
	d.mu.Lock()
	if len(d.chunks) > 0 && (d.failed || d.taken == len(d.records) || d.cells >= d.limit) {
		d.mu.Unlock()
		return false
	}
	c, records := new(chunk), d.records[d.taken:min(d.taken+size, len(d.records))]
	records = records[:fitting(records, d.chunkCells, d.width)]
	var room []cdc.Change
	if end := d.taken + len(records); end <= len(d.room) {
		room = d.room[d.taken:end:end]
	}
	d.chunks, d.taken, c.records = append(d.chunks, c), d.taken+len(records), len(records)
	d.mu.Unlock()

	c.batch, c.err = d.decoder.DecodeInto(ctx, d.topic, d.settings, records, room)
	cells := 0
	for i := range c.batch.Changes {
		cells += len(c.batch.Changes[i].Key) + len(c.batch.Changes[i].Fields)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cells, d.failed, d.width = d.cells+cells, d.failed || c.err != nil, max(d.width, cells/max(len(records), 1))
	return true
}

func (d *decoding) join() (cdc.Batch, error) {
	if i := slices.IndexFunc(d.chunks, func(c *chunk) bool { return c.err != nil }); i >= 0 {
		return cdc.Batch{}, d.chunks[i].err
	}
	batch := d.chunks[0].batch
	if len(d.chunks) == 1 {
		return batch, nil
	}
	if slices.ContainsFunc(d.chunks, func(c *chunk) bool { return len(c.batch.Changes) > c.records }) {
		d.room = nil // it would overwrite the next chunk's
	}
	batch.Changes = append(slices.Grow(d.room[:0], d.taken), batch.Changes...)
	for _, c := range d.chunks[1:] {
		batch.Changes = append(batch.Changes, c.batch.Changes...)
		batch.DeadLetters = append(batch.DeadLetters, c.batch.DeadLetters...)
		batch.Skipped += c.batch.Skipped
		if c.batch.Options.Labels != nil {
			batch.Options.Labels = c.batch.Options.Labels
		}
		for field := range c.batch.Fields {
			batch.Fields.Add(field)
		}
	}
	return batch, nil
}

// fitting returns how many of the first records are sure to fit in a number of cells. A cell takes at least a byte, so a record
// counts for its length. Protobuf's nulls take none, so it counts for no less than width, the cells that earlier records had.
func fitting(records []cdc.Record, cells, width int) int {
	for i := range records {
		cells -= min(max(len(records[i].Value), width), cdc.MaxFields)
		if cells < 0 {
			return i
		}
	}
	return len(records)
}

// needsNeighbours reports whether chunks may have decoded otherwise than the whole would. Rows decode each on
// its own. With MongoDB, other records say whether a null value is a document's, and whether an update
// without its document is a dead letter or was merely overtaken by a delete.
func needsNeighbours(batch *cdc.Batch) bool {
	doubtful := len(batch.DeadLetters) > 0
	for i := range batch.Changes {
		if c := &batch.Changes[i]; !c.Document {
			if c.Op != cdc.NullValue {
				return false
			}
			doubtful = true
		}
	}
	return doubtful
}
