package value

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a column type without its parameters.
type Kind uint8

// The signed integers are declared narrowest first, which Widen relies on.
const (
	Unknown Kind = iota // no schema describes the column, and it has only been null
	Boolean
	TinyInt
	SmallInt
	Integer
	SafeInt // a BIGINT whose values all fit a DOUBLE, so that it may still widen to one
	BigInt
	HugeInt
	UBigInt
	Decimal
	Float
	Double
	Date
	Time
	TimeNS
	TimeTZ
	TimestampMS
	Timestamp
	TimestampNS
	TimestampTZ
	Interval
	UUID
	Bit
	Blob
	Geometry
	JSON
	Varchar
)

// kindNames are stored in table state, so they never change.
var kindNames = [...]string{
	Unknown: "UNKNOWN", Boolean: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Integer: "INTEGER",
	SafeInt: "INT53", BigInt: "BIGINT", HugeInt: "HUGEINT", UBigInt: "UBIGINT", Decimal: "DECIMAL",
	Float: "FLOAT", Double: "DOUBLE", Date: "DATE", Time: "TIME", TimeNS: "TIME_NS", TimeTZ: "TIMETZ",
	TimestampMS: "TIMESTAMP_MS", Timestamp: "TIMESTAMP", TimestampNS: "TIMESTAMP_NS", TimestampTZ: "TIMESTAMPTZ",
	Interval: "INTERVAL", UUID: "UUID", Bit: "BIT", Blob: "BLOB", Geometry: "GEOMETRY", JSON: "JSON", Varchar: "VARCHAR",
}

var kindAliases = map[string]Kind{
	"BOOL": Boolean, "INT": Integer, "INT2": SmallInt, "INT4": Integer, "INT8": BigInt, "NUMERIC": Decimal,
	"REAL": Float, "DOUBLE PRECISION": Double, "DATETIME": Timestamp, "TIMESTAMP WITH TIME ZONE": TimestampTZ,
	"TIME WITH TIME ZONE": TimeTZ, "TEXT": Varchar, "STRING": Varchar, "BYTEA": Blob, "JSONB": JSON,
}

const (
	// MaxPrecision is the most digits that a DuckDB DECIMAL holds.
	MaxPrecision = 38
	// MaxDims is the deepest list type; PostgreSQL's arrays stop there too.
	MaxDims = 6
	// roomyScale is the places that a Varying decimal is stored with, unless its values need more, or need those for whole digits.
	roomyScale = 9
	// varyingSuffix follows such a type's digits in table state.
	varyingSuffix = " VARYING"
)

// Type is a column's type. Types compare with ==.
//
// It has no more than four fields, so that the compiler keeps a Value in registers.
type Type struct {
	Kind             Kind
	Dims             uint8 // levels of list around Kind
	precision, scale uint8 // Decimal only; precision may have varies set
}

const varies = 0x80

// Numeric is the type of a Varying decimal that has had no value.
var Numeric = DecimalType(1, 0).varying(true)

// Precision is a decimal's digits.
func (t Type) Precision() int { return int(t.precision &^ varies) }

// Scale is how many of them follow the point.
func (t Type) Scale() int { return int(t.scale) }

// Varying reports whether t is a decimal whose source gives each value a scale of its own. Precision and Scale are then
// what its values have needed, and it is stored with room for more.
func (t Type) Varying() bool { return t.precision&varies != 0 }

func (t Type) varying(set bool) Type {
	t.precision &^= varies
	if set {
		t.precision |= varies
	}
	return t
}

// Type returns the scalar type of a kind that has no parameters.
func (k Kind) Type() Type { return Type{Kind: k} }

// DecimalType returns DECIMAL(precision,scale), or VARCHAR where DuckDB has no such type.
// A negative scale, or one above the precision, is restated as the digits that it needs.
func DecimalType(precision, scale int) Type {
	if scale < 0 {
		precision, scale = precision-scale, 0
	}
	precision = max(precision, scale)
	if precision < 1 || precision > MaxPrecision {
		return Varchar.Type()
	}
	return Type{Kind: Decimal, precision: uint8(precision), scale: uint8(scale)}
}

// IntegerType returns the type of a 64-bit integer that no schema describes.
func IntegerType(n int64) Type {
	if -1<<53 <= n && n <= 1<<53 {
		return SafeInt.Type()
	}
	return BigInt.Type()
}

// List returns the type of a list of t.
func (t Type) List() Type { t.Dims++; return t }

// Element returns the type of a list's elements.
func (t Type) Element() Type { t.Dims--; return t }

// Is reports whether t is a scalar of kind k.
func (t Type) Is(k Kind) bool { return t.Kind == k && t.Dims == 0 }

// Equal is ==, for packages that compare by reflection.
func (t Type) Equal(other Type) bool { return t == other }

// IsInteger reports whether t is a signed integer of up to 64 bits.
func (t Type) IsInteger() bool { return t.Dims == 0 && TinyInt <= t.Kind && t.Kind <= BigInt }

// Stored returns the type that a column of type t has in the warehouse.
func (t Type) Stored() Type {
	switch t.Kind {
	case Unknown:
		t.Kind = Varchar
	case SafeInt:
		t.Kind = BigInt
	}
	if t.Varying() {
		t.precision, t.scale = MaxPrecision, max(t.scale, uint8(min(roomyScale, MaxPrecision-t.wholeDigits())))
	}
	return t.Fixed()
}

// Fixed returns the type that has just the digits that t needs.
func (t Type) Fixed() Type { return t.varying(false) }

func (t Type) String() string {
	name := kindNames[t.Kind]
	if t.Kind == Decimal {
		name = fmt.Sprintf("DECIMAL(%d,%d)", t.Precision(), t.Scale())
	}
	name += strings.Repeat("[]", int(t.Dims))
	if t.Varying() {
		name += varyingSuffix
	}
	return name
}

var typeSyntax = regexp.MustCompile(`^([A-Z][A-Z0-9_ ]*?) ?(?:\( ?(\d{1,9}) ?(?:, ?(\d{1,9}) ?)?\))?((?: ?\[\])*)$`)

// ParseType reads a type as SQL spells it, in any case.
func ParseType(text string) (Type, error) {
	unknown := fmt.Errorf("%q is not a column type; use one such as BIGINT, DOUBLE, DECIMAL(12,2), VARCHAR, DATE, "+
		"TIMESTAMP, TIMESTAMPTZ, UUID, JSON or INTEGER[]", text)
	parts := typeSyntax.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	if parts == nil {
		return Type{}, unknown
	}
	kind, ok := kindAliases[parts[1]]
	if i := slices.Index(kindNames[:], parts[1]); i >= 0 {
		kind, ok = Kind(i), true
	}
	dims := strings.Count(parts[4], "[")
	if !ok || dims > MaxDims || parts[2] != "" && kind != Decimal && kind != Varchar {
		return Type{}, unknown
	}
	t := kind.Type()
	if kind == Decimal {
		precision, _ := strconv.Atoi(parts[2])
		scale, _ := strconv.Atoi(parts[3])
		if precision < 1 || precision > MaxPrecision || scale > precision {
			return Type{}, fmt.Errorf("%q needs a precision from 1 to %d and a scale no larger, as in DECIMAL(12,2)", text, MaxPrecision)
		}
		t = DecimalType(precision, scale)
	}
	t.Dims = uint8(dims)
	return t, nil
}

// MarshalText implements encoding.TextMarshaler.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Type) UnmarshalText(text []byte) (err error) {
	name, varying := strings.CutSuffix(string(text), varyingSuffix)
	*t, err = ParseType(name)
	*t = t.varying(varying)
	return err
}
