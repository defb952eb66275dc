package source

import (
	"database/sql"
	"regexp"
	"strings"

	"pintail/shared/cdc/value"
)

// family is source types that are read alike.
type family struct {
	// expression is SQL for a value's text, with $ for the value.
	expression string
	// forms are the values that Debezium may deliver for that text, depending on its settings.
	// The first is the value itself. It is nil for a type that cannot be compared.
	forms []form
	// searchable is a stored kind, other than text, whose text the source reads back as the same value.
	searchable value.Kind
	// structured is set if Debezium sends a struct, which without a schema is stored as JSON.
	structured bool
}

// read returns a family that the source cannot be searched by, and keyed one that it can.
func read(expression string, forms ...form) family { return keyed(value.Unknown, expression, forms...) }

func keyed(kind value.Kind, expression string, forms ...form) family {
	return family{expression: expression, forms: forms, searchable: kind}
}

// form converts a source's text, if that text has such a form.
type form func(text string) (value.Value, bool)

// Column is a column of a source's table.
type Column struct {
	Name, TypeName string
	Nullable       bool
	// Default is as the catalog spells it.
	Default sql.NullString

	family
	natural value.Type
	// base is PostgreSQL's name for the type under any domain or array.
	base string
	// usual is the form that the copy holds, if it has been seen to hold any.
	usual int
	seen  bool
}

func (c Column) searchableAs(stored value.Type) bool {
	if c.usual != 0 {
		return false
	}
	if c.searchable == value.Decimal {
		return stored.Dims == 0 && stored.Kind >= value.TinyInt && stored.Kind <= value.Decimal
	}
	return c.searchable != value.Unknown && stored.Is(c.searchable)
}

// inDoubtAs reports whether a stored type leaves open which of several forms its values are in.
func (c Column) inDoubtAs(stored value.Type) bool {
	mayBeTruncated := stored.Is(value.Timestamp) || stored.Is(value.Time)
	return len(c.forms) > 1 && (mayBeTruncated || !c.searchableAs(stored))
}

// quotedDefault matches 'text' and PostgreSQL's 'text'::type.
var quotedDefault = regexp.MustCompile(`(?s)^'(.*)'(::[^']+)?$`)

// isDefault reports whether a stored value is what Debezium sends for the column's default.
// For one such as now() it sends the epoch.
func (c Column) isDefault(stored value.Value) bool {
	spelled := c.Default.String
	if match := quotedDefault.FindStringSubmatch(spelled); match != nil {
		spelled = strings.ReplaceAll(match[1], "''", "'")
	} else if strings.HasPrefix(stored.Text, "1970-01-01") {
		return c.Default.Valid
	}
	v, err := value.Fit(value.Varchar.Of(spelled), stored.Type)
	return c.Default.Valid && err == nil && sameValue(v, stored)
}
