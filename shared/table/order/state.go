// Package order owns where each change stands in its source's order: its token, the epochs and floors that tokens are
// judged by, and how far a table has been loaded. It notices when that order is lost.
package order

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"pintail/shared/cdc/token"
)

// State is what a table remembers in order to rank changes. A change to it never shows in a copy.
type State struct {
	Log token.Log `json:"log,omitempty"`
	// Floor is the rank of the latest truncate, sweep or keyless snapshot. No row is below it, nor any tombstone that keeps
	// no values. Changes below it lose, or a repeated create would bring a truncated row back.
	Floor token.Token `json:"floor,omitempty"`
	// Floors are the latest that a table has had with soft deletes, or before its first row, in order. They date the rows
	// that they removed.
	Floors []DatedFloor `json:"cuts,omitempty"`
	// Horizons bound, per partition, where tombstones may have been pruned. A change below its horizon may replace
	// an older row, but not create one: the tombstone that would have outranked it may be gone.
	Horizons token.ByPartition `json:"horizons,omitempty"`
	Marks    map[int32][]Mark  `json:"marks,omitempty"`
	// Epochs[i] is epoch i+1; epoch 0 is whatever precedes them.
	Epochs   []Epoch  `json:"epochs,omitempty"`
	Snapshot Snapshot `json:"snapshot,omitzero"`
	// Overlap is the source time, in microseconds, up to which a keyless table's latest snapshot
	// may show changes that the stream then brings again.
	Overlap int64 `json:"overlap,omitempty"`
}

// DatedFloor is a truncate or a sweep.
type DatedFloor struct {
	Rank token.Token `json:"rank"`
	Time time.Time   `json:"time"`
}

// mostFloors bounds the state of a table that is truncated every night. A change that comes
// later than so many truncates is still a deleted row, and takes the time of the oldest one left.
const mostFloors = 16

// RaiseFloor removes every row below a rank. dated adds it to Floors.
func (s *State) RaiseFloor(rank token.Token, at time.Time, dated bool) {
	s.Floor = max(s.Floor, rank)
	i, known := slices.BinarySearchFunc(s.Floors, rank, func(f DatedFloor, rank token.Token) int {
		return cmp.Compare(f.Rank, rank)
	})
	if dated && !known {
		s.Floors = slices.Insert(slices.Clone(s.Floors), i, DatedFloor{Rank: rank, Time: at.UTC().Truncate(time.Microsecond)})
		s.Floors = s.Floors[max(len(s.Floors)-mostFloors, 0):]
	}
}

// BelowHorizon reports whether a tombstone that outranked a token may have been pruned.
func (s *State) BelowHorizon(t token.Token) bool {
	return len(s.Horizons) > 0 && t < s.Horizons[t.Partition()]
}

// RaiseHorizons moves the horizons past the tombstones to be pruned, of which newest has each partition's highest token.
// No row may be created below a horizon, so it stays below all that may yet come: what any partition has not applied,
// the rest of an open snapshot, and limit unless that is empty.
func (s *State) RaiseHorizons(progress Progress, newest token.ByPartition, limit token.Token) {
	limit = cmp.Or(limit, token.Top)
	if s.Snapshot.Unfinished() {
		limit = min(limit, s.Snapshot.Rank)
	}
	// Source positions compare across partitions, and a key may be in any of them.
	points, highest := progress.Partitions(), token.Token("")
	if s.Log != token.Offsets {
		for _, point := range points {
			limit = min(limit, point.Commit)
		}
		for _, t := range newest {
			highest = max(highest, t)
		}
	}
	if newest[token.NoPartition] != "" && s.Log != token.Offsets {
		points[token.NoPartition] = Point{Commit: limit}
	}
	for partition, point := range points {
		if t := max(highest, newest[partition]); len(t) > token.TailBytes {
			s.Horizons = s.Horizons.Raised(partition, min(t.Rank()+token.Top, limit, point.Commit))
		}
	}
}

// clone returns a state whose marks and epochs may be modified.
func (s State) clone() State {
	marks := make(map[int32][]Mark, len(s.Marks))
	for partition, own := range s.Marks {
		marks[partition] = slices.Clone(own)
	}
	s.Marks, s.Epochs = marks, slices.Clone(s.Epochs)
	for i, epoch := range s.Epochs {
		s.Epochs[i].Starts = map[int32]int64{}
		maps.Copy(s.Epochs[i].Starts, epoch.Starts)
	}
	return s
}
