package cdc

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Gap returns the finding that a partition's offsets in [from, to) never reached the table.
func Gap(kind FindingKind, partition int32, from, to int64, text string) Finding {
	return Finding{Kind: kind, Partition: &partition, Time: time.Now(), Text: text, Basis: Basis{From: from, To: to}}
}

// noteOrigin records where a change came from.
func (s *State) noteOrigin(c *Change) {
	if c.Origin == s.Origin || c.Origin == (Origin{}) {
		return
	}
	if s.Origin.Table == "" {
		s.Origin = c.Origin
	} else if c.Origin.Table != "" {
		s.Routed = true
	}
	if c.Origin.Server != "" && !slices.Contains(s.Servers, c.Origin.Server) {
		s.Servers = append(s.Servers, c.Origin.Server)
	}
}

// noteRead follows Debezium's whole-table snapshots. An incremental one marks neither its start nor its end,
// so it never shows that no row is missing.
func (s *State) noteRead(c *Change, token Token) {
	if s.Source == Collection || c.Snapshot == SnapshotIncremental {
		return
	}
	rank, known := token.Rank(), s.Snapshot
	switch c.Snapshot {
	case SnapshotFirst:
		s.Snapshot.Began = max(known.Began, micros(c.Record.Time))
	case SnapshotLast:
		s.Snapshot.Ended = max(known.Ended, micros(c.Record.Time))
	}
	switch {
	case known.Rank != "" && rank[headBytes-1:] == known.Rank[headBytes-1:]:
		// The same snapshot, though a partition may have met it in another epoch.
		s.Snapshot.Rank = min(known.Rank, rank)
	case rank < known.Rank:
		return
	case c.Position.Log != Offsets || c.Snapshot == SnapshotFirst || known.Done || known.Rank == "":
		s.Snapshot.Rank, s.Snapshot.Done = rank, false
		s.Snapshot.Afresh = known.Rank != "" && c.Position.Log != Offsets && (!known.Done || c.Position.Unanchored)
	}
	if c.Snapshot != SnapshotLast {
		return
	}
	if s.Snapshot.Afresh && !s.Snapshot.Done && !s.isRouted() {
		s.raiseRowsLeft(Cutoff{Otherwise: s.Snapshot.Rank})
	}
	s.Snapshot.Done = true
}

// noteStart keeps the finding that a partition's earliest records were never read. lowest is the batch's lowest offset,
// and first says that the table had none. A first batch at offset 500 raises it, one at 200 shrinks it, and one at 0 clears it.
func (s *State) noteStart(batch *Batch, partition int32, lowest int64, first bool) {
	isStart := func(f Finding) bool { return f.Kind == StartMissed && *f.Partition == partition }
	i := slices.IndexFunc(s.Findings, isStart)
	switch {
	case first && (lowest == 0 || slices.Contains(batch.Intact, partition)):
	case !first && (i < 0 || lowest >= s.Findings[i].Basis.To || batch.Aside()): // a replay may be cut short
	case lowest == 0:
		s.Clear(isStart)
	default:
		f := Gap(StartMissed, partition, 0, lowest, startMissed(partition, lowest))
		if since := batch.Readings[partition].Since; !since.IsZero() {
			f.Time = since
		}
		s.Raise(f)
	}
}

func startMissed(partition int32, offset int64) string {
	return fmt.Sprintf("partition %d was first read at offset %d, and no whole snapshot has followed", partition, offset)
}

// raiseGap adds a finding. A partition's second gap joins its first, so that a replay must fill both.
func (s *State) raiseGap(f Finding) {
	if i := slices.IndexFunc(s.Findings, f.Same); i >= 0 {
		f.Basis.From = min(f.Basis.From, s.Findings[i].Basis.From)
	}
	s.Raise(f)
}

// placeGaps gives each gap the position of the first change that follows it.
func (s *State) placeGaps(changes []Change, places []place) {
	for i := range s.Findings {
		f := &s.Findings[i]
		if rules[f.Kind].proof != wholeSnapshot || f.Position != "" {
			continue
		}
		for n, at := range places {
			c := &changes[n]
			if at.token != "" && (f.Partition == nil && at.ahead || f.Partition != nil && c.Record.Partition == *f.Partition && c.Record.Offset >= f.Basis.To) {
				f.placeAt(c, at.token)
				break
			}
		}
	}
}

// placeAt says that the cause of a finding precedes a change. If that change is a snapshot's first row,
// the snapshot is whole. If it is a later row, the gap may have swallowed the earlier ones.
func (f *Finding) placeAt(c *Change, token Token) {
	at := c.Record.Time
	if f.Position = token.Rank(); c.Op != Read || c.Snapshot != SnapshotFirst {
		f.Position, at = f.Position+"\x00", at.Add(time.Microsecond)
	}
	if f.Time.IsZero() || micros(c.Record.Time) > 0 && at.Before(f.Time) {
		f.Time = at.UTC()
	}
	f.Basis.Old = Cutoff{Partitions: map[int32]Token{token.Partition(): token}}
}

// settleGaps clears the findings that a truncate or a whole snapshot has overtaken. If the lost records had the delete
// of row 7, a snapshot only leaves row 7 out, and the table still has it. So the gap gives way to RowsLeft, which a sweep clears.
func (s *State) settleGaps(partitions int) {
	// Offsets of two partitions do not compare, which leaves only the records' times.
	ranked := s.Log != Offsets || partitions == 1
	for _, f := range slices.Clone(s.Findings) {
		placed := ranked && f.Position != ""
		switch snapshot := s.Snapshot; {
		case f.Kind == RowExtra && s.Floor > f.Basis.Met:
			s.Clear(f.Same) // the truncate was only late, in another partition
		case f.Kind.AwaitsOldRows() && f.Remedy.ReadsSource() && placed && snapshot.Done && snapshot.Rank >= f.Position && !s.isRouted():
			s.Finding(f.Kind, f.Column).Remedy = Sweep // any old row that is left is one that the source no longer has
		case rules[f.Kind].proof != wholeSnapshot, s.isReplacing():
		case placed && s.Floor >= f.Position:
			s.Clear(f.Same)
		case s.isRouted(): // a snapshot covers one of the topic's tables
		case ranked && snapshot.Done && (placed && snapshot.Rank >= f.Position || snapshot.ranAfter(f.Time)):
			s.Clear(f.Same)
			s.raiseRowsLeft(Cutoff{Otherwise: snapshot.Rank})
		case !ranked && snapshot.ranAfter(f.Time):
			s.Clear(f.Same)
			s.raiseRowsLeft(f.leftBehind(s.Finding(RowsLeft, "")))
		}
	}
}

// ranAfter reports whether a snapshot has both begun and ended since a time.
func (s Snapshot) ranAfter(at time.Time) bool {
	return s.Began >= max(micros(at), 1) && s.Ended >= s.Began
}

// leftBehind marks off the rows from before a gap, in offset order. earlier, unless nil, is an open RowsLeft, whose rows it adds.
func (f Finding) leftBehind(earlier *Finding) Cutoff {
	old := f.clone().Basis.Old
	if old.Partitions == nil && f.Partition != nil { // no record has followed the gap
		old.Partitions = map[int32]Token{*f.Partition: top}
	}
	if earlier != nil {
		old.Otherwise = max(old.Otherwise, earlier.Basis.Old.Otherwise)
		for partition, bound := range earlier.Basis.Old.Partitions {
			put(&old.Partitions, partition, max(bound, old.Partitions[partition]))
		}
	}
	return old
}

func (s *State) raiseRowsLeft(old Cutoff) {
	s.Raise(Finding{
		Kind: RowsLeft, Position: s.Snapshot.Rank, Time: time.UnixMicro(s.Snapshot.Ended), Basis: Basis{Old: old},
		Text: "some rows are older than the latest snapshot, so the source may have deleted them",
	})
}

// Replayed clears the gaps that a replay has filled, given the offsets that it read in each partition.
func (s *State) Replayed(read func(partition int32) (from, to int64)) {
	s.Clear(func(f Finding) bool {
		if f.Kind != StartMissed && f.Kind != RecordsSkipped {
			return false
		}
		from, to := read(*f.Partition)
		return from <= f.Basis.From && to >= f.Basis.To
	})
}

// WholeTopic is the argument of Replayed for a replay of every partition from offset 0.
func WholeTopic(int32) (from, to int64) { return 0, math.MaxInt64 }
