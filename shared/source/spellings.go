package source

import (
	"slices"
	"strings"

	"pintail/shared/cdc/value"
)

// A spelling is SQL for one of a column's forms as the copy would print it, with $ for the value. It need not be right for
// every value, but where it gives a stored value's text, that value must be right.

func (postgres) hash() string {
	return "('x' || md5(convert_to($, 'UTF8')))::bit(60)::bigint"
}

func (postgres) spellings(c Column, stored value.Type) []string {
	const (
		finite = "CASE WHEN NOT isfinite($) THEN $::text ELSE "
		// The year's bounds keep 5 BC from being spelt as AD 5.
		iso   = `CASE WHEN $ < '0001-01-01' OR NOT isfinite($) THEN $::text ELSE to_char($, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') END`
		point = " || CASE WHEN $ = trunc($) THEN '.0' ELSE '' END"
	)
	switch kind := c.natural.Kind; {
	case c.natural.Dims > 0:
	case kind == value.Date && stored.IsInteger():
		return []string{finite + "($ - date '1970-01-01')::text END"}
	case kind == value.Timestamp && stored.IsInteger():
		return []string{c.expression, finite + "floor((" + c.expression + ")::numeric * 0.001)::text END"}
	case kind == value.Time && stored.IsInteger():
		return []string{c.expression, "((" + c.expression + ")::bigint / 1000)::text"}
	case kind == value.TimestampTZ && stored.Is(value.Varchar):
		return []string{iso}
	case slices.Contains([]value.Kind{value.Date, value.Time, value.Timestamp, value.TimestampTZ}, kind),
		c.base == "text", c.base == "varchar":
		return []string{"$::text"}
	case kind == value.Float || kind == value.Double:
		return []string{"$::text" + point}
	case kind == value.Decimal && stored.Is(value.Double):
		return []string{"trim_scale($::numeric)::text" + strings.ReplaceAll(point, "$", "$::numeric")}
	case kind == value.Decimal && stored.Varying():
		return []string{"trim_scale($::numeric)::text"}
	case kind == value.Blob && stored.Is(value.Varchar):
		return []string{"translate(encode($, 'base64'), chr(10), '')", c.expression}
	}
	return []string{c.expression}
}

func (mySQL) hash() string { return "CAST(CONV(LEFT(MD5($), 15), 16, 10) AS SIGNED)" }

func (mySQL) spellings(c Column, stored value.Type) []string {
	const (
		clock = "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM DATE_FORMAT($, '%Y-%m-%d %H:%i:%s.%f')))"
		count = "CAST(FLOOR(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', $) * 0.001) AS CHAR)"
	)
	switch kind := c.natural.Kind; {
	case kind == value.Date && stored.IsInteger():
		return []string{"CAST(DATEDIFF($, '1970-01-01') AS CHAR)"}
	case kind == value.Date:
		return []string{myText}
	case kind == value.Timestamp && stored.IsInteger():
		return []string{count, c.expression}
	case kind == value.Timestamp:
		return []string{clock}
	case kind == value.TimestampTZ && stored.Is(value.Varchar):
		return []string{"CONCAT(REPLACE(" + clock + ", ' ', 'T'), 'Z')", "DATE_FORMAT($, '%Y-%m-%dT%H:%i:%s.%fZ')"}
	case kind == value.TimestampTZ:
		return []string{"CONCAT(" + clock + ", '+00')"}
	case kind == value.Boolean, stored.Is(value.Boolean):
		return []string{"ELT($ + 1, 'false', 'true')"}
	case kind == value.Double:
		return []string{"CONCAT($ + 0e0, IF($ = FLOOR($), '.0', ''))"}
	case kind == value.Blob && stored.Is(value.Varchar):
		return []string{"REPLACE(TO_BASE64($), CHAR(10 USING utf8mb4), '')", "LOWER(HEX($))"}
	case kind == value.Blob:
		return []string{"LOWER(HEX($))"}
	case kind == value.Float, kind == value.Geometry:
		return nil
	}
	return []string{c.expression}
}
