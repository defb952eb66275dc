package mongo

import (
	"context"
	"errors"
	"fmt"
	"time"

	driver "go.mongodb.org/mongo-driver/v2/mongo"

	"pintail/shared/cdc"
	"pintail/shared/checkpoint"
)

// maxSetbacks is how many failed reads in a row, or how many restarts, a run takes before it leaves the rest to the next.
const maxSetbacks = 4

// run is one collection's part in a Drain. Its methods take ctx for writes, and reading, which ends sooner, for MongoDB.
type run struct {
	*Drainer
	target  *target
	source  source
	mapping mapping
	sealer  sealer
	outcome Outcome

	lease *checkpoint.Lease[state]
	state *state // the lease's
	saved time.Time

	// seen and goal are the collection and the cluster time as of the last look. A zero goal asks for another.
	seen description
	goal clock

	stream   *driver.ChangeStream
	advanced time.Time // when the stream last moved
	ahead    *pendingChunk
	checked  bool // the table, in this run
	// inspected is set once this run has read the table's record, so that checking its findings costs nothing more.
	inspected bool
	restarts  int
}

func (d *Drainer) newRun(t *target) (*run, error) {
	m, err := newMapping(d.options.Config, t.name)
	if err != nil {
		return nil, err
	}
	r := &run{Drainer: d, target: t, source: d.server.source(t.name), mapping: m}
	r.outcome = Outcome{Result: cdc.Result{Source: t.name, Table: m.table.Table}, Standing: Behind}
	if m.decoder.HidesID() {
		r.sealer, err = newSealer(m.table)
	}
	return r, err
}

func (r *run) drain(ctx, reading context.Context) Outcome {
	err := r.takeTurns(ctx, reading)
	r.closeStream(ctx)
	r.dropChunk()
	if err == nil && r.inspected && r.outcome.Standing == CaughtUp {
		caughtUp := r.mapping.newBatch()
		caughtUp.CaughtUp = true
		err = r.write(ctx, caughtUp.Batch)
	}
	if cdc.IsStop(err) && r.lease != nil && r.state.Token != nil {
		// The next run that gets through must look at the table, to clear the stop.
		r.state.Checked, err = time.Time{}, r.halt(ctx, r.target.name, err)
	}
	if r.lease != nil && !errors.Is(err, checkpoint.ErrLost) {
		if released := r.finish(ctx); err == nil {
			err = released
		}
	}
	switch {
	case errors.Is(err, checkpoint.ErrHeld), errors.Is(err, checkpoint.ErrLost):
		r.outcome.Standing = Busy
	case err != nil:
		r.outcome.Standing, r.outcome.Err = Failed, err
	}
	return r.outcome
}

func (r *run) takeTurns(ctx, reading context.Context) error {
	for failures := 0; r.outcome.Standing != CaughtUp; {
		if r.turns.Acquire(reading, 1) != nil {
			return ctx.Err()
		}
		err := r.turn(ctx, reading)
		r.turns.Release(1)

		_, passing := errors.AsType[sourceError](err)
		switch {
		case err == nil:
			failures = 0
		case passing && reading.Err() != nil && failures == 0:
			return ctx.Err()
		case passing && reading.Err() == nil && failures < maxSetbacks:
			r.closeStream(ctx)
			r.goal = clock{}
			select {
			case <-time.After(100 * time.Millisecond << failures):
				failures++
			case <-reading.Done():
				return err
			}
		default:
			return err
		}
	}
	return nil
}

// turn applies at most one batch of events and one chunk of a snapshot, so that a long copy cannot outlast the oplog.
func (r *run) turn(ctx, reading context.Context) error {
	if err := r.prepare(ctx, reading); err != nil {
		return err
	}
	err := r.advance(ctx, reading)
	switch reason := lostPosition(err); {
	case reason != "":
		return r.sourceChanged(reason)
	case errors.Is(err, errEmptied), errors.Is(err, cdc.ErrTableReplaced):
		r.state.Restart = err.Error()
		return nil
	case err == nil && time.Since(r.saved) > r.options.Lease/4:
		return r.save(ctx)
	default:
		return err
	}
}

func (r *run) prepare(ctx, reading context.Context) (err error) {
	if r.lease == nil {
		acquire := checkpoint.Acquire[state]
		if r.options.Attended {
			acquire = checkpoint.Seize[state]
		}
		if r.lease, err = acquire(ctx, r.options.Store, stateKey(r.target.name), r.options.Lease); err != nil {
			return err
		}
		r.state, r.saved = &r.lease.State, time.Now()
	}
	if r.goal.now.IsZero() {
		if err := r.look(reading); err != nil {
			return err
		}
	}
	return r.startIfDue(ctx, reading)
}

// look reads the clock last, so that the stream must show any drop or rename that the listing reflects.
func (r *run) look(reading context.Context) (err error) {
	if r.seen, err = r.source.describe(reading); err != nil {
		return err
	}
	if r.mapping.table.History && r.seen.postImages != nil && !*r.seen.postImages {
		r.outcome.Warning = postImagesOff(r.source)
	}
	r.advanced = time.Now()
	r.goal, err = r.server.clock(reading)
	return explain(r.target.name, err)
}

func (r *run) advance(ctx, reading context.Context) error {
	if r.state.Token == nil { // a glob's match that vanished before it was started
		r.outcome.Standing = CaughtUp
		return nil
	}
	if r.options.Attended || time.Since(r.state.Checked) > checkInterval {
		if err := r.checkTable(ctx, true); err != nil {
			return err
		}
	}
	caughtUp, err := r.follow(ctx, reading)
	switch same := r.seen.is(r.state.UUID); {
	case err != nil:
		return err
	case same && r.state.Snapshot != nil && r.state.Restart == "":
		return r.copyChunk(ctx, reading)
	case same && caughtUp:
		r.outcome.Standing = CaughtUp
	case caughtUp:
		return r.otherCollection()
	}
	return nil
}

// apply commits a batch, and notes it in the state without saving that.
func (r *run) apply(ctx context.Context, b *builder) error {
	if b.records() == 0 {
		r.outcome.Skipped += b.Skipped
		return nil
	}
	if err := r.checkTable(ctx, false); err != nil {
		return err
	}
	return r.write(ctx, b.Batch)
}

func (r *run) write(ctx context.Context, batch cdc.Batch) error {
	batch.After = r.state.Stamp
	result, err := r.options.Warehouse.Apply(ctx, batch)
	if err != nil {
		return writeError{fmt.Errorf("%q: %w", r.target.name, err)}
	}
	r.state.Stamp = result.Stamp
	if r.state.Rows = max(r.state.Rows-int64(result.Deleted), int64(result.Upserted)); result.Truncates > 0 {
		r.state.Rows = 0
	}
	r.outcome.Add(result)
	if r.options.OnBatch != nil && (len(batch.Changes)+len(batch.DeadLetters) > 0 || batch.CaughtUp && len(result.Raised) > 0) {
		r.report(func() { r.options.OnBatch(result) })
	}
	return nil
}

func (r *run) save(ctx context.Context) error {
	r.saved = time.Now()
	return r.lease.Save(ctx)
}

// finish saves the token, which moves on idle runs too, and frees the lease even if ctx has ended.
func (r *run) finish(ctx context.Context) error {
	r.outcome.Position = r.state.At.Time
	if r.state.Snapshot != nil {
		r.outcome.Snapshot = &r.state.Snapshot.SnapshotProgress
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := r.lease.Release(ctx); err != nil || r.outcome.Standing != CaughtUp || r.state.UUID != "" {
		return err
	}
	for _, glob := range r.target.globs {
		if _, err := editRoster(ctx, r.options.Store, glob, func(members roster, _ bool) { delete(members, r.target.name) }); err != nil {
			return err
		}
	}
	return nil
}
