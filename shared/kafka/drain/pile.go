package drain

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/kafka/gate"
	"pintail/shared/kafka/load"
)

const (
	// A pile is committed once it takes the memory of pileBatches, or is pileAge old. That is all that a killed run can lose.
	pileBatches = 3
	pileAge     = 10 * time.Second
	// DuckDB holds several copies of the 2,048 rows that it is writing, so a pile of rows over largeRow ends at one batch's memory.
	largeRow = 16 << 10
	// pieceBytes ends a batch that is likely to be piled. A larger one would save no statement, and take more memory.
	// piecesAhead may wait to be decoded, so that the brokers are kept busy.
	pieceBytes, piecesAhead = 6 << 20, 4
)

// inPieces reports whether the next batch is likely to be piled.
func (r *run) inPieces() bool { return r.mode == cdc.Live && r.backlogged && !r.unpiled.Load() }

// piled is what the work on a committer's pile leaves to be done once that has committed. It is all from one connector or none.
type piled struct {
	checkpoints map[*claim]load.Checkpoint
	// last is the latest work, without its parts. next is the latest of its cuts' Next.
	last work
	next int64
	// tables counts those of each work anew, so it says how long they would have taken one by one.
	tables int
	due    <-chan time.Time
}

// putOff adds work to the pile if it can. If not, it commits the pile, which that work must follow.
func (c *committer) putOff(ctx, writing context.Context, w work) (taken bool) {
	if c.piled.last.from != w.from {
		c.commitPile(ctx, writing)
	}
	if taken = c.mayPile(writing, w); taken {
		c.checkpoint(w)
		taken = c.pile.Add(writing, w.Write)
	}
	if taken {
		c.piled.add(w)
	} else if c.progressed {
		c.unpiled.Store(true)
	}
	if !taken || !w.more || c.pileIsFull() {
		c.commitPile(ctx, writing)
	}
	return taken
}

func (c *committer) pileIsFull() bool {
	rows, bytes := c.pile.Size()
	return bytes >= pileBatches*c.BatchBytes || bytes >= c.BatchBytes && bytes > rows*largeRow
}

// mayPile also labels a cut that may.
func (c *committer) mayPile(writing context.Context, w work) bool {
	deadline, bounded := writing.Deadline()
	inTime := !bounded || c.pace.allows(c.piled.tables+w.tables(), time.Until(deadline))
	if c.mode != cdc.Live || !c.progressed || c.outOfTime.Load() || !inTime || !w.more && c.piled.due == nil {
		return false
	}
	if w.cut == nil {
		return true
	}
	stopped, waits := w.from.failures(c.claims)
	w.label()
	return stopped == nil && !waits && !w.pauses()
}

func (p *piled) add(w work) {
	if p.due == nil {
		p.due, p.checkpoints = time.After(pileAge), map[*claim]load.Checkpoint{}
	}
	for _, part := range w.Parts {
		for _, span := range part.Spans {
			p.checkpoints[w.held.of(part.Batch.Source, span.Partition)] = span.Checkpoint
		}
	}
	p.tables, p.last = p.tables+w.tables(), work{held: w.held, from: w.from}
	if w.cut != nil {
		p.last.cut, p.next = &gate.Cut{State: w.cut.State}, cmp.Or(w.cut.Next, p.next)
		w.cut.Close()
	}
}

// commitPile ends the run if it fails, since the reading has gone past records that are now nowhere but in Kafka.
func (c *committer) commitPile(ctx, writing context.Context) {
	p := c.piled
	if c.piled = (piled{}); p.due == nil {
		return
	}
	results, err := c.pile.Commit(writing)
	if err != nil {
		c.lostPile = writing.Err() == nil
		c.outOfTime.Store(true)
		return
	}
	for _, result := range results {
		c.done.Add(result)
	}
	for claim, checkpoint := range p.checkpoints {
		claim.committed = commitAt(checkpoint)
	}
	if moved := slices.Collect(maps.Keys(p.checkpoints)); p.last.cut == nil {
		_ = c.commitOffsets(ctx, moved) // which fails the topics
	} else {
		_ = c.commitState(ctx, p.last, p.last.cut.State, p.next, moved)
	}
}
