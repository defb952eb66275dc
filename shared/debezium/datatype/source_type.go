package datatype

import (
	"strings"

	"pintail/shared/cdc/value"
	"pintail/shared/debezium/tree"
)

// sourceType is a column's type at the source, which a schema has if the connector's datatype.propagate.source.type names it.
type sourceType struct {
	name          string
	length, scale int
}

func readSourceType(parameters tree.Tree) sourceType {
	const prefix = "__debezium.source.column."
	return sourceType{
		name:   parameters.WordOf(prefix + "type"),
		length: parameter(parameters.Get(prefix+"length"), 0), scale: parameter(parameters.Get(prefix+"scale"), 0),
	}
}

const (
	// unboundedNumeric is the length that PostgreSQL's driver gives to a numeric with no precision.
	unboundedNumeric = 131089
	// PostgreSQL keeps a numeric's scale in 11 bits, and Debezium reads -2 as 2046.
	scaleBits = 11
)

func signedScale(scale int) int {
	if scale>>(scaleBits-1) == 1 {
		return scale - 1<<scaleBits
	}
	return scale
}

// NamesSourceType reports whether the schema has the column's type at the source.
func (s *Schema) NamesSourceType() bool { return s != nil && s.source.name != "" }

// Refined returns what a column's schema means once its source's type is known. A number gets
// the type that it has in the connector's default mode, so that changing the mode migrates nothing.
func (s *Schema) Refined(connector string) *Schema {
	if !s.NamesSourceType() || s.Name != "" {
		return s
	}
	meant, t := *s, s.source
	number := t.name == "NUMERIC" || t.name == "DECIMAL" || t.scale > 0 || t.length == unboundedNumeric // the last two are domains
	switch postgres := connector == "postgresql"; {
	case s.Base == ArrayBase && t.name == "_NUMERIC" && s.Element() != nil:
		element := *s.Element()
		element.source = sourceType{"NUMERIC", t.length, t.scale}
		meant.Items = element.Refined(connector)
	case s.Base == StringBase && postgres && t.name == "MONEY":
		meant.Logical, meant.Scale = Decimal, 2
	case s.Base == StringBase && number && (t.length == 0 || t.length == unboundedNumeric):
		meant.Logical = VariableDecimal
	case s.Base == StringBase && number:
		meant.Logical, meant.Precision, meant.Scale = Decimal, t.length, t.scale
	case s.Base == BytesBase && postgres && t.name != "BYTEA":
		meant.Logical = TextBytes
	case s.Base == BoolBase && (connector == "mysql" || connector == "mariadb") && strings.HasPrefix(t.name, "BOOL"):
		meant.Logical = zeroOrOne
	}
	return &meant
}

// sendsDigits reports whether a decimal is sent as text, by decimal.handling.mode=string.
func (s *Schema) sendsDigits() bool { return s.Base == StringBase && s.NamesSourceType() }

// specialNumerics are PostgreSQL's spellings of Debezium's.
var specialNumerics = map[string]string{"NAN": "NaN", "POSITIVE_INFINITY": "Infinity", "NEGATIVE_INFINITY": "-Infinity"}

// readDigits reads a decimal that is sent as text. One that is no number stays text, so that its column widens.
// padded says that zeros at the end of its fraction mean nothing.
func readDigits(t tree.Tree, padded bool, to value.Type) (value.Value, error) {
	v, err := readText(t)
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(v.Text, "-"), ".")
	switch special := specialNumerics[v.Text]; {
	case special != "":
		return value.Varchar.Of(special), nil
	case err != nil || whole == "" || !isDigits(whole) || !isDigits(fraction):
		return v, err
	case to.Is(value.Decimal) && len(fraction) == to.Scale() && len(whole)+len(fraction) <= to.Precision():
		return to.Of(v.Text), nil
	}
	if fraction != "" && padded {
		v.Text = strings.TrimSuffix(strings.TrimRight(v.Text, "0"), ".")
	}
	if to.Kind == value.Unknown {
		return value.NarrowestDecimal(v.Text), nil
	}
	return decimalValue(v.Text, to), nil
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

// readTextBytes reads a type that Debezium does not know. A domain over bytea looks the same, and may be declared a BLOB.
func readTextBytes(_ *Converter, t tree.Tree, _ *Schema, to value.Type) (value.Value, error) {
	raw, ok := t.Bytes()
	switch {
	case !ok:
		return value.Value{}, errMismatch
	case to.Kind == value.Blob || !ValidName(raw):
		return value.Blob.Of(raw), nil
	}
	return value.Varchar.Of(raw), nil
}

func readZeroOrOne(_ *Converter, t tree.Tree, _ *Schema, _ value.Type) (value.Value, error) {
	switch {
	case t.Kind() != tree.Bool:
		return value.Value{}, errMismatch
	case t.Text() == "true":
		return value.TinyInt.Of("1"), nil
	}
	return value.TinyInt.Of("0"), nil
}
