package warehouse

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strconv"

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
	// slot tells its staged relations from those of the run's other tables.
	slot int

	// cached says that the plan was made from this writer's memory of the table.
	cached    bool
	readFirst bool
	folded    cdc.Folded
	// rows is staged from folded; wanted and dead are staged subqueries too. Each is empty until staged.
	rows         stagedRows
	wanted, dead string
	tombstones   tombstoneWork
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

func (s *session) newReconcile(batch *cdc.Batch, table Table, newPlan func(Table) (*cdc.Plan, error)) (*reconcile, error) {
	if batch.After != (cdc.Stamp{}) && !table.Stamp.Covers(batch.After) {
		return nil, fmt.Errorf("%q: %w", table.Name, cdc.ErrTableReplaced)
	}
	plan, err := newPlan(table)
	if err != nil {
		return nil, err
	}
	return &reconcile{session: s, transition: newTransition(table, plan.State, plan.Moved, plan.Assumptions), batch: batch, plan: plan}, nil
}

// idle reports whether the batch only checks its table, and has found nothing to change.
func (r *reconcile) idle() bool { return r.batch.CaughtUp && r.state == "" && len(r.moved) == 0 }

// reads reports whether the transaction reads stored rows. A table that it creates has none.
func (r *reconcile) reads() bool { return r.readFirst && r.from.Created() && len(r.plan.Rows) > 0 }

func (r *reconcile) guarded() bool { return !r.readFirst && r.from.Created() }

// stageAll does what can be done before the transaction, and has not been.
func (r *reconcile) stageAll(ctx context.Context) (err error) {
	if r.dead == "" && len(r.plan.DeadLetters) > 0 {
		if r.dead, err = r.stageDeadLetters(ctx, r.staged("dead_letters"), r.from.Name, r.plan.DeadLetters); err != nil {
			return err
		}
	}
	switch {
	case r.reads() && r.wanted == "":
		r.wanted, err = r.stageWanted(ctx, r.staged("wanted"), r.plan.State, r.plan.Wanted())
	case !r.reads() && r.rows.relation == "":
		err = r.fold(ctx, nil)
	}
	return err
}

func (r *reconcile) staged(name string) string { return name + strconv.Itoa(r.slot) }

// meetsNoneColumn is staged for cdc.Row.MeetsNone.
const meetsNoneColumn = cdc.Prefix + "_meets_none"

// fold works out and stages the rows to write.
func (r *reconcile) fold(ctx context.Context, stored []cdc.Row) (err error) {
	state, fold := r.plan.State, r.plan.FoldRead
	if r.guarded() {
		fold = r.plan.Fold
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
	r.rows, err = r.stageRows(ctx, r.staged("rows"), state, r.folded.Rows, extras...)
	return err
}

var errRowMissing = errors.New("an update or a delete met no row")

// mustRead reports whether an error means that the stored rows must be read first.
func mustRead(err error) bool { return errors.Is(err, errRowMissing) || mentions(err, outranked) }

// writeRows is a table's first part in the transaction.
func (r *reconcile) writeRows(ctx context.Context) error {
	if err := r.evolve(ctx, r.transition); err != nil {
		return err
	}
	if err := r.seedHistory(ctx, r.transition); err != nil {
		return err
	}
	if err := r.raiseFloor(ctx, r.transition); err != nil {
		return err
	}
	var stored []cdc.Row
	if r.reads() {
		var err error
		if stored, err = r.readStored(ctx, r.to, r.wanted, r.plan.MovesKeys()); err == nil {
			err = r.fold(ctx, stored)
		}
		if err != nil {
			return err
		}
	}
	if r.tombstones = leaveTombstones; r.rows.relation == "" {
		return nil
	}
	if r.rows.deleted > 0 || slices.ContainsFunc(stored, func(row cdc.Row) bool { return row.Deleted }) {
		r.tombstones = writeTombstones
	}
	switch {
	case r.guarded():
		return r.replaceGuarded(ctx)
	case slices.ContainsFunc(stored, func(row cdc.Row) bool { return !row.Deleted }):
		return r.exec(ctx, render("replace rows", r.rowsStatement()))
	case r.rows.live > 0:
		return r.exec(ctx, render("append rows", r.rowsStatement()))
	}
	return nil
}

// replaceGuarded learns from the statement's count how many keys had a row. A key has a row or a tombstone,
// and never both, so if every one had a row then the tombstones cannot matter.
func (r *reconcile) replaceGuarded(ctx context.Context) error {
	changed, err := r.change(ctx, render("replace rows", r.rowsStatement()))
	switch met := int(changed) - r.rows.live; {
	case err != nil:
		return err
	case met < r.folded.MustMeet:
		return errRowMissing
	case r.tombstones == leaveTombstones && met != r.rows.live:
		r.tombstones = askTombstones
	}
	return nil
}

// finish is a table's last part in the transaction.
func (r *reconcile) finish(ctx context.Context) error {
	if r.tombstones != leaveTombstones {
		if err := r.exec(ctx, render("replace tombstones", r.tombstonesStatement())); err != nil {
			return err
		}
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
