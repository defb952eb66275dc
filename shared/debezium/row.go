package debezium

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/debezium/datatype"
	"pintail/shared/debezium/tree"
)

// rowReader turns the rows and keys of one topic into fields.
type rowReader struct {
	settings    *config.Table
	converter   datatype.Converter
	placeholder datatype.Placeholder
	// names gets the name of every field that is met. It is nil where the table has no masks.
	names *cdc.FieldNames

	// origin and context are the current record's, and latest is its row's.
	origin  cdc.Origin
	context rowContext
	latest  arrangement

	// The slab is sized for the records that are left, going by the fields that were allocated for those done.
	slab                  []value.Field
	done, left, allocated int
	flags                 []bool // a slab for Had
}

// column is all that is decided once about a field: nothing here depends on its value.
type column struct {
	name     string // a copy, shared by every row
	schema   *datatype.Schema
	to       value.Type // Unknown if neither declared nor described
	natural  value.Type // what to would be with nothing declared
	filled   bool       // the schema says NOT NULL, or gives a default
	declared bool       // a value that does not fit to is refused, and not given a wider type
	excluded bool
	hashed   bool
	meta     bool // added by ExtractNewRecordState
	risks    datatype.Risks
}

// arrangement is the columns of the latest row. The next row nearly always has the same.
type arrangement struct {
	schema  *datatype.Schema
	dialect dialect
	columns []column
	// untyped is set if any column has no schema, and document for a flattened MongoDB document.
	untyped, document bool
	// defaulted is the first stored column that can be null and has a default.
	defaulted string
	// source describes the latest row, which was in partition. It is made on first use.
	source    *cdc.Layout
	partition int32
}

// dialect is what the rest of a record says about how to read its row.
type dialect struct {
	flattened bool
	key       bool // it is a Kafka key
	longTimes bool // its TIME reaches 838 hours either side of zero, as MySQL's does
	connector string
	// row is the schema of a key's row. Debezium names a column's type at the source there, and not in the key's own.
	row *datatype.Schema
}

func (l *arrangement) matches(row tree.Tree, s *datatype.Schema, how dialect) bool {
	if s != l.schema || how != l.dialect {
		return false
	}
	i := 0
	for member := range row.Children() {
		if i == len(l.columns) || l.columns[i].name != member.Name() {
			return false
		}
		i++
	}
	return i == len(l.columns)
}

// arrange makes l the arrangement of row.
func (r *rowReader) arrange(l *arrangement, row tree.Tree, s *datatype.Schema, how dialect) error {
	how.connector = r.origin.Connector
	if l.matches(row, s, how) {
		return nil
	}
	count := row.Count()
	if count > cdc.MaxFields {
		return fmt.Errorf("the row has more than %d fields; leave some out with the connector's column.exclude.list", cdc.MaxFields)
	}
	columns, seen, defaulted := make([]column, 0, count), make(map[string]bool, count), ""
	for member := range row.Children() {
		name := strings.Clone(member.Name())
		switch {
		case !datatype.ValidName(name):
			return errors.New("a field's name is not valid Unicode or has a NUL in it; rename it at the source")
		case seen[name]:
			return fmt.Errorf("the field %.200q appears twice; check what produced the record", name)
		}
		if path := r.maskInside(name); path != "" && !row.Has(path) {
			return fault.MaskImpossible.Stop("the mask %q reaches inside a column, which only a MongoDB document allows; mask %q whole",
				path, name)
		}
		seen[name] = true
		described := s.Member(name, len(columns))
		c := r.column(name, described.Schema.NonNull(), how)
		// A type that Debezium does not know appears when the connector is told to send it, with values in every row.
		c.filled = described.Filled || c.schema.Is(datatype.TextBytes)
		if described.Defaulted && !c.excluded && defaulted == "" {
			defaulted = name
		}
		if r.names != nil {
			r.names.Add(name)
		}
		columns = append(columns, c)
	}
	untyped := slices.ContainsFunc(columns, func(c column) bool { return c.schema == nil })
	*l = arrangement{
		schema: s, dialect: how, columns: columns, untyped: untyped, defaulted: defaulted, document: how.flattened && seen["_id"],
	}
	return nil
}

// maskInside returns a mask that is a dotted path into an unmasked field, which ignoring would expose.
func (r *rowReader) maskInside(name string) string {
	for _, path := range slices.Concat(r.settings.Exclude, r.settings.Hash) {
		head, _, dotted := strings.Cut(path, ".")
		if dotted && strings.EqualFold(head, name) && !r.settings.Excludes(name) && !r.settings.Hashes(name) {
			return path
		}
	}
	return ""
}

func (r *rowReader) column(name string, s *datatype.Schema, how dialect) column {
	if inRow := how.row.Field(name, 0); inRow.NamesSourceType() {
		s = inRow
	}
	s = s.Refined(r.origin.Connector)
	c := column{
		name: name, schema: s, natural: s.ColumnType(), risks: s.Risks(r.origin.Connector),
		excluded: r.settings.Excludes(name), hashed: r.settings.Hashes(name),
	}
	if how.key && len(r.settings.Key) == 0 {
		c.excluded = r.settings.ExcludesKey(name)
	}
	if how.flattened {
		_, c.meta = metaField(name)
	}
	if s.IsTimeOfDay() && how.longTimes {
		c.natural = value.Interval.Type()
	}
	c.to, c.declared = r.settings.Columns[name]
	if !c.declared {
		c.to = c.natural
	}
	if !c.declared && s.Is(datatype.VariableDecimal) { // each value says what it needs
		c.to = value.Type{}
	}
	return c
}

// readRow returns an object's fields, masked.
func (r *rowReader) readRow(l *arrangement, row tree.Tree, s *datatype.Schema, how dialect) ([]value.Field, error) {
	if err := r.arrange(l, row, s, how); err != nil {
		return nil, err
	}
	fields, i := r.allocate(len(l.columns)), 0
	for member := range row.Children() {
		c := &l.columns[i]
		i++
		if c.excluded || c.meta {
			continue
		}
		v, err := r.cell(member, c)
		if err != nil {
			return nil, err
		}
		fields = fields[:len(fields)+1]
		f := &fields[len(fields)-1]
		f.Name, f.Text, f.Type, f.Presence = c.name, r.converter.Gather(v.Text), v.Type, v.Presence
	}
	return fields, nil
}

// field reads one field apart from its row.
func (r *rowReader) field(name string, t tree.Tree, s *datatype.Schema, how dialect) (value.Field, error) {
	c := r.column(name, s, how)
	v, err := r.cell(t, &c)
	return value.Field{Name: name, Value: v}, err
}

func (r *rowReader) cell(t tree.Tree, c *column) (v value.Value, err error) {
	if c.hashed {
		if digest, ok := markedDigest(t); ok {
			return value.Varchar.Of(digest), nil
		}
	}
	if r.placeholder.Matches(t, c.schema) {
		v = value.Value{Type: c.to, Presence: value.Unavailable}
	} else if v, err = r.converter.Convert(t, c.schema, c.to); err != nil && !c.declared && datatype.IsUnfit(err) {
		v, err = r.converter.Widen(t, c.schema)
	}
	if err != nil {
		return v, fmt.Errorf("column %.200q: %w", c.name, err)
	}
	if v.Type.Kind == value.Unknown && c.schema.Is(datatype.VariableDecimal) {
		v.Type = value.Numeric
	}
	if c.risks != (datatype.Risks{}) {
		v = r.context.inspect(t, c, v)
	}
	if c.hashed {
		v = r.settings.Digest(v)
	}
	return v, nil
}

// allocate returns room for n fields, from a slab that many rows share.
func (r *rowReader) allocate(n int) []value.Field {
	if len(r.slab) < n {
		const least, most = 16, 4096
		r.slab = make([]value.Field, max(n, least, min(r.allocated*r.left/max(r.done, 1), most)))
	}
	r.allocated += n
	fields := r.slab[:0:n]
	r.slab = r.slab[n:]
	return fields
}

func isUnavailable(f value.Field) bool { return f.Presence == value.Unavailable }
func isPresent(f value.Field) bool     { return f.Presence == value.Present }

// lacksValues reports whether the source left any field unsent.
func lacksValues(fields []value.Field) bool { return slices.ContainsFunc(fields, isUnavailable) }
