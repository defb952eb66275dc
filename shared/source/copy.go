package source

import (
	"slices"
	"strings"

	"pintail/shared/cdc/value"
)

// Copy returns the value to store for a row's ith field. ok is false if it is not known which form the connector gives it.
func (r Row) Copy(i int) (v value.Value, ok bool) {
	t, v := &r.targets[i], r.Fields[i].Value
	switch {
	case v.Presence != value.Present:
		return v, true
	case t.digest != nil:
		return v, t.seen || t.isPlain()
	case t.declared, t.seen && !v.Type.Is(value.Unknown):
		return v, !v.Type.Is(value.Unknown)
	case !t.schemas && !t.isPlain():
		return v, false
	}
	if itself, fits := t.candidate(0, r.texts[i].String); fits {
		return itself, true
	}
	// The column has to widen.
	own := t.own(r.texts[i])
	if t.natural.Varying() {
		own = own.Varying()
	}
	fitted, err := value.Fit(own, t.natural)
	if err != nil {
		return own, own.Presence == value.Present
	}
	return fitted, true
}

// LooksMasked reports whether a stored value may be what one of Debezium's masks makes of the ith field:
// asterisks, a digest, or its start.
func (r Row) LooksMasked(i int, stored value.Value) bool {
	own := r.Fields[i].Value
	if stored.Presence != value.Present || !stored.Type.Is(value.Varchar) || r.targets[i].digest != nil {
		return false
	}
	const shortestDigest = 8
	isDigest := func(text string) bool {
		return len(text) >= shortestDigest && strings.Trim(text, "0123456789abcdef") == ""
	}
	return strings.Trim(stored.Text, "*") == "" || strings.HasPrefix(own.Text, stored.Text) ||
		isDigest(stored.Text) && !isDigest(own.Text)
}

// IsBlank reports whether a value is null, or one that a transform leaves in place of any other.
func IsBlank(v value.Value) bool {
	return v.Presence != value.Present || strings.Trim(v.Text, "0.") == "" || slices.Contains([]string{"false", "[]", "{}"}, v.Text)
}
