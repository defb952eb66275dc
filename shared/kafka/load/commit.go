package load

import (
	"context"
	"errors"
	"iter"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/warehouse"
)

// Write is what one call of Commit takes to the warehouse.
type Write struct {
	// Parts are of different topics, and go in one transaction.
	Parts []Part
	// Later, unless nil, yields further rounds for the parts that continue. The first parts' spans cover them too.
	Later iter.Seq[[]Part]
	// Whole has every round commit together, or none. Each outcome then has the same error, and no stop is stored.
	// Otherwise each round commits by itself, and a topic that fails holds up no other.
	Whole bool
}

// Commit applies a write, and returns an outcome for each of its Parts. A table gets a finding if its spans show that
// records are missing from it. The spans of each part that commits have their checkpoints advanced, which the caller then stores.
func (l *Loader) Commit(ctx context.Context, w Write) []warehouse.Outcome {
	all := l.attempt(ctx, w)
	if w.Later != nil && !w.Whole {
		for round := range w.Later {
			parts, firsts := all.continued(round)
			for i, next := range l.attempt(ctx, Write{Parts: parts}) {
				firsts[i].Err = next.Err
				firsts[i].Add(next.Result)
			}
		}
	}
	outcomes := make([]warehouse.Outcome, len(all))
	for i, a := range all {
		outcomes[i].Err = a.Err
		if a.Err == nil {
			outcomes[i].Result = l.finish(a)
		}
	}
	return outcomes
}

// attempt writes one transaction. A table that is not the one its batch expected is then checked, and written again.
func (l *Loader) attempt(ctx context.Context, w Write) (all attempts) {
	for _, part := range w.Parts {
		a := &attempt{batch: part.Batch, spans: part.Spans, written: extents{}}
		a.Err = part.Undecodable
		if a.Err == nil {
			l.prepare(a)
		} else if a.batch.Mode == cdc.Live && !w.Whole {
			a.Err = l.Halt(ctx, a.batch.Source, part.waiting, a.Err)
		}
		all = append(all, a)
	}
	l.apply(ctx, all, w)
	replaced := all.those(func(a *attempt) bool { return errors.Is(a.Err, fault.ErrTableReplaced) && (w.Whole || !a.checked) })
	for _, a := range replaced {
		a.checked, a.Err = true, nil
	}
	l.apply(ctx, replaced, w)
	return all
}

// apply writes the attempts that have not failed, after one look at the tables of those that are checked.
func (l *Loader) apply(ctx context.Context, all attempts, w Write) {
	l.lookUp(ctx, all.going(w.Whole).those(func(a *attempt) bool { return a.checked }))
	all = all.going(w.Whole)
	var batches []cdc.Batch
	for _, a := range all {
		batches = append(batches, a.batch)
	}
	switch {
	case batches == nil:
	case w.Whole:
		results, err := l.Warehouse.ApplyWhole(ctx, batches, all.laterBatches(w.Later))
		for i, a := range all {
			a.Err = err
			if err == nil {
				a.Result = results[i]
			}
		}
	default:
		for i, outcome := range l.Warehouse.ApplyAll(ctx, batches) {
			all[i].Outcome = outcome
		}
	}
}

func (l *Loader) lookUp(ctx context.Context, all attempts) {
	var routes []warehouse.Route
	for _, a := range all {
		routes = append(routes, warehouse.RouteOf(&a.batch))
	}
	tables, err := l.Warehouse.Find(ctx, routes)
	if half := len(all) / 2; fault.IsStop(err) && half > 0 { // one damaged entry fails the whole read
		l.lookUp(ctx, all[:half])
		l.lookUp(ctx, all[half:])
		return
	}
	for i, a := range all {
		a.Err = err
		if err == nil {
			a.check(tables[i])
		}
	}
}

// prepare adds to a batch what its spans show, and decides whether its table is to be checked.
func (l *Loader) prepare(a *attempt) {
	if a.spans != nil { // a later round has none, and keeps the readings of the first
		a.batch.Readings = make(map[int32]cdc.Reading, len(a.spans))
	}
	for _, span := range a.spans {
		a.batch.Readings[span.Partition] = cdc.Reading{Dense: span.Dense, Since: span.Checkpoint.Since}
		// Say that a new table's first record is at offset 500. If the log still starts at 0, compaction removed the
		// others and nothing is missing. But if this reader has written from the partition before, it loaded 0 to 499
		// into a table that has since been lost, and the new one lacks those rows.
		if span.FromZero && span.Checkpoint.Written == 0 {
			a.batch.Intact = append(a.batch.Intact, span.Partition)
		}
	}
	a.batch.Found = slices.Concat(a.batch.Found, l.compactedAway(&a.batch, a.spans))
	after, steady := l.expect(a)
	a.batch.After, a.checked = after, !steady || a.batch.Consistency.Restates
}

// expect reports whether a batch can go ahead with no look at its table, and if so the stamp that
// the table must cover. The warehouse checks that within the batch, at the cost of no statement.
func (l *Loader) expect(a *attempt) (after cdc.Stamp, steady bool) {
	if slices.ContainsFunc(a.spans, func(s Span) bool { return s.Break != Unbroken }) {
		return cdc.Stamp{}, false
	}
	l.mu.Lock()
	known := l.stamps[a.batch.Source]
	l.mu.Unlock()
	for _, span := range a.spans {
		if span.Checkpoint.Written == 0 || !a.writes() {
			continue
		}
		// A stamp is trusted only once this loader has written the table. Say that a partition's stamp has 40 commits, and the table
		// is restored to 31. Other partitions' batches can take it past 40 again while this partition's records are still missing.
		stamp := span.Checkpoint.Stamp
		if known == (cdc.Stamp{}) || stamp.Incarnation != known.Incarnation || stamp.Epoch != known.Epoch {
			return cdc.Stamp{}, false
		}
		known.Commits = max(known.Commits, stamp.Commits)
		after = known
	}
	return after, true
}

// finish advances the spans of a batch that has committed, and tells of it.
func (l *Loader) finish(a *attempt) cdc.Result {
	result := a.Result
	if a.idle && len(result.Raised) == 0 { // it was only checked
		result = cdc.Result{Source: a.batch.Source, Table: a.batch.Table, Counts: cdc.Counts{Skipped: a.batch.Skipped}}
	}
	a.advance(result.Stamp)
	l.note(result)
	return result
}

// note takes what has been committed.
func (l *Loader) note(result cdc.Result) {
	wrote := result.Stamp != cdc.Stamp{}
	if wrote {
		l.mu.Lock()
		if l.stamps == nil {
			l.stamps = map[string]cdc.Stamp{}
		}
		l.stamps[result.Source] = result.Stamp
		l.mu.Unlock()
	}
	if l.OnBatch != nil && (wrote || result.Skipped > 0) {
		l.OnBatch(result)
	}
}
