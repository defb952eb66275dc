package consumer

import (
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"pintail/shared/cdc"
	"pintail/shared/kafka"
)

// claim is one spell of owning a partition. A partition that is revoked and assigned again gets
// a new claim, so that what was read under the old one can move no offset.
type claim struct {
	id partitionID
	// committed belongs to the committing goroutine once the claim is ready.
	committed commit

	// These are guarded by claims.mu.
	ready   bool       // its offset is known
	span    kafka.Span // what has been read since the last batch
	records []cdc.Record
	dirty   bool // the span is worth committing
	end     int64
	intact  bool // the log starts at 0
}

// claims is what a run owns and has read, shared with the Kafka client's callbacks.
type claims struct {
	mu     sync.Mutex
	owned  map[partitionID]*claim
	joined bool
	failed failures
}

func (cs *claims) assign(topics map[string][]int32) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.joined = true
	for topic, numbers := range topics {
		for _, number := range numbers {
			id := partitionID{topic, number}
			cs.owned[id] = &claim{id: id}
		}
	}
}

// revoke drops the partitions' unbatched records too; their next owner reads them again.
func (cs *claims) revoke(topics map[string][]int32) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for topic, numbers := range topics {
		for _, number := range numbers {
			delete(cs.owned, partitionID{topic, number})
		}
	}
}

// start readies an assigned partition and returns the offset to read from.
func (cs *claims) start(id partitionID, p partition, c commit, check bool) int64 {
	next, broken := p.resume(c)
	if broken == kafka.Unbroken && check && c.Written > 0 {
		broken = kafka.Idle
	}
	dirty := broken != kafka.Unbroken || !c.exists
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.owned[id] = &claim{
		id: id, committed: c, ready: true, dirty: dirty, end: p.end, intact: p.start == 0,
		span: kafka.Span{Partition: id.number, First: next, Next: next, Break: broken, Resumed: next, Dense: broken <= kafka.Idle},
	}
	return next
}

func (cs *claims) owns(c *claim) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.owned[c.id] == c
}

// fail halts a topic for the rest of the run. Nothing after its failed batch may be committed.
func (cs *claims) fail(topic string, err error) (first bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if first = cs.failed[topic] == nil; first {
		cs.failed[topic] = err
	}
	return first
}

func (cs *claims) failures() failures {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return maps.Clone(cs.failed)
}

// recordOverhead is roughly what a record costs in memory once decoded, beyond its own bytes.
const recordOverhead = 512

// read adds fetched records to their claim, and returns their weight in bytes.
func (cs *claims) read(fetched kgo.FetchTopicPartition) (weight int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.owned[partitionID{fetched.Topic, fetched.Partition}]
	if c == nil || !c.ready || cs.failed[fetched.Topic] != nil || len(fetched.Records) == 0 {
		return 0
	}
	// The log's start tells retention from the holes that compaction and aborts leave.
	if first := fetched.Records[0].Offset; first < c.span.Next {
		c.rewind(first)
	} else if fetched.LogStartOffset > c.span.Next && c.span.Break != kafka.Recreated {
		c.span.Break, c.span.Resumed = kafka.Trimmed, fetched.LogStartOffset
	}
	c.dirty, c.intact = true, c.intact && fetched.LogStartOffset <= 0
	for _, r := range fetched.Records {
		c.span.Dense, c.span.Next = c.span.Dense && r.Offset == c.span.Next, r.Offset+1
		if r.Timestamp.After(c.span.Latest) {
			c.span.Latest = r.Timestamp.UTC()
		}
		if r.Attrs.IsControl() {
			continue
		}
		c.records = append(c.records, toRecord(r))
		weight += recordOverhead + len(r.Key) + len(r.Value)
		for _, header := range r.Headers {
			weight += len(header.Key) + len(header.Value)
		}
	}
	return weight
}

// truncate notes that the broker lost a partition's records from offset on.
func (cs *claims) truncate(id partitionID, offset int64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.owned[id]; c != nil && c.ready {
		c.rewind(offset)
	}
}

func (c *claim) rewind(offset int64) {
	c.span.Next, c.span.Break, c.dirty, c.end = offset, kafka.Recreated, true, 0
}

func toRecord(r *kgo.Record) cdc.Record {
	record := cdc.Record{Source: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value}
	if r.Timestamp.UnixMilli() >= 0 {
		record.Time = r.Timestamp.UTC()
	}
	if len(r.Headers) > 0 {
		record.Headers = make([]cdc.Header, len(r.Headers))
		for i, header := range r.Headers {
			record.Headers[i] = cdc.Header{Name: header.Key, Value: header.Value}
		}
	}
	return record
}

// load is one topic's share of a batch. It has a span for every owned partition, idle ones too,
// so that their progress keeps up with the table's stamp.
type load struct {
	topic   string
	records []cdc.Record
	claims  []*claim
	spans   []kafka.Span
	intact  []int32
	dirty   bool

	batch cdc.Batch
	// undecodable waits its turn, so that the topic's earlier batch still commits.
	undecodable error
}

// cut takes all that has been read.
func (cs *claims) cut() []*load {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	var loads []*load
	for _, id := range slices.SortedFunc(maps.Keys(cs.owned), partitionID.compare) {
		c := cs.owned[id]
		if !c.ready {
			continue
		}
		if len(loads) == 0 || loads[len(loads)-1].topic != id.topic {
			loads = append(loads, &load{topic: id.topic})
		}
		l := loads[len(loads)-1]
		c.span.CaughtUp = c.span.Next >= c.end
		l.records, l.claims, l.spans = append(l.records, c.records...), append(l.claims, c), append(l.spans, c.span)
		l.dirty = l.dirty || c.dirty
		if c.intact {
			l.intact = append(l.intact, id.number)
		}
		c.records, c.dirty, c.span = nil, false, kafka.Span{Partition: id.number, First: c.span.Next, Next: c.span.Next, Dense: true}
	}
	return slices.DeleteFunc(loads, func(l *load) bool { return !l.dirty || cs.failed[l.topic] != nil })
}

// remaining counts the offsets between the run and the surveyed ends: in its own partitions,
// and in those of other members. settled is false while the run awaits its assignment.
func (cs *claims) remaining(s survey, commits map[partitionID]commit) (own, others int64, settled bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	settled = cs.joined
	for id, p := range s.partitions {
		switch c := cs.owned[id]; {
		case cs.failed[id.topic] != nil:
		case c == nil:
			others += p.lag(commits[id])
		case c.ready:
			own += max(c.end-c.span.Next, 0)
		default:
			own, settled = own+p.lag(commits[id]), false
		}
	}
	return own, others, settled
}
