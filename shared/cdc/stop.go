package cdc

import (
	"errors"
	"slices"
	"time"
)

// Halt records why a table has stopped. blocked lists the partitions whose records wait; a collection has none.
// It reports whether that is news.
func (s *State) Halt(cause error, blocked []int32, now time.Time) (changed bool) {
	f := Finding{Kind: Halted, Text: cause.Error(), Time: now}
	if reset, ok := errors.AsType[*ResetError](cause); ok {
		f = reset.finding()
	} else if key, ok := errors.AsType[*KeyChangeError](cause); ok {
		f.Kind, f.Basis.Key = KeyChanged, &key.KeyChange
	}
	f.Basis.Blocked = blocked
	if known := s.Finding(f.Kind, ""); known != nil {
		f.Basis.Blocked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(known.Basis.Blocked, blocked))))
		// Each blocked partition is retried in turn, and words the cause with its own offsets.
		// A new epoch starts from the earliest sign of the reset.
		if f.Kind == LogReset && !f.Time.Before(known.Time) {
			f.Time, f.Text, f.Basis.Streamed = known.Time, known.Text, known.Basis.Streamed && f.Basis.Streamed
		}
		if f.Text == known.Text && len(f.Basis.Blocked) == len(known.Basis.Blocked) && (f.Kind != LogReset || f.Time.Equal(known.Time)) {
			return false
		}
	}
	// The records that met an earlier cause have got as far as this one.
	s.unblock(func(partition int32) bool { return slices.Contains(blocked, partition) })
	s.Raise(f)
	return true
}

// unblock clears the stops behind which nothing waits any more. One partition going on is not enough:
// a mapping delivers each on its own, and the record that caused the stop may be in another.
func (s *State) unblock(passed func(partition int32) bool) {
	for i := range s.Findings {
		s.Findings[i].Basis.Blocked = slices.DeleteFunc(s.Findings[i].Basis.Blocked, passed)
	}
	s.Clear(func(f Finding) bool { return f.Kind.Health() == Stopped && len(f.Basis.Blocked) == 0 })
}

// Partitions returns the Kafka partitions of the batch's records, in order.
func (b *Batch) Partitions() []int32 {
	if b.sourceKind() == Collection {
		return nil
	}
	seen := map[int32]bool{}
	var partitions []int32
	note := func(r *Record) {
		if !seen[r.Partition] {
			seen[r.Partition], partitions = true, append(partitions, r.Partition)
		}
	}
	for i := range b.Changes {
		note(b.Changes[i].Record)
	}
	for i := range b.DeadLetters {
		note(&b.DeadLetters[i].Record)
	}
	slices.Sort(partitions)
	return partitions
}

// Abandon marks a table whose source now goes to another.
func (s *State) Abandon(successor TableName, now time.Time) {
	s.unblock(func(int32) bool { return true })
	s.adoptConsistency(&Batch{})
	s.Raise(Finding{Kind: Abandoned, Time: now, Text: "its source now goes to " + successor.String() + ", so it is no longer kept up; drop it when you no longer need it"})
}

// IsAbandoned reports whether the table's source now goes to another.
func (s State) IsAbandoned() bool { return s.Finding(Abandoned, "") != nil }
