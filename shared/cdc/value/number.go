package value

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// OfDouble returns a DOUBLE.
func OfDouble(f float64) Value { return Double.Of(floatText(f, 64)) }

// OfFloat returns a FLOAT.
func OfFloat(f float32) Value { return Float.Of(floatText(float64(f), 32)) }

func floatText(f float64, bits int) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return "nan"
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size >= 1e16 || size != 0 && float32(size) < 1e-4 || bits == 64 && size != 0 && size < 1e-4:
		return strconv.FormatFloat(f, 'e', -1, bits)
	}
	text := strconv.FormatFloat(f, 'f', -1, bits)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

// DecimalText writes the integer digits, which may have a minus sign, with scale of them after the point.
// The caller bounds scale, since it sets the length. Fit turns the text into a DECIMAL.
func DecimalText(digits string, scale int) string {
	sign := ""
	if rest, negative := strings.CutPrefix(digits, "-"); negative {
		sign, digits = "-", rest
	}
	switch {
	case scale <= 0 && digits == "0":
		return digits
	case scale <= 0:
		return sign + digits + strings.Repeat("0", -scale)
	case len(digits) <= scale:
		digits = strings.Repeat("0", scale-len(digits)+1) + digits
	}
	point := len(digits) - scale
	return sign + digits[:point] + "." + digits[point:]
}

// NarrowestDecimal returns DecimalText's text in the narrowest DECIMAL that holds it with its scale, or as VARCHAR if none does.
// It has a digit before the point, even for 0.5, which keeps the text the same when the column widens.
func NarrowestDecimal(text string) Value {
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return DecimalType(len(whole)+len(fraction), len(fraction)).Of(text)
}

// Varying returns a decimal as one whose scale is its own, and any other value as it is. Its text stays, since digests
// are made from that.
func (v Value) Varying() Value {
	if v.Type.Is(Decimal) {
		v.Type = NarrowestDecimal(v.Plain()).Type.varying(true)
	}
	return v
}

// numberSyntax bounds the exponent, so that no text can ask for a huge allocation.
var numberSyntax = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?$`)

// splitNumber returns a number's sign and its digits on each side of the point, without padding zeros.
func splitNumber(text string) (sign, whole, fraction string, ok bool) {
	if strings.ContainsAny(text, "eE") {
		exact, valid := exactNumber(text)
		if !valid {
			return "", "", "", false
		}
		places, _ := exact.FloatPrec()
		text = exact.FloatString(places)
	}
	if rest, negative := strings.CutPrefix(text, "-"); negative {
		sign, text = "-", rest
	} else {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ = strings.Cut(text, ".")
	if len(whole)+len(fraction) == 0 || !allDigits(whole) || !allDigits(fraction) {
		return "", "", "", false
	}
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	if whole == "" && fraction == "" {
		sign = ""
	}
	return sign, whole, fraction, true
}

// Plain returns a number's text without the padding that its type adds, and any other value's as it is.
func (v Value) Plain() string {
	sign, whole, fraction, ok := splitNumber(v.Text)
	if !ok || v.Type.Kind < TinyInt || v.Type.Kind > Double {
		return v.Text
	}
	return sign + strings.TrimSuffix(max(whole, "0")+"."+fraction, ".")
}

func allDigits(text string) bool {
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}

func exactNumber(text string) (*big.Rat, bool) {
	if len(text) > 1000 || !numberSyntax.MatchString(text) {
		return nil, false
	}
	return new(big.Rat).SetString(text)
}

func fitDecimal(text string, to Type) (Value, bool) {
	sign, whole, fraction, ok := splitNumber(text)
	if !ok || len(whole) > to.wholeDigits() || len(fraction) > to.Scale() {
		return Value{}, false
	}
	if whole == "" && to.wholeDigits() > 0 {
		whole = "0"
	}
	if to.Scale() == 0 || to.Varying() && fraction == "" {
		return to.Of(sign + whole), true
	}
	if !to.Varying() {
		fraction += strings.Repeat("0", to.Scale()-len(fraction))
	}
	return to.Of(sign + whole + "." + fraction), true
}

// integerBits is each integer kind's width, without the sign.
var integerBits = map[Kind]int{TinyInt: 7, SmallInt: 15, Integer: 31, SafeInt: 54, BigInt: 63, UBigInt: 64, HugeInt: 127}

func fitInteger(text string, to Type) (Value, bool) {
	sign, whole, fraction, ok := splitNumber(text)
	if !ok || fraction != "" || len(whole) > to.wholeDigits() || sign != "" && to.Kind == UBigInt {
		return Value{}, false
	}
	if whole == "" {
		whole = "0"
	}
	if len(whole) == to.wholeDigits() {
		n, _ := new(big.Int).SetString(sign+whole, 10)
		if sign != "" {
			n.Not(n)
		}
		ok = n.BitLen() <= integerBits[to.Kind]
	}
	return to.Of(sign + whole), ok
}

// fitFloat accepts a number that the float holds exactly or prints back unchanged.
func fitFloat(v Value, to Type) (Value, bool) {
	bits := 64
	if to.Kind == Float || v.Type.Kind == Float {
		bits = 32
	}
	f, err := strconv.ParseFloat(v.Text, bits)
	if err != nil {
		return Value{}, false
	}
	fitted := OfDouble(f)
	if to.Kind == Float {
		fitted = OfFloat(float32(f))
	}
	if v.Type.Kind == Float || fitted.Text == v.Text || math.IsNaN(f) || math.IsInf(f, 0) {
		return fitted, true
	}
	want, ok := exactNumber(v.Text)
	printed, _ := exactNumber(fitted.Text)
	return fitted, ok && (want.Cmp(printed) == 0 || want.Cmp(new(big.Rat).SetFloat64(f)) == 0 || OfDouble(f).Text == v.Text)
}
