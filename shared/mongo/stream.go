package mongo

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"pintail/shared/config"
	"pintail/shared/mongo/cluster"
)

// stallLimit is how long a stream may stand still short of its goal. An idle shard moves it every ten seconds.
const stallLimit = 2 * time.Minute

// follow applies and checkpoints one batch of events, and reports whether the stream has reached the goal.
func (r *run) follow(ctx, reading context.Context) (caughtUp bool, err error) {
	// A new stream's token is one tick ahead of the clock. A checkpoint that is further ahead is from
	// another history, and MongoDB would open a stream at it and then send nothing.
	if before := r.state.At.Position.ClusterTime(); r.stream == nil && before.T > r.goal.Now.T+1 {
		if err := r.look(reading); err != nil {
			return false, err
		}
		if before.T > r.goal.Now.T+1 {
			return false, r.startOver("the checkpoint is ahead of the source's clock, so the source was restored or replaced")
		}
	}
	opening := r.stream == nil
	if opening {
		if err := r.openStream(reading); err != nil {
			return false, err
		}
	}
	e := &events{builder: r.newBatch(), goal: r.goal, token: r.sealer.open(r.state.Token), at: r.state.At}
	err = e.read(reading, r.stream, opening, r.batchSize)
	if e.expired {
		r.outcome.Warning = r.source.PostImagesOff()
	}
	if err != nil {
		return false, err
	}
	// An open stream pins its last reply, and many collections may be waiting their turn.
	if e.ending != notEnded || r.stream.ID() == 0 || e.bytes > 1<<20 {
		r.closeStream(ctx)
	}
	if err := r.commit(ctx, reading, e); err != nil {
		return false, err
	}
	caughtUp = r.goal.PassedBy(e.at.Position, e.atEnd)
	if e.ending == notEnded && !caughtUp && time.Since(r.advanced) > stallLimit {
		return false, errStalled(r.name)
	}
	return caughtUp && e.ending == notEnded, nil
}

func (r *run) openStream(reading context.Context) (err error) {
	image := options.UpdateLookup
	if r.table.History && !r.lacksImages(r.seen) {
		image = options.WhenAvailable
	}
	// Unlike resumeAfter, startAfter takes the token of an invalidate too.
	opts := options.ChangeStream().SetStartAfter(r.sealer.open(r.state.Token)).
		SetFullDocument(image).SetMaxAwaitTime(20 * time.Millisecond).SetBatchSize(int32(r.batchSize))
	if r.goal.Sharded {
		opts.SetMaxAwaitTime(200 * time.Millisecond)
	} else if r.state.Snapshot != nil { // each chunk would wait for it
		opts.SetMaxAwaitTime(time.Millisecond)
	}
	if r.goal.Sharded && r.here.Expands {
		opts.SetShowExpandedEvents(true)
	}
	r.stream, err = r.source.Watch(reading, opts)
	return err
}

func (r *run) closeStream(ctx context.Context) {
	if r.stream != nil {
		cluster.HangUp(ctx, r.stream)
		r.stream = nil
	}
}

// commit applies the events, and only then moves the checkpoint.
func (r *run) commit(ctx, reading context.Context, e *events) error {
	wrote := e.records()+len(e.lookups) > 0
	if err := r.resolve(ctx, reading, e); err != nil {
		return err
	}
	if err := r.apply(e.builder); err != nil {
		return err
	}
	e.builder, e.lookups = nil, nil // turns are what bounds memory, and this run's may have ended
	if !bytes.Equal(e.at.Position, r.state.At.Position) {
		r.advanced = time.Now()
	}
	r.state.Token, r.state.At = r.sealer.seal(e.token), e.at
	switch {
	case e.ending == replaced:
		r.state.Restart = reasonRenamed
	case e.ending == dropped && r.table.OnDrop == config.DropStop:
		return errDropped(r.name)
	case e.ending == dropped:
		r.copier.end(r.state)
		r.state.UUID, r.goal = "", cluster.Clock{}
	case e.ending == resharded:
		r.state.UUID, r.goal = e.uuid, cluster.Clock{}
	case !wrote:
		return nil
	}
	return r.lease.Save(ctx)
}

func errStalled(name string) error {
	return fmt.Errorf("the change stream of %q has stood still for %s; check that a majority of members, and every shard, is up",
		name, stallLimit)
}
