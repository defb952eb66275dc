package warehouse

import (
	"context"
	"errors"

	"pintail/shared/cdc"
)

// Apply commits a batch, whole or not at all. It waits out other writers until ctx ends.
// Applying a batch again, or batches in another order, gives the same tables.
//
// If the table must stop, that is stored with it. Where the cause is a changed key, the changes
// from before that one are committed first, since they cannot be applied under the new key.
func (w *Warehouse) Apply(ctx context.Context, batch cdc.Batch) (cdc.Result, error) {
	if batch.Empty() {
		return cdc.Result{Source: batch.Source, Table: batch.Table, Counts: cdc.Counts{Skipped: batch.Skipped}}, nil
	}
	result, err := w.apply(ctx, &batch, func(t Table) (*cdc.Plan, error) { return cdc.NewPlan(&batch, t.State, t.Progress) })
	_, reset := errors.AsType[*cdc.ResetError](err)
	changed, rekey := errors.AsType[*cdc.KeyChangeError](err)
	if rekey {
		earlier := changed.Earlier
		earlier.Redriven, earlier.CaughtUp, earlier.Repair = nil, false, true
		if _, err := w.Apply(ctx, earlier); err != nil {
			return cdc.Result{}, err
		}
	}
	// A replay that fails leaves the live reader as it was, but new-epoch and rekey work from what is stored.
	if cdc.IsStop(err) && (!batch.Aside() || reset || rekey) {
		err = w.Halt(ctx, batch, batch.Partitions(), err)
	}
	return result, err
}

// Ensure creates a source's table, empty and with the columns of key and fields, unless it exists.
// Of batch it uses the source, its kind, the table and the options.
func (w *Warehouse) Ensure(ctx context.Context, batch cdc.Batch, key, fields []cdc.Field) (cdc.Stamp, error) {
	batch = cdc.Batch{Source: batch.Source, Kind: batch.Kind, Table: batch.Table, Options: batch.Options}
	if _, _, err := w.Table(ctx, batch.Table); err != nil { // forgets a table that was dropped
		return cdc.Stamp{}, err
	}
	result, err := w.apply(ctx, &batch, func(t Table) (*cdc.Plan, error) {
		return cdc.NewEmptyPlan(&batch, t.State, t.Progress, key, fields)
	})
	if cdc.IsStop(err) {
		err = w.Halt(ctx, batch, nil, err)
	}
	return result.Stamp, err
}

// application is one batch on its way, across the attempts that it takes.
type application struct {
	batch   *cdc.Batch
	newPlan func(Table) (*cdc.Plan, error)

	// before is the table's findings as first seen, so that a lost reply does not hide what the batch raised.
	before  []cdc.Finding
	started bool
	// converted is set once the declared types have been tried.
	converted bool
	// reconcile is kept across conflicts, which leave it valid, and committed says that it is done.
	reconcile *reconcile
	committed bool
	table     Table
}

func (w *Warehouse) apply(ctx context.Context, batch *cdc.Batch, newPlan func(Table) (*cdc.Plan, error)) (result cdc.Result, err error) {
	a := &application{batch: batch, newPlan: newPlan}
	err = w.do(ctx, func(s *session) error {
		if !a.committed {
			if err := a.write(ctx, s); err != nil {
				return err
			}
		}
		if err := a.review(ctx, s); err != nil {
			return err
		}
		r := a.reconcile
		result = cdc.Result{Source: a.table.Source, Table: a.table.Name, Counts: r.folded.Counts, LastChange: r.plan.LastChange, Stamp: a.table.Stamp}
		result.Describe(a.table.State, a.before)
		result.Statements, result.Conflicts = w.statements, w.conflicts
		return nil
	})
	return result, err
}

func (a *application) write(ctx context.Context, s *session) (err error) {
	id := tableID(a.batch.Table)
	table, cached := s.owner.cache[id]
	if cached = cached && table.Source == a.batch.Source; !cached {
		if table, err = s.claim(ctx, a.batch.Source, a.batch.Table); err != nil {
			return err
		}
	}
	if !a.started {
		a.before, a.started = table.State.Findings, true
	}
	if r := a.reconcile; r == nil || !cached || r.session != s {
		if err = a.prepare(ctx, s, table, cached); err == nil && r != nil && len(a.reconcile.plan.Rows) > 0 {
			a.reconcile.readFirst = a.reconcile.readFirst || r.readFirst
		}
	}
	if err == nil {
		err = a.reconcile.run(ctx)
	}
	switch {
	case err == nil:
		a.committed, a.table = true, a.reconcile.to
	case cached && classify(err) == final && ctx.Err() == nil:
		// Only a current state may refuse a batch.
		delete(s.owner.cache, id)
		return errOutdated
	}
	return err
}

// prepare plans the batch, after whatever must be committed ahead of it.
func (a *application) prepare(ctx context.Context, s *session, table Table, cached bool) (err error) {
	a.reconcile = nil
	r, err := s.newReconcile(a.batch, table, a.newPlan)
	if err != nil {
		return err
	}
	if (len(table.Progress) == 0 || table.State.IsAbandoned()) && !r.plan.State.IsAbandoned() {
		rejected, err := s.succeed(ctx, table)
		if err != nil {
			return err
		}
		if rejected != nil {
			r.plan.State.Raise(*rejected)
			r.transition = newTransition(table, r.plan.State, r.plan.Moved, r.plan.Assumptions)
		}
	}
	if due := a.conversions(r.plan, table.State); due != nil && !a.converted {
		if table, err = s.review(ctx, newTransition(table, table.State, nil, nil), agenda{conversions: due, replaced: r.plan.Touches}); err != nil {
			return err
		}
		a.converted = true
		return a.prepare(ctx, s, table, false)
	}
	r.cached, a.reconcile = cached, r
	return nil
}

// conversions returns those of a plan that are worth trying. One that was refused waits until its first misfit changes.
func (a *application) conversions(plan *cdc.Plan, state cdc.State) (due []cdc.Conversion) {
	for _, c := range plan.Conversions {
		refused := state.Finding(cdc.Misfit, c.Field)
		if refused == nil || refused.Basis.Declared != c.To || refused.Basis.Witness == "" || a.batch.CaughtUp || plan.Touches(refused.Basis.Witness) {
			due = append(due, c)
		}
	}
	return due
}

// review follows the commit, if that may have ended a finding or removed a conversion's last misfit.
func (a *application) review(ctx context.Context, s *session) (err error) {
	plan := a.reconcile.plan
	todo := agenda{outgrown: plan.Outgrown}
	if len(plan.Rows) > 0 {
		todo.conversions = a.conversions(plan, a.table.State)
	}
	if todo.conversions == nil && !needsReview(a.batch, plan, a.table.State) {
		return nil
	}
	table, cached := s.owner.cache[tableID(a.batch.Table)]
	if !cached {
		if table, err = s.require(ctx, a.batch.Table); err != nil {
			return err
		}
	}
	if table, err = s.review(ctx, newTransition(table, table.State, nil, nil), todo); err == nil {
		a.table = table
	}
	return err
}
