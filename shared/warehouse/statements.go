package warehouse

import (
	"fmt"
	"slices"
	"strings"

	"pintail/shared/cdc"
)

// rowsStatement is the data of the templates "replace rows" and "append rows".
type rowsStatement struct {
	Table, Staged string
	// Columns are those to insert: the key, the others that any row has a value in, and Pintail's own.
	Key, Columns []cdc.Column
	// Keeping is Columns again, if any row keeps stored values.
	Keeping []keptSource
	// Guard, unless empty, must hold of a stored row t and the staged row s that replaces it.
	Match, Guard, Outranked string
}

// keptSource is a column, and its place in a staged row's flags, counted from 1. It is 0 if no row keeps the column.
type keptSource struct {
	Name string
	Flag int
}

func (r *reconcile) rowsStatement() rowsStatement {
	state := r.to.State
	statement := rowsStatement{
		Table: r.path(r.to.Name), Staged: r.rows.relation, Key: state.ColumnsOf(state.Key),
		Columns: slices.Concat(r.rows.columns, orderColumns), Guard: r.guard(), Outranked: outranked,
	}
	if state.HasPartial() {
		statement.Columns = append(statement.Columns, bookkeeping(suppliedColumn, cdc.Varchar))
	}
	for i := 0; len(r.rows.kept) > 0 && i < len(statement.Columns); i++ {
		statement.Keeping = append(statement.Keeping, keptSource{Name: statement.Columns[i].Name, Flag: r.rows.kept[statement.Columns[i].Name]})
	}
	statement.Match = matchOnce(statement.Key)
	return statement
}

// matchOnce returns the condition that the stored row t has the key of s, which never holds for a row's second, keyless copy.
func matchOnce(key []cdc.Column) string {
	staged := func(i int) string { return asKey(fmt.Sprintf("s.%s_match%d", cdc.Prefix, i), key[i].Type) }
	if len(key) == 1 {
		return asKey("t."+quote(key[0].Name), key[0].Type) + " = " + staged(0)
	}
	// Parts of a composite key may be null, and all are in a stored row that predates a rekey. The last condition
	// keeps the keyless copy from matching that row. It is an equality, so that the join still goes by hash.
	parts := make([]string, len(key))
	for i, column := range key {
		parts[i] = asKey("t."+quote(column.Name), column.Type) + " IS NOT DISTINCT FROM " + staged(i)
	}
	blank := joinColumns(key, " AND ", func(c cdc.Column) string { return "t." + quote(c.Name) + " IS NULL" })
	return strings.Join(parts, " AND ") + " AND (" + blank + ") = s." + cdc.Prefix + "_blank"
}

// tombstonesStatement is the data of the templates "replace tombstones" and "find tombstones".
type tombstonesStatement struct {
	Tombstones, Staged string
	// Columns are all of a tombstone's, and Assigned those after its key.
	Key, Columns, Assigned []cdc.Column
	Guard, Outranked       string
}

func (r *reconcile) tombstonesStatement() tombstonesStatement {
	key, columns := r.to.State.ColumnsOf(r.to.State.Key), tombstoneLayout(r.to.State)
	return tombstonesStatement{
		Tombstones: r.path(tombstonesOf(r.to.Name)), Staged: r.rows.relation,
		Key: key, Columns: columns, Assigned: columns[len(key):], Guard: r.guard(), Outranked: outranked,
	}
}

// guard returns the condition that the hints prove the staged row s newer than the stored row t. Comparing the tokens
// would mean decompressing every one in the table. After reading first there is none, as the fold has already decided.
func (r *reconcile) guard() string {
	if !r.guarded() {
		return ""
	}
	newer := "t." + hintColumn + " < s." + hintColumn
	if r.to.State.Log != cdc.Offsets {
		return newer
	}
	// Offsets of two partitions do not compare, so they must share one unless the epoch is later.
	above := func(row string, bits int) string { return fmt.Sprintf("%s.%s >> %d", row, hintColumn, bits) }
	return fmt.Sprintf("%s AND (%s < %s OR %s = %s)", newer,
		above("t", cdc.HintCommitBits), above("s", cdc.HintCommitBits), above("t", cdc.HintOffsetBits), above("s", cdc.HintOffsetBits))
}
