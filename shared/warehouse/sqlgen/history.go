package sqlgen

import (
	"slices"

	"pintail/shared/table/schema"
)

// InHistory returns columns in the history's types, which stay wide when the table's narrow.
func InHistory(columns []schema.Column) []schema.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		columns[i] = columns[i].InHistory()
	}
	return columns
}

// asHistory returns a relation with its columns in the history's types.
func asHistory(relation string, columns []schema.Column) string {
	wider := Only(columns, func(c schema.Column) bool { return c.InHistory().Type != c.Type })
	if len(wider) == 0 {
		return relation
	}
	return "(SELECT * REPLACE (" + Join(wider, ", ", func(c schema.Column) string {
		return Converted(Quote(c.Name), c.Type, c.InHistory().Type) + " AS " + Quote(c.Name)
	}) + ") FROM " + relation + ")"
}

// history is the data of the templates in history.sql. They take some Columns from a relation, and add versions or deletes.
type history struct {
	Table
	From             string
	Columns          []schema.Column
	Deleted, Resumes bool
}

func (h history) Key() []schema.Column { return InHistory(h.Table.Key()) }

func (h history) Into() string {
	if h.Deleted {
		return h.Ends()
	}
	return h.Versions()
}

// Row is the column by which a statement returns to a stored row that it has found. If a source's column hides DuckDB's
// rowid, the token serves, with the key.
func (h history) Row() string {
	if h.HidesRowid() {
		return "_skippr_order_token"
	}
	return "rowid"
}

// Sealed, unless empty, is the condition that version t is from before a rekey.
func (h history) Sealed() string {
	if h.Schema.Rekeyed.Partitions == nil {
		return ""
	}
	return "t._skippr_order_token < " + Bound("t.", h.Schema.Rekeyed)
}

// SeedHistory returns the statements that copy the table's rows and tombstones into its history, and the relation that is then
// to be seen to: in one that resumes, the open versions whose rows are gone; in a new one, the keys to link.
func (t Table) SeedHistory(resumes bool) (statements []string, rest string) {
	versions := history{Table: t, From: asHistory(t.Rows(), t.Schema.Columns), Columns: t.Schema.Columns, Resumes: resumes}
	deletes := history{Table: t, From: asHistory(t.Tombstones(), t.Key()), Columns: t.Key(), Deleted: true}
	rest = "history shared keys"
	if resumes {
		rest = "history vanished"
	}
	return []string{Render("history seed", versions), Render("history seed", deletes)}, Render(rest, versions)
}

// EndVersions returns the statement that ends, at its argument, the version of each row s of a relation that meets a condition.
func (t Table) EndVersions(relation, where string) string {
	return Render("history sweep", history{Table: t, From: relation}) + " " + where
}

// AddHistory returns the statements that add staged versions and deletes, and the relation that has their keys.
func (s Staged) AddHistory() (statements []string, touched string) {
	h := history{Table: s.Table, From: asHistory(s.Relation, s.Columns)}
	if s.Live > 0 {
		h.Columns = With(s.Columns, ValidFrom, Token, Change, Inherited)
		statements = append(statements, Render("history add", h))
	}
	if s.Deleted > 0 {
		h.Columns, h.Deleted = With(h.Key(), ValidFrom, Token, Change), true
		statements = append(statements, Render("history add", h))
	}
	return statements, h.From
}

// LinkTruncate returns the statements that close versions at a truncate which has been added. They take its token.
func (t Table) LinkTruncate() []string {
	h := history{Table: t}
	return []string{Render("history close", h), t.Relink(Render("history past", h))}
}

// Relink returns the statement that closes each version at whatever follows it, and fills in its
// inherited values. It covers the keys in touched, or all of them if that is empty.
func (t Table) Relink(touched string) string {
	partial := Only(t.Schema.Columns, func(c schema.Column) bool { return c.Partial })
	return Render("history relink", history{Table: t, From: touched, Columns: InHistory(partial)})
}
