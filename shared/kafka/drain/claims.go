package drain

import (
	"maps"
	"sync"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/kafka/client"
	"pintail/shared/kafka/load"
)

// claim is one spell of owning a partition. A partition that is revoked and assigned again gets
// a new claim, so that what was read under the old one can move no offset.
type claim struct {
	id client.PartitionID
	// committed belongs to the committing goroutine once the claim is ready.
	committed commit

	// These are guarded by claims.mu.
	ready   bool      // its offset is known
	span    load.Span // what has been read since the last batch
	records []cdc.Record
	taken   int // how many the last batch had
	end     int64
	reached time.Time // that of the latest record read, in this run or an earlier one
}

func (c *claim) unread() int64 { return max(c.end-c.span.Next, 0) }

// owned is a run's claims.
type owned map[client.PartitionID]*claim

func (o owned) of(topic string, number int32) *claim {
	return o[client.PartitionID{Topic: topic, Number: number}]
}

// claims is what a run owns and has read, shared with the Kafka client's callbacks.
type claims struct {
	survey survey

	mu     sync.Mutex
	owned  owned
	joined bool
	failed client.Failures
	// commits are the group's, as last seen.
	commits commits
	// dirty has the topics with a span that is worth committing.
	dirty map[string]bool
	// fetched is when each topic last had its turn at the brokers. Until its first, that is when an earlier run served it.
	fetched map[string]time.Time
	// left caches remaining. Reading records lowers it in place, and any other change that affects it sets it to nil.
	left *remainder
}

// newClaims takes the resting topics for failed ones.
func newClaims(s survey, resting client.Failures) *claims {
	failed := maps.Clone(s.Failed)
	maps.Copy(failed, resting)
	return &claims{
		survey: s, owned: owned{}, failed: failed,
		commits: maps.Clone(s.commits), dirty: map[string]bool{}, fetched: s.served(),
	}
}

// byTopic has some partitions' numbers.
type byTopic = map[string][]int32

// assign makes new claims, or with gained unset drops them, and their unbatched records too: their next owner reads those again.
func (cs *claims) assign(topics byTopic, gained bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.joined, cs.left = cs.joined || gained, nil
	for topic, numbers := range topics {
		for _, number := range numbers {
			id := client.PartitionID{Topic: topic, Number: number}
			delete(cs.owned, id)
			if gained {
				cs.owned[id] = &claim{id: id}
			}
		}
	}
}

// start readies an assigned partition, and returns the empty span from which it is read.
func (cs *claims) start(id client.PartitionID, c commit, check bool) load.Span {
	p := cs.survey.after(id, c)
	span := p.resume()
	span.Partition, span.CaughtUp = id.Number, span.Next >= p.End
	if span.Break == load.Unbroken && check && c.Written > 0 {
		span.Break = load.Idle
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.owned[id] = &claim{id: id, committed: c, ready: true, span: span, end: p.End, reached: c.RecordTime}
	cs.commits[id], cs.left = c, nil
	if span.Break != load.Unbroken || !c.exists || c.moved {
		cs.dirty[id.Topic] = true
	}
	return span
}

func (cs *claims) owns(c *claim) bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.owned[c.id] == c
}

// ownsAll reports whether no other member has any of the surveyed partitions.
func (cs *claims) ownsAll() bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.owned) >= len(cs.survey.Logs)
}

// fail halts a topic for the rest of the run. Nothing after its failed batch may be committed.
func (cs *claims) fail(topic string, err error) (first bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	first = cs.failed[topic] == nil
	if first {
		cs.failed[topic], cs.left = err, nil
	}
	return first
}

func (cs *claims) failure(topic string) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return cs.failed[topic]
}

func (cs *claims) hasFailed(topic string) bool { return cs.failure(topic) != nil }

func (cs *claims) failures() client.Failures {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return maps.Clone(cs.failed)
}

// see notes the group's commits.
func (cs *claims) see(commits commits) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.commits, cs.left = commits, nil
}

// remainder counts the offsets between a run's reading and the surveyed ends, failed topics aside.
type remainder struct {
	own, others int64 // in its own partitions, and in those of other members
	// settled is false while the run awaits its assignment.
	settled bool
	// blocking says that the run holds a partition of a topic that has failed.
	blocking bool
}

func (cs *claims) remaining() remainder {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.left != nil {
		return *cs.left
	}
	left := remainder{settled: cs.joined}
	for id := range cs.survey.Logs {
		switch c := cs.owned[id]; {
		case cs.failed[id.Topic] != nil:
			left.blocking = left.blocking || c != nil
		case c == nil:
			left.others += cs.survey.after(id, cs.commits[id]).lag()
		case c.ready:
			left.own += c.unread()
		default:
			left.own, left.settled = left.own+cs.survey.after(id, cs.commits[id]).lag(), false
		}
	}
	cs.left = &left
	return left
}

// behind counts the surveyed offsets that are not in the warehouse, whether or not they were read.
// Those of a topic that nobody asked for do not count. The committing goroutine must have ended.
func (cs *claims) behind(unasked found) (offsets int64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for id := range cs.survey.Logs {
		p := cs.survey.after(id, cs.commits[id])
		if c := cs.owned[id]; c != nil && c.ready {
			p = cs.survey.after(id, c.committed)
			p.End = c.end
		}
		if _, skip := unasked[id]; !skip && cs.failed[id.Topic] == nil {
			offsets += p.lag()
		}
	}
	return offsets
}
