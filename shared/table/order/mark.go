package order

import (
	"cmp"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
)

// Mark keeps PostgreSQL's stream, from Offset on in a partition, above what precedes it with no previous commit.
// That is a snapshot, or the first transaction of a connector that started without its offsets.
//
// Say a snapshot reads a row at LSN 500, while an open transaction has updated it at 450. That update is streamed next,
// with no previous commit to rank it by. At 450 it would lose to the row that it replaces, so it is lifted to 500.
type Mark struct {
	Offset int64 `json:"offset"`
	Epoch  int   `json:"epoch,omitempty"`
	// Snapshot is a snapshot's LSN.
	Snapshot token.Token `json:"snapshot,omitempty"`
	// Unanchored is the highest LSN in a run of changes with no previous commit, and Time that change's, in microseconds.
	Unanchored token.Token `json:"unanchored,omitempty"`
	Time       int64       `json:"time,omitempty"`
	// End, unless 0, is the offset of the first change after that run.
	End int64 `json:"end,omitempty"`
	// Spare says that it has lifted nothing, so that every record would get the same token without it.
	Spare bool `json:"spare,omitempty"`
}

// lift returns the commit that a PostgreSQL change ranks at, and records any mark that it sets.
//
// Nothing that comes later in the partition may lift a change. Say an update at 120 and its delete at 140 are followed by
// a restart, and an unanchored change at 210. If the update ranked at 210 when it came again, it would undo the delete.
// So each run of unanchored changes has a mark of its own, which lifts neither earlier offsets nor repeats of earlier changes.
// Nor does it lift its own changes: after 510, 520 and 530, a repeat of 510 that was lifted to 530 would undo 520.
func (s *State) lift(c *cdc.Change, epoch int) token.Token {
	partition, offset, own := c.Record.Partition, c.Record.Offset, token.Token(c.Position.Commit)
	if c.Op == cdc.Read && c.Snapshot != cdc.SnapshotIncremental {
		if c.Position.Unanchored {
			s.markSnapshot(partition, Mark{Offset: offset, Epoch: epoch, Snapshot: own})
		}
		return own
	}
	commit, marks, latest, lifter := own, s.Marks[partition], &Mark{}, -1
	for i, mark := range marks {
		if mark.Offset > offset || mark.Epoch != epoch {
			continue
		}
		latest = &marks[i]
		if least := mark.least(c); least > commit {
			commit, lifter = least, i
		}
	}
	if lifter >= 0 {
		marks[lifter].Spare = false
	}
	inRun := latest.Unanchored != "" && (latest.End == 0 || offset < latest.End)
	switch {
	case inRun && !c.Position.Unanchored:
		latest.End = offset
	case inRun && own > latest.Unanchored:
		latest.Unanchored, latest.Time = own, commitTime(c)
	case !inRun && c.Position.Unanchored:
		s.addMark(partition, Mark{Offset: offset, Epoch: epoch, Unanchored: own, Time: commitTime(c)})
	}
	return commit
}

// least returns the commit below which the mark lets no such change rank, or nothing.
func (m Mark) least(c *cdc.Change) token.Token {
	if m.Snapshot == "" && !c.Position.Unanchored && m.precedes(c) {
		return m.Unanchored
	}
	return m.Snapshot
}

// precedes reports whether a change may be later than the mark's run, and so is no repeat of what came before or in it.
func (m Mark) precedes(c *cdc.Change) bool {
	at, lsn := cdc.Micros(c.Time), token.Token(c.Position.Event())
	return c.Time.IsZero() || at > m.Time || at == m.Time && lsn > m.Unanchored
}

// commitTime is 0 for a snapshot's row, whose time is the connector's clock.
func commitTime(c *cdc.Change) int64 {
	if c.Op == cdc.Read {
		return 0
	}
	return cdc.Micros(c.Time)
}

// markSnapshot gives a snapshot one mark in a partition, at its lowest offset there.
func (s *State) markSnapshot(partition int32, mark Mark) {
	marks := s.Marks[partition]
	i := slices.IndexFunc(marks, func(m Mark) bool { return m.Epoch == mark.Epoch && m.Snapshot == mark.Snapshot })
	switch {
	case i < 0:
		s.addMark(partition, mark)
	case mark.Offset < marks[i].Offset:
		marks[i].Offset = mark.Offset
		s.setMarks(partition, marks)
	}
}

// mostSpares is how many spare marks a partition keeps of each kind: snapshots', and runs'. A mark lifts only the
// transactions that were open when it was set, and those have come long before so many others are.
const mostSpares = 32

// addMark makes room by forgetting the earliest spare of the same kind. A replay thus has the mark that it is passing.
func (s *State) addMark(partition int32, mark Mark) {
	marks, kept := s.Marks[partition], 1
	for i, old := range slices.Backward(marks) {
		if old.Spare && (old.Snapshot == "") == (mark.Snapshot == "") {
			kept++
			if kept > mostSpares {
				marks = slices.Delete(marks, i, i+1)
			}
		}
	}
	mark.Spare = true
	s.setMarks(partition, append(marks, mark))
}

func (s *State) setMarks(partition int32, marks []Mark) {
	slices.SortStableFunc(marks, func(a, b Mark) int { return cmp.Compare(a.Offset, b.Offset) })
	s.Marks[partition] = marks
}
