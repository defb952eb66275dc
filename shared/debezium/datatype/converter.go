package datatype

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/debezium/tree"
)

var (
	errNotUnicode = errors.New("the text is not valid Unicode; mend it at the source, or exclude the column")
	errMismatch   = errors.New("the value is not what the record's schema describes; check the connector's converter and transforms")
	errOutgrown   = fmt.Errorf("the row is larger than %d MiB once decoded; exclude the column", cdc.MaxRecordBytes>>20)
)

// Converter turns a message's values into cells. No error of its holds a value.
type Converter struct {
	// DecimalHandling says how a decimal is sent where no schema does.
	DecimalHandling config.DecimalHandling

	arena []byte // the text of small values, many to an allocation
	spent int    // bytes that the record has grown by; a few can ask for very many
}

// NextRecord starts a new allowance for how much a record may grow by.
func (c *Converter) NextRecord() { c.spent = 0 }

// Convert returns t as a value of type to, or as the type that it suggests if to is Unknown.
func (c *Converter) Convert(t tree.Tree, s *Schema, to value.Type) (value.Value, error) {
	if t.IsNull() {
		return value.Value{Type: to}, nil
	}
	v, err := c.read(t, s, to)
	if err != nil || v.Type == to || to.Kind == value.Unknown {
		return v, err
	}
	if v, err = value.Fit(v, to); err != nil {
		return v, misfit(to)
	}
	return v, nil
}

// read returns t exactly, as type to where that is direct, and otherwise as a type that may fit it.
func (c *Converter) read(t tree.Tree, s *Schema, to value.Type) (value.Value, error) {
	switch {
	case s == nil:
		return c.readUndescribed(t, to)
	case s.Logical == Entries:
		return c.readJSON(t, s)
	case s.Logical != nil:
		return s.Logical.read(c, t, s, to)
	}
	switch s.Base {
	case BoolBase:
		if t.Kind() == tree.Bool {
			return value.Boolean.Of(t.Text()), nil
		}
	case Int8Base, Int16Base, Int32Base, Int64Base:
		if n, ok := t.Integer(); ok {
			return c.readInteger(t, n, to)
		}
	case FloatBase:
		if f, ok := t.Float(32); ok {
			return value.OfFloat(float32(f)), nil
		}
	case DoubleBase:
		if isPrintedDouble(t) {
			return value.Double.Of(t.Text()), nil
		}
		if f, ok := t.Float(64); ok {
			return value.OfDouble(f), nil
		}
	case StringBase, EnumBase:
		return readText(t)
	case BytesBase, FixedBase:
		if raw, ok := t.Bytes(); ok {
			return value.Blob.Of(raw), nil
		}
	case ArrayBase:
		if to.Dims > 0 {
			return c.readList(t, s.Element(), to)
		}
		fallthrough
	default:
		return c.readJSON(t, s)
	}
	return value.Value{}, errMismatch
}

// readUndescribed reads a value that has no schema. A declared type says how Debezium encodes it.
func (c *Converter) readUndescribed(t tree.Tree, to value.Type) (value.Value, error) {
	kind := t.Kind()
	switch {
	case to.Kind == value.Unknown:
	case to.Dims > 0 && kind == tree.Array:
		return c.readList(t, nil, to)
	case to.Dims > 0:
		return readSet(c, t, nil, to)
	case to.Kind == value.Decimal && kind == tree.String && (c.DecimalHandling == "" || c.DecimalHandling == config.DecimalPrecise):
		return c.readDecimal(t, to.Scale(), to)
	case to.Kind == value.Blob:
		if raw, ok := t.Bytes(); ok {
			return value.Blob.Of(raw), nil
		}
		return value.Value{}, errNotBase64
	case to.Kind == value.Bit:
		return c.readBits(t, 0)
	case to.Kind == value.Geometry:
		return readGeometry(c, t, nil, to)
	case to.Kind == value.Float || to.Kind == value.Double:
		if v, ok := exactFloat(t, to.Kind); ok {
			return v, nil
		}
	case declaredUnits[to.Kind] != 0:
		return c.readTemporal(t, to.Kind, declaredUnits[to.Kind], to)
	}
	switch kind {
	case tree.Bool:
		return value.Boolean.Of(t.Text()), nil
	case tree.String:
		return readText(t)
	case tree.Bytes:
		return value.Blob.Of(t.Text()), nil
	case tree.Number, tree.Long, tree.Float:
		if n, ok := t.Integer(); ok {
			return c.readInteger(t, n, to)
		}
		if to.Kind == value.Unknown && isPrintedDouble(t) {
			return value.Double.Of(t.Text()), nil
		}
		return readNumber(t, to), nil
	}
	if isVariableDecimal(t) {
		return c.readVariableDecimal(t, to)
	}
	return c.readJSON(t, nil)
}

func readString(_ *Converter, t tree.Tree, _ *Schema, _ value.Type) (value.Value, error) {
	return readText(t)
}

func readText(t tree.Tree) (value.Value, error) {
	text, ok := t.Str()
	switch {
	case ok:
		return value.Varchar.Of(text), nil
	case t.IsString():
		return value.Value{}, errNotUnicode
	default:
		return value.Value{}, errMismatch
	}
}

func (c *Converter) readInteger(t tree.Tree, n int64, to value.Type) (value.Value, error) {
	as := to
	switch {
	case to.Dims > 0:
		return value.Value{}, misfit(to)
	case declaredUnits[to.Kind] != 0:
		return c.readTemporal(t, to.Kind, declaredUnits[to.Kind], to)
	case to.Kind == value.BigInt, to.Kind == value.Integer && n == int64(int32(n)),
		to.Kind == value.SmallInt && n == int64(int16(n)), to.Kind == value.TinyInt && n == int64(int8(n)):
	default:
		as = value.IntegerType(n)
	}
	if t.IsNumber() && n != 0 { // JSON can spell zero as -0
		return as.Of(t.Text()), nil
	}
	c.reserve(len("-9223372036854775808"))
	start := len(c.arena)
	c.arena = strconv.AppendInt(c.arena, n, 10)
	return as.Of(tree.Alias(c.arena[start:])), nil
}

// Gather moves a short text into the arena. The steps that follow then read a batch's values in order from a few pages,
// where in the records each would be a miss of the processor's cache.
func (c *Converter) Gather(text string) string {
	const short = 64
	if len(text) > short {
		return text
	}
	c.reserve(len(text))
	start := len(c.arena)
	c.arena = append(c.arena, text...)
	return tree.Alias(c.arena[start:])
}

// reserve makes room in the arena without moving the texts that alias it.
func (c *Converter) reserve(size int) {
	if cap(c.arena)-len(c.arena) < size {
		c.arena = make([]byte, 0, min(2*cap(c.arena), 16<<10)+8*size)
	}
}

func (c *Converter) spend(size int) error {
	c.spent += size
	if c.spent > cdc.MaxRecordBytes {
		return errOutgrown
	}
	return nil
}

func (c *Converter) readList(t tree.Tree, element *Schema, to value.Type) (value.Value, error) {
	if !t.IsArray() {
		return value.Value{}, errMismatch
	}
	items := make([]value.Value, 0, t.Count())
	for child := range t.Children() {
		item, err := c.Convert(child, element, to.Element())
		if err != nil {
			return value.Value{}, err
		}
		items = append(items, item)
	}
	return value.OfList(to.Element(), items), nil
}

// readSet reads MySQL's SET, whose members cannot hold the comma that joins them.
func readSet(_ *Converter, t tree.Tree, _ *Schema, to value.Type) (value.Value, error) {
	v, err := readText(t)
	switch {
	case to.Dims == 0:
		return v, err
	case err != nil || strings.Count(v.Text, ",") > math.MaxUint16:
		return value.Value{}, misfit(to)
	}
	var items []value.Value
	if v.Text != "" {
		for member := range strings.SplitSeq(v.Text, ",") {
			items = append(items, value.Varchar.Of(member))
		}
	}
	return value.OfList(value.Varchar.Type(), items), nil
}

// ValidName reports whether a text can name a column.
func ValidName(name string) bool { return utf8.ValidString(name) && !strings.ContainsRune(name, 0) }
