package source

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
)

// Table reads a source's table as its copy in the warehouse should hold it: masked, and in the copy's types.
type Table struct {
	Traits
	// Paged rules out long queries, where the table has a key.
	Paged bool

	db       *DB
	path     string
	held     schema.State // the copy's
	settings config.Table
	columns  Columns // those read
	reads    map[string]bool
	order    Columns // what a walk goes by
	only     checksum.Filter
}

// Traits say what can be expected of reading a table or a collection.
type Traits struct {
	Name string
	// Unread are the columns that rows leave out.
	Unread []Unread
	// OrderedBy names what a bookmark is made of.
	OrderedBy string
	// KeyInDoubt is set if connectors differ in how they send the key.
	KeyInDoubt bool
	// Unsearchable is set if finding a stored key takes a pass over the source, as when it is hashed.
	Unsearchable bool
	// Partitioned is set for a PostgreSQL table that has partitions, and Partition for one that is one.
	Partitioned, Partition bool
}

// Unread is a column of a source's table, or of its copy, that is not read.
type Unread struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
}

// These are the Reasons for a column that a row is whole without.
const (
	Excluded = "excluded by the config"
	NotThere = "the source has no such column"
)

// ErrReshaped means that the copy is no longer the table that the reading began with.
var ErrReshaped = errors.New("the table was replaced, or its key changed type, during the comparison; run the command again")

// Table chooses the columns that can be read for a copy. It fails only if its key is not among them. Calibrate comes next.
// leftOut says which columns the connector is known not to send.
func (db *DB) Table(catalog Catalog, held schema.State, settings config.Table, leftOut func(string) bool) (*Table, error) {
	t := &Table{Traits: catalog.Traits, db: db, path: catalog.path, held: held, settings: settings, reads: map[string]bool{}}
	for _, c := range catalog.Columns {
		if reason := t.obstacle(c, leftOut(c.Name) && !held.Key.Has(c.Name)); reason != "" {
			t.Unread = append(t.Unread, Unread{Column: c.Name, Reason: reason})
		} else {
			t.columns, t.reads[c.Name] = append(t.columns, c), true
		}
	}
	for _, stored := range held.Columns {
		if stored.Field == cdc.RowField {
			continue
		}
		if catalog.Columns.index(stored.Field) < 0 {
			t.Unread = append(t.Unread, Unread{Column: stored.Name, Reason: NotThere})
		}
		if slices.Contains(held.Key, stored.Field) && !t.reads[stored.Field] {
			return nil, fault.CannotVerify.Stop("the key column %q is not in %q, or has a type that verify does not read; "+
				"check --source-table", stored.Field, catalog.Name)
		}
	}
	t.chooseOrder(catalog)
	return t, nil
}

// obstacle says why a column cannot be read, or nothing.
func (t *Table) obstacle(c Column, leftOut bool) string {
	switch at := t.held.Column(c.Name); {
	case t.excludes(c):
		return Excluded
	case leftOut:
		return "the connector leaves it out, or masks it"
	case at < 0 && t.held.Column(cdc.OverflowField) >= 0:
		return "it is past the table's `max_columns`"
	case c.forms == nil:
		return "its type, " + c.TypeName + ", is not one that verify reads"
	case c.structured && at >= 0 && t.held.Columns[at].Type.Is(value.JSON):
		return "it is sent without a schema; declare its type under `columns`"
	}
	return ""
}

func (t *Table) excludes(c Column) bool {
	return t.settings.Excludes(c.Name) && !slices.Contains(t.held.Key, c.Name)
}

// Reads reports whether rows account for a field of the copy.
func (t *Table) Reads(field string) bool { return t.reads[field] }

// Scan visits every row.
func (t *Table) Scan(ctx context.Context, visit Visit) error {
	if t.Paged && !t.held.Key.Keyless() {
		return t.Walk(ctx, nil, visit)
	}
	return t.selectRows(ctx, nil, visit, t.scanLimit(), "true"+t.only.And())
}

// scanLimit bounds a query that reads the whole table.
func (t *Table) scanLimit() time.Duration {
	if t.Paged {
		return wholeScan
	}
	return 0
}

// selectRows gives each row the texts of more expressions as its bookmark.
func (t *Table) selectRows(
	ctx context.Context, more []string, visit Visit, limit time.Duration, where string, args ...any,
) error {
	var expressions []string
	var targets []target
	for _, c := range t.columns {
		expressions = append(expressions, strings.ReplaceAll(c.expression, "$", t.db.dialect.quote(c.Name)))
		targets = append(targets, newTarget(c, t.held, t.settings))
	}
	expressions = append(expressions, more...)
	pointers := make([]any, len(expressions))
	scan := func(rows *sql.Rows) error {
		texts := make([]sql.NullString, len(pointers))
		for i := range texts {
			pointers[i] = &texts[i]
		}
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		if err := visit(newRow(targets, texts)); err != nil {
			return visitError{err}
		}
		return nil
	}
	query := fmt.Sprintf("SELECT %s FROM %s t WHERE %s", strings.Join(expressions, ", "), t.path, where)
	return t.db.read(ctx, strconv.Quote(t.Name), limit, func(tx *sql.Tx) error { return eachRow(ctx, tx, scan, query, args...) })
}

func (t *Table) qualified(c Column) string { return "t." + t.db.dialect.quote(c.Name) }
