package cdc

import (
	"math"
	"slices"
	"strings"
)

// Layout is the columns of a relational row, in the source's order, masked ones included. Rows share it.
type Layout struct {
	Columns []SourceColumn `json:"columns,omitempty"`
	// Nullless says that the record's format has no way to send a null.
	Nullless bool `json:"nullless,omitempty"`
}

// SourceColumn is a column as a record describes it, whatever the config declares.
type SourceColumn struct {
	Name string `json:"name"`
	// Type is Unknown without a schema.
	Type Type `json:"type,omitzero"`
	// Form tells apart what Type does not, such as milliseconds from microseconds. Without a schema
	// it is the kind of JSON value, or empty while there have been only nulls.
	Form Form `json:"form,omitempty"`
	// Digits is set for a decimal, even one that is too wide for a DECIMAL.
	Digits Digits `json:"digits,omitzero"`
	// Filled means NOT NULL or with a default, so that adding the column gave every row a value.
	Filled bool `json:"-"`
}

// Form is the name of a logical type, or one of the constants.
type Form string

// The kinds of JSON value.
const (
	FormBoolean Form = "boolean"
	FormNumber  Form = "number"
	FormString  Form = "string"
	FormArray   Form = "array"
	FormObject  Form = "object"
)

// Digits is how many a decimal may have before and after its point.
type Digits struct {
	Whole int `json:"whole"`
	Scale int `json:"scale"`
}

func (c SourceColumn) typed() bool { return c.Type.Kind != Unknown }

// isPlainNumeric reports whether each value has a scale of its own, so that no one type is the source's.
func (c SourceColumn) isPlainNumeric() bool { return c.Digits.Scale == math.MaxInt32 }

// sameType ignores Filled: PostgreSQL's connector reads that from today's catalog, even for an old change.
func (c SourceColumn) sameType(other SourceColumn) bool {
	if !c.typed() && !other.typed() {
		return c.Form == other.Form || c.Form == "" || other.Form == ""
	}
	return c.Type == other.Type && c.Form == other.Form && c.Digits == other.Digits
}

// widensTo reports whether a change of type leaves every value as it was. From an integer to a decimal
// does not count, since that is how cents become dollars.
func (c SourceColumn) widensTo(next SourceColumn) bool {
	if c.Digits != (Digits{}) {
		return c.Type.Dims == next.Type.Dims && next.Digits.Whole >= c.Digits.Whole && next.Digits.Scale >= c.Digits.Scale
	}
	isInteger := func(c SourceColumn) bool { return TinyInt <= c.Type.Kind && c.Type.Kind <= BigInt && c.Form == "" }
	// Debezium sends an unsigned BIGINT as a decimal with no fraction.
	return isInteger(c) && (isInteger(next) || next.Type.Kind == Decimal && next.Digits.Scale == 0) && Widen(c.Type, next.Type) == next.Type
}

func (c SourceColumn) describe() string {
	if !c.typed() {
		return "a JSON " + string(c.Form)
	}
	if c.Form != "" && c.Type.Kind != Decimal {
		return c.Type.String() + " (" + string(c.Form[strings.LastIndexByte(string(c.Form), '.')+1:]) + ")"
	}
	return c.Type.String()
}

func (l Layout) same(other Layout) bool {
	return l.Nullless == other.Nullless && slices.EqualFunc(l.Columns, other.Columns, func(a, b SourceColumn) bool { return a.Name == b.Name && a.sameType(b) })
}

func (l Layout) index(name string) int {
	return slices.IndexFunc(l.Columns, func(c SourceColumn) bool { return c.Name == name })
}

// layoutDiff is what became of one layout's columns in a later one.
type layoutDiff struct {
	gone, added []SourceColumn
	// kept pairs each surviving column, before and after.
	kept [][2]SourceColumn
	// moved are the kept columns that now follow one which they used to precede.
	moved []SourceColumn
}

// diffLayouts pairs columns by name, and then those left over by name in any case. appendOnly says
// that the source can add a column only at the end, so that one which follows a new column is new too.
func diffLayouts(before, after Layout, appendOnly bool) (d layoutDiff) {
	was, paired := make([]int, len(after.Columns)), make([]bool, len(before.Columns))
	exact := make(map[string]int, len(before.Columns))
	for i, c := range before.Columns {
		exact[c.Name] = i + 1
	}
	for n, c := range after.Columns {
		if was[n] = exact[c.Name] - 1; was[n] >= 0 {
			paired[was[n]] = true
		}
	}
	for n, c := range after.Columns {
		for i := 0; was[n] < 0 && i < len(paired); i++ {
			if !paired[i] && strings.EqualFold(before.Columns[i].Name, c.Name) {
				was[n], paired[i] = i, true
			}
		}
	}
	for i, c := range before.Columns {
		if !paired[i] {
			d.gone = append(d.gone, c)
		}
	}
	latest := -1
	for n, c := range after.Columns {
		if was[n] < 0 {
			d.added = append(d.added, c)
			continue
		}
		d.kept = append(d.kept, [2]SourceColumn{before.Columns[was[n]], c})
		if was[n] < latest || appendOnly && len(d.added) > len(d.gone) { // as many may be renames
			d.moved = append(d.moved, c)
		}
		latest = max(latest, was[n])
	}
	return d
}
