package cdc

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// orderer gives changes their tokens, in delivery order, and notices when order is lost.
type orderer struct {
	batch    *Batch
	state    *State
	progress Progress
	tracks   map[pointID]*track
	// quiet has the points that this batch adds to the silences.
	quiet Progress
	// advanced has the partitions in which the batch has a record that is new.
	advanced map[int32]bool
	// replayed is set if any record's offset was reached before.
	replayed bool
}

type pointID struct {
	kind      pointKind
	partition int32
	server    string
}

// place is where a change stands.
type place struct {
	token Token // empty for a change that is not to be applied
	// fresh says that its offset is the highest so far, and ahead that it is no repeat from a restarted connector either.
	fresh, ahead bool
	// outdated says that its layout is older than the table's latest.
	outdated bool
	crowd    crowd
}

func newOrderer(batch *Batch, state *State, progress Progress) *orderer {
	return &orderer{batch: batch, state: state, progress: progress, tracks: map[pointID]*track{}, quiet: Progress{}, advanced: map[int32]bool{}}
}

func (o *orderer) track(id pointID) *track {
	t := o.tracks[id]
	if t == nil {
		t = o.progress.track(pointKey(id.kind, id.partition, id.server))
		o.tracks[id] = t
	}
	return t
}

func (o *orderer) partition(id int32) *track {
	return o.track(pointID{kind: partitionPoint, partition: id})
}

func (o *orderer) server(kind pointKind, c *Change) *track {
	return o.track(pointID{kind, c.Record.Partition, c.Origin.Server})
}

// pointOf returns a record's place in its partition, and whether it is past all that came before.
// A redriven record was passed when it was rejected, perhaps in a topic that has been re-created since.
func (o *orderer) pointOf(record *Record, partition *track) (at Point, fresh bool) {
	if o.batch.Redriven != nil {
		return Point{Offset: partition.Offset}, false
	}
	at = Point{Offset: record.Offset, Time: micros(record.Time)}
	if fresh = at.Offset > partition.Offset; fresh {
		o.advanced[record.Partition] = true
	}
	if at.Offset > partition.Offset+1 && !o.batch.Readings[record.Partition].Dense {
		o.silence(holePoint, record.Partition, time.Now())
	}
	return at, fresh
}

func (o *orderer) silence(kind pointKind, partition int32, until time.Time) {
	key := pointKey(kind, partition, "")
	o.quiet[key] = Point{Time: max(o.progress[key].Time, o.quiet[key].Time, micros(until))}
}

// place gives a change its token.
func (o *orderer) place(c *Change) (place, error) {
	record, partition, topic := c.Record, o.partition(c.Record.Partition), o.state.Source != Collection
	at, fresh := o.pointOf(record, partition)
	// Say the partition has reached offset 900 at noon, and offset 3 comes with the time 13:00. A redelivery would have kept
	// its old time, so the topic was re-created.
	recreated := topic && partition.seen != nil && !fresh && at.Time > partition.Time
	if recreated {
		o.restart(record.Partition, partition)
		at, fresh = o.pointOf(record, partition)
	}
	o.replayed = o.replayed || !fresh && !partition.moved && topic

	var token Token
	epoch := o.state.epochOf(c, fresh, false)
	token, at.Commit = o.tokenIn(c, epoch)
	if cause := o.lostOrder(c, at, partition, recreated); cause != "" {
		next := o.state.epochOf(c, true, true)
		if next == epoch && o.continuesElsewhere(c, at) && o.carryOver(c) {
			next = o.state.epochOf(c, true, true)
		}
		if next == epoch {
			return place{}, stopForEpoch(cmp.Or(c.Origin.Server, o.batch.Source), c, c.clock(),
				"%q partition %d offset %d: %s", o.batch.Source, record.Partition, record.Offset, cause)
		}
		token, at.Commit = o.tokenIn(c, next)
	}
	partition.meet(at)
	partition.advance(at)
	if c.Position.Log != Offsets {
		o.state.Log = c.Position.Log
	} else if fresh && c.Op != NullValue {
		o.state.Log = Offsets
	}
	at.Time = micros(c.Time)
	if topic {
		o.followReads(c, at)
		o.followGTID(c, at, fresh)
	}
	return place{token: token, fresh: fresh, ahead: o.followStream(c, at) && (fresh || !topic)}, nil
}

// followStream moves the point of a change's stream, and reports whether the change is no lower than that was.
func (o *orderer) followStream(c *Change, at Point) (ahead bool) {
	if c.Position.Log == Offsets {
		return true
	}
	stream := o.server(streamPoint, c)
	if ahead = at.Commit >= stream.Commit; c.Op == Read {
		at.Time = 0 // a read's time is the connector's clock
	} else {
		stream.advance(at)
	}
	stream.meet(at)
	return ahead
}

func (o *orderer) followReads(c *Change, at Point) {
	if c.Op == Read && c.Snapshot == SnapshotIncremental {
		o.silence(incrementalPoint, c.Record.Partition, c.when().Add(incrementalPause))
		return
	}
	if c.Op != Read && c.Position.Log == Offsets {
		return
	}
	reads := o.server(readPoint, c)
	if c.Op == Read {
		at.Time = c.readTime()
		reads.advance(at)
	}
	reads.meet(at)
}

// readTime is the latest source time, in microseconds, whose changes a snapshot's row may show. The row bears
// the time at which its snapshot began, but a blocking snapshot's may show changes from after that.
func (c *Change) readTime() int64 {
	began := micros(c.when())
	if c.Position.Log == Binlog { // whose snapshots drop the fraction of a second
		began += time.Second.Microseconds() - 1
	}
	return max(began, micros(c.Record.Time))
}

// tokenIn returns c's token in an epoch, and its prefix up to the end of the commit.
func (o *orderer) tokenIn(c *Change, epoch int) (token, prefix Token) {
	commit := c.Position.Commit
	switch c.Position.Log {
	case Offsets:
		commit = bigEndian(uint64(c.Record.Offset))
	case Postgres:
		commit = o.state.lift(c, epoch)
	}
	token = newToken(c, epoch, commit)
	return token, token[:headBytes+len(commit)]
}

// lostOrder says why a change that is new would rank as old, or nothing.
func (o *orderer) lostOrder(c *Change, at Point, partition *track, recreated bool) string {
	switch {
	case o.state.Source == Collection || at.Offset <= partition.Offset:
	case c.Position.Log == Offsets && recreated && at.Commit <= partition.Commit:
		return "offsets fell while record times rose, so the topic was re-created, and offsets are all that orders this table"
	case c.Position.Log == Offsets && at.Commit < partition.Commit:
		return "this record has no source position, but earlier ones had, so the connector's settings or `order` changed"
	case c.Position.Log == Offsets && c.Record.Partition != 0 && strings.HasPrefix(string(o.state.Floor), string(at.Commit[:headBytes])):
		return "the table was truncated while it had one partition, and offsets cannot order that against another"
	case o.continuesElsewhere(c, at):
		return "the position fell while the GTID rose, so the connector has moved to another server"
	case c.Position.Unplaced && c.Time.IsZero():
		if stream := o.server(streamPoint, c); at.Commit < stream.Commit && micros(c.Record.Time) > stream.Time {
			return "a snapshot with no position follows streamed changes, so the connector has started over"
		}
	case c.Position.Log != Offsets && (c.Op != Read || c.Snapshot != SnapshotIncremental):
		// Say the stream has reached file 80 at noon. File 79 at 11:59 is a restarted connector's repeat, and rightly loses.
		// File 1 at 12:05 is a new change in a new log, and would lose just the same.
		stream, reads := o.server(streamPoint, c), o.server(readPoint, c)
		if micros(c.Time) > stream.Time && (at.Commit < stream.Commit || micros(c.Time) > reads.Time && c.precedes(at.Commit, reads.Commit)) {
			return "the position fell while source time rose, so the source's log was reset by a failover or a restore"
		}
	}
	return ""
}

// precedes reports whether a change, whose token has this prefix, lies before a snapshot in the source's log.
// In PostgreSQL a change at LSN 450 may rightly follow a snapshot at 500, if its transaction was open across it.
// Such a change has no previous commit, so only one that has, or a later snapshot's row, can show a reset.
func (c *Change) precedes(prefix, snapshot Token) bool {
	if c.Position.Log != Postgres {
		return prefix < snapshot
	}
	detail := Token(c.Position.Detail)
	return (c.Op == Read || !c.Position.Unanchored) && prefix[:headBytes]+max(detail[:8], detail[8:]) < snapshot
}

// restart forgets what offsets meant in a partition of a topic that was re-created.
func (o *orderer) restart(id int32, partition *track) {
	partition.Offset, partition.start = nowhere.Offset, nowhere.Offset
	delete(o.state.Marks, id)
	o.state.Mending.Request.spoil(Interrupted)
	for _, epoch := range o.state.Epochs {
		if _, settled := epoch.Starts[id]; settled {
			epoch.Starts[id] = 0
		}
	}
}

// pass moves a partition past a record that has no token. Dead letters are passed after the batch's changes.
func (o *orderer) pass(record *Record) {
	partition := o.partition(record.Partition)
	at, _ := o.pointOf(record, partition)
	if at.Commit = partition.ahead.Commit; at.Offset <= partition.start {
		at.Time = 0 // a later time here is for the next change to report, as a re-created topic
	}
	partition.meet(at)
	at.Commit = ""
	partition.advance(at)
}

// reached returns the table's points as they stand, partway through the batch.
func (o *orderer) reached() Progress {
	points := Progress{}
	maps.Copy(points, o.progress)
	maps.Copy(points, o.quiet)
	for id, t := range o.tracks {
		if t.moved {
			points[pointKey(id.kind, id.partition, id.server)] = t.Point
		}
	}
	return points
}

// finish returns the points that moved, and an Assumption about every point that the batch was compared with.
func (o *orderer) finish() (moved Progress, assumptions []Assumption) {
	tracks := map[string]*track{}
	for id, t := range o.tracks {
		tracks[pointKey(id.kind, id.partition, id.server)] = t
	}
	moved = o.quiet
	for _, key := range slices.Sorted(maps.Keys(tracks)) {
		t := tracks[key]
		assumption := Assumption{Key: key, Seen: t.seen}
		if t.moved {
			moved[key] = t.Point
			t.ahead.Commit = min(t.ahead.Commit, t.Commit)
		} else {
			t.ahead.Time = 1<<63 - 1
		}
		if t.seen != nil {
			assumption.Ahead = &t.ahead
		}
		assumptions = append(assumptions, assumption)
	}
	return moved, assumptions
}
