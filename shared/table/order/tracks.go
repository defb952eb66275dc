package order

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
)

// Assumption is what a plan took for granted about one stored point. It holds if the point is still Seen, or if another
// writer has moved it but left it wholly behind the batch. Say this writer last saw offset 10, another has loaded up to 20,
// and the batch starts at 21: its tokens, checks and new point come out the same, so it need not read the table's entry again.
type Assumption struct {
	Key  string `json:"key"`
	Seen *Point `json:"seen"` // nil if there was none
	// The stored offset must be below Ahead's, and the other parts no higher. If nil, only Seen will do.
	Ahead *Point `json:"ahead"`
}

// track is one point while a batch is placed: Point is how far it has got, seen is what was stored,
// and ahead becomes Assumption.Ahead.
type track struct {
	Point
	id    pointID
	seen  *Point
	start int64 // the offset before the batch
	ahead Point
	moved bool
}

// nowhere is below every offset.
const nowhere = -1

// meet notes a record that was compared with the point.
func (t *track) meet(at Point) {
	t.ahead = Point{Offset: min(t.ahead.Offset, at.Offset), Time: max(t.ahead.Time, at.Time), Commit: min(t.ahead.Commit, at.Commit)}
}

func (t *track) advance(to Point) {
	t.Point, t.moved = Point{Offset: max(t.Offset, to.Offset), Time: max(t.Time, to.Time), Commit: max(t.Commit, to.Commit)}, true
}

// tracks is a table's progress while a batch is placed.
type tracks struct {
	stored Progress
	byID   map[pointID]*track
	// recent has the latest track of each kind, since the next change nearly always has the same.
	recent *[math.MaxInt8]*track
	// quiet has the points that the batch adds to the Silences.
	quiet Progress
}

func newTracks(stored Progress) tracks {
	return tracks{stored: stored, byID: map[pointID]*track{}, recent: new([math.MaxInt8]*track), quiet: Progress{}}
}

func (all tracks) get(id pointID) *track {
	if t := all.recent[id.kind]; t != nil && t.id == id {
		return t
	}
	t := all.byID[id]
	if t == nil {
		t = &track{id: id, Point: Point{Offset: nowhere}, ahead: Point{Offset: math.MaxInt64 - 1, Commit: token.Top}}
		if seen, ok := all.stored[id.name()]; ok {
			t.Point, t.seen = seen, &seen
		}
		t.start, all.byID[id] = t.Offset, t
	}
	all.recent[id.kind] = t
	return t
}

func (all tracks) partition(id int32) *track {
	return all.get(pointID{kind: partitionPoint, partition: id})
}

func (all tracks) server(kind pointKind, c *cdc.Change) *track {
	return all.get(pointID{kind, c.Record.Partition, c.Origin.Server})
}

func (all tracks) silence(kind pointKind, partition int32, until time.Time) {
	name := pointID{kind: kind, partition: partition}.name()
	all.quiet[name] = Point{Time: max(all.stored[name].Time, all.quiet[name].Time, cdc.Micros(until))}
}

// moved returns the points that the batch has moved so far.
func (all tracks) moved() Progress {
	points := maps.Clone(all.quiet)
	for id, t := range all.byID {
		if t.moved {
			points[id.name()] = t.Point
		}
	}
	return points
}

// reached returns all the table's points as they stand.
func (all tracks) reached() Progress {
	points := Progress{}
	maps.Copy(points, all.stored)
	maps.Copy(points, all.moved())
	return points
}

// assumptions returns one about every point that the batch was compared with.
func (all tracks) assumptions() (assumptions []Assumption) {
	for id, t := range all.byID {
		assumption, ahead := Assumption{Key: id.name(), Seen: t.seen}, t.ahead
		if t.moved {
			ahead.Commit = min(ahead.Commit, t.Commit)
		} else {
			ahead.Time = math.MaxInt64
		}
		if t.seen != nil {
			assumption.Ahead = &ahead
		}
		assumptions = append(assumptions, assumption)
	}
	slices.SortFunc(assumptions, func(a, b Assumption) int { return cmp.Compare(a.Key, b.Key) })
	return assumptions
}
