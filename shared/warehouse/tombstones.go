package warehouse

import (
	"context"
	"fmt"
	"slices"
	"time"

	"pintail/shared/cdc"
)

// lastColumn and beganColumn hold cdc.Row's Last and Began.
const (
	lastColumn  = cdc.Prefix + "_last_token"
	beganColumn = cdc.Prefix + "_created_at"
)

// tombstoneColumns returns the source's columns that every tombstone keeps: the key, then the labels.
func tombstoneColumns(state cdc.State) []cdc.Column {
	labels := slices.DeleteFunc(slices.Clone(state.Labels), func(label string) bool { return slices.Contains(state.Key, label) })
	return state.ColumnsOf(append(slices.Clone(state.Key), labels...))
}

// isLastValue reports whether tombstones have a column only for soft deletes.
func isLastValue(state cdc.State, field string) bool {
	return state.SoftDeletes != "" && !slices.Contains(state.Key, field) && !slices.Contains(state.Labels, field)
}

// inTombstones returns the source's columns as tombstones have them. Like a history's, last values stay wide when the table's narrow.
func inTombstones(state cdc.State) []cdc.Column {
	if state.SoftDeletes == "" {
		return tombstoneColumns(state)
	}
	columns := slices.Clone(state.Columns)
	for i, c := range columns {
		if isLastValue(state, c.Field) {
			columns[i] = c.InHistory()
		}
	}
	return columns
}

// asTombstones returns a relation that has some of a table's columns, with those in the tombstones' types.
func asTombstones(relation string, state cdc.State, columns []cdc.Column) string {
	return asHistory(relation, slices.DeleteFunc(slices.Clone(columns), func(c cdc.Column) bool { return !isLastValue(state, c.Field) }))
}

// tombstoneBookkeeping returns Pintail's own columns in a tombstone.
func tombstoneBookkeeping(state cdc.State) []cdc.Column {
	columns := append(slices.Clone(rowBookkeeping), bookkeeping(deletedAtColumn, cdc.TimestampTZ))
	switch {
	case state.Keyless():
		return append(columns, bookkeeping(lastColumn, cdc.Blob), bookkeeping(beganColumn, cdc.TimestampTZ))
	case state.SoftDeletes != "":
		return append(columns, bookkeeping(lastColumn, cdc.Blob), bookkeeping(suppliedColumn, cdc.Varchar))
	}
	return columns
}

// belowToken takes in a row that was added by hand, and so has no token.
const belowToken = "coalesce(" + tokenColumn + " < ?, true)"

// raiseFloor removes the rows that a new floor leaves below it, and the tombstones unless they keep values.
func (s *session) raiseFloor(ctx context.Context, t transition) error {
	from, to, table := t.from.State, t.to.State, s.path(t.to.Name)
	if !t.from.Created() {
		return nil
	}
	for _, cut := range to.Cuts {
		if slices.ContainsFunc(from.Cuts, func(known cdc.Cut) bool { return known.Rank == cut.Rank }) {
			continue
		}
		var err error
		if cut.Rank < from.Floor { // a later truncate was loaded first, and gave this one's rows its own time
			err = s.exec(ctx, render("redate tombstones", struct{ Tombstones, Now string }{s.path(tombstonesOf(t.to.Name)), s.syncTime(t.to.Name)}), []byte(cut.Rank), stagedTime(cut.Time))
		} else if err = s.bury(ctx, t.to, fmt.Sprintf("s.%s < unhex('%x')", tokenColumn, string(cut.Rank)), cut.Time); err == nil && cut.Rank < to.Floor {
			err = s.exec(ctx, "DELETE FROM "+table+" WHERE "+belowToken, []byte(cut.Rank))
		}
		if err != nil {
			return err
		}
	}
	if to.Floor == from.Floor {
		return nil
	}
	if err := s.exec(ctx, "DELETE FROM "+table+" WHERE "+belowToken, []byte(to.Floor)); err != nil || to.SoftDeletes != "" {
		return err
	}
	return s.exec(ctx, "DELETE FROM "+s.path(tombstonesOf(t.to.Name))+" WHERE "+belowToken, []byte(to.Floor))
}

// bury gives a tombstone with its values to each row s that meets a condition, if the table has soft deletes. The caller removes the rows.
func (s *session) bury(ctx context.Context, t Table, condition string, at time.Time) error {
	if t.State.SoftDeletes != cdc.SoftDeletesOn {
		return nil
	}
	return s.exec(ctx, render("bury rows", struct {
		Tombstones, Rows, Condition, Now string
		Columns                          []cdc.Column
		Partial                          bool
	}{
		s.path(tombstonesOf(t.Name)), asTombstones(s.path(t.Name), t.State, t.State.Columns), condition, s.syncTime(t.Name), t.State.Columns, t.State.HasPartial(),
	}), stagedTime(at))
}
