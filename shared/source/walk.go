package source

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// A walk's queries aim at queryBytes each, starting small since rows may be wide.
const (
	queryBytes                   = 8 << 20
	firstQueryRows, maxQueryRows = 256, 1 << 14
	// maxPassedRows is about how many a query may pass over, to find those of some buckets.
	maxPassedRows = 1 << 18
)

// Bookmark is a row's place in its source's order, as the source itself spells it.
type Bookmark []sql.NullString

// chooseOrder picks the columns to walk by: a unique index, which makes each query short, or else the copy's own key.
// An excluded column will not do, since the bookmark is stored.
func (t *Table) chooseOrder(catalog Catalog) {
	unfit := func(c Column) bool { return c.Nullable || t.excludes(c) }
	t.order = catalog.Columns.named(t.held.Key)
	for _, index := range catalog.Unique {
		if columns := catalog.Columns.named(index); len(columns) == len(index) && !slices.ContainsFunc(columns, unfit) {
			t.order = columns
			break
		}
	}
	for _, c := range t.order {
		t.OrderedBy += fmt.Sprintf("%q %s,", c.Name, c.TypeName)
	}
}

// Walk visits the rows after a bookmark, or all of them, from the highest down, in short queries.
func (t *Table) Walk(ctx context.Context, after Bookmark, visit Visit) error {
	most := min(maxQueryRows, maxPassedRows/t.only.OneIn())
	for limit := min(firstQueryRows, most); ; {
		where, args := t.below(after)
		rows, bytes := 0, 0
		err := t.selectRows(ctx, t.places(), func(found Row) error {
			rows, bytes, after = rows+1, bytes+found.Size, found.Bookmark
			return visit(found)
		}, briefQuery, fmt.Sprintf("%s%s ORDER BY %s LIMIT %d", where, t.only.And(), t.descending(), limit), args...)
		if err != nil || rows < limit {
			return err
		}
		limit = min(4*limit, most, 1+queryBytes*rows/max(bytes, 1))
	}
}

// places returns the expressions for a row's bookmark.
func (t *Table) places() (expressions []string) {
	for _, c := range t.order {
		expressions = append(expressions, strings.ReplaceAll(t.db.dialect.place(c), "$", t.qualified(c)))
	}
	return expressions
}

// descending returns a walk's order.
func (t *Table) descending() string {
	var terms []string
	for _, c := range t.order {
		if c.Nullable {
			terms = append(terms, t.qualified(c)+" IS NULL")
		}
		terms = append(terms, t.qualified(c)+" DESC")
	}
	return strings.Join(terms, ", ")
}

// below returns the condition that a row follows a bookmark.
func (t *Table) below(after Bookmark) (where string, args []any) {
	if after == nil {
		return "true", nil
	}
	return t.beside(after, true, nil)
}

// beside returns the condition that a row is below a bookmark, or that it is not, and adds to a query's arguments.
// The source compares its own values, so its collations apply. Nulls come last.
func (t *Table) beside(after Bookmark, below bool, args []any) (string, []any) {
	where, operator := "", " < "
	if !below {
		where, operator = "NOT ", " >= "
	}
	operand := func(i int) (text string) {
		text, args = t.db.dialect.operand(t.order[i], after[i].String, args)
		return text
	}
	// PostgreSQL searches an index by a comparison of rows, and MySQL only by the long form.
	if t.db.Postgres && !slices.ContainsFunc(t.order, func(c Column) bool { return c.Nullable }) {
		var names, operands []string
		for i, c := range t.order {
			names, operands = append(names, t.qualified(c)), append(operands, operand(i))
		}
		return "(" + strings.Join(names, ", ") + ")" + operator + "(" + strings.Join(operands, ", ") + ")", args
	}
	for i, c := range t.order {
		name := t.qualified(c)
		where += "("
		if !after[i].Valid {
			where += name + " IS NULL AND "
			continue
		}
		if c.Nullable {
			where += name + " IS NULL OR "
		}
		where += name + " < " + operand(i) + " OR " + name + " = " + operand(i) + " AND "
	}
	return where + "false" + strings.Repeat(")", len(t.order)), args
}
