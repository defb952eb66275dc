package warehouse

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"pintail/shared/cdc"
	"pintail/shared/table"
	"pintail/shared/table/fold"
	"pintail/shared/table/journal"
	"pintail/shared/table/merge"
	"pintail/shared/table/order"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/retry"
)

// Pile takes a backlog's batches in turn, and commits them as one, so that a key is written once however often it changed.
// Each is planned from the entry that those before it would have left. Only their folded rows are kept, so a pile that
// cannot commit as planned is lost, and its records must be read again.
type Pile struct {
	w      *Warehouse
	tables []*piled
}

// piled is one table's part of a pile. Its transition leads from the stored entry past all of its batches.
type piled struct {
	*transition
	rows   *fold.Pile
	result cdc.Result
	// reads says that some of the rows are a snapshot's.
	reads bool
}

// layer is a batch that its table's part of a pile can take.
type layer struct {
	*reconcile
	on   *piled
	rows fold.Layer
}

// NewPile returns an empty pile.
func (w *Warehouse) NewPile() *Pile { return &Pile{w: w} }

// Size returns how many rows the pile has, and about how much memory they take.
func (p *Pile) Size() (rows, bytes int) {
	for _, t := range p.tables {
		rows, bytes = rows+t.rows.Len(), bytes+t.rows.Bytes()
	}
	return rows, bytes
}

var errUnpiled = errors.New("the batch cannot be piled")

// Add takes some batches of different tables, or none of them. It returns the stamp that each table will have.
func (p *Pile) Add(ctx context.Context, batches []cdc.Batch) (stamps []cdc.Stamp, taken bool) {
	layers, err := Read(ctx, p.w, func(s Session) (layers []layer, err error) {
		layers = make([]layer, len(batches))
		for i := 0; i < len(batches) && err == nil; i++ {
			layers[i], err = p.fit(s, batches[i])
		}
		return layers, err
	})
	if err != nil || len(p.tables)+len(layers) > 2*TablesPerRun { // ApplyAll meets any failure again, and handles it
		return nil, false
	}
	for _, l := range layers {
		if l.on.transition == nil {
			p.tables = append(p.tables, l.on)
		}
		l.on.add(l)
		stamps = append(stamps, l.on.to.Stamp)
	}
	return stamps, true
}

// fit plans and folds a batch, provided that it does no more than replace rows, and can do so without reading them.
func (p *Pile) fit(s Session, batch cdc.Batch) (l layer, err error) {
	a := newApplication(batch)
	if i := slices.IndexFunc(p.tables, func(t *piled) bool { return t.from.Source == batch.Source }); i >= 0 {
		l.on, a.entry = p.tables[i], p.tables[i].to
	} else {
		a.entry, _ = s.cached(RouteOf(&batch).names()...)
		l.on = &piled{rows: fold.NewPile(a.entry.State.Schema)}
	}
	if !a.entry.mayPile(&batch) {
		return l, errUnpiled
	}
	if a.entry.Forgotten, err = s.forgotten(a.entry); err != nil {
		return l, err
	}
	if l.reconcile, err = a.newReconcile(s); err != nil {
		return l, err
	}
	plan := l.plan
	if !plan.OnlyReplacesRows(a.entry.State) || a.entry.rereading && plan.HasReads() || needsReview(&batch, plan, plan.State) {
		return l, errUnpiled
	}
	l.folded, err = plan.Fold(nil, false)
	_, telling := plan.Conclude(l.folded)
	var fits bool
	if l.rows, fits = l.on.rows.Fit(l.folded.Rows); telling || !fits {
		return l, errUnpiled
	}
	return l, cmp.Or(err, s.w.sources.checkStrays(s, &batch))
}

// mayPile is what the entry shows of that, before the batch is planned.
func (t Table) mayPile(batch *cdc.Batch) bool {
	_, routed := merge.ShowsRouting(batch, t.Name, t.State)
	own := t.Source == batch.Source && t.Created() && len(t.Progress) > 0 && t.head == nil && !routed
	plain := t.State.History != table.On && !t.State.Schema.Key.Keyless()
	return own && plain && !t.Paused() && !t.succeeds && !t.State.IsAbandoned()
}

func (t *piled) add(l layer) {
	next := l.transition
	if t.transition == nil {
		t.transition = &transition{from: next.from, moved: order.Progress{}, did: journal.Load{Mode: journal.ModeOf(l.batch.Mode)}}
	}
	// The later batches were compared with what the first one left, so each point must still be as that one saw it.
	for _, a := range next.assumptions {
		if !slices.ContainsFunc(t.assumptions, func(known order.Assumption) bool { return known.Key == a.Key }) {
			a.Seen, a.Ahead = nil, nil
			if stored, found := t.from.Progress[a.Key]; found {
				a.Seen = &stored
			}
			t.assumptions = append(t.assumptions, a)
		}
	}
	maps.Copy(t.moved, next.moved)
	t.to, t.state, t.writes, t.consistent = next.to, cmp.Or(next.state, t.state), t.writes || next.writes, next.consistent
	t.to.Stamp.Commits = t.from.Stamp.Commits + 1

	t.reads = t.reads || l.plan.HasReads()
	t.did.Add(l.folded.Counts)
	t.did.Add(t.rows.Add(l.rows))
	if l.plan.FirstChange.Year() <= lastYear {
		t.did.OldestChange = cdc.Earliest(t.did.OldestChange, l.plan.FirstChange)
	}
	t.result.LastChange = cdc.Latest(t.result.LastChange, l.plan.LastChange)
}

// Commit writes the pile in one transaction, and returns a result for each table. It is empty afterwards, even after an error.
func (p *Pile) Commit(ctx context.Context) (results []cdc.Result, err error) {
	tables, spent := p.tables, &duck.Operation{}
	if p.tables = nil; tables == nil {
		return nil, nil
	}
	err = p.w.Do(ctx, func(s Session) error {
		spent = s.Operation
		err := s.commitPiled(tables)
		if failure := duck.Classify(err); failure == retry.Outdated || failure == retry.Outranked {
			return errUnpiled // another attempt would need another plan
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		t.result.Counts = t.did.Counts
		t.to.describe(&t.result, t.from.State.Findings)
		results = append(results, t.result)
	}
	results[0].Statements, results[0].Conflicts = spent.Statements, spent.Conflicts
	return results, nil
}

func (s Session) commitPiled(tables []*piled) (err error) {
	var all []*transition
	var writes []*write
	fills := false
	for i, t := range tables {
		all = append(all, t.transition)
		if t.rows.Len() == 0 {
			continue
		}
		t.rows.Seal()
		w := &write{Session: s, table: s.Storage(t.to)}
		if w.rows, err = w.table.StageRows("rows"+strconv.Itoa(i), t.rows, true); err != nil {
			return err
		}
		if err := s.MakeRoom(len(t.to.State.Schema.Columns), w.rows.IsBulk()); err != nil {
			return err
		}
		writes, fills = append(writes, w), fills || t.reads && w.rows.IsBulk()
	}
	if err := s.SetFilling(fills); err != nil {
		return err
	}
	return s.commit(func() (err error) {
		for _, w := range writes {
			if w.rows.Deleted > 0 {
				w.tombstones = writeTombstones
			}
			err = cmp.Or(err, w.replaceGuarded(), w.replaceTombstones())
		}
		return err
	}, all...)
}
