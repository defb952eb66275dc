package warehouse

import (
	"cmp"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/table"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/storage"
)

// agenda is what a review does besides checking the table's findings.
type agenda struct {
	conversions []schema.Conversion
	// outgrown are fields that may have widened past their source's type.
	outgrown []string
	// replaced, if set, says which keys the next batch changes. A row that it is about to replace need not fit a conversion.
	replaced func(witness string) bool
}

// needsReview reports whether a committed plan may have ended one of its table's findings.
func needsReview(batch *cdc.Batch, plan *table.Plan, state table.State) bool {
	return plan.Outgrown != nil || slices.ContainsFunc(state.Findings, func(f health.Finding) bool {
		witness := f.Basis.Witness
		return f.Kind == health.DeadLetters && (batch.Mode == cdc.Redrive || batch.CaughtUp && len(plan.DeadLetters) == 0) ||
			awaitsMatch(f, state) && len(plan.Rows)+len(plan.Truncates) > 0 ||
			f.Kind.AwaitsOldRows() && (witness == "" || batch.CaughtUp && len(plan.Rows) == 0 || plan.Touches(witness))
	})
}

func awaitsMatch(f health.Finding, state table.State) bool {
	return (f.Kind == health.RowAwaited || f.Kind == health.RowUnmatched) && state.Schema.Key.Keyless()
}

// review makes a transition, clears the findings that the table's rows have disproved, and converts columns.
// It cannot be part of a batch's transaction, since DuckDB cannot commit an ALTER that follows a DELETE.
// A crash between the two loses nothing: the batch comes again, and asks for the same review.
func (s Session) review(t *transition, todo agenda) (Table, error) {
	for _, f := range t.from.State.Findings {
		if f.Kind == health.ColumnRetyped || f.Kind == health.ColumnReturned {
			todo.outgrown = append(todo.outgrown, f.Column)
		}
	}
	slices.Sort(todo.outgrown)
	err := s.commit(func() (err error) {
		draft := s.Storage(t.to)
		if err := checkFindings(&draft, t.to.Source); err != nil {
			return err
		}
		narrowings := draft.Schema.Narrowings(draft.Findings, slices.Compact(todo.outgrown))
		converted := map[string]bool{}
		for _, c := range slices.Concat(todo.conversions, narrowings) {
			if converted[c.Field] {
				continue
			}
			if converted[c.Field], err = draft.Convert(c, todo.replaced); err != nil {
				return err
			}
		}
		next := t.to.becoming(draft.State)
		seat(next)
		if err := s.evolve(next); err != nil {
			return err
		}
		if t.to.head != nil {
			head := t.to.head.becoming(t.to.head.State)
			head.to.Stamp, t.to.head = head.from.Stamp, &head.to
			err = s.restate(head, next.to.head.State)
		}
		return cmp.Or(err, s.restate(t, draft.State))
	}, t)
	if err != nil {
		return t.to, err
	}
	return t.to, s.tighten(t.to.Name)
}

// checkFindings clears those of a table's findings whose rows, or dead letters, are gone.
func checkFindings(t *storage.Table, source string) (err error) {
	witnesses := map[string]string{} // by condition, which the findings of one migration share
	var standing []health.Finding
	for _, f := range t.Findings {
		stands := true
		switch {
		case f.Kind == health.DeadLetters:
			stands, err = duck.One[bool](t.Query("SELECT EXISTS (FROM "+t.Own("dead_letters")+" WHERE source = ?)", source))
		case awaitsMatch(f, t.State):
			stands, err = t.HasUnmatched(f.Basis.Met)
		case f.Kind == health.SweepHeld && t.Schema.Key.Keyless() && f.Basis.Old.Partitions == nil:
			f.Basis.Witness = string(health.SweepHeld) // its rows are already gone, so no batch need have it reviewed again
		case f.Kind.AwaitsOldRows():
			old := t.Predating(f)
			if _, asked := witnesses[old]; !asked {
				witnesses[old], err = t.AnyRow(old)
			}
			f.Basis.Witness, stands = witnesses[old], witnesses[old] != ""
		}
		if err != nil {
			return err
		}
		if stands {
			standing = append(standing, f)
		}
	}
	t.Findings = nil
	t.Findings.Raise(standing...)
	return nil
}
