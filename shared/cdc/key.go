package cdc

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// KeyChange is a key that the source has gone over to.
type KeyChange struct {
	// Columns are the new key's. Was is set on one that is a column of the old key under a new name.
	Columns []Column `json:"columns"`
	// Since is the moment of the first change that had it.
	Since Token `json:"since"`
	// Position and Time are that change's, for a finding.
	Position Token     `json:"position"`
	Time     time.Time `json:"time"`
}

// Fields returns the new key's field names.
func (k KeyChange) Fields() []string {
	fields := make([]string, len(k.Columns))
	for i, column := range k.Columns {
		fields[i] = column.Field
	}
	return fields
}

// KeyChangeError stops a table until it is rekeyed.
type KeyChangeError struct {
	KeyChange
	// Earlier is the part of the batch from before the change. It can be applied only under the old key.
	Earlier Batch
	text    string
}

func (e *KeyChangeError) Error() string { return e.text }

// chooseKey gives a new table the key of its earliest change.
func (s *State) chooseKey(changes []Change, places []place) {
	for i, at := range places {
		if c := &changes[i]; at.token != "" {
			if moment := momentOf(c, at.token); s.Key == nil || moment < s.KeySince {
				s.Key, s.KeySince = namesOf(c.Key), moment
			}
		}
	}
}

// resolveAliases returns the batch with each key under the name that the table knows it by. A flattened document's
// is _id, but Kafka's key calls it id: so does a null value, which has nothing else, and so do tables from format 1.
func (s *State) resolveAliases(batch *Batch) *Batch {
	key := s.Key
	if i := slices.IndexFunc(batch.Changes, func(c Change) bool { return c.Fields != nil && c.Key != nil }); key == nil && i >= 0 {
		key = namesOf(batch.Changes[i].Key)
	}
	aliased := func(c Change) bool { return c.KeyAlias != "" && c.KeyAlias == key[0] }
	if len(key) != 1 || !slices.ContainsFunc(batch.Changes, aliased) {
		return batch
	}
	resolved := *batch
	resolved.Changes = slices.Clone(batch.Changes)
	for i, c := range resolved.Changes {
		if aliased(c) {
			resolved.Changes[i].Key = []Field{{Name: c.KeyAlias, Value: c.Key[0].Value}}
		}
	}
	return &resolved
}

func namesOf(fields []Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// checkKeys stops at a change whose key has other columns than the table's. One from before
// the table took its present key is a repeat to be passed over, or else a dead letter.
func (p *Plan) checkKeys(batch *Batch, places []place, columns *schema) error {
	var changed []int
	for i := range places {
		c, at := &batch.Changes[i], &places[i]
		switch {
		case at.token == "", columns.isKey(c.Key):
		case c.keyless() && momentOf(c, at.token) >= p.State.KeySince:
			at.token = ""
			p.reject(batch, c, errKeyless)
		case momentOf(c, at.token) >= p.State.KeySince:
			changed = append(changed, i)
		case at.ahead && p.State.Mending.OwnKey && batch.Redriven == nil:
			p.State.noteOvertaken(c, at.token)
			at.token = ""
			p.stale++
		case at.ahead || batch.Redriven != nil:
			at.token = ""
			p.reject(batch, c, fmt.Errorf(
				"the record is keyed on %q, from before the table was keyed on %q; take a new snapshot, then discard it", namesOf(c.Key), p.State.Key))
		default:
			at.token = ""
			p.stale++
		}
	}
	if changed == nil {
		return nil
	}
	return &StopError{Err: p.State.keyChange(batch, places, changed)}
}

// noteOvertaken asks for a snapshot in place of a change that a lagging partition has brought under the old key.
// Nobody chose the moment of that rekey, so nobody would be there to deal with a dead letter.
func (s *State) noteOvertaken(c *Change, token Token) {
	if open := s.Finding(KeyOvertaken, ""); open == nil || token.Rank() >= open.Position {
		f := Finding{Kind: KeyOvertaken, Text: "changes under the old key came after the table had taken the new one, and could not be applied"}
		f.placeAt(c, token)
		s.Raise(f)
	}
}

// keyChange describes the stop for the changes of a batch that have a new key.
func (s *State) keyChange(batch *Batch, places []place, changed []int) *KeyChangeError {
	e, firsts := &KeyChangeError{KeyChange: KeyChange{Since: top}}, map[int32]int64{}
	var shown *Change
	for _, i := range changed {
		c := &batch.Changes[i]
		if _, seen := firsts[c.Record.Partition]; !seen {
			firsts[c.Record.Partition] = c.Record.Offset
		}
		if moment := momentOf(c, places[i].token); moment < e.Since {
			e.Since, e.Position, e.Time, shown = moment, places[i].token.Rank(), c.when().UTC(), c
		}
	}
	for _, field := range shown.Key {
		e.Columns = append(e.Columns, Column{Field: field.Name, Type: field.Type})
	}
	if !s.Keyless() {
		s.pairRenamed(e.Columns)
	}

	waits := func(r *Record) bool { first, cut := firsts[r.Partition]; return cut && r.Offset >= first }
	e.Earlier = *batch
	e.Earlier.Changes = slices.DeleteFunc(slices.Clone(batch.Changes), func(c Change) bool { return waits(c.Record) })
	e.Earlier.DeadLetters = slices.DeleteFunc(slices.Clone(batch.DeadLetters), func(l DeadLetter) bool { return waits(&l.Record) })
	e.text = fmt.Sprintf("%[1]q is keyed on %[2]q, but %[3]q partition %[4]d offset %[5]d is keyed on %[6]q. Run `pintail rekey %[1]q` to go on under the new key, or set `key: %[2]q` if that still identifies a row",
		batch.Table, s.Key, batch.Source, shown.Record.Partition, shown.Record.Offset, e.Fields())
	if s.Keyless() {
		e.text = fmt.Sprintf("%[1]q has had no key, but %[2]q partition %[3]d offset %[4]d is keyed on %[5]q. Run `pintail rekey %[1]q` to go on under that key",
			batch.Table, batch.Source, shown.Record.Partition, shown.Record.Offset, e.Fields())
	}
	return e
}

// pairRenamed sets Was on the new key's columns that look like the old key's, renamed. If the key goes from id to order_id,
// the rows no longer have id, and the types agree, then the stored ids are the order_ids.
func (s *State) pairRenamed(key []Column) {
	gone := slices.DeleteFunc(s.ColumnsOf(s.Key), func(c Column) bool { return s.Layout.Columns == nil || s.Layout.index(c.Field) >= 0 })
	var fresh []*Column
	for i := range key {
		if s.Column(key[i].Field) < 0 {
			fresh = append(fresh, &key[i])
		}
	}
	sameType := func(old Column, next *Column) bool {
		return old.Type == next.Type || Widen(old.Type, next.Type).Kind != Varchar
	}
	if len(key) == len(s.Key) && slices.EqualFunc(gone, fresh, sameType) {
		for i, column := range fresh {
			column.Was = gone[i].Field
		}
	}
}

// Rekey gives the state the key that it has stopped for. renamed reports that the key has only new names,
// so that its tombstones still hold. Otherwise the caller must remove them. All the table's rows are below stored.
func (s *State) Rekey(table TableName, progress Progress, stored Cutoff) (renamed bool, err error) {
	stop := s.Finding(KeyChanged, "")
	if stop == nil {
		return false, Stop("%q has not stopped for a changed key; `pintail status` says what it needs", table)
	}
	change := *stop.Basis.Key
	if slices.Contains(slices.Concat(s.Key, change.Fields()), IdentityField) {
		return false, Stop("%q changed between rows and documents, which one table cannot hold; set `table` to a new name", table)
	}
	s.Clear(stop.Same)
	if s.Keyless() {
		s.WasKeyless, s.Overlap = true, 0
		s.Columns = slices.DeleteFunc(s.Columns, func(c Column) bool { return c.Field == RowField })
		s.giveUpAwaiting(&Batch{CaughtUp: true})
		s.forgetWitnesses()
	}
	s.Key = slices.Clone(s.Key)
	for _, column := range change.Columns {
		if i := s.Column(column.Was); column.Was != "" && i >= 0 {
			name := newSchema(s, TableOptions{}).freeName(column.Field)
			s.respell(column.Was, column.Field)
			s.Columns[i].Name, s.Columns[i].Was = name, column.Was
		}
	}
	if slices.Equal(slices.Sorted(slices.Values(s.Key)), slices.Sorted(slices.Values(change.Fields()))) {
		return true, nil
	}
	if s.Shape == Flattened && slices.Equal(s.Key, []string{"id"}) && slices.Equal(change.Fields(), []string{"_id"}) {
		s.Raise(Finding{Kind: ColumnReturned, Column: "id", Position: change.Position, Time: change.Time, Basis: Basis{Old: stored},
			Text: `the column "id" is now the documents' own, and older rows hold a copy of "_id" in it`})
	}
	s.Key, s.KeySince = change.Fields(), change.Since
	s.Mending.Request.spoil(Interrupted)
	columns := newSchema(s, TableOptions{})
	for _, column := range change.Columns {
		if s.Column(column.Field) < 0 {
			s.Raise(Finding{Kind: KeyMissing, Column: column.Field, Position: change.Position, Time: change.Time, Basis: Basis{Old: stored},
				Text: fmt.Sprintf("the column %q joined the key, and older rows have no value in it, so no change can reach them", column.Field)})
		}
		columns.widen(columns.ensure(column.Field), column.Type)
	}
	// With the tombstones gone, it is as if they were pruned: no repeat may create a row.
	for partition, point := range progress.Partitions() {
		put(&s.Horizons, partition, max(s.Horizons[partition], point.Commit))
	}
	return false, nil
}

// isKey reports whether fields are the table's key, under its present names or earlier ones.
func (s *schema) isKey(fields []Field) bool {
	for _, field := range fields {
		if !slices.Contains(s.state.Key, field.Name) && s.keyColumn(field.Name) < 0 {
			return false
		}
	}
	return len(fields) == len(s.state.Key)
}

// keyColumn returns the column of a key's field, or -1.
func (s *schema) keyColumn(field string) int {
	if i, ok := s.index[field]; ok && s.keyPart[i] >= 0 {
		return i
	}
	for i, column := range s.state.Columns {
		if s.keyPart[i] >= 0 && (strings.EqualFold(column.Field, field) && s.state.Column(field) < 0 || column.Was == field && field != "") {
			return i
		}
	}
	return -1
}
