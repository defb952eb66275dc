package sqlgen

import (
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"time"

	"pintail/shared/cdc/value"
	"pintail/shared/table/schema"
)

// Type returns a type's name in DuckDB.
func Type(t value.Type) string {
	if t.Kind == value.Geometry {
		return "STRUCT(wkb BLOB, srid INTEGER)" + strings.Repeat("[]", int(t.Dims))
	}
	return t.Stored().String()
}

// FromText returns the expression that turns a value.Value's text into type t.
func FromText(text string, t value.Type) string { return castText("CAST", text, t) }

// castText is fromText with a choice of CAST or TRY_CAST.
func castText(cast, text string, t value.Type) string {
	dims := int(t.Dims)
	if cast != "CAST" && (dims > 0 || t.Kind == value.Geometry) {
		text = cast + "(" + text + " AS JSON)"
	}
	if dims > 0 {
		text = fmt.Sprintf(`from_json(%s, '%s"VARCHAR"%s')`, text, strings.Repeat("[", dims), strings.Repeat("]", dims))
	}
	switch t.Kind {
	case value.Geometry:
		text = mapElements(text, t, func(element string) string {
			return "from_json(" + element + `, '{"wkb":"VARCHAR","srid":"INTEGER"}')`
		})
	case value.Interval: // DuckDB prints ten digits of hours in a clock, but reads only nine
		text = mapElements(text, t, func(element string) string {
			return "regexp_replace(" + element + `, '(-?)(\d{10}):(\d\d):([\d.]+)', '\1\2 hours \1\3 minutes \1\4 seconds')`
		})
	}
	return cast + "(" + text + " AS " + Type(t) + ")"
}

// textOf is the inverse of FromText, for a column of a row.
func textOf(row string, c schema.Column) string {
	if c.Type.Is(value.Blob) {
		return row + "." + Quote(c.Name)
	}
	return Printed(row+"."+Quote(c.Name), c.Type)
}

// Texts returns the projection that gives a row's columns as their values' texts.
func Texts(row string, columns []schema.Column) string {
	return Join(columns, ", ", func(c schema.Column) string { return textOf(row, c) })
}

// Printed returns the expression for what value.Value.Printed gives.
func Printed(value string, t value.Type) string {
	if t.Dims > 0 {
		return "CAST(to_json(" + printedElements(value, t) + ") AS VARCHAR)"
	}
	return printedElements(value, t)
}

func printedElements(v string, t value.Type) string {
	return mapElements(v, t, func(element string) string {
		if t.Kind == value.Geometry {
			element = "to_json(CAST(" + element + " AS STRUCT(wkb VARCHAR, srid INTEGER)))"
		}
		if t.Varying() && t.Stored().Scale() > 0 {
			return "regexp_replace(CAST(" + element + ` AS VARCHAR), '\.?0+$', '')`
		}
		return "CAST(" + element + " AS VARCHAR)"
	})
}

// mapElements applies an expression to a scalar, or to each innermost element of a list.
func mapElements(value string, t value.Type, scalar func(string) string) string {
	if t.Dims == 0 {
		return scalar(value)
	}
	element := fmt.Sprintf("_skippr_element%d", t.Dims)
	return fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, element, mapElements(element, t.Element(), scalar))
}

// Converted returns the expression that does to stored values what value.Fit does to new ones.
// Unless to is wider, that is so only for the values that fit it, and others may become null.
func Converted(v string, from, to value.Type) string {
	switch {
	case to.Is(value.Unknown), from.Kind == value.Unknown && (from.Dims == 0 || !to.Is(value.Varchar) && to.Dims != from.Dims):
		return "NULL"
	case value.Widen(from, to) != to:
		return castText("TRY_CAST", Printed(v, from), to) // an ALTER converts deleted rows too
	case to.Is(value.Varchar):
		return Printed(v, from)
	case to.Kind == value.Varchar:
		return printedElements(v, from)
	default:
		return "CAST(" + v + " AS " + Type(to) + ")"
	}
}

// Carrier is what a type is staged as. All but the plainest travel as text,
// so that none depends on what Parquet or the driver can carry.
func Carrier(t value.Type) value.Kind {
	switch {
	case t.Is(value.Blob), t.Is(value.Boolean):
		return t.Kind
	case t.IsInteger():
		return value.BigInt
	default:
		return value.Varchar
	}
}

// Carried returns a value as its Carrier, for a statement's argument.
func Carried(v value.Value) driver.Value {
	if v.Presence != value.Present {
		return nil
	}
	switch Carrier(v.Type) {
	case value.Blob:
		return []byte(v.Text)
	case value.Boolean:
		return v.Text == "true"
	case value.BigInt:
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return n
		}
		return v.Text // which its cast refuses
	default:
		return v.Text
	}
}

// Time is Carried for a TIMESTAMPTZ. An unknown time is null.
func Time(t time.Time) driver.Value {
	value, err := value.OfInstant(value.TimestampTZ, t.Truncate(time.Microsecond))
	if err != nil || t.IsZero() {
		return nil
	}
	return value.Text
}
