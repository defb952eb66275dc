package cdc

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// SoftDeletes says whether a table's tombstones have the source's columns, and whether deletes fill them.
type SoftDeletes string

// The zero SoftDeletes means that a tombstone has only its key and labels.
const (
	SoftDeletesOn     SoftDeletes = "on"
	SoftDeletesPaused SoftDeletes = "paused"
)

// Cut is a truncate or a sweep, in a table with soft deletes. It dates the rows that it removed.
// It has nothing to do with the cut of whole transactions that a Consistency describes.
type Cut struct {
	Rank Token     `json:"rank"`
	Time time.Time `json:"time"`
}

// mostCuts bounds the state of a table that is truncated every night. A change that comes
// later than so many truncates is still a deleted row, and takes the time of the oldest one left.
const mostCuts = 16

// raiseFloor removes every row below a rank.
func (s *State) raiseFloor(rank Token, at time.Time) {
	s.Floor = max(s.Floor, rank)
	i, known := slices.BinarySearchFunc(s.Cuts, rank, func(c Cut, rank Token) int { return cmp.Compare(c.Rank, rank) })
	if s.SoftDeletes == SoftDeletesOn && !known {
		s.Cuts = slices.Insert(slices.Clone(s.Cuts), i, Cut{Rank: rank, Time: at.UTC().Truncate(time.Microsecond)})
		s.Cuts = s.Cuts[max(len(s.Cuts)-mostCuts, 0):]
	}
}

// Closing returns the token that outranks a change and its repeats, and no later change.
func (t Token) Closing() Token {
	return t.Rank() + Token(bigEndian(math.MaxInt64)) + t[len(t)-PartitionBytes:]
}

// cutDown returns a change that has come after its row was truncated or swept, as the deleted row that it would
// have become had it come in time. It returns any other as it is. held is what the key has, or nil.
func (p *Plan) cutDown(row, held *Row) *Row {
	swept := held != nil && held.Deleted && p.belowHorizon(row.Token)
	if row.Deleted || row.Token >= p.State.Floor && !swept {
		return row
	}
	grave := *row
	grave.Deleted, grave.Token, grave.Last = true, row.Token.Closing(), row.Token
	if i := slices.IndexFunc(p.State.Cuts, func(c Cut) bool { return c.Rank > row.Token }); i >= 0 {
		grave.Time = p.State.Cuts[i].Time
	} else if swept {
		grave.Time = held.Time
	}
	return &grave
}

// lastVersion returns the live row whose values r has, or nil for a tombstone that has none.
func (r *Row) lastVersion() *Row {
	if !r.Deleted {
		return r
	}
	if r.Last == "" {
		return nil
	}
	version := *r
	version.Deleted, version.Token, version.Last = false, r.Last, ""
	return &version
}

// bury is inherit for a table with soft deletes. A tombstone takes the values of its key's newest version. If the delete
// at 30 has kept those of the create at 10, and a redrive then brings the update at 20, the row stays deleted and takes that update's.
func bury(winner, loser *Row) *Row {
	own, offered := winner.lastVersion(), loser.lastVersion()
	var last *Row
	switch {
	case !winner.Deleted, own == nil && offered == nil:
		return inherit(winner, loser)
	case offered == nil:
		return winner
	case own == nil:
		last = offered
	case offered.Token > own.Token:
		last = inherit(offered, own)
	default:
		if last = inherit(own, offered); last == own {
			return winner
		}
	}
	grave := *last
	grave.Deleted, grave.Token, grave.Time, grave.Last = true, winner.Token, winner.Time, last.Token
	return &grave
}
