package schema

import (
	"slices"
	"strings"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
)

// Index finds the columns of rows' fields.
type Index struct {
	state   *State
	byField map[string]int
	// KeyPart gives, by column, its place in the key, or -1.
	KeyPart []int
	// recent is the column of each field of the previous row, which spares most map lookups.
	recent []int
	// layout is that of the previous row, and aliases the columns that it has under other names than theirs.
	layout  *cdc.Layout
	aliases map[string]int
}

// NewIndex returns the index of a state.
func NewIndex(s *State) *Index {
	x := &Index{state: s, byField: make(map[string]int, len(s.Columns))}
	for _, column := range s.Columns {
		x.enter(column.Field)
	}
	return x
}

func (x *Index) enter(field string) {
	x.byField[field] = len(x.KeyPart)
	x.KeyPart = append(x.KeyPart, slices.Index(x.state.Key, field))
}

// Use prepares for a row that may be from before a column's name changed in case, or was changed by a rekey.
func (x *Index) Use(layout *cdc.Layout) {
	if layout == x.layout || layout == nil {
		return
	}
	x.layout, x.aliases = layout, map[string]int{}
	for _, sent := range layout.Columns {
		if _, exact := x.byField[sent.Name]; exact {
			continue
		}
		for i, column := range x.state.Columns {
			if (strings.EqualFold(column.Field, sent.Name) || column.wasCalled(sent.Name)) && layout.Index(column.Field) < 0 {
				x.aliases[sent.Name] = i
			}
		}
	}
}

func (c Column) wasCalled(field string) bool { return c.Was == field && field != "" }

// Find returns the column of a row's nth field, or -1.
func (x *Index) Find(n int, field string) int {
	if len(x.aliases) > 0 {
		if i, ok := x.aliases[field]; ok {
			return i
		}
	}
	if n < len(x.recent) && x.recent[n] >= 0 && x.state.Columns[x.recent[n]].Field == field {
		return x.recent[n]
	}
	i, ok := x.byField[field]
	if !ok {
		return -1
	}
	for len(x.recent) <= n {
		x.recent = append(x.recent, -1)
	}
	x.recent[n] = i
	return i
}

// IsKey reports whether fields are the table's key, under its present names or earlier ones.
func (x *Index) IsKey(fields []value.Field) bool {
	for _, field := range fields {
		if !x.state.Key.Has(field.Name) && x.KeyColumn(field.Name) < 0 {
			return false
		}
	}
	return len(fields) == len(x.state.Key)
}

// KeyColumn returns the column of a key's field, or -1.
func (x *Index) KeyColumn(field string) int {
	for i, part := range x.KeyPart[:min(len(x.KeyPart), len(x.state.Key))] { // which mostly comes first, and spares a lookup
		if part >= 0 && x.state.Columns[i].Field == field {
			return i
		}
	}
	if i, ok := x.byField[field]; ok && x.KeyPart[i] >= 0 {
		return i
	}
	for i, column := range x.state.Columns {
		if x.KeyPart[i] >= 0 && (strings.EqualFold(column.Field, field) && x.state.Column(field) < 0 || column.wasCalled(field)) {
			return i
		}
	}
	return -1
}
