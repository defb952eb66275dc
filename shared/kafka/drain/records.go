package drain

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pintail/shared/cdc"
	"pintail/shared/kafka/client"
	"pintail/shared/kafka/load"
)

// read adds fetched records to their claim, and returns their weight in bytes.
func (cs *claims) read(id client.PartitionID, fetched kgo.FetchPartition) (weight int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.owned[id]
	if c == nil || !c.ready || cs.failed[id.Topic] != nil {
		return 0
	}
	if loss, truncated := errors.AsType[*kgo.ErrDataLoss](fetched.Err); truncated {
		cs.rewind(c, loss.ResetTo)
	}
	if len(fetched.Records) == 0 {
		return 0
	}
	// Retention can remove records while a run is reading. A jump in offsets does not prove that, since compaction
	// and aborted transactions cause jumps too. So the log's start is compared with where the reading stands.
	now := load.Resume(&load.Checkpoint{Next: c.span.Next}, fetched.LogStartOffset, fetched.HighWatermark)
	if first := fetched.Records[0].Offset; first < c.span.Next {
		cs.rewind(c, first)
	} else if now.Break == load.Trimmed && c.span.Break != load.Recreated {
		c.span.Break, c.span.Resumed = now.Break, now.Resumed
	}
	unread := c.unread()
	c.span.FromZero = c.span.FromZero && fetched.LogStartOffset <= 0
	if need := len(c.records) + len(fetched.Records); need > cap(c.records) { // append would grow it by too little at a time
		c.records = slices.Grow(c.records, max(2*len(c.records), need, min(c.taken*9/8, int(unread)))-len(c.records))
	}
	for _, r := range fetched.Records {
		c.span.Dense, c.span.Next = c.span.Dense && r.Offset == c.span.Next, r.Offset+1
		c.span.Latest = cdc.Latest(c.span.Latest, r.Timestamp.UTC())
		if r.Attrs.IsControl() {
			continue
		}
		c.records = client.AppendRecord(c.records, r)
		weight += load.Weight(&c.records[len(c.records)-1])
	}
	c.reached, cs.dirty[id.Topic], cs.fetched[id.Topic] = c.span.Latest, true, time.Now()
	if cs.left != nil {
		cs.left.own -= unread - c.unread()
	}
	return weight
}

// rewind notes that the broker lost a partition's records from offset on.
func (cs *claims) rewind(c *claim, offset int64) {
	c.span.Next, c.span.Break, c.end = offset, load.Recreated, 0
	cs.dirty[c.id.Topic], cs.left = true, nil
}

// takeRead removes all that has been read, and returns it with the claims that it was read under. A backlog has a span for
// every owned partition of its topic, idle ones too, so that their checkpoints keep up with the table's stamp.
func (cs *claims) takeRead() (queue []load.Backlog, held owned) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	dirty := map[string][]*claim{}
	for id, c := range cs.owned {
		if cs.dirty[id.Topic] && c.ready {
			dirty[id.Topic] = append(dirty[id.Topic], c)
		}
	}
	for topic, claims := range dirty {
		if awaitsTurn(claims) {
			continue
		}
		delete(cs.dirty, topic)
		slices.SortFunc(claims, func(a, b *claim) int { return int(a.id.Number - b.id.Number) })
		b, read := load.Backlog{Topic: topic}, [][]cdc.Record(nil)
		for _, c := range claims {
			c.span.CaughtUp = c.unread() == 0
			if len(c.records) > 0 {
				read = append(read, c.records)
			}
			b.Spans, c.taken, c.records = append(b.Spans, c.span), len(c.records), nil
			c.span = load.Span{Partition: c.id.Number, First: c.span.Next, Next: c.span.Next, Dense: true, FromZero: c.span.FromZero}
		}
		if len(read) == 1 {
			b.Records = read[0]
		} else {
			b.Records = slices.Concat(read...)
		}
		if cs.failed[topic] == nil {
			queue = append(queue, b)
		}
	}
	return queue, maps.Clone(cs.owned)
}

// awaitsTurn reports whether a topic has records to read, and none yet. To commit it now, only
// because its table is to be checked, would count as serving it and send it to the back.
func awaitsTurn(topic []*claim) (waits bool) {
	for _, c := range topic {
		if c.span.First != c.span.Next || len(c.records) > 0 {
			return false
		}
		waits = waits || c.unread() > 0
	}
	return waits
}

// hasUnread reports whether any of some topics that has not failed is short of its surveyed end.
func (cs *claims) hasUnread(topics []string) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for id, c := range cs.owned {
		if c.unread() > 0 && slices.Contains(topics, id.Topic) && cs.failed[id.Topic] == nil {
			return true
		}
	}
	return false
}

// setAside stops waiting for some topics' records, although they have not failed.
func (cs *claims) setAside(topics []string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for id, c := range cs.owned {
		if slices.Contains(topics, id.Topic) {
			c.end, c.records, cs.left = 0, nil, nil
		}
	}
}
