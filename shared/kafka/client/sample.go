package client

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pintail/shared/cdc"
)

// Stretch is the offsets from From up to, and not including, To.
type Stretch struct{ From, To int64 }

const sampleTimeout = 20 * time.Second

// Sample reads the first limit records of each stretch, outside any group. A topic that refuses
// to be read, or sends nothing in time, is added to failed.
func (c *Client) Sample(
	ctx context.Context, stretches map[PartitionID]Stretch, limit int, failed Failures,
) (map[PartitionID][]cdc.Record, error) {
	open := map[PartitionID]int64{}
	for id, s := range stretches {
		if s.From < s.To {
			open[id] = s.From
		}
	}
	if len(open) == 0 {
		return nil, nil
	}
	reader, err := c.OpenReader(128<<10, From(open), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	reading, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()

	samples := map[PartitionID][]cdc.Record{}
	for len(open) > 0 && reading.Err() == nil {
		finished := map[string][]int32{}
		reader.Poll(reading, 0, func(id PartitionID, fetched kgo.FetchPartition) {
			if _, wanted := open[id]; !wanted {
				return
			}
			done := fetched.Err != nil
			if done {
				failed[id.Topic] = c.Explain(fetched.Err)
			}
			for _, r := range fetched.Records {
				if !r.Attrs.IsControl() && len(samples[id]) < limit {
					samples[id] = append(samples[id], detach(AppendRecord(nil, r)[0]))
				}
				done = done || len(samples[id]) == limit || r.Offset+1 >= stretches[id].To
			}
			if done {
				delete(open, id)
				finished[id.Topic] = append(finished[id.Topic], id.Number)
			}
		})
		reader.PauseFetchPartitions(finished)
	}
	for id := range open {
		failed[id.Topic] = errors.New("its broker sent no record in time; check that every broker's advertised address is reachable")
	}
	return samples, ctx.Err()
}

// Newest is Survey, with the records among each partition's last depth offsets. A topic's are in order of partition.
func (c *Client) Newest(ctx context.Context, topics Selection, group string, depth int) (Survey, map[string][]cdc.Record, error) {
	found, err := c.Survey(ctx, topics, group)
	if err != nil {
		return found, nil, err
	}
	stretches := map[PartitionID]Stretch{}
	for id, log := range found.Logs {
		stretches[id] = Stretch{From: max(log.Start, log.End-int64(depth)), To: log.End}
	}
	samples, err := c.Sample(ctx, stretches, depth, found.Failed)
	records := map[string][]cdc.Record{}
	for _, id := range found.IDs() {
		records[id.Topic] = append(records[id.Topic], samples[id]...)
	}
	return found, records, err
}

// detach copies a record's bytes, which would otherwise keep its whole decompressed batch in memory.
func detach(r cdc.Record) cdc.Record {
	r.Key, r.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
	for i := range r.Headers {
		r.Headers[i].Value = bytes.Clone(r.Headers[i].Value)
	}
	return r
}
