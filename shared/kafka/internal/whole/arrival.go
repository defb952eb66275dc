package whole

import (
	"iter"
	"slices"
	"time"
)

const (
	// grace is how far apart, at most, a running connector's records of one transaction reach their partitions.
	grace = 30 * time.Second
	// patience is how long a transaction is waited for if the connector sends nothing later.
	patience = 15 * time.Minute
	// A record's time may be the broker's, and so be a little outside its BEGIN's and its END's. A restart takes longer.
	earlySlack, lateSlack = 200 * time.Millisecond, 2 * time.Second
)

func (g *Gate) partitions() iter.Seq[*partition] {
	return func(yield func(*partition) bool) {
		for _, t := range g.topics {
			for _, p := range t.partitions {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// lacking returns the topics that have yet to bring some of an ended transaction's changes.
//
// MySQL's connector, restarted in the middle of a transaction, sends its BEGIN again and numbers the rest of its changes from 1.
// So only the changes between the latest BEGIN and END count.
func (g *Gate) lacking(t *transaction) (topics []string) {
	from, to := int64(1), t.ended.Add(lateSlack).UnixMilli()
	if t.again {
		from = t.begun.Add(-earlySlack).UnixMilli()
	}
	for _, expected := range t.expected {
		if known := g.topics[expected.topic]; known != nil && known.excluded || expected.changes < 1 {
			continue
		}
		tally := t.tally(expected.topic)
		if tally == nil || tally.seen < expected.changes || slices.ContainsFunc(tally.times[:expected.changes], func(at int64) bool { return at < from || at > to }) {
			topics = append(topics, expected.topic)
		}
	}
	return topics
}

// hasArrived reports whether all of an ended transaction has been read. What came before a second BEGIN is in no count, but was in Kafka by then.
func (g *Gate) hasArrived(t *transaction) bool {
	if t.begun.After(t.ended) || g.lacking(t) != nil {
		return false
	}
	if !t.again {
		return true
	}
	for p := range g.partitions() {
		if p.latest.Before(t.begun) && (!p.span.CaughtUp || g.Surveyed.Before(t.begun)) {
			return false
		}
	}
	return true
}

// delay says whether a record that the connector made at some time can still be on its way.
type delay uint8

const (
	onItsWay delay = iota
	// overtaken means that the connector has gone on. Had it crashed before sending the record, it would have sent that first.
	overtaken
	// timedOut means only that nothing has come. The connector may be down, and may send it yet.
	timedOut
)

func (g *Gate) delayOf(made time.Time) delay {
	waited, pause := g.Surveyed.Sub(made), g.Mark.Pause
	switch read := g.boundaries == nil || g.boundaries.span.CaughtUp; {
	case g.horizon.After(made.Add(grace)):
		return overtaken
	case read && waited > grace && pause != nil && (g.Mark.Split != "" || !made.After(pause.Until.Add(grace))): // an earlier run may have loaded it
		return overtaken
	case read && waited > patience:
		return timedOut
	}
	return onItsWay
}

// giveUp suspends the guarantee for a record that is not coming, or reports that it may be.
func (g *Gate) giveUp(cause Cause, d delay) bool {
	switch d {
	case overtaken:
		if g.Mark.Pause != nil { // which explains it
			cause = Starting
		}
		g.Mark.Suspend(cause, g.Surveyed, g.Surveyed)
	case timedOut:
		g.Mark.Suspend(cause, g.Surveyed, time.Time{})
	}
	return d != onItsWay
}

// isSettled reports whether an ended transaction has arrived, or has been given up because the rest of it is not in its topics.
func (g *Gate) isSettled(t *transaction) bool {
	if t.cut || g.hasArrived(t) {
		return true
	}
	made := later(t.ended, t.begun)
	due, lacking := made.Add(grace), g.lacking(t)
	for _, name := range lacking {
		if known := g.topics[name]; known != nil && slices.ContainsFunc(known.partitions, func(p *partition) bool { return !p.horizon.After(due) && !p.span.CaughtUp }) {
			return false
		}
	}
	d := g.delayOf(made)
	return (lacking != nil && !t.begun.After(t.ended) || d == overtaken && g.isRead()) && g.Surveyed.After(due) && g.giveUp(Incomplete, d)
}

// isRead reports whether every partition has been read to its surveyed end.
func (g *Gate) isRead() bool {
	for p := range g.partitions() {
		if !p.span.CaughtUp {
			return false
		}
	}
	return g.boundaries == nil || g.boundaries.span.CaughtUp
}

// isOrphan reports whether a transaction's END is not coming. One that has begun is waited for until the connector goes on without it.
func (g *Gate) isOrphan(t *transaction) bool {
	if !t.ended.IsZero() {
		return false
	}
	d := g.delayOf(later(t.latest, t.begun))
	if !t.begun.IsZero() && !g.horizon.After(later(t.latest, t.begun).Add(grace)) {
		return false
	}
	return g.giveUp(Expired, d)
}

// repeatedEnds returns how many of the first ENDs a restarted connector has sent again, or is about to.
//
// Say the cut is at transaction 4, and the topic goes on with 5, 3, 4. The connector went back to before 4, so it sends 5 again too.
// The records of 3 and 4 may have been passed as repeats already, and must not be waited for.
func (g *Gate) repeatedEnds() (n int) {
	for i, e := range g.ends {
		if e.id == g.Mark.ID && !e.source.After(g.Mark.AsOf) {
			n = i + 1
		}
	}
	return n
}

// Wanted returns the topics to read while the gate is full, or nil for all. Reading the others would only fill it further.
func (g *Gate) Wanted() []string {
	const endWeight = 512
	if g.held+endWeight*len(g.ends) <= g.BatchBytes || g.boundaries == nil {
		return nil
	}
	if len(g.ends) == 0 && !g.boundaries.span.CaughtUp {
		return []string{g.Topic}
	} else if len(g.ends) == 0 {
		return nil
	}
	// A topic that is well past the transaction lacks it for good, and it is then the transaction topic that says to give it up.
	due := g.ends[0].ended.Add(grace)
	wanted := slices.DeleteFunc(g.lacking(g.ends[0].transaction), func(name string) bool {
		t := g.topics[name]
		return t == nil || !slices.ContainsFunc(t.partitions, func(p *partition) bool { return !p.span.CaughtUp && !p.horizon.After(due) })
	})
	if len(wanted) == 0 {
		return nil
	}
	return wanted
}
