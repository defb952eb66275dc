package source

import (
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"pintail/shared/cdc/value"
)

type postgres struct{}

// With row_security off, a policy that would hide rows is an error, rather than rows for a repair to remove.
func (postgres) setup(limit time.Duration) string {
	return fmt.Sprintf(`SELECT set_config('TimeZone', 'UTC', true), set_config('DateStyle', 'ISO', true),
		set_config('client_encoding', 'UTF8', true), set_config('extra_float_digits', '3', true),
		set_config('row_security', 'off', true), set_config('statement_timeout', '%d', true)`, limit.Milliseconds())
}

func (postgres) quote(name string) string { return pgx.Identifier{name}.Sanitize() }

const (
	// postgresColumns follows each column's type through domains and arrays to its base.
	postgresColumns = `WITH RECURSIVE typed AS (
		SELECT a.attnum, a.attname, format_type(a.atttypid, a.atttypmod) AS declared, a.atttypid AS type,
			a.atttypmod AS modifier, 0 AS dims, NOT a.attnotnull AS nullable,
			(SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum) AS fallback
		FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1 AND c.relname = $2 AND a.attnum > 0 AND NOT a.attisdropped
	UNION ALL
		SELECT attnum, attname, declared, CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,
			greatest(modifier, t.typtypmod), dims + (t.typtype <> 'd')::int, nullable, fallback
		FROM typed JOIN pg_type t ON t.oid = type WHERE t.typtype = 'd' OR t.typcategory = 'A')
	SELECT attname::text, declared, CASE t.typtype WHEN 'e' THEN 'text' ELSE t.typname::text END, modifier, dims, nullable, fallback
	FROM typed JOIN pg_type t ON t.oid = type WHERE t.typtype <> 'd' AND t.typcategory <> 'A' ORDER BY attnum`

	postgresTable = `(SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = $1 AND c.relname = $2)`

	postgresKind = `SELECT current_database()::text, count(*) = 0, coalesce(bool_or(relkind = 'p'), false),
		coalesce(bool_or(relispartition), false) FROM pg_class WHERE oid = ` + postgresTable

	postgresIndexes = `SELECT indexrelid::text, attname::text
		FROM pg_index, unnest(indkey::int2[]) WITH ORDINALITY AS part(number, place), pg_attribute
		WHERE indrelid = ` + postgresTable + ` AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
			AND place <= indnkeyatts AND attrelid = indrelid AND attnum = number
		ORDER BY indisprimary DESC, indexrelid, place`
)

// A user sees every table in the catalog, whatever its grants, so one that is not there is gone.
func (postgres) catalog(ctx context.Context, tx *sql.Tx, schema, table string) (c Catalog, err error) {
	addColumn := func(rows *sql.Rows) error {
		var column Column
		var modifier, dims int
		err := rows.Scan(&column.Name, &column.TypeName, &column.base, &modifier, &dims, &column.Nullable, &column.Default)
		base := column.base
		column.family, column.natural = postgresFamily(base, modifier), postgresNatural(base, modifier)
		if dims > 0 && column.forms != nil {
			column.family, column.natural = postgresArray(column.family), postgresList(column.natural)
			column.structured = column.structured || base == "numeric" && modifier < 0
		}
		c.Columns = append(c.Columns, column)
		return err
	}
	err = tx.QueryRowContext(ctx, postgresKind, schema, table).Scan(&c.Database, &c.Gone, &c.Partitioned, &c.Partition)
	if err == nil {
		err = eachRow(ctx, tx, addColumn, postgresColumns, schema, table)
	}
	if err == nil {
		c.Unique, err = readIndexes(ctx, tx, postgresIndexes, schema, table)
	}
	return c, err
}

func (postgres) place(Column) string { return "$::text" }

func (postgres) operand(c Column, text string, args []any) (string, []any) {
	return fmt.Sprintf("$%d::text::%s", len(args)+1, c.TypeName), append(args, text)
}

const (
	pgText = "CASE WHEN $ IS NOT NULL THEN format('%s', $) END" // unlike a cast, it keeps a char's padding
	// Whole seconds and their fraction are apart because, before PostgreSQL 14, extract gives a double.
	pgInstant = "CASE WHEN isfinite($) THEN (extract(epoch FROM date_trunc('second', $::timestamp))::numeric * 1000000" +
		" + extract(microseconds FROM $::timestamp)::bigint % 1000000)::numeric(30)::text ELSE $::text END"
	pgInterval = "(extract(year FROM $) * 12 + extract(month FROM $))::bigint || ' ' || extract(day FROM $)::bigint || ' ' ||" +
		" (extract(hour FROM $)::bigint * 3600000000 + extract(minute FROM $)::bigint * 60000000" +
		" + extract(microseconds FROM $)::bigint)"
)

func postgresFamily(base string, modifier int) family {
	switch base {
	case "bool":
		return keyed(value.Boolean, "$::text", as(value.Boolean))
	case "int2", "int4", "int8", "oid":
		return keyed(value.Decimal, "$::text", as(value.BigInt))
	case "float4":
		return read("$::text", float, after(floatDigits, jsonNumber))
	case "float8":
		return read("$::text", double, jsonNumber)
	case "numeric", "money":
		return keyed(value.Decimal, "$::numeric::text", decimalForms...)
	case "text", "varchar", "bpchar", "name", "citext", "xml", "ltree", "tsvector", "inet", "cidr", "macaddr", "macaddr8",
		"int4range", "int8range", "numrange", "daterange", "tsrange":
		return keyed(value.Varchar, pgText, as(value.Varchar))
	case "uuid":
		return keyed(value.UUID, "$::text", as(value.UUID))
	case "bytea":
		return keyed(value.Blob, "encode($, 'hex')", after(unhex, as(value.Blob)), after(unhex, inBase64), as(value.Varchar))
	case "json", "jsonb":
		return read("$::text", jsonForms...)
	case "hstore":
		return read("to_json($)::text", after(compactJSON, as(value.JSON)), as(value.JSON))
	case "bit", "varbit":
		if modifier == 1 {
			return read("$::text", parsed(value.Boolean.Type()))
		}
		return read("$::text", bitForms(max(modifier, 0))...)
	case "date":
		return keyed(value.Date, pgInstant, dateForms...)
	case "timestamp":
		return keyed(value.Timestamp, pgInstant, timestampForms...)
	case "timestamptz":
		return keyed(value.TimestampTZ, pgInstant, zonedForms...)
	case "time":
		return keyed(value.Time, "(extract(epoch FROM $) * 1000000)::bigint::text", timeForms...)
	case "timetz":
		return read("$::text", zonedTimeForms...)
	case "interval":
		return read(pgInterval, intervalForms...)
	case "geometry", "geography":
		return family{expression: "$::text", forms: geometryForms(splitEWKB), structured: true}
	}
	return family{}
}

func postgresArray(element family) family {
	each := strings.ReplaceAll(element.expression, "$", "element")
	return family{
		expression: "CASE WHEN $ IS NOT NULL THEN array_to_json(ARRAY(SELECT " + each +
			" FROM unnest(t.$) AS elements(element)))::text END",
		forms:      listForms(element.forms),
		structured: element.structured,
	}
}

func unhex(text string) string {
	raw, _ := hex.DecodeString(text) // the server wrote it
	return string(raw)
}

// splitEWKB reads PostGIS's hex, in which a flag in the type says that a reference system follows.
func splitEWKB(text string) (wkb []byte, srid int32, ok bool) {
	const hasSRID = 0x20000000
	wkb = []byte(unhex(text))
	if len(wkb) < 9 {
		return nil, 0, false
	}
	var order binary.ByteOrder = binary.BigEndian
	if wkb[0] == 1 {
		order = binary.LittleEndian
	}
	if order.Uint32(wkb[1:])&hasSRID != 0 {
		srid = int32(order.Uint32(wkb[5:]))
	}
	return wkb, srid, true
}

func (p postgres) among(key []Column, keys [][]value.Value) (string, []any) {
	names, casts := make([]string, len(key)), make([]string, len(key))
	for i, c := range key {
		names[i], casts[i] = "t."+p.quote(c.Name), fmt.Sprintf("(wanted.parts->>%d)::%s", i, c.TypeName)
	}
	texts := make([][]string, len(keys))
	for i, parts := range keys {
		for _, part := range parts {
			if part.Type.Is(value.Blob) {
				part.Text = `\x` + hex.EncodeToString([]byte(part.Text))
			}
			texts[i] = append(texts[i], part.Text)
		}
	}
	list, _ := json.Marshal(texts) // strings always encode
	return "(" + strings.Join(names, ", ") + ") IN (SELECT " + strings.Join(casts, ", ") +
		" FROM json_array_elements($1::json) AS wanted(parts))", []any{string(list)}
}

// refusedValue knows the classes of data exceptions and of a domain's violated constraints.
func (postgres) refusedValue(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (strings.HasPrefix(refusal.Code, "22") || strings.HasPrefix(refusal.Code, "23"))
}
