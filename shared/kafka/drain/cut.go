package drain

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/health"
	"pintail/shared/kafka/gate"
	"pintail/shared/kafka/load"
	"pintail/shared/warehouse"
)

// commitCut writes a cut in one transaction. If a table stops or the cut does not fit, it says so and writes what it can.
func (c *committer) commitCut(ctx, writing context.Context, w work) {
	defer w.cut.Close()
	least := 0 // with nothing to show yet, it is tried however little time there is
	if c.progressed {
		least = min(w.tables(), warehouse.TablesPerRun)
	}
	c.room(writing, least)
	if c.outOfTime.Load() || !c.mayCommit(w) {
		return
	}
	began := time.Now()
	outcomes, err := c.writeCut(ctx, writing, w)
	moved := c.settle(writing, w, outcomes)
	mayPass := func(o warehouse.Outcome) bool { return o.Err != nil && !fault.IsStop(o.Err) }
	switch {
	case c.outOfTime.Load(), slices.ContainsFunc(outcomes, mayPass):
		// No offset moves, so the next run loads the whole cut again.
	case err == nil:
		_ = c.commitState(ctx, w, w.cut.State, w.cut.Next, moved) // which fails the topics
	case errors.Is(writing.Err(), context.DeadlineExceeded) && (c.progressed || w.Later != nil):
		c.outOfTime.Store(true)
		if !c.progressed { // the cut did not fit a whole run, so the next must load it in parts
			state := w.from.committed
			state.Split = w.cut.Last
			state.Suspend(health.PauseTooLarge, time.Time{}, time.Now().UTC())
			_ = c.commitState(ctx, w, state, 0, nil)
		}
	default:
		c.fail(w.from.Topic, err)
	}
	c.pace.note(max(w.tables(), 1), time.Since(began))
}

// mayCommit looks for topics that have failed since the gate released a cut. A table that has stopped suspends the guarantee.
func (c *committer) mayCommit(w work) bool {
	stopped, waits := w.from.failures(c.claims)
	if stopped != nil && !waits {
		w.suspend(health.PauseStopped)
	}
	return !waits
}

// suspend pauses the guarantee for a cause that the gate did not know of.
func (w work) suspend(cause health.PauseCause) {
	now := time.Now().UTC()
	w.cut.State.Suspend(cause, now, now)
	w.from.divided = w.from.divided || w.cut.State.Unsaid(w.from.Topic)
}

// writeCut tries a cut whole, and if that can never work, once more with no promise across tables.
func (c *committer) writeCut(ctx, writing context.Context, w work) ([]warehouse.Outcome, error) {
	for w.Whole = true; ; w.Whole = false {
		if err := c.announce(ctx, w); err != nil {
			return nil, err
		}
		outcomes := c.write(writing, w)
		if !w.Whole || len(outcomes) == 0 || outcomes[0].Err == nil {
			return outcomes, nil
		}
		switch err := outcomes[0].Err; {
		case errors.Is(err, warehouse.ErrTooLarge):
			w.suspend(health.PauseTooLarge)
		case fault.IsStop(err):
			w.suspend(health.PauseStopped)
		default:
			return nil, err
		}
	}
}

// announce labels a cut, and commits a new pause to the group before the write. Otherwise a crash could leave
// part of this cut in the tables, while the stored state still said that they were whole.
func (c *committer) announce(ctx context.Context, w work) error {
	if w.label(); !w.pauses() {
		return nil
	}
	stored := w.from.committed
	stored.Pause, stored.Split = w.cut.State.Pause, w.cut.State.Split
	return c.commitState(ctx, w, stored, 0, nil)
}

// label gives a cut's parts the notice that their tables are to show.
func (w work) label() {
	state, topic := w.cut.State, w.from.Topic
	for i := range w.Parts {
		part := &w.Parts[i].Batch.Consistency
		part.Topic, part.AsOf, part.Notice, part.Restates = topic, state.AsOf, state.Notice(topic), w.cut.Restates
		if state.IsAside() {
			part.Topic = ""
		}
	}
}

// pauses reports whether a cut has a pause that the group does not.
func (w work) pauses() bool {
	stored, state := w.from.committed, w.cut.State
	return state.Pause != nil && (stored.Pause == nil || stored.Split != state.Split && state.Split != "")
}

// commitState stores a gate's state, the transaction topic's offset unless that is 0, and the moved claims' offsets, in one
// request. The state goes with the transaction topic's offset, or if that topic is not read, with a table's.
func (c *committer) commitState(ctx context.Context, w work, state gate.State, next int64, moved []*claim) error {
	var carrier *claim
	for _, topic := range w.from.topics {
		carrier = cmp.Or(carrier, w.held.of(topic, 0))
	}
	if carrier == nil {
		return nil
	}
	if next > 0 {
		carrier.committed = commitAt(load.Checkpoint{Next: next})
	} else if !carrier.committed.exists {
		carrier.committed = commitAt(load.Checkpoint{Next: c.survey.Logs[carrier.id].Start})
	}
	if w.from.divided {
		state.Unsay()
	}
	state.Cuts = w.from.committed.Cuts + 1
	carrier.committed.State, w.from.committed = &state, state
	return c.commitOffsets(ctx, append(moved, carrier))
}
