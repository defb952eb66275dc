package datatype

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"pintail/shared/cdc/value"
	"pintail/shared/debezium/tree"
)

// PostgreSQL's numeric is the widest that any source has.
const (
	minScale, maxScale = -131072, 16383
	maxUnscaledBytes   = 64 << 10
)

var (
	errNotBase64 = errors.New(
		"the value is not base64; check the column's declared type and `decimal_handling` against the connector, then redrive")
	errHugeDecimal = errors.New("the decimal has more digits than any database holds; check what produced the record")
)

func readFixedScale(c *Converter, t tree.Tree, s *Schema, to value.Type) (value.Value, error) {
	if s.sendsDigits() {
		return readDigits(t, signedScale(s.Scale) < 0, to)
	}
	return c.readDecimal(t, s.Scale, to)
}

func readVariableScale(c *Converter, t tree.Tree, s *Schema, to value.Type) (value.Value, error) {
	if !s.sendsDigits() {
		return c.readVariableDecimal(t, to)
	}
	v, err := readDigits(t, true, to)
	if to.Kind == value.Unknown {
		v = v.Varying()
	}
	return v, err
}

// readDecimal reads a decimal's unscaled bytes, or the number that decimal.format=NUMERIC sends.
func (c *Converter) readDecimal(t tree.Tree, scale int, to value.Type) (value.Value, error) {
	if t.IsNumber() {
		return c.readNumericDecimal(t.Text(), scale)
	}
	raw, ok := t.Bytes()
	if !ok || raw == "" {
		return value.Value{}, errNotBase64
	}
	digits, err := UnscaledDigits(raw)
	if err != nil || scale < minScale || scale > maxScale {
		return value.Value{}, errHugeDecimal
	}
	text := value.DecimalText(digits, scale)
	if to.Is(value.Decimal) && scale == to.Scale() && to.Scale() < to.Precision() &&
		len(strings.TrimPrefix(digits, "-")) <= to.Precision() {
		return to.Of(text), nil
	}
	return decimalValue(text, to), c.spend(len(text))
}

// readNumericDecimal writes out the exponent that Java gives to very small and very large decimals.
func (c *Converter) readNumericDecimal(text string, scale int) (value.Value, error) {
	mantissa, exponent, found := strings.Cut(strings.ToUpper(text), "E")
	if !found {
		exponent = "0"
	}
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(mantissa, "-"), ".")
	shift, err := strconv.ParseInt(exponent, 10, 32)
	own := len(fraction) - int(shift)
	scale = max(scale, own)
	if err != nil || own < minScale || scale > maxScale {
		return value.Value{}, errHugeDecimal
	}
	digits := strings.TrimLeft(whole+fraction+strings.Repeat("0", scale-own), "0")
	if digits == "" {
		digits = "0"
	} else if text[0] == '-' {
		digits = "-" + digits
	}
	text = value.DecimalText(digits, scale)
	return value.Varchar.Of(text), c.spend(len(text))
}

// decimalValue returns a number's text as a value that value.Fit takes to type to.
func decimalValue(text string, to value.Type) value.Value {
	if to.Is(value.JSON) {
		return to.Of(text)
	}
	return value.Varchar.Of(text)
}

// UnscaledDigits prints a big-endian two's complement integer.
func UnscaledDigits(raw string) (string, error) {
	if len(raw) > maxUnscaledBytes {
		return "", errHugeDecimal
	}
	if len(raw) <= 8 {
		n := int64(int8(raw[0]))
		for i := 1; i < len(raw); i++ {
			n = n<<8 | int64(raw[i])
		}
		return strconv.FormatInt(n, 10), nil
	}
	n := new(big.Int).SetBytes([]byte(raw))
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return n.String(), nil
}

// isVariableDecimal recognises the struct without its schema. A map of strings has no numeric scale.
func isVariableDecimal(t tree.Tree) bool {
	return len(t) == 3 && t.Get("scale").IsNumber() && t.Get("value").IsString()
}

func (c *Converter) readVariableDecimal(t tree.Tree, to value.Type) (value.Value, error) {
	digits, scale := t, int64(0) // Protobuf's decimals are numbers
	if !t.IsNumber() {
		var ok bool
		scale, ok = t.Get("scale").Integer()
		if !ok {
			return value.Value{}, errMismatch
		}
		digits = t.Get("value")
	}
	v, err := c.readDecimal(digits, int(scale), to)
	if err != nil || to.Kind != value.Unknown {
		return v, err
	}
	return value.NarrowestDecimal(v.Text).Varying(), nil
}

// readNumber reads a number that is no int64 and has no schema, as a DOUBLE only if that loses nothing.
func readNumber(t tree.Tree, to value.Type) value.Value {
	text := t.Text()
	switch {
	case t.Kind() == tree.Float:
	case to.Kind != value.Unknown:
		return decimalValue(text, to)
	case !strings.ContainsAny(text, ".eE"):
		if v, err := value.Fit(value.Varchar.Of(text), value.HugeInt.Type()); err == nil {
			return v
		}
		return value.Varchar.Of(text)
	}
	if v, ok := exactFloat(t, value.Double); ok {
		return v
	}
	return value.Varchar.Of(text)
}

// isPrintedDouble reports whether a JSON number is already as DuckDB prints a DOUBLE, which spares
// parsing and printing it. Up to 15 digits always survive a double unchanged.
func isPrintedDouble(t tree.Tree) bool {
	text, point := t.Text(), 0
	if t[0].Kind != tree.Number || len(text) > 16 {
		return false
	}
	for i := range len(text) {
		if text[i] == '.' {
			point = i
		} else if text[i] > '9' {
			return false
		}
	}
	return point > 0 && (text[len(text)-1] != '0' || point == len(text)-2) && !strings.HasPrefix(text[point-1:], "0.000")
}

// exactFloat reads t as a Float or Double if its digits are ones that such a float prints.
// They need not be the fewest: Java prints the smallest double as 4.9E-324.
func exactFloat(t tree.Tree, kind value.Kind) (value.Value, bool) {
	bits, safeDigits, mostDigits := 64, 15, 17
	if kind == value.Float {
		bits, safeDigits, mostDigits = 32, 6, 9
	}
	f, ok := t.Float(bits)
	v := value.OfDouble(f)
	if kind == value.Float {
		v, ok = value.OfFloat(float32(f)), ok && (float64(float32(f)) == f || math.IsNaN(f))
	}
	text := ""
	if t.IsNumber() {
		text = t.Text()
	}
	if !ok || text == v.Text || len(text) <= safeDigits && !strings.ContainsAny(text, "eE") {
		return v, ok
	}
	digits := significantDigits(text)
	return v, digits == significantDigits(v.Text) ||
		len(digits) <= mostDigits && digits == significantDigits(strconv.FormatFloat(f, 'e', len(digits)-1, bits))
}

func significantDigits(number string) string {
	if i := strings.IndexAny(number, "eE"); i >= 0 {
		number = number[:i]
	}
	return strings.Trim(strings.Replace(number, ".", "", 1), "-0")
}

// unboundedBits is the length that Debezium gives to a bit string that has no limit.
const unboundedBits = math.MaxInt32

func readBitString(c *Converter, t tree.Tree, s *Schema, _ value.Type) (value.Value, error) {
	return c.readBits(t, s.Length)
}

// readBits reads little-endian bytes, which leave out leading zeros, as length bits or else as few as hold them.
func (c *Converter) readBits(t tree.Tree, length int) (value.Value, error) {
	if t.Kind() == tree.Bool {
		if t.Text() == "true" {
			return value.Bit.Of("1"), nil
		}
		return value.Bit.Of("0"), nil
	}
	raw, ok := t.Bytes()
	if !ok {
		return value.Value{}, errNotBase64
	}
	if err := c.spend(max(length, 8*len(raw))); err != nil {
		return value.Value{}, err
	}
	bigEndian := []byte(raw)
	slices.Reverse(bigEndian)
	text := new(big.Int).SetBytes(bigEndian).Text(2)
	return value.Bit.Of(strings.Repeat("0", max(0, length-len(text))) + text), nil
}
