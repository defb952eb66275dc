package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"pintail/shared/cdc/token"
	"pintail/shared/table/schema"
)

// Staged is a subquery over a table's next rows.
type Staged struct {
	Table
	// Relation is empty if nothing is staged.
	Relation string
	// Columns are the key, then the table's columns in which any row has a value.
	Columns       []schema.Column
	Live, Deleted int
	// Bytes is about the size of the rows.
	Bytes int
	// Kept has, by name, the columns that some row takes from the stored one, and their places, counted from 1,
	// in _skippr_kept. Unless that is null, it has a 1 for each that its row takes.
	Kept map[string]int
	// Rereads, unless 0, is the place in _skippr_kept of fold.Row.Rereads.
	Rereads int
	// Guarded says that the rows were folded without reading the stored ones, and so must prove that they are newer.
	Guarded bool
}

// bulkBytes is where keeping the values out of the join saves more time than a second statement takes.
const bulkBytes = 3 << 20

// IsBulk reports whether there is much to add.
func (s Staged) IsBulk() bool { return s.Live > 0 && s.Bytes >= bulkBytes }

// Replacements returns the statements that delete the stored rows of the staged keys, and add the live ones.
func (s Staged) Replacements() []string {
	r := s.intoRows()
	if r.Keeps() || !s.IsBulk() {
		return []string{Render("replace rows", r)}
	}
	return []string{Render("remove rows", r), s.AppendRows()}
}

// AppendRows is Replacements for keys that are known to have no stored row.
func (s Staged) AppendRows() string { return Render("append rows", s.intoRows()) }

// replacement is the data of the templates "replace rows" and "append rows". Its Columns are those to insert.
type replacement struct {
	Staged
	// Written is the condition for the staged rows that Into gets, and Stored where they find the values that they keep.
	Into, Written, Stored string
}

// Keeps reports whether any row takes something from the stored one.
func (r replacement) Keeps() bool { return len(r.Kept) > 0 || r.Rereads > 0 }

// KeepsWhen returns the condition that the staged row n takes a column from the stored row o, or nothing if none does.
func (r replacement) KeepsWhen(c schema.Column) string {
	flag := func(place int) string { return fmt.Sprintf("n._skippr_kept[%d] = '1'", place) }
	if place := r.Kept[c.Name]; place > 0 {
		return flag(place)
	}
	if r.Rereads == 0 || !slices.ContainsFunc(times, func(t schema.Column) bool { return t.Name == c.Name }) {
		return ""
	}
	conditions := []string{flag(r.Rereads)}
	for _, v := range r.values() {
		same := KeyOf("o", v) + " IS NOT DISTINCT FROM " + KeyOf("n", v)
		if IndexOf(r.Columns, v.Field) < 0 {
			same = "o." + Quote(v.Name) + " IS NULL"
		} else if place := r.Kept[v.Name]; place > 0 {
			same = "(" + flag(place) + " OR " + same + ")"
		}
		conditions = append(conditions, same)
	}
	return strings.Join(conditions, " AND ")
}

func (s Staged) intoRows() replacement {
	s.Columns = With(s.Columns, s.ownInRows()...)
	return replacement{s, s.Rows(), "NOT _skippr_deleted", s.Rows()}
}

// ReplaceDeleted is Replacements for the tombstones of a table with soft deletes. The values that one keeps are in its
// key's row, or its earlier tombstone.
func (s Staged) ReplaceDeleted() string {
	columns := "SELECT " + List("", s.Columns) + " FROM "
	stored := "(" + columns + s.AsTombstones(s.Rows(), s.Columns) + " UNION ALL " + columns + s.Tombstones() + ")"
	s.Relation, s.Guarded, s.Rereads = s.AsTombstones(s.Relation, s.Columns), false, 0
	s.Columns = With(s.Columns, s.ownInTombstones()...)
	return Render("replace rows", replacement{s, s.Tombstones(), "_skippr_deleted", stored})
}

// Match returns the condition that the stored row t has the key of s, which never holds for a row's second, keyless copy.
func (r replacement) Match() string {
	key := r.Key()
	staged := func(i int) string { return AsKey(fmt.Sprintf("s._skippr_match%d", i), key[i].Type) }
	if len(key) == 1 {
		return KeyOf("t", key[0]) + " = " + staged(0)
	}
	// Parts of a composite key may be null, and all are in a stored row that predates a rekey. The last condition
	// keeps the keyless copy from matching that row. It is an equality, so that the join still goes by hash.
	parts := ""
	for i, column := range key {
		parts += KeyOf("t", column) + " IS NOT DISTINCT FROM " + staged(i) + " AND "
	}
	blank := Join(key, " AND ", func(c schema.Column) string { return "t." + Quote(c.Name) + " IS NULL" })
	return parts + "(" + blank + ") = s._skippr_blank"
}

// ReplaceTombstones returns the statement that gives each deleted key a tombstone, and takes those of the others away.
func (s Staged) ReplaceTombstones() string {
	s.SoftDeletes = "" // it leaves last values as they are
	s.Columns = With(s.Naming(), s.ownInTombstones()...)
	return Render("replace tombstones", s)
}

// Newer returns the condition that the hints prove the staged row s newer than the stored row t. Comparing the tokens
// would mean decompressing every one in the table.
func (s Staged) Newer() string {
	const newer = "t._skippr_order_hint < s._skippr_order_hint"
	if s.Order.Log != token.Offsets {
		return newer
	}
	// Offsets of two partitions do not compare, so they must share one unless the epoch is later.
	const above = "t._skippr_order_hint >> %d %s s._skippr_order_hint >> %[1]d"
	return newer + " AND (" + fmt.Sprintf(above, token.HintCommitBits, "<") + " OR " +
		fmt.Sprintf(above, token.HintOffsetBits, "=") + ")"
}
