package source

import (
	"database/sql"
	"iter"
	"strconv"
	"time"

	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/table/schema"
)

// target takes a source column's values to the copy's column, as the decoder takes Debezium's.
type target struct {
	Column
	// to is the type before any hashing, and Unknown where a digest hides it.
	to       value.Type
	declared bool
	// schemas says that the table's records have them, or that it has had none.
	schemas bool
	digest  func(value.Value) value.Value // nil unless the column is hashed
}

// newTarget takes a column that the copy lacks for one that is null in every row.
func newTarget(c Column, held schema.State, settings config.Table) target {
	t := target{Column: c, to: c.natural, schemas: held.HasSchemas()}
	if at := held.Column(c.Name); at >= 0 {
		t.to, t.declared = held.Columns[at].Type, held.Columns[at].Declared
	}
	if settings.Hashes(c.Name) {
		t.to, t.declared = settings.Columns[c.Name]
		t.digest = settings.Digest
	}
	return t
}

// candidates yields, by form, what the copy may rightly hold for a text.
func (t *target) candidates(text sql.NullString) iter.Seq2[int, value.Value] {
	return func(yield func(int, value.Value) bool) {
		for i := 0; text.Valid && i < len(t.forms); i++ {
			if v, ok := t.candidate(i, text.String); ok && !yield(i, v) {
				return
			}
		}
	}
}

func (t *target) candidate(form int, text string) (value.Value, bool) {
	v, ok := t.forms[form](text)
	if ok && (t.digest == nil || t.declared) {
		v, ok = t.fit(v, form == 0)
	}
	if ok && t.digest != nil {
		v = t.digest(v)
	}
	return v, ok
}

// fit converts a form to the column's type. The value itself may always be converted. Any other form must be of a type
// that could have made the column, unless that is declared.
// Otherwise a wrong value could match by way of a form that was never sent.
func (t *target) fit(v value.Value, itself bool) (value.Value, bool) {
	instant, counts := countedInstants[t.to]
	if counts && t.declared && v.Type.IsInteger() {
		n, err := strconv.ParseInt(v.Text, 10, 64)
		fitted, misfit := value.OfInstant(t.to.Kind, instant(n))
		return fitted, err == nil && misfit == nil
	}
	if !itself && !t.declared && v.Presence == value.Present && value.Widen(v.Type, t.to) != t.to && v.Type.Kind != t.to.Kind {
		return v, false
	}
	fitted, err := value.Fit(v, t.to)
	return fitted, err == nil
}

// countedInstants says what an integer means in a column that is declared as a date or a timestamp.
var countedInstants = map[value.Type]func(int64) time.Time{
	value.Date.Type():        func(days int64) time.Time { return time.Unix(days*secondsPerDay, 0) },
	value.TimestampMS.Type(): time.UnixMilli,
	value.Timestamp.Type():   time.UnixMicro,
	value.TimestampTZ.Type(): time.UnixMicro,
	value.TimestampNS.Type(): func(nanos int64) time.Time { return time.Unix(0, nanos) },
}

// expected returns the likeliest candidate. A value that the column cannot hold equals nothing stored.
func (t *target) expected(text sql.NullString) value.Value {
	if !text.Valid {
		return value.Value{}
	}
	if v, ok := t.candidate(t.usual, text.String); ok {
		return v
	}
	for _, v := range t.candidates(text) {
		return v
	}
	if t.digest != nil { // reports print keys, so the source's own text must not be returned
		return t.digest(value.Varchar.Of(text.String))
	}
	return value.Unknown.Of(text.String)
}

// own returns a text in the source's own type, or null if it is hashed.
func (t *target) own(text sql.NullString) value.Value {
	v, ok := t.forms[0](text.String)
	switch {
	case !ok || !text.Valid || t.digest != nil:
		return value.Value{}
	case t.searchable == value.Decimal && v.Type.Is(value.Varchar): // a column that outgrew DECIMAL keeps the scale that it had
		return value.NarrowestDecimal(v.Text)
	}
	return v
}
