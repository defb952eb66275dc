package cdc

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"
)

// Conversion asks for a column to take a type that not every value of its present one fits.
// It happens only if every stored value does.
type Conversion struct {
	Field string
	To    Type
	// Declared is set where the config asks for it. The table then stops at a misfit, unless
	// the column's present type can go on holding the declared one, as BIGINT can INTEGER.
	Declared, Stops bool
	// Recoded is set where the stored text is base64, and so no value fits, even one that spells a number.
	Recoded bool
}

// KeyMark stands for a key in a table's state, without being one of the user's values.
func KeyMark(key []Value) string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(keyText(key))))
}

// Touches returns whether the plan has a change to the key with a KeyMark.
func (p *Plan) Touches(mark string) bool {
	if p.marks == nil {
		p.marks = make(map[string]bool, len(p.Rows))
		for i := range p.Rows {
			p.marks[KeyMark(p.Rows[i].Key)] = true
		}
	}
	return p.marks[mark]
}

// pin gives columns their declared types, and returns the conversions that widening alone cannot make.
func (s *schema) pin() (conversions []Conversion) {
	for i := range s.state.Columns {
		column := &s.state.Columns[i]
		t, declared := s.declaration(column.Field)
		wide := Widen(column.Type, t)
		s.state.Clear(func(f Finding) bool {
			return f.Column == column.Field && (f.Kind == Misfit && f.Basis.Declared != t || f.Kind == MixedTypes && declared && wide == t)
		})
		if !declared {
			continue
		}
		c := Conversion{Field: column.Field, To: t, Declared: true, Recoded: s.holdsBase64(*column, t)}
		if c.Stops = wide != t && (wide != column.Type || wide.Kind == Varchar && !column.Declared); !c.Stops {
			column.Type, column.Declared = wide, true
		}
		if wide != t {
			conversions = append(conversions, c)
		}
	}
	return conversions
}

// holdsBase64 reports whether a column was stored as the text that a declaration now has decoded.
func (s *schema) holdsBase64(column Column, declared Type) bool {
	if !column.Type.Is(Varchar) || s.state.HoldsDocuments() {
		return false
	}
	if n := s.state.Layout.index(column.Field); n >= 0 {
		if source := s.state.Layout.Columns[n]; source.typed() || source.Form != FormString && source.Form != "" {
			return false
		}
	}
	return declared.Kind == Blob || declared.Kind == Bit || declared.Kind == Decimal && s.options.Base64Decimals
}

// Narrowings returns the conversions that give columns their source's present type again, once no row predates it.
// Of a column's several, the first that fits is the one to make.
func (s State) Narrowings(fields []string) (conversions []Conversion) {
	for _, field := range fields {
		i, n := s.Column(field), s.Layout.index(field)
		if i < 0 || n < 0 || s.Columns[i].Declared || s.Masks.Hashes(field) || s.holdsOldType(field) {
			continue
		}
		switch source, held := s.Layout.Columns[n], s.Columns[i].Type; {
		case source.isPlainNumeric():
		case source.typed() && source.Type != held:
			conversions = append(conversions, Conversion{Field: field, To: source.Type})
		case !source.typed() && held.Is(Varchar):
			for _, kind := range map[Form][]Kind{FormNumber: {SafeInt, BigInt, Double}, FormBoolean: {Boolean}}[source.Form] {
				conversions = append(conversions, Conversion{Field: field, To: kind.Type()})
			}
		}
	}
	return conversions
}

// holdsOldType reports whether rows may have values in a column from when its source had another type.
func (s State) holdsOldType(field string) bool {
	return s.Finding(ColumnRetyped, field) != nil || s.Finding(ColumnReturned, field) != nil
}

// Convert records a conversion that every row fits. Where the history's versions do not, it keeps its wider type.
func (s *State) Convert(c Conversion, historyFits bool) {
	column := &s.Columns[s.Column(c.Field)]
	if column.Kept = column.InHistory().Type; historyFits {
		column.Kept = Type{}
	}
	column.Type, column.Declared = c.To, c.Declared
	s.Clear(func(f Finding) bool { return f.Column == c.Field && (f.Kind == MixedTypes || f.Kind == Misfit) })
	if slices.Contains(s.Key, c.Field) {
		s.forgetWitnesses()
	}
}

// forgetWitnesses has the next review look at the table. A finding is otherwise checked only when a batch changes
// its Witness, which may never happen once a truncate has removed that row, or a new type has respelt its key.
func (s *State) forgetWitnesses() {
	for i := range s.Findings {
		s.Findings[i].Basis.Witness = ""
	}
}

// Refuse records that rows do not fit a conversion, and returns the stop if that calls for one.
// rows describes a few of them, and witness is the first one's KeyMark.
func (s *State) Refuse(table TableName, c Conversion, rows []string, witness string) error {
	if !c.Declared {
		return nil
	}
	column := s.Columns[s.Column(c.Field)]
	text := fmt.Sprintf("column %q of %q holds %s, which cannot become the declared %s without loss: these rows do not fit: %s. "+
		"Declare a wider type, or correct them at the source, or drop the table and load it again with `pintail replay` or `pintail resync`",
		column.Name, table, column.Type.Stored(), c.To, strings.Join(rows, "; "))
	if c.Stops {
		return Stop("%s", text)
	}
	if open := s.Finding(Misfit, c.Field); open == nil || open.Text != text || open.Basis.Witness != witness {
		s.Raise(Finding{Kind: Misfit, Column: c.Field, Time: time.Now(), Text: text, Basis: Basis{Witness: witness, Declared: c.To}})
	}
	return nil
}

// noteMixed says which row has a value that only VARCHAR can hold beside a column's others.
func (s *State) noteMixed(c *Change, column Column, odd Type) {
	text := fmt.Sprintf("the column %q became VARCHAR: it was %s, and the row %s has a %s in it", column.Field, column.Type.Stored(), describeKey(c), odd.Stored())
	if column.Type.Kind == Varchar {
		text = fmt.Sprintf("the column %q is VARCHAR, since earlier rows had text in it, although the row %s has a %s", column.Field, describeKey(c), odd.Stored())
	}
	s.Raise(Finding{Kind: MixedTypes, Column: column.Field, Time: c.when(), Text: text})
}

// noteOversized says which row has a value that its own schema's type cannot hold, if this one does.
func (s *State) noteOversized(c *Change, field string, own, wide Type) {
	// A key that came without a schema may have another type than the row gives the same value.
	if c.Layout == nil || !slices.ContainsFunc(c.Fields, func(f Field) bool { return f.Name == field && f.Type == own }) {
		return
	}
	if n := c.Layout.index(field); n >= 0 && c.Layout.Columns[n].typed() {
		if usual := c.Layout.Columns[n].Type; Widen(usual, own) != usual || own.Is(Blob) && usual.Is(Varchar) {
			s.Raise(Finding{Kind: MixedTypes, Column: field, Time: c.when(), Text: fmt.Sprintf(
				"the column %q became %s, since the row %s has a value that %s cannot hold exactly", field, wide.Stored(), describeKey(c), usual.Stored())})
		}
	}
}
