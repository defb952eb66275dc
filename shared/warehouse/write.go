package warehouse

import (
	"cmp"
	"slices"
	"strconv"

	"pintail/shared/table"
	"pintail/shared/table/fold"
	"pintail/shared/table/merge"
	"pintail/shared/warehouse/sqlgen"
	"pintail/shared/warehouse/storage"
)

// write is the statements that take plans to one table: its only source's, or those of members that are alike.
// Normally it assumes that every change outranks what is stored: rows are folded and staged before the transaction, and
// the guards abort it if one does not. Then, or where a plan needs stored values, it reads the stored rows under the fence first.
type write struct {
	Session
	of    []*application
	parts []*reconcile
	seats []*merge.Seat
	// table is Seated. leads says that this write is the first to it, and so evolves its head.
	table storage.Table
	leads bool
	// slot ends the names of its staged relations.
	slot       string
	readsFirst bool
	// rows is staged from the parts' folded rows, and wanted is a staged subquery too. Each is empty until staged.
	rows       sqlgen.Staged
	wanted     string
	tombstones tombstoneWork
}

// tombstoneWork is what a table's rows, once written, have shown about its tombstones.
type tombstoneWork uint8

const (
	// leaveTombstones means that the batch deletes nothing, and provably has no key with a tombstone.
	leaveTombstones tombstoneWork = iota
	// askTombstones means that it deletes nothing, but has keys that met no row.
	askTombstones
	writeTombstones
)

// newWrite returns the write of some applications that have been planned and seated. A table's own keeps what it has staged.
func newWrite(s Session, of []*application) *write {
	first := of[0].reconcile
	if first.write != nil && first.to.head == nil {
		return first.write
	}
	w := &write{Session: s, of: of, table: s.Storage(first.to).Seated(), slot: strconv.Itoa(of[0].slot)}
	for _, a := range of {
		w.parts, w.seats = append(w.parts, a.reconcile), append(w.seats, s.Storage(a.reconcile.to).Seat())
	}
	if len(of) > 1 {
		w.table.Name = w.table.Name.Whole()
	}
	first.write = w
	return w
}

// reads reports whether the transaction reads stored rows. A table that it creates has none.
func (w *write) reads() bool {
	return w.readsFirst && slices.ContainsFunc(w.parts, func(r *reconcile) bool { return r.from.Created() && len(r.plan.Rows) > 0 })
}

func (w *write) guarded() bool {
	return !w.readsFirst && slices.ContainsFunc(w.parts, func(r *reconcile) bool { return r.from.Created() })
}

// fills reports whether it writes a snapshot's rows in bulk.
func (w *write) fills() bool { return w.rows.IsBulk() && w.parts[0].plan.HasReads() }

// stage does what can be done before the transaction, and has not been.
func (w *write) stage() error {
	readsFirst := false
	for _, a := range w.of {
		r := a.reconcile
		r.cached = a.past.Cached
		readsFirst = readsFirst || a.past.ReadsFirst || r.plan.NeedsStored || r.from.rereading && r.plan.HasReads()
	}
	if readsFirst != w.readsFirst {
		w.readsFirst, w.rows = readsFirst, sqlgen.Staged{}
	}
	switch {
	case w.reads() && w.wanted == "":
		return w.stageWanted()
	case !w.reads() && w.rows.Relation == "":
		return w.fold(nil)
	}
	return nil
}

func (w *write) stageWanted() (err error) {
	var keys []fold.Wanted
	var entries []fold.Entries
	for i, r := range w.parts {
		if w.table.Schema.Key.Keyless() {
			for _, e := range r.plan.WantedEntries() {
				e.Key.Text = r.to.Name.Member + e.Key.Text
				entries = append(entries, e)
			}
			continue
		}
		for _, wanted := range r.plan.Wanted() {
			if wanted.Key, err = w.seats[i].Key(wanted.Key); err != nil {
				return w.failureOf(i, err)
			}
			keys = append(keys, wanted)
		}
	}
	if entries != nil {
		w.wanted, err = w.table.StageEntries("wanted"+w.slot, entries)
	} else {
		w.wanted, err = w.table.StageWanted("wanted"+w.slot, keys)
	}
	return err
}

// failureOf returns an error that is about one part alone.
func (w *write) failureOf(part int, err error) error { return tableError{err, w.of[part : part+1]} }

// fold works out and stages the rows to write.
func (w *write) fold(stored []fold.Row) (err error) {
	w.rows = sqlgen.Staged{}
	byMember := map[string][]fold.Row{"": stored}
	for i := 0; w.table.Merged() && i < len(stored); i++ {
		member := stored[i].Key[0].Text
		byMember[member] = append(byMember[member], stored[i])
	}
	var rows []fold.Row
	guarded := w.guarded()
	for i, r := range w.parts {
		own := byMember[r.to.Name.Member]
		for n := 0; n < len(own) && err == nil; n++ {
			own[n], err = w.seats[i].Own(own[n])
		}
		if r.met = len(own) > 0; err == nil {
			r.folded, err = r.plan.Fold(own, !guarded || !r.from.Created())
		}
		if err == nil {
			rows, err = w.seats[i].Append(rows, r.folded.Rows)
		}
		if err != nil {
			return w.failureOf(i, err)
		}
	}
	if len(rows) > 0 {
		w.rows, err = w.table.StageRows("rows"+w.slot, storage.RowList(rows), guarded)
	}
	return err
}

// writeRows is a table's first part in the transaction.
func (w *write) writeRows() (err error) {
	if w.leads {
		err = w.evolveHead(w.parts[0].from.head, w.parts[0].to.head)
	}
	for i := 0; i < len(w.parts) && err == nil; i++ {
		if err = w.parts[i].begin(); err != nil {
			err = w.failureOf(i, err)
		}
	}
	var stored []fold.Row
	if err == nil && w.reads() {
		moves := slices.ContainsFunc(w.parts, func(r *reconcile) bool { return r.plan.MovesKeys() })
		if stored, err = w.table.Stored(w.wanted, moves); err == nil {
			err = w.fold(stored)
		}
	}
	w.tombstones = leaveTombstones
	for _, r := range w.parts {
		if r.plan.HasReads() {
			r.to.rereading = r.met
		}
	}
	switch {
	case err != nil, w.rows.Relation == "":
		return err
	case w.rows.Deleted > 0 && w.table.Soft(): // while the rows that they take their values from are still there
		if err := w.Exec(w.rows.ReplaceDeleted()); err != nil {
			return err
		}
	case w.rows.Deleted > 0, slices.ContainsFunc(stored, func(row fold.Row) bool { return row.Deleted }):
		w.tombstones = writeTombstones
	}
	switch {
	case w.guarded():
		return w.replaceGuarded()
	case slices.ContainsFunc(stored, func(row fold.Row) bool { return !row.Deleted }):
		return w.ExecAll(w.rows.Replacements()...)
	case w.rows.Live > 0:
		return w.Exec(w.rows.AppendRows())
	}
	return nil
}

// replaceGuarded learns from the statement's count how many keys had a row. A key has a row or a tombstone,
// and never both, so if every one had a row then the tombstones cannot matter.
func (w *write) replaceGuarded() error {
	var changed int64
	var err error
	for _, statement := range w.rows.Replacements() {
		n, failed := w.Change(statement)
		changed, err = changed+n, cmp.Or(err, failed)
	}
	if met := int(changed) - w.rows.Live; w.tombstones == leaveTombstones && met != w.rows.Live {
		w.tombstones = askTombstones
	}
	return err
}

func (w *write) replaceTombstones() error {
	if w.tombstones == leaveTombstones {
		return nil
	}
	return w.Exec(w.rows.ReplaceTombstones())
}

// finish is a table's last part in the transaction.
func (w *write) finish() (err error) {
	if err = w.replaceTombstones(); err == nil {
		err = w.writeHistory()
	}
	for _, r := range w.parts {
		if err == nil {
			err = r.finish()
		}
	}
	return err
}

// writeHistory spares a first snapshot the search for echoes. If each change has become its key's row without meeting one
// that was read, it is the key's latest, and no snapshot's row has replaced another. That holds unless rows went without trace.
func (w *write) writeHistory() (err error) {
	if w.table.History != table.On {
		return nil
	}
	var versions []fold.Row
	echoes := false
	for i, r := range w.parts {
		t, own := w.Storage(r.to), r.folded.Versions
		extends := !r.met && len(own) == len(r.folded.Rows) && t.Order.Floor == "" && len(t.Order.Horizons) == 0
		echoes = echoes || !extends && t.MovesEchoes(own, r.plan.Truncates)
		if versions, err = w.seats[i].Append(versions, own); err != nil {
			return w.failureOf(i, err)
		}
	}
	return w.table.WriteHistory(versions, w.parts[0].plan.Truncates, echoes)
}
