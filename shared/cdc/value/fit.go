package value

import (
	"fmt"
	"strings"

	"github.com/go-faster/jx"
	"github.com/google/uuid"
)

// Fit returns v as a value of type to, or an error if that would lose anything. It also parses:
// a VARCHAR that spells a number, an ISO 8601 date or time, a UUID or JSON fits those types.
// The error never holds the value, which may be one that the user masks.
func Fit(v Value, to Type) (Value, error) {
	if v.Type.Varying() {
		v.Text = v.Plain()
	}
	switch {
	case v.Type == to:
		return v, nil
	case v.Presence != Present:
		return Value{Type: to, Presence: v.Presence}, nil
	case to.Is(Varchar):
		return to.Of(v.Printed()), nil
	case to.Is(JSON) && !v.Type.Is(Varchar):
		var w jx.Writer
		v.WriteJSON(&w)
		return to.Of(string(w.Buf)), nil
	case to.Dims > 0 && v.Type.Dims > 0:
		return fitList(v, to)
	case to.Dims > 0 || v.Type.Dims > 0 || v.Type.Kind == Blob:
		return Value{}, misfit(to)
	}
	if fitted, ok := fitScalar(v, to); ok {
		return fitted, nil
	}
	return Value{}, misfit(to)
}

func fitList(v Value, to Type) (Value, error) {
	items, err := v.Items()
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = Fit(items[i], to.Element())
	}
	if err != nil {
		return Value{}, err
	}
	return OfList(to.Element(), items), nil
}

func fitScalar(v Value, to Type) (Value, bool) {
	switch to.Kind {
	case Boolean:
		yes := v.Text == "true" || v.Text == "1"
		return OfBool(yes), yes || v.Text == "false" || v.Text == "0"
	case TinyInt, SmallInt, Integer, SafeInt, BigInt, HugeInt, UBigInt:
		return fitInteger(v.Text, to)
	case Decimal:
		return fitDecimal(v.Text, to)
	case Float, Double:
		return fitFloat(v, to)
	case Date, TimestampMS, Timestamp, TimestampNS, TimestampTZ:
		return fitInstant(v.Text, to.Kind)
	case Time, TimeNS, TimeTZ:
		return fitClock(v.Text, to.Kind)
	case UUID:
		id, err := uuid.Parse(v.Text)
		return to.Of(id.String()), err == nil
	case Bit:
		return to.Of(v.Text), v.Text != "" && strings.Trim(v.Text, "01") == ""
	case Blob:
		return to.Of(v.Text), v.Type.Kind == Varchar
	case JSON:
		return to.Of(v.Text), ValidJSON(v.Text)
	default:
		return Value{}, false
	}
}

func misfit(to Type) error { return fmt.Errorf("the value does not fit %s exactly", to) }

// ValidJSON reports whether DuckDB takes text as JSON. Unlike the JSON grammar, it refuses
// an escaped surrogate that has no partner.
func ValidJSON(text string) bool {
	if !jx.Valid([]byte(text)) {
		return false
	}
	for wantLow := false; ; {
		plain, rest, found := strings.Cut(text, `\`)
		if !found || wantLow && (plain != "" || rest[0] != 'u') {
			return !wantLow
		}
		text = rest[1:]
		if rest[0] != 'u' {
			continue
		}
		lead := strings.ToLower(text[:2])
		if low := lead >= "dc" && lead <= "df"; low != wantLow {
			return false
		}
		wantLow, text = lead >= "d8" && lead <= "db", text[4:]
	}
}
