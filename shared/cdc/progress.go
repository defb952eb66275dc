package cdc

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Point is the highest offset, time and commit that a table has loaded from a partition, or from one server in it.
// Each part is a maximum of its own, so they need not be one record's.
type Point struct {
	Offset int64
	// Time, in microseconds, is record time for a partition and source time for a stream.
	Time int64
	// Commit is a token's prefix, up to the end of its commit.
	Commit Token
}

// Progress holds a table's points. Unlike State it moves with every batch,
// and writers of different partitions move it without reloading.
type Progress map[string]Point

// nowhere is below every point that a record can reach.
var nowhere = Point{Offset: -1}

// pointKind is what a point follows, and the first letter of its key.
type pointKind byte

const (
	partitionPoint pointKind = 'p'
	// streamPoint and readPoint follow one server's streamed changes, and the rows of its whole snapshots.
	streamPoint pointKind = 's'
	readPoint   pointKind = 'r'
	// gtidPoint follows one server's transactions.
	gtidPoint pointKind = 'g'
	// The rest have only a time, which is one of the silences.
	holePoint        pointKind = 'h'
	incrementalPoint pointKind = 'i'
)

func pointKey(kind pointKind, partition int32, server string) string {
	key := string(rune(kind)) + strconv.Itoa(int(partition))
	if kind == streamPoint || kind == readPoint || kind == gtidPoint {
		key += fmt.Sprintf("_%x", server)
	}
	return key
}

// latest returns the latest time among the points of a kind.
func (p Progress) latest(kind pointKind) (latest int64) {
	for key, point := range p {
		if pointKind(key[0]) == kind {
			latest = max(latest, point.Time)
		}
	}
	return latest
}

// Partitions returns the point of every partition that the table has seen.
func (p Progress) Partitions() map[int32]Point {
	points := map[int32]Point{}
	for key, point := range p {
		if n, ok := strings.CutPrefix(key, string(rune(partitionPoint))); ok {
			points[int32(atoi(n))] = point
		}
	}
	return points
}

// LastChange returns the latest source time seen, or failing that the latest record time.
func (p Progress) LastChange() time.Time {
	return timeOf(cmp.Or(p.latest(streamPoint), p.latest(partitionPoint)))
}

// LastRead returns when the connector read the latest snapshot row that the table has, or zero.
func (p Progress) LastRead() time.Time {
	return timeOf(max(p.latest(readPoint), p.latest(incrementalPoint)-incrementalPause.Microseconds()))
}

// LastHole returns when the table's reader last passed over offsets, or zero.
func (p Progress) LastHole() time.Time { return timeOf(p.latest(holePoint)) }

// timeOf is the inverse of micros.
func timeOf(micros int64) time.Time {
	if micros <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

func (p Point) raise(other Point) Point {
	return Point{Offset: max(p.Offset, other.Offset), Time: max(p.Time, other.Time), Commit: max(p.Commit, other.Commit)}
}

// MarshalText writes three fields of hex, the first two 16 digits wide, so that SQL can compare each.
func (p Point) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%016x:%016x:%x", p.Offset+1, p.Time, string(p.Commit)), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Point) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%16x:%16x:", &p.Offset, &p.Time); err != nil || len(text) < 34 {
		return fmt.Errorf("%q is not a stored position", text)
	}
	p.Offset--
	return p.Commit.UnmarshalText(text[34:])
}

// Assumption is what a plan took for granted about one stored point. It holds if the point is still Seen, or if another
// writer has moved it but left it wholly behind the batch. Say this writer last saw offset 10, another has loaded up to 20,
// and the batch starts at 21: its tokens, checks and new point come out the same, so it need not read the table's record again.
type Assumption struct {
	Key  string `json:"key"`
	Seen *Point `json:"seen"` // nil if there was none
	// The stored offset must be below Ahead's, and the other parts no higher. If nil, only Seen will do.
	Ahead *Point `json:"ahead"`
}

// track is one point while a batch is planned: Point is how far it has got, seen is what was stored, and ahead becomes Assumption.Ahead.
type track struct {
	Point
	seen  *Point
	start int64 // the offset before the batch
	ahead Point
	moved bool
}

func (p Progress) track(key string) *track {
	t := &track{Point: nowhere, ahead: Point{Offset: 1<<63 - 2, Commit: top}}
	if seen, ok := p[key]; ok {
		t.Point, t.seen = seen, &seen
	}
	t.start = t.Offset
	return t
}

// meet notes a record that was compared with the point, and advance one that also moves it.
func (t *track) meet(at Point) {
	t.ahead = Point{Offset: min(t.ahead.Offset, at.Offset), Time: max(t.ahead.Time, at.Time), Commit: min(t.ahead.Commit, at.Commit)}
}

func (t *track) advance(to Point) { t.Point, t.moved = t.raise(to), true }

// micros returns t in microseconds, or 0 for a time that is unknown or before 1970.
func micros(t time.Time) int64 { return max(t.UnixMicro(), 0) }
