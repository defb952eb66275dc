package mongo

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"pintail/shared/cdc"
	"pintail/shared/config"
	"pintail/shared/document"
)

// stallLimit is how long a stream may stand still short of its goal. An idle shard moves it every ten seconds.
const stallLimit = 2 * time.Minute

// ending is an event after which a name no longer means the same collection.
type ending uint8

const (
	notEnded ending = iota
	dropped         // or renamed away
	replaced        // by a rename onto it, which brings no events for the new contents
)

// events is a stretch of the stream.
type events struct {
	*builder
	lookups []lookup
	token   bson.Raw // resumes after them
	at      moment
	atEnd   bool // the server had no more
	ending  ending
}

// lookup is an event whose document must be read.
type lookup struct {
	id      bson.RawValue
	at      moment
	deleted bool // if the document is gone
}

// follow applies and checkpoints one batch of events, and reports whether the stream has reached the goal.
func (r *run) follow(ctx, reading context.Context) (caughtUp bool, err error) {
	// A new stream's token is one tick ahead of the clock. A checkpoint that is further ahead is from
	// another history, and MongoDB would open a stream at it and then send nothing.
	if before := r.state.At.Position.clusterTime(); r.stream == nil && before.T > r.goal.now.T+1 {
		if err := r.look(reading); err != nil {
			return false, err
		}
		if before.T > r.goal.now.T+1 {
			return false, r.sourceChanged("the checkpoint is ahead of the source's clock, so the source was restored or replaced")
		}
	}
	e, err := r.read(reading)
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
	if e.ending != notEnded {
		return false, nil
	}
	if caughtUp = r.goal.passedBy(e.at.Position, e.atEnd); !caughtUp && time.Since(r.advanced) > stallLimit {
		return false, fmt.Errorf("the change stream of %q has stood still for %s; check that a majority of members, and every shard, is up", r.target.name, stallLimit)
	}
	return caughtUp, nil
}

func (r *run) openStream(reading context.Context) (err error) {
	image, wait := options.UpdateLookup, 20*time.Millisecond
	if r.mapping.table.History && (r.seen.postImages == nil || *r.seen.postImages) {
		image = options.WhenAvailable
	}
	if r.goal.sharded {
		wait = 200 * time.Millisecond
	}
	// Unlike resumeAfter, startAfter takes the token of an invalidate too.
	r.stream, err = r.source.watch(reading, options.ChangeStream().SetStartAfter(r.sealer.open(r.state.Token)).
		SetFullDocument(image).SetMaxAwaitTime(wait).SetBatchSize(int32(r.options.BatchSize)))
	return err
}

func (r *run) closeStream(ctx context.Context) {
	if r.stream != nil {
		hangUp(ctx, r.stream)
		r.stream = nil
	}
}

// read takes whole replies until the batch is full, the goal is passed or the server has no more.
func (r *run) read(reading context.Context) (*events, error) {
	opening := r.stream == nil
	if opening {
		if err := r.openStream(reading); err != nil {
			return nil, err
		}
	}
	e := &events{builder: r.mapping.newBatch(), token: r.sealer.open(r.state.Token), at: r.state.At}
	for count := 0; ; opening = false {
		got := r.stream.TryNext(reading)
		if err := r.stream.Err(); err != nil {
			return nil, explain(r.target.name, err)
		}
		if got {
			count++
			if err := r.take(e, r.stream.Current); err != nil || e.ending != notEnded {
				return e, err
			}
		}
		// The reply that opens a stream may be empty although the server has events.
		if r.stream.RemainingBatchLength() > 0 || !got && opening && r.stream.ID() != 0 {
			continue
		}
		if err := e.reach(r.stream.ResumeToken(), time.Time{}); err != nil {
			return nil, err
		}
		e.atEnd = !got && r.stream.ID() != 0
		if !got || count >= r.options.BatchSize || e.bytes >= batchBytes || r.goal.passedBy(e.at.Position, false) {
			return e, nil
		}
	}
}

// reach moves the stretch's end to a token, whose wall time may be unknown.
func (e *events) reach(token bson.Raw, wall time.Time) error {
	at, err := positionOf(token)
	if err != nil {
		return err
	}
	if wall.IsZero() {
		if wall = at.time(); wall.Before(e.at.Time) {
			wall = e.at.Time
		}
	}
	e.token, e.at = token, moment{Position: at, Time: wall.UTC()}
	return nil
}

// take adds one event.
func (r *run) take(e *events, event bson.Raw) error {
	operation, _ := event.Lookup("operationType").StringValueOK()
	if operation == "drop" || operation == "rename" {
		database, _ := event.Lookup("to", "db").StringValueOK()
		collection, _ := event.Lookup("to", "coll").StringValueOK()
		if e.ending = dropped; database+"."+collection == r.target.name {
			e.ending = replaced
		}
		if e.ending == replaced || r.mapping.table.OnDrop == config.DropStop {
			return nil // the checkpoint stays before the event until it is dealt with
		}
	}
	token, _ := event.Lookup("_id").DocumentOK()
	wall, _ := event.Lookup("wallTime").TimeOK()
	if err := e.reach(token, wall); err != nil {
		return err
	}
	key, _ := event.Lookup("documentKey").DocumentOK()
	image, hasImage := event.Lookup("fullDocument").DocumentOK()
	id := key.Lookup(document.ID)
	switch operation {
	case "insert":
		e.add(cdc.Create, e.at, image)
	case "update", "replace":
		switch {
		case hasImage:
			e.add(cdc.Update, e.at, image)
		case r.mapping.table.History: // the post-image expired or was never kept, and no delete need follow
			r.outcome.Warning = postImagesOff(r.source)
			e.lookups, e.bytes = append(e.lookups, lookup{id: id, at: e.at}), e.bytes+len(event)
		default: // the lookup found nothing, so a delete, drop or rename follows
			e.Skipped++
		}
	case "delete":
		// A document that changes shard is a delete and an insert in one transaction. Each shard
		// numbers its own operations, so the delete may sort last, and only the collection can say.
		if hasShardKey := len(key) > len(document.OnlyID(id)); hasShardKey && !event.Lookup("txnNumber").IsZero() {
			e.lookups, e.bytes = append(e.lookups, lookup{id: id, at: e.at, deleted: true}), e.bytes+len(event)
		} else {
			e.add(cdc.Delete, e.at, document.OnlyID(id))
		}
	case "drop", "rename":
		e.truncate(e.at)
	}
	return nil
}

// commit applies the events, and only then moves the checkpoint.
func (r *run) commit(ctx, reading context.Context, e *events) error {
	wrote := e.records()+len(e.lookups) > 0
	if err := r.resolve(reading, e); err != nil {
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
	case e.ending == dropped && r.mapping.table.OnDrop == config.DropStop:
		return r.stopForDrop()
	case e.ending == dropped:
		r.dropChunk()
		r.state.UUID, r.state.Snapshot, r.goal = "", nil, clock{}
	case !wrote:
		return nil
	}
	return r.lease.Save(ctx)
}

// resolve reads the documents that events lacked, and gives each its event's position, as updateLookup does.
// They may be far larger than the events, so it commits as it goes.
func (r *run) resolve(reading context.Context, e *events) error {
	var ids []bson.RawValue
	waiting := map[string][]lookup{}
	for _, l := range e.lookups {
		identity := r.mapping.identity(l.id)
		if waiting[identity] = append(waiting[identity], l); len(waiting[identity]) == 1 {
			ids = append(ids, l.id)
		}
	}
	err := r.source.lookUp(reading, ids, func(doc bson.Raw) error {
		identity := r.mapping.identity(doc.Lookup(document.ID))
		for _, l := range waiting[identity] {
			if e.add(cdc.Update, l.at, doc); e.bytes >= batchBytes {
				if err := r.apply(e.builder); err != nil {
					return err
				}
				e.builder = r.mapping.newBatch()
			}
		}
		delete(waiting, identity)
		return nil
	})
	for _, l := range e.lookups {
		if _, gone := waiting[r.mapping.identity(l.id)]; gone && l.deleted {
			e.add(cdc.Delete, l.at, document.OnlyID(l.id))
		} else if gone {
			e.Skipped++
		}
	}
	return err
}
