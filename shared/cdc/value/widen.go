package value

// integerDigits is how many decimal digits each integer kind can need.
var integerDigits = map[Kind]int{TinyInt: 3, SmallInt: 5, Integer: 10, SafeInt: 19, BigInt: 19, UBigInt: 20, HugeInt: 39}

// widenings lists, narrower kind first, the pairs that share an exact type with no parameters.
var widenings = map[[2]Kind]Kind{
	{TinyInt, Float}: Float, {SmallInt, Float}: Float, {Integer, Float}: Double, {SafeInt, Float}: Double,
	{TinyInt, Double}: Double, {SmallInt, Double}: Double, {Integer, Double}: Double, {SafeInt, Double}: Double,
	{Float, Double}: Double, {HugeInt, UBigInt}: HugeInt, {Time, TimeNS}: TimeNS,
	{Date, TimestampMS}: TimestampMS, {Date, Timestamp}: Timestamp, {TimestampMS, Timestamp}: Timestamp,
}

// Widen returns the narrowest type that holds every value of a and of b exactly, at worst VARCHAR.
// It is commutative and associative, so the order in which types arrive cannot matter.
func Widen(a, b Type) Type {
	if a.Kind > b.Kind || a.Kind == b.Kind && a.Dims > b.Dims {
		a, b = b, a
	}
	switch {
	case a == b, a.Kind == Unknown && a.Dims <= b.Dims:
		return b
	case a.Dims != b.Dims:
		return Varchar.Type()
	}
	wide := widenScalars(a, b)
	wide.Dims = a.Dims
	return wide
}

func widenScalars(a, b Type) Type {
	if kind, ok := widenings[[2]Kind{a.Kind, b.Kind}]; ok {
		return kind.Type()
	}
	switch {
	case a.Kind < TinyInt || b.Kind > Decimal:
		return Varchar.Type()
	case b.Kind <= HugeInt:
		return b
	}
	scale := max(a.Scale(), b.Scale())
	wide := DecimalType(max(a.wholeDigits(), b.wholeDigits())+scale, scale)
	return wide.varying(wide.Kind == Decimal && (a.Varying() || b.Varying()))
}

func (t Type) wholeDigits() int {
	if t.Kind == Decimal {
		return t.Precision() - t.Scale()
	}
	return integerDigits[t.Kind]
}
