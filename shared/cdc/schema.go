package cdc

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
)

const (
	// Prefix starts the name of everything that Pintail adds to a warehouse.
	Prefix = "_skippr"
	// OverflowField is the JSON column that holds the fields past a table's column limit.
	OverflowField = "\x00overflow"
	// DefaultDocumentColumns is the column limit for documents, whose field names may be data.
	DefaultDocumentColumns = 500
)

var ownColumns = map[string]string{IdentityField: Prefix + "_key", RowField: Prefix + "_row_id", OverflowField: Prefix + "_overflow"}

// schema grows a table's columns to hold a batch.
type schema struct {
	state   *State
	options TableOptions
	index   map[string]int  // by field
	taken   map[string]bool // by lower-case name
	// keyPart gives, by column, its place in the key, or -1.
	keyPart []int
	// recent is the column of each field of the previous row, which spares most map lookups.
	recent []int
	// sourceColumns counts toward the limit.
	sourceColumns int
	appeared      time.Time

	// layout is that of the previous row, and aliases the columns that it has under other names than theirs.
	layout  *Layout
	aliases map[string]int
	// onMixed, unless nil, is the change to name if a column gets types that only VARCHAR holds together.
	onMixed *Change
	mixed   map[int]bool
	// outgrown, unless nil, collects the fields whose columns widen.
	outgrown *[]string
}

func newSchema(state *State, options TableOptions) *schema {
	s := &schema{state: state, options: options, index: map[string]int{}, taken: map[string]bool{}}
	for i, column := range state.Columns {
		s.enter(i, column)
	}
	return s
}

func (s *schema) enter(i int, column Column) {
	s.index[column.Field], s.taken[strings.ToLower(column.Name)] = i, true
	s.keyPart = append(s.keyPart, slices.Index(s.state.Key, column.Field))
	if ownColumns[column.Field] == "" {
		s.sourceColumns++
	}
}

// use prepares for a row that may be from before a column's name changed in case, or was changed by a rekey.
func (s *schema) use(layout *Layout) {
	if layout == s.layout || layout == nil {
		return
	}
	s.layout, s.aliases = layout, nil
	for _, source := range layout.Columns {
		if _, exact := s.index[source.Name]; exact {
			continue
		}
		for i, column := range s.state.Columns {
			if (strings.EqualFold(column.Field, source.Name) || column.Was == source.Name && column.Was != "") && layout.index(column.Field) < 0 {
				put(&s.aliases, source.Name, i)
			}
		}
	}
}

// find returns the column of a row's nth field, or -1.
func (s *schema) find(n int, field string) int {
	if s.aliases != nil {
		if i, ok := s.aliases[field]; ok {
			return i
		}
	}
	if n < len(s.recent) && s.recent[n] >= 0 && s.state.Columns[s.recent[n]].Field == field {
		return s.recent[n]
	}
	i, ok := s.index[field]
	if !ok {
		return -1
	}
	for len(s.recent) <= n {
		s.recent = append(s.recent, -1)
	}
	s.recent[n] = i
	return i
}

// ensure returns a field's column, adding it if need be.
func (s *schema) ensure(field string) int {
	i, ok := s.index[field]
	if !ok {
		i = len(s.state.Columns)
		column := Column{Field: field, Name: cmp.Or(ownColumns[field], s.freeName(field)), Appeared: s.appeared}
		s.state.Columns = append(s.state.Columns, column)
		s.enter(i, column)
	}
	return i
}

// freeName keeps a field's name unless DuckDB cannot: it is empty, reserved, or another column's
// in a different case. The suffix then depends on the field alone.
func (s *schema) freeName(field string) string {
	name := strings.ReplaceAll(field, "\x00", "")
	if strings.HasPrefix(strings.ToLower(name), Prefix) {
		name = "source" + name
	}
	for altered := name != field || name == ""; altered || s.taken[strings.ToLower(name)]; altered = false {
		name = fmt.Sprintf("%s_%04x", name, uint16(crc32.ChecksumIEEE([]byte(field))))
	}
	return name
}

// admit adds and widens columns for a change, in the order of its row.
func (s *schema) admit(c *Change) {
	limit := cmp.Or(s.options.MaxColumns, MaxFields)
	if c.Document {
		limit = cmp.Or(s.options.MaxColumns, DefaultDocumentColumns)
	}
	s.use(c.Layout)
	if s.options.Masks.Include != nil { // the row may lack its key, which should still come first
		s.admitKey(c)
	}
	for n := range c.Fields {
		field := &c.Fields[n]
		i := s.find(n, field.Name)
		if i < 0 {
			if _, declared := s.options.Declared[field.Name]; s.sourceColumns >= limit && !declared && !slices.Contains(s.state.Labels, field.Name) {
				s.widen(s.ensure(OverflowField), JSON.Type())
				continue
			}
			i = s.ensure(field.Name)
		}
		if s.keyPart[i] < 0 {
			s.widen(i, field.Type)
			if field.Presence == Unavailable && c.Op != Delete {
				s.state.Columns[i].Partial = true
			}
		}
	}
	s.admitKey(c)
}

func (s *schema) admitKey(c *Change) {
	for _, field := range c.Key {
		i := s.keyColumn(field.Name)
		if i < 0 {
			i = s.ensure(field.Name)
		}
		s.widen(i, field.Type)
	}
}

// widen makes room for a type. A declared column never falls back to VARCHAR: one run without the config would
// deliver a DECIMAL's values as base64 text, and turn the column into text for good.
func (s *schema) widen(i int, t Type) {
	column := &s.state.Columns[i]
	if column.Type == t {
		return
	}
	if _, declared := s.declaration(column.Field); declared {
		return
	}
	wide := Widen(column.Type, t)
	if column.Declared && wide.Kind == Varchar {
		return
	}
	if wide != column.Type && s.onMixed != nil && !s.options.Masks.Hashes(column.Field) {
		s.state.noteOversized(s.onMixed, column.Field, t, wide)
	}
	if wide.Kind == Varchar && column.Type.Kind != Unknown && t.Kind != Unknown && s.onMixed != nil && !s.mixed[i] {
		put(&s.mixed, i, true)
		// With a schema, a new type is a migration, and has a finding of its own.
		migrated := s.state.holdsOldType(column.Field) && slices.ContainsFunc(s.state.Layout.Columns, SourceColumn.typed)
		// A plain numeric that was loaded as text stays so, and no value is to blame.
		n := s.state.Layout.index(column.Field)
		legacy := column.Type.Kind == Varchar && n >= 0 && s.state.Layout.Columns[n].isPlainNumeric()
		if !migrated && !legacy && s.state.Finding(MixedTypes, column.Field) == nil {
			s.state.noteMixed(s.onMixed, *column, t)
		}
	}
	if wide != column.Type && s.outgrown != nil {
		*s.outgrown = append(*s.outgrown, column.Field)
	}
	column.Type = wide
}

func (s *schema) declaration(field string) (Type, bool) {
	t, declared := s.options.Declared[field]
	return t, declared && !s.options.Masks.Hashes(field)
}

// Stored returns the type that a column of type t has in the warehouse.
func (t Type) Stored() Type {
	switch t.Kind {
	case Unknown:
		t.Kind = Varchar
	case SafeInt:
		t.Kind = BigInt
	}
	return t
}
