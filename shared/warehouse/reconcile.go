package warehouse

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"pintail/shared/cdc"
)

// reconcile writes one plan. Normally it assumes that every change outranks what is stored:
// rows are folded and staged before the transaction, and the guards abort it if one does not.
// Then, or where the plan needs stored values, it reads the stored rows under the fence first.
type reconcile struct {
	*session
	transition
	batch *cdc.Batch
	plan  *cdc.Plan

	// cached says that the plan was made from this writer's memory of the table.
	cached    bool
	readFirst bool
	folded    cdc.Folded
	// rows is staged from folded; wanted and dead are staged subqueries too. Each is empty until staged.
	rows         stagedRows
	wanted, dead string
}

func (s *session) newReconcile(batch *cdc.Batch, table Table, newPlan func(Table) (*cdc.Plan, error)) (*reconcile, error) {
	if batch.After != (cdc.Stamp{}) && !table.Stamp.Covers(batch.After) {
		return nil, fmt.Errorf("%q: %w", table.Name, cdc.ErrTableReplaced)
	}
	plan, err := newPlan(table)
	if err != nil {
		return nil, err
	}
	return &reconcile{
		session: s, transition: newTransition(table, plan.State, plan.Moved, plan.Assumptions),
		batch: batch, plan: plan, readFirst: plan.NeedsStored && len(plan.Rows) > 0,
	}, nil
}

func (r *reconcile) run(ctx context.Context) (err error) {
	if r.batch.CaughtUp && r.state == "" && len(r.moved) == 0 {
		r.to, r.folded.Counts.Skipped = r.from, r.batch.Skipped
		return nil
	}
	if r.dead == "" && len(r.plan.DeadLetters) > 0 {
		if r.dead, err = r.stageDeadLetters(ctx, r.from.Name, r.plan.DeadLetters); err != nil {
			return err
		}
	}
	switch {
	case r.readFirst && r.wanted == "":
		r.wanted, err = r.stageWanted(ctx, r.plan.State, r.plan.Wanted())
	case !r.readFirst && r.rows.relation == "":
		err = r.fold(ctx, nil)
	}
	if err != nil {
		return err
	}
	err = r.commit(ctx, &r.transition, func() error { return r.write(ctx) })
	if !r.readFirst && (mentions(err, outranked) || errors.Is(err, errRowMissing)) {
		r.readFirst = true
		return r.run(ctx)
	}
	return err
}

// fold works out and stages the rows to write.
func (r *reconcile) fold(ctx context.Context, stored []cdc.Row) (err error) {
	state, fold := r.plan.State, r.plan.Fold
	if r.readFirst {
		fold = r.plan.FoldRead
	}
	if r.folded, err = fold(stored); err != nil || len(r.folded.Rows) == 0 {
		r.rows = stagedRows{}
		return err
	}
	extras := []extra{{bookkeeping(deletedAtColumn, cdc.TimestampTZ), func(row *cdc.Row) driver.Value {
		if !row.Deleted {
			return nil
		}
		return stagedTime(row.Time)
	}}, {bookkeeping(hintColumn, cdc.BigInt), func(row *cdc.Row) driver.Value {
		if hint, ok := row.Token.Hint(); ok {
			return hint
		}
		return nil
	}}, {bookkeeping(meetsNoneColumn, cdc.Boolean), func(row *cdc.Row) driver.Value { return row.MeetsNone }}}
	if state.HasPartial() {
		extras = append(extras, extra{bookkeeping(suppliedColumn, cdc.Varchar), func(row *cdc.Row) driver.Value { return stagedSupplied(state, row) }})
	}
	r.rows, err = r.stageRows(ctx, "rows", state, r.folded.Rows, extras...)
	return err
}

// write is the transaction's body, after the fence.
func (r *reconcile) write(ctx context.Context) error {
	if err := r.evolve(ctx, r.transition); err != nil {
		return err
	}
	if err := r.seedHistory(ctx, r.transition); err != nil {
		return err
	}
	if err := r.raiseFloor(ctx, r.transition); err != nil {
		return err
	}
	mayHold := r.rows.relation != "" // whether a row or a tombstone may be in the way
	holdsRows, holdsTombstones := mayHold, mayHold
	if r.readFirst {
		stored, err := r.readStored(ctx, r.to, r.wanted)
		if err != nil {
			return err
		}
		if err := r.fold(ctx, stored); err != nil {
			return err
		}
		holdsRows = slices.ContainsFunc(stored, func(row cdc.Row) bool { return !row.Deleted })
		holdsTombstones = slices.ContainsFunc(stored, func(row cdc.Row) bool { return row.Deleted })
	}
	if holdsRows && r.rows.relation != "" {
		if err := r.deleteReplaced(ctx); err != nil {
			return err
		}
	}
	if err := r.execAll(ctx, r.statementsFor(holdsTombstones)); err != nil {
		return err
	}
	if err := r.writeHistory(ctx, r.to, r.folded.Versions, r.plan.Truncates); err != nil {
		return err
	}
	if err := r.writeDeadLetters(ctx, r.batch.Redriven, r.dead); err != nil {
		return err
	}
	state, telling := r.plan.Conclude(r.folded)
	switch {
	case !telling:
		return nil
	case r.cached && jsonText(state) != jsonText(r.to.State):
		return errOutdated // another writer may have passed a hole, or a snapshot's rows, which would explain it
	default:
		return r.restate(ctx, &r.transition, state)
	}
}

// meetsNoneColumn is staged for cdc.Row.MeetsNone.
const meetsNoneColumn = cdc.Prefix + "_meets_none"

var errRowMissing = errors.New("an update or a delete met no row")

// deleteReplaced removes the stored rows of the staged keys. The table has no primary key and is never
// updated in place: with scattered keys, DuckDB deletes and appends several times faster.
func (r *reconcile) deleteReplaced(ctx context.Context) error {
	key := r.to.State.ColumnsOf(r.to.State.Key)
	// DELETE drops no unused column from its join, and for dense keys sizes each by their whole range.
	met, err := r.change(ctx, fmt.Sprintf("DELETE FROM %s t USING (SELECT %s, %s, %s FROM %s) s WHERE %s AND %s",
		r.path(r.to.Name), columnList(key, ""), hintColumn, meetsNoneColumn, r.rows.relation, sameKey(key, "t", "s"), r.guard("NOT s."+meetsNoneColumn)))
	if err == nil && met < int64(r.folded.MustMeet) {
		return errRowMissing
	}
	return err
}

// statementsFor returns what stores the staged rows and tombstones.
func (r *reconcile) statementsFor(holdsTombstones bool) []string {
	if r.rows.relation == "" {
		return nil
	}
	state, table, source := r.to.State, r.path(r.to.Name), r.rows.relation
	key := state.ColumnsOf(state.Key)
	match := sameKey(key, "t", "s")
	var statements []string
	if r.rows.live > 0 {
		columns := columnList(r.rows.columns, "") + ", " + columnList(orderColumns, "")
		if state.HasPartial() {
			columns += ", " + suppliedColumn
		}
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (%s) SELECT %[2]s FROM %s s WHERE NOT %s", table, columns, source, stagedDeleted))
	}
	if holdsTombstones || r.rows.deleted > 0 {
		kept := tombstoneLayout(state)
		assignments := joinColumns(kept[len(key):], ", ", func(c cdc.Column) string { return quote(c.Name) + " = s." + quote(c.Name) })
		statements = append(statements, fmt.Sprintf(`MERGE INTO %s t USING (SELECT %[7]s, %[4]s FROM %[2]s) s ON %s
			WHEN MATCHED AND s.%s <> %s THEN DELETE
			WHEN MATCHED THEN UPDATE SET %s
			WHEN NOT MATCHED AND s.%[4]s THEN INSERT (%[7]s) VALUES (%s)`,
			r.path(tombstonesOf(r.to.Name)), source, match, stagedDeleted, r.guard("true"), assignments, columnList(kept, ""), columnList(kept, "s.")))
	}
	return statements
}

// guard returns an expression that is true if the staged row s may replace the stored row t,
// and aborts the transaction unless their hints prove it and expected holds. Comparing the tokens would
// mean decompressing every one in the table. After reading first, the fold has already decided.
func (r *reconcile) guard(expected string) string {
	if r.readFirst {
		return "true"
	}
	newer := expected + " AND t." + hintColumn + " < s." + hintColumn
	if r.to.State.Log == cdc.Offsets { // offsets of two partitions do not compare
		newer += fmt.Sprintf(" AND (t.%s >> %d < s.%[1]s >> %[2]d OR t.%[1]s >> %[3]d = s.%[1]s >> %[3]d)", hintColumn, cdc.HintCommitBits, cdc.HintOffsetBits)
	}
	return "(CASE WHEN " + newer + " THEN true ELSE error(" + literal(outranked) + ") END)"
}

// belowToken takes in a row that was added by hand, and so has no token.
const belowToken = "coalesce(" + tokenColumn + " < ?, true)"

// raiseFloor removes the rows and tombstones that a new floor leaves below it.
func (s *session) raiseFloor(ctx context.Context, t transition) error {
	if t.to.State.Floor == t.from.State.Floor || !t.from.Created() {
		return nil
	}
	for _, name := range []cdc.TableName{t.to.Name, tombstonesOf(t.to.Name)} {
		if err := s.exec(ctx, "DELETE FROM "+s.path(name)+" WHERE "+belowToken, []byte(t.to.State.Floor)); err != nil {
			return err
		}
	}
	return nil
}
