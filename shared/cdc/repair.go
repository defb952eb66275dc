package cdc

import (
	"math"
	"slices"
	"strings"
	"time"
)

// Stray is a stored row that its source does not have.
type Stray struct {
	// Fields holds at least the key; labels among them go to the tombstone.
	Fields []Field
	Token  Token
}

// NewRemovalPlan returns the plan that deletes rows unless they have changed since they were read.
// Each tombstone outranks its row's change and the repeats of it, and nothing later.
func NewRemovalPlan(source string, state State, strays []Stray, now time.Time) (*Plan, error) {
	if state.Keyless() {
		return nil, Stop("%q has no key, so only a blocking snapshot can remove rows from it", source)
	}
	p := &Plan{State: state.Clone(), source: source, NeedsStored: true}
	builder := rowBuilder{schema: newSchema(&p.State, TableOptions{})}
	for _, stray := range strays {
		c := &Change{Record: &Record{Source: source, Offset: math.MaxInt64, Time: now}, Op: Delete}
		for _, field := range stray.Fields {
			if slices.Contains(state.Key, field.Name) {
				c.Key = append(c.Key, field)
			} else if slices.Contains(state.Labels, field.Name) {
				c.Fields = append(c.Fields, field)
			}
		}
		if !builder.isKey(c.Key) {
			return nil, Stop("a row to remove must give its whole key, %q", state.Key)
		}
		token := leastToken(state.Floor)
		if _, err := stray.Token.Parts(); err == nil {
			token = max(token, stray.Token.Closing())
		}
		row, err := builder.build(c, token)
		if err != nil {
			return nil, Stop("a row that was added by hand must be deleted by hand: %w", err)
		}
		p.Rows = append(p.Rows, row)
	}
	return p, nil
}

// leastToken returns the lowest whole token that a floor allows.
func leastToken(floor Token) Token {
	if floor == "" {
		floor = Token([]byte{tokenLayout}) + Token(strings.Repeat("\x00", headBytes-1+8+2))
	}
	return floor + Token(strings.Repeat("\x00", TailBytes))
}

// NewSweepPlan returns the plan that removes every row older than the latest Debezium snapshot.
// That is right only if the snapshot was not filtered, which no event tells.
func NewSweepPlan(source string, state State, progress Progress, now time.Time) (*Plan, error) {
	const otherwise = "remove rows that the source lacks with `pintail verify --repair`"
	switch {
	case !state.Snapshot.Done:
		return nil, Stop("no snapshot of %q has been seen to finish. Take a blocking or an initial snapshot and let Pintail read it, or %s", source, otherwise)
	case state.isRouted():
		return nil, Stop("several source tables share %q, and a snapshot covers one; %s", source, otherwise)
	case slices.ContainsFunc(state.Findings, func(f Finding) bool { return f.Partition != nil && f.Position > state.Snapshot.Rank }):
		return nil, Stop("records of %q were lost since its latest snapshot began, and a sweep would remove any of its rows that were among them. Take another, or %s", source, otherwise)
	case state.Snapshot.Rank.log() == Offsets && len(progress.Partitions()) > 1:
		return nil, Stop("%q has no source positions, and offsets cannot place a snapshot across partitions; %s", source, otherwise)
	}
	p := &Plan{State: state.Clone(), source: source}
	if rank := state.Snapshot.Rank; rank > state.Floor {
		p.State.raiseFloor(rank, now)
		p.Truncates = []Row{{Token: rank, Deleted: true, Time: now}}
		p.State.settleGaps(len(progress.Partitions()))
		p.State.forgetWitnesses()
	}
	return p, nil
}

func (s State) isRouted() bool { return s.Routed || slices.Contains(s.Key, RouterField) }

// RaiseHorizons moves the horizons past the tombstones to be pruned, of which newest has each partition's highest token.
// No row may be created below a horizon, so it stays below all that may yet come: what any partition has not applied,
// the rest of an open snapshot, and limit unless that is empty.
func (s *State) RaiseHorizons(progress Progress, newest map[int32]Token, limit Token) {
	if limit == "" {
		limit = top
	}
	if s.Snapshot.Unfinished() {
		limit = min(limit, s.Snapshot.Rank)
	}
	// Source positions compare across partitions, and a key may be in any of them.
	points, highest := progress.Partitions(), Token("")
	if s.Log != Offsets {
		for _, point := range points {
			limit = min(limit, point.Commit)
		}
		for _, token := range newest {
			highest = max(highest, token)
		}
	}
	for partition, point := range points {
		if token := max(highest, newest[partition]); len(token) > TailBytes {
			put(&s.Horizons, partition, max(s.Horizons[partition], min(token.Rank()+top, limit, point.Commit)))
		}
	}
}

// Bound returns the prefix below which every change of an epoch precedes a position.
func Bound(epoch int, position Position) Token {
	return Token([]byte{tokenLayout, byte(epoch >> 8), byte(epoch), byte(position.Log)}) + Token(position.Commit)
}
