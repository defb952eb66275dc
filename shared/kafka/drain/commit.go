package drain

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/kafka/gate"
	"pintail/shared/kafka/load"
	"pintail/shared/warehouse"
)

// work is a decoded write, and the claims that it was read under. from and cut are set if it is a cut.
type work struct {
	load.Write
	held owned
	from *connector
	cut  *gate.Cut
	// more says that records wait behind it.
	more bool
}

// tables counts those that the work is for.
func (w work) tables() (n int) {
	var all warehouse.Counter
	for _, part := range w.Parts {
		n = all.Add(part.Batch.Table)
	}
	return n
}

// committer takes a run's work to the warehouse. The reading goroutine calls feed, a second decode, and a third serve.
type committer struct {
	*run
	fed       chan fed
	undecoded sync.WaitGroup
	queue     chan work
	pace      pace
	pile      *load.Pile
	piled     piled
	// progressed says that the warehouse has taken a write. Until it has, running out of time is
	// an error: a warehouse that hangs must not look like a backlog.
	progressed bool
	// outOfTime is set once a part has been left for the next run. Nothing after it may be committed.
	outOfTime atomic.Bool
}

// serve commits all the work that is queued, or as much as fits before ctx's deadline.
// It writes the warehouse and only then the group's offsets, so a crash between the two repeats records and loses none.
func (c *committer) serve(ctx context.Context) {
	writing, cancel := beforeDeadline(ctx, 8, 15*time.Second) // in time for a rollback, the offsets and leaving the group
	defer cancel()
	defer c.commitPile(ctx, writing)
	for {
		select {
		case <-c.piled.due:
			c.commitPile(ctx, writing)
		case w, open := <-c.queue:
			if !open {
				return
			}
			w.Parts = slices.DeleteFunc(w.Parts, func(p load.Part) bool { return c.claims.hasFailed(p.Batch.Source) })
			switch {
			case c.putOff(ctx, writing, w):
			case w.cut != nil:
				c.commitCut(ctx, writing, w)
			default:
				c.commitParts(ctx, writing, w)
			}
		}
	}
}

// commitParts writes work that is no cut, in as many transactions as the time left calls for.
func (c *committer) commitParts(ctx, writing context.Context, w work) {
	for rest := w.Parts; len(rest) > 0; rest = rest[len(w.Parts):] {
		room := c.room(writing, 1)
		if room == 0 {
			return
		}
		w.Parts = rest[:warehouse.Fitting(room, rest, func(p *load.Part) cdc.TableName { return p.Batch.Table })]
		began, until := time.Now(), writing
		if !c.progressed { // with nothing to show yet, the margin is better spent on the first transaction
			until = ctx
		}
		_ = c.commitOffsets(ctx, c.settle(until, w, c.write(until, w))) // which fails the topics
		c.pace.note(w.tables(), time.Since(began))
	}
}

// room returns how many tables the next transaction has time for.
// If that is under least, the run is out of time, and it returns 0.
func (c *committer) room(writing context.Context, least int) int {
	tables := warehouse.TablesPerRun
	if deadline, bounded := writing.Deadline(); bounded {
		tables = c.pace.tables(time.Until(deadline))
	}
	if tables < least || c.outOfTime.Load() {
		c.outOfTime.Store(true)
		return 0
	}
	return tables
}

// write takes work to the warehouse.
func (c *committer) write(writing context.Context, w work) []warehouse.Outcome {
	c.checkpoint(w)
	return c.Loader.Commit(writing, w.Write)
}

// checkpoint gives each part the checkpoints that the parts before it have left.
func (c *committer) checkpoint(w work) {
	for i, part := range w.Parts {
		w.Parts[i].Batch.Mode = c.mode
		for n, span := range part.Spans {
			claim := w.held.of(part.Batch.Source, span.Partition)
			checkpoint, isPiled := c.piled.checkpoints[claim]
			if span.Break == load.Recreated {
				checkpoint = load.Checkpoint{}
			} else if !isPiled {
				checkpoint = claim.committed.Checkpoint
			}
			part.Spans[n].Checkpoint = checkpoint
		}
	}
}

// settle takes a write's outcomes, and returns the claims whose offsets are now to be committed.
func (c *committer) settle(writing context.Context, w work, outcomes []warehouse.Outcome) (moved []*claim) {
	// A write that the deadline interrupts can fail with any error, so that counts as running out of time.
	// If the error had another cause, the next run meets it again.
	late := c.progressed && errors.Is(writing.Err(), context.DeadlineExceeded)
	for i, outcome := range outcomes {
		switch topic, wrote := w.Parts[i].Batch.Source, outcome.Stamp != (cdc.Stamp{}); {
		case outcome.Err == nil:
			c.progressed = c.progressed || wrote
			if wrote || outcome.Skipped > 0 {
				c.done.Add(outcome.Result)
			}
			for _, span := range w.Parts[i].Spans {
				claim := w.held.of(topic, span.Partition)
				claim.committed, moved = commitAt(span.Checkpoint), append(moved, claim)
			}
		case late:
			c.outOfTime.Store(true)
		default:
			c.fail(topic, outcome.Err)
		}
	}
	return moved
}
