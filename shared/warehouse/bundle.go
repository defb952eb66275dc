package warehouse

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/retry"
	"pintail/shared/warehouse/sqlgen"
)

// bundle is the batches that go into one transaction, each for an entry of its own.
type bundle struct {
	all  []*application
	past retry.Transaction
	// later is ApplyWhole's.
	later iter.Seq2[[]cdc.Batch, error]
}

// bundled returns the bundle of each table's first batch, the outcomes of those that are empty, and the places of the rest.
func bundled(batches []cdc.Batch) (b *bundle, outcomes []Outcome, seconds []int) {
	b, outcomes = &bundle{}, make([]Outcome, len(batches))
	taken := map[string]bool{}
	for i, batch := range batches {
		switch id := sqlgen.TableID(batch.Table); {
		case batch.Empty():
			outcomes[i].Result = cdc.Result{Source: batch.Source, Table: batch.Table, Counts: cdc.Counts{Skipped: batch.Skipped}}
		case taken[id]:
			seconds = append(seconds, i)
		default:
			a := newApplication(batch)
			a.place, a.slot = i, len(b.all)
			b.all, taken[id] = append(b.all, a), true
		}
	}
	return b, outcomes, seconds
}

// A batch of fewChanges gets more memory before it is divided further. A table of 2,000 columns needs
// hundreds of megabytes for one row as for a thousand, and would otherwise be written a row at a time.
const fewChanges = 256

// perform gives each application its outcome. One that is not done gets the error that ended the operation.
func (b *bundle) perform(ctx context.Context, w *Warehouse) {
	if len(b.all) == 0 {
		return
	}
	spent, given := &duck.Operation{}, len(b.all)
	err := w.Do(ctx, func(s Session) error {
		first := cmp.Or(b.all[0].undivided, b.all[0].batch)
		s.Divisible = !b.past.Whole && (given > 1 || len(first.Changes) > fewChanges && first.Halves() != nil)
		spent = s.Operation
		return b.attempt(s)
	})
	var carrier *application // of what they shared
	for _, a := range b.all {
		if !a.reviewed {
			a.Outcome = Outcome{Err: cmp.Or(a.Err, err)}
			continue
		}
		a.conclude()
		spent.Statements -= a.Statements
		carrier = cmp.Or(carrier, a)
	}
	if carrier != nil {
		carrier.Statements += spent.Statements
		carrier.Conflicts = spent.Conflicts
	}
	b.all = b.all[:given]
	for _, a := range b.all {
		a.rejoin()
	}
}

// tableError is the failure of some of a transaction's applications, which are all of one table.
type tableError struct {
	error
	of []*application
}

func (e tableError) Unwrap() error { return e.error }

func (b *bundle) waiting() []*application {
	return slices.DeleteFunc(slices.Clone(b.all), func(a *application) bool { return a.committed || a.Err != nil })
}

// attempt takes the bundle as far as it can. Its error is one that is about no table, and leaves the rest to another attempt.
func (b *bundle) attempt(s Session) (err error) {
	for group := b.waiting(); len(group) > 0; group = b.waiting() {
		ready, err := b.prepare(s, group)
		if err = cmp.Or(err, b.heldBack()); err == nil && len(ready) > 0 {
			err = b.commit(s, ready)
		}
		if err != nil {
			return err
		}
	}
	if err := b.heldBack(); err != nil {
		return err
	}
	for _, a := range b.all {
		for a.Err == nil && !a.reviewed {
			if a.reviewed, err = b.step(s, a, a.review); err != nil {
				return err
			}
		}
	}
	return nil
}

// step runs a table's work outside the transaction, and says whether it was done. Its error is one that is about no table.
func (b *bundle) step(s Session, a *application, work func(Session) error) (done bool, err error) {
	err = a.count(s, func() error { return work(s) })
	if err != nil && a.recover(s, err, b.past).Action != retry.Escalate {
		return false, nil
	}
	return err == nil, err
}

// stepAll is step for work that some applications share.
func (b *bundle) stepAll(s Session, all []*application, work func() error) (done bool, err error) {
	if err = all[0].count(s, work); err == nil {
		return true, nil
	}
	if failed, ofSome := errors.AsType[tableError](err); ofSome {
		all, err = failed.of, failed.error
	}
	if b.recover(s, all, err).Action != retry.Escalate {
		return false, nil
	}
	return false, err
}

// recover is application.recover for a failure that some share.
func (b *bundle) recover(s Session, all []*application, err error) (step retry.Step) {
	for i, a := range all {
		if own := a.recover(s, err, b.past); i == 0 || own.Action == retry.Escalate {
			step = own
		}
	}
	return step
}

// prepare reads, plans and stages, and returns the writes that have something to do.
// It returns none if a table must be read again, so that they all still go in one transaction.
func (b *bundle) prepare(s Session, group []*application) ([]*write, error) {
	if err := findEntries(s, group); err != nil {
		return nil, err
	}
	if done, err := b.split(s); !done {
		return nil, err
	}
	again := false
	for _, a := range b.waiting() {
		done, err := b.step(s, a, a.prepare)
		if err != nil {
			return nil, err
		}
		again = again || !done && a.Err == nil
	}
	if again {
		return nil, nil
	}
	for _, a := range b.waiting() {
		if head, cached := s.w.cache[sqlgen.TableID(a.entry.Name.Whole())]; a.entry.head != nil && cached {
			a.reconcile.from.head = &head
		}
	}
	writes, refused := arrange(s, b.holdTopics(b.waiting()))
	for _, failed := range refused {
		b.recover(s, failed.of, failed.error)
	}
	for _, w := range writes {
		if done, err := b.stepAll(s, w.of, w.stage); !done {
			return nil, err
		}
	}
	return writes, s.SetFilling(slices.ContainsFunc(writes, (*write).fills))
}

// findEntries gives each application its table's entry, reading in one statement those that are not cached.
func findEntries(s Session, group []*application) (err error) {
	var unknown []*application
	var enrolments []*enrolment
	guard := newTableGuard(s)
	for _, a := range group {
		if t, cached := s.cached(RouteOf(a.batch).names()...); cached && t.Source == a.batch.Source && !t.Paused() {
			a.past.Cached = a.past.Cached || !a.started || t.version != a.entry.version
			a.entry = t
			continue
		}
		e := enrolling(RouteOf(a.batch))
		e.admit = func() (error, error) {
			if a.topic != nil {
				return nil, nil
			}
			if e.entry.TookAlong(a.batch) {
				return errTakenAlong, nil
			}
			return guard(a.batch)
		}
		unknown, enrolments = append(unknown, a), append(enrolments, e)
	}
	if err := s.enroll(enrolments...); err != nil {
		return err
	}
	for i, a := range unknown {
		a.entry, a.past.Cached, a.Err = enrolments[i].entry, false, enrolments[i].refusal
		if errors.Is(a.Err, errTakenAlong) {
			a.pass()
		} else if a.Err == nil && a.entry.Paused() && a.batch.Mode == cdc.Live {
			a.Err = s.refuse(a.entry)
		}
	}
	for _, a := range group { // a table can have an entry long before its first row, as when it has stopped
		isFirst := len(a.entry.Progress) == 0 && len(a.batch.Changes)+len(a.batch.DeadLetters) > 0
		if a.Err == nil && !a.committed && a.topic == nil && isFirst {
			if a.Err, err = guard(a.batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// commit makes some writes in one transaction.
func (b *bundle) commit(s Session, writes []*write) error {
	var group []*application
	for _, w := range writes {
		group = append(group, w.of...)
	}
	err := s.commit(func() error {
		if err := writeAll(s, writes); err != nil {
			return err
		}
		err := b.writeLater(s, group)
		for _, a := range group {
			a.reconcile.did = a.did()
		}
		return err
	}, transitions(group)...)
	if late, found := errors.AsType[lateColumns](err); found {
		return late.prepare(s)
	}
	if err == nil {
		for _, a := range group {
			a.committed, a.entry = true, a.reconcile.to
		}
		return nil
	}
	failed, ofSome := errors.AsType[tableError](err)
	if !ofSome && (len(writes) > 1 || duck.Classify(err) != retry.Final) {
		return err
	} else if !ofSome {
		failed = tableError{err, group}
	}
	step := b.recover(s, failed.of, failed.error)
	if step.Action == retry.Escalate {
		return err
	}
	b.past.Aborts++
	for _, a := range group {
		a.past.ReadsFirst = a.past.ReadsFirst || step.AllReadFirst
	}
	at := slices.IndexFunc(writes, func(w *write) bool { return slices.Contains(w.of, failed.of[0]) })
	if step.CommitAhead && at > 0 {
		return b.commit(s, writes[:at])
	}
	return nil
}

func transitions(group []*application) (all []*transition) {
	for _, a := range group {
		all = append(all, a.reconcile.transition)
	}
	return all
}
