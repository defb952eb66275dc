package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"pintail/shared/cdc"
	"pintail/shared/document"
	"pintail/shared/mongo/cluster"
)

// snapshot is a copy in progress.
type snapshot struct {
	SnapshotProgress
	From  cluster.Moment `json:"from"`            // no row of it ranks below this
	After sealed         `json:"after,omitempty"` // {_id: the last one copied}
	Sweep bool           `json:"sweep,omitempty"` // the table may hold rows from before
}

// SnapshotProgress says how far a snapshot is.
type SnapshotProgress struct {
	Reason string `json:"reason"`
	Copied int64  `json:"copied"`
	Total  int64  `json:"total"` // estimated when it began
}

// progress returns nil if there is no snapshot.
func (s *snapshot) progress() *SnapshotProgress {
	if s == nil {
		return nil
	}
	return &s.SnapshotProgress
}

// copier tracks a run's snapshot: it reads the chunks, and it alone begins, moves, reports and ends state.Snapshot.
type copier struct {
	drainer *Drainer
	collection
	ahead *pendingChunk
}

// chunk is one page of a snapshot.
type chunk struct {
	*builder
	last  bson.Raw // {_id: its last one}
	final bool
}

// pendingChunk is the next chunk, read while its predecessor commits.
type pendingChunk struct {
	cancel context.CancelFunc
	done   chan struct{}
	chunk  chunk
	err    error
}

func (c *copier) begin(s *state, progress SnapshotProgress, sweep bool) {
	s.Snapshot = &snapshot{SnapshotProgress: progress, From: s.At, Sweep: sweep}
	c.report(progress)
}

// advance notes a chunk that has been committed.
func (c *copier) advance(s *snapshot, done chunk) {
	if done.records() > 0 {
		s.After, s.Copied = c.sealer.seal(done.last), s.Copied+int64(done.records())
		c.report(s.SnapshotProgress)
	}
}

func (c *copier) end(s *state) {
	c.dropAhead()
	s.Snapshot = nil
}

func (c *copier) report(progress SnapshotProgress) {
	if tell := c.drainer.options.OnSnapshot; tell != nil {
		c.drainer.report(func() { tell(c.name, progress) })
	}
}

// read gives documents a position that the stream reached before they were read.
// Each therefore holds every change up to its position, and any later change has an event that outranks it.
func (c collection) read(reading context.Context, after bson.Raw, at cluster.Moment) (chunk, error) {
	page, final, err := c.source.Page(reading, cluster.Ascending, after, c.batchSize)
	if err != nil {
		return chunk{}, err
	}
	read := chunk{builder: c.newBatch(), last: after, final: final}
	read.Changes = make([]cdc.Change, 0, len(page))
	for _, docs := range page {
		read.addAll(cdc.Read, at, docs)
	}
	if len(page) > 0 {
		read.last = document.OnlyID(page[len(page)-1].ID())
	}
	return read, nil
}

// next returns the chunk after the checkpoint's, and starts on the one after that if no other collection has.
func (c *copier) next(reading context.Context, s *state) (next chunk, err error) {
	if c.ahead != nil {
		<-c.ahead.done
		next, err = c.ahead.chunk, c.ahead.err
		c.dropAhead()
	} else {
		next, err = c.read(reading, c.sealer.open(s.Snapshot.After), s.At)
	}
	if err != nil || next.final || !c.drainer.readAhead.TryAcquire(1) {
		return next, err
	}
	reading, cancel := context.WithCancel(reading)
	ahead, after, at := &pendingChunk{cancel: cancel, done: make(chan struct{})}, next.last, s.At
	go func() {
		defer close(ahead.done)
		ahead.chunk, ahead.err = c.read(reading, after, at)
	}()
	c.ahead = ahead
	return next, nil
}

func (c *copier) dropAhead() {
	if c.ahead != nil {
		c.ahead.cancel()
		<-c.ahead.done
		c.ahead = nil
		c.drainer.readAhead.Release(1)
	}
}

func (r *run) copyChunk(ctx, reading context.Context) error {
	if err := r.turn.take(reading); err != nil {
		return cluster.Explain(r.name, err)
	}
	c, err := r.copier.next(reading, r.state)
	if err == nil {
		err = r.apply(c.builder)
	}
	if err != nil {
		r.copier.dropAhead()
		return err
	}
	r.copier.advance(r.state.Snapshot, c)
	if c.final {
		if err := r.endSnapshot(reading); err != nil {
			return err
		}
		r.closeStream(ctx) // it was opened to wait for nothing
	}
	return r.lease.Save(ctx)
}

// endSnapshot removes the rows that the snapshot did not see. Its look also sets a new goal for the stream.
func (r *run) endSnapshot(reading context.Context) error {
	// A collection that was dropped meanwhile reads as finished. The stream says what becomes of its table.
	if err := r.look(reading); err != nil || !r.seen.Is(r.state.UUID) {
		return err
	}
	if s := r.state.Snapshot; s.Sweep {
		sweep := r.newBatch()
		// Dated no earlier than any row of the copy, it does not end the versions of the documents that are unchanged.
		sweep.truncate(cluster.Moment{Position: s.From.Position, Time: r.state.At.Time})
		if err := r.apply(sweep); err != nil {
			return err
		}
		if err := r.write(r.newBatch(), true); err != nil { // to count what is left
			return err
		}
	}
	r.copier.end(r.state)
	return nil
}
