package fold

import (
	"cmp"
	"fmt"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/table/order"
)

// Folded is what a batch must write.
type Folded struct {
	// Rows has at most one row a key, and each replaces whatever is stored for its key.
	Rows []Row
	// Versions is the pending rows, with values that a key change carried over.
	Versions []Row
	Counts   cdc.Counts
	evidence
}

// Wanted is a key whose stored row Fold needs. Values asks for its cells as well as its token,
// unless the row is Elided. Moved asks for those of its Partial columns even then, as another key takes them.
type Wanted struct {
	Key           []value.Value
	Values, Moved bool
}

// MovesKeys reports whether any of Wanted is Moved.
func (p *Pending) MovesKeys() bool {
	return slices.ContainsFunc(p.Rows, func(r Row) bool { return r.oldKey != nil })
}

// Wanted lists each key that the rows touch, once.
func (p *Pending) Wanted() []Wanted {
	index, wanted := make(map[string]int, len(p.Rows)), make([]Wanted, 0, len(p.Rows))
	want := func(key []value.Value, values, moved bool) {
		text := cdc.KeyText(key)
		if i, ok := index[text]; ok {
			wanted[i].Values, wanted[i].Moved = wanted[i].Values || values, wanted[i].Moved || moved
		} else {
			index[text], wanted = len(wanted), append(wanted, Wanted{Key: key, Values: values, Moved: moved})
		}
	}
	for i := range p.Rows {
		want(p.Rows[i].Key, p.Rows[i].Supplied != nil, false)
		if p.Rows[i].oldKey != nil {
			want(p.Rows[i].oldKey, true, true)
		}
	}
	return wanted
}

// slot is what one key holds so far.
type slot struct {
	row *Row
	// stored is the stored row's token, if there is one.
	stored token.Token
	// removed is the live row that a delete displaced, for a key change to take values from.
	removed *Row
	dirty   bool
	// shared says that the key has several stored rows, as a rekey can leave it.
	shared bool
	// vacated says that row is a tombstone which no record of the batch has brought.
	vacated bool
	// meets is what the key's first change expects of a table that was not read.
	meets Meeting
}

// folding is one fold under way.
type folding struct {
	*Pending
	Folded
	index map[string]int
	slots []slot
}

// Fold reduces the rows, and the stored ones of their keys, to those to write. The result does not depend on their order.
// A stored row needs its cells only if they were Wanted or it has Supplied.
// read says that a key with no stored row is known to have none. If not, every change is taken to be new.
func (p *Pending) Fold(stored []Row, read bool) (Folded, error) {
	placed := len(p.Rows) // the rest are orphaned null values
	for placed > 0 && p.Rows[placed-1].Token == "" {
		placed--
	}
	f := folding{Pending: p, Folded: Folded{Versions: p.Rows[:placed:placed]}}
	if p.table.Schema.Key.Keyless() {
		f.foldLedger(stored)
		return f.Folded, nil
	}
	f.index, f.slots = make(map[string]int, len(p.Rows)), make([]slot, 0, len(p.Rows))
	for i := range stored {
		s := f.slotOf(stored[i].Key)
		s.shared = s.row != nil
		if stored[i].Token > s.stored {
			s.row, s.stored = &stored[i], stored[i].Token
		}
	}
	if p.MovesKeys() { // one key's row feeds another's, so order matters for once
		f.Versions = slices.Clone(f.Versions)
		slices.SortStableFunc(f.Versions, func(a, b Row) int { return cmp.Compare(a.Token, b.Token) })
	}
	for i := range f.Versions {
		if err := f.take(&f.Versions[i], read); err != nil {
			return Folded{}, err
		}
	}
	for i := range f.Versions {
		if err := f.vacate(&f.Versions[i]); err != nil {
			return Folded{}, err
		}
	}
	for _, orphan := range p.Rows[placed:] {
		if err := f.deleteByOrphan(orphan); err != nil {
			return Folded{}, err
		}
	}
	// Where each change is the first to its key, and there are no others, every row is written over itself.
	f.Folded.Rows = f.Versions[:0]
	if len(stored) > 0 || !f.keptAsTheyAre() {
		f.Folded.Rows = make([]Row, 0, len(f.slots))
	}
	for _, s := range f.slots {
		if s.dirty {
			f.write(s)
		}
	}
	return f.Folded, nil
}

func (f *folding) keptAsTheyAre() bool {
	for i, s := range f.slots {
		if i >= len(f.Versions) || s.row != &f.Versions[i] {
			return false
		}
	}
	return true
}

// slotOf returns a key's slot, which is valid until the next call.
func (f *folding) slotOf(key []value.Value) *slot {
	text := cdc.KeyText(key)
	i, ok := f.index[text]
	if !ok {
		i, f.index[text], f.slots = len(f.slots), len(f.slots), append(f.slots, slot{})
	}
	return &f.slots[i]
}

// take folds in a change, and notes what it meets.
func (f *folding) take(row *Row, read bool) error {
	if row.oldKey != nil {
		carryOver(row, f.slotOf(row.oldKey))
	}
	s := f.slotOf(row.Key)
	switch {
	case row.Token < f.table.Order.Floor:
	case s.row == nil && !read:
		s.meets = f.expects(row)
	case outrun(row, s.row):
		f.outrun = append(f.outrun, clash{row: row, met: s.row.Token})
	case f.isAtOdds(row, s.row):
		f.clashes = append(f.clashes, newClash(row, s.row))
	}
	return f.keep(row, s, &f.Counts)
}

// keep keeps the higher of a change and what its key holds. The loser may still fill in values that the winner was not sent.
func (f *folding) keep(row *Row, s *slot, counts *cdc.Counts) error {
	held, merge, t := s.row, inherit, &f.table
	if t.Buries {
		row, merge = cutDown(&t.Order, row, held), bury
	}
	switch {
	case row.Token < t.Order.Floor && !t.Buries, s.stored == "" && t.Order.BelowHorizon(row.Token):
		counts.Stale++
		return nil
	case held == nil:
		s.row, s.dirty = row, true
		return nil
	case row.Token.Log() == token.Offsets && row.Token.Head() == held.Token.Head() &&
		row.Token.Partition() != held.Token.Partition() && min(row.Token.Partition(), held.Token.Partition()) != token.NoPartition:
		return repartitioned(row, held)
	case row.Token <= s.stored:
		counts.Stale++
	case held.Token > s.stored:
		counts.Superseded++
	}
	if row.Token > held.Token {
		if row.Deleted && !held.Deleted {
			s.removed = held
		}
		s.row, s.dirty = s.reread(merge(row, held)), true
	} else if filled := merge(held, row); filled != held {
		s.row, s.dirty = filled, true
	}
	return nil
}

func repartitioned(row, held *Row) error {
	at := row.change.Record.Time
	if held.change != nil && held.change.Record.Time.After(at) {
		at = held.change.Record.Time
	}
	return order.Reset("", row.change, at, fmt.Sprintf(
		"its key was last in partition %d, so the topic was repartitioned, and offsets are all that orders this table",
		held.Token.Partition()))
}

// deleteByOrphan removes a row that precedes an orphaned null value. The tombstone ranks with that row, and has the later offset.
//
// After an envelope's delete Debezium sends a null value, so that compaction can remove the key. Compaction removes the delete
// first, and a reader that lags finds only the null value, after a hole. That says nothing of its position,
// but it does follow whatever its key had earlier in the partition.
func (f *folding) deleteByOrphan(orphan Row) error {
	s, record := f.slotOf(orphan.Key), orphan.change.Record
	if s.row == nil || s.row.Deleted {
		return nil
	}
	parts, err := s.row.Token.Parts()
	switch repaired := s.row.Token.Repaired(); {
	case !repaired.IsZero() && record.Time.After(repaired):
		orphan.Token = s.row.Token.Closing()
	case err != nil || parts.Offset == nil || *parts.Partition != record.Partition || *parts.Offset > record.Offset:
		return nil
	default:
		orphan.Token = s.row.Token.WithOffset(record.Offset)
	}
	f.Versions = append(f.Versions, orphan)
	f.Counts.Skipped--
	return f.keep(&orphan, s, &f.Counts)
}

// write adds a slot's row to those to write, and counts it.
func (f *folding) write(s slot) {
	row := *s.row
	// A repeat that replaces its own first copy shows nothing new about the columns.
	row.Meets, row.outdated = s.meets, row.outdated && !row.Token.Repeats(s.stored)
	f.Folded.Rows = append(f.Folded.Rows, row)
	switch {
	case row.Token == s.stored, s.vacated: // only filled in by a late change, or deleted ahead of its record
	case row.Deleted:
		f.Counts.Deleted++
	default:
		f.Counts.Upserted++
		for column := range row.Supplied {
			if row.Value(column).Presence == value.Unavailable {
				f.Counts.Unavailable++
			}
		}
	}
}
