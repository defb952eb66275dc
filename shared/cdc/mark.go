package cdc

import (
	"cmp"
	"slices"
)

// Mark keeps PostgreSQL's stream above the snapshot that it follows in a partition, from Offset on.
//
// Say a snapshot reads a row at LSN 500, while an open transaction has updated it at 450. That update is streamed next,
// with no previous commit to rank it by. At 450 it would lose to the row that it replaces, so it is lifted to 500.
type Mark struct {
	Offset int64 `json:"offset"`
	Epoch  int   `json:"epoch,omitempty"`
	// Snapshot is the snapshot's LSN, or empty if the stream began without one.
	Snapshot Token `json:"snapshot,omitempty"`
	// Unanchored is the highest LSN among the changes with no previous commit that followed.
	Unanchored Token `json:"unanchored,omitempty"`
}

// lift returns the commit that a PostgreSQL change ranks at, and records any mark that it sets. An unanchored change is
// lifted only to the snapshot: after 510, 520 and 530, a repeat of 510 that was lifted to 530 would undo 520.
func (s *State) lift(c *Change, epoch int) string {
	partition, offset, commit := c.Record.Partition, c.Record.Offset, Token(c.Position.Commit)
	marks := s.Marks[partition]
	if c.Op == Read && c.Snapshot != SnapshotIncremental {
		if c.Position.Unanchored {
			s.setMark(partition, Mark{Offset: offset, Epoch: epoch, Snapshot: commit})
		}
		return string(commit)
	}
	i := len(marks) - 1
	for i >= 0 && (marks[i].Offset > offset || marks[i].Epoch != epoch) {
		i--
	}
	switch {
	case i >= 0 && c.Position.Unanchored:
		marks[i].Unanchored = max(marks[i].Unanchored, commit)
		commit = max(commit, marks[i].Snapshot)
	case i >= 0:
		commit = max(commit, marks[i].Snapshot, marks[i].Unanchored)
	case c.Position.Unanchored:
		s.setMark(partition, Mark{Offset: offset, Epoch: epoch, Unanchored: commit})
	}
	return string(commit)
}

// setMark adds a mark, or merges it into the one for the same snapshot.
func (s *State) setMark(partition int32, mark Mark) {
	marks := s.Marks[partition]
	i := slices.IndexFunc(marks, func(m Mark) bool { return m.Epoch == mark.Epoch && m.Snapshot == mark.Snapshot })
	switch {
	case i < 0:
		marks = append(marks, mark)
	case marks[i].Offset <= mark.Offset:
		return
	default:
		marks[i].Offset, marks[i].Unanchored = mark.Offset, max(marks[i].Unanchored, mark.Unanchored)
	}
	slices.SortFunc(marks, func(a, b Mark) int { return cmp.Compare(a.Offset, b.Offset) })
	put(&s.Marks, partition, marks)
}
