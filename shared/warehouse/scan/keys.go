package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/retry"
	"pintail/shared/warehouse/sqlgen"
)

// Keyed visits the rows with these keys, in one statement that trusts t to be the table's entry.
// begin is called before each attempt, since a retry visits rows again.
func Keyed(
	ctx context.Context, w *warehouse.Warehouse, t warehouse.Table, keys [][]value.Value, begin func(), each func(Row) error,
) error {
	return w.Do(ctx, func(s warehouse.Session) error {
		join, err := joinKeys(s, t.State.Schema.KeyColumns(), keys)
		if err != nil {
			return err
		}
		begin()
		return read(s.Conn, t.State.Schema.Columns, "NULL", s.Storage(t).Rows()+join, each)
	})
}

// Lookup returns a table's entry, and the rows and tombstones with these keys, from one snapshot.
// Each key has the values of the table's, in order. Unlike a writer, it matches a null to a null.
func Lookup(
	ctx context.Context, w *warehouse.Warehouse, name cdc.TableName, keys [][]value.Value,
) (t warehouse.Table, found []Row, err error) {
	keep := func(deleted bool) func(Row) error {
		return func(row Row) error {
			row.Deleted = deleted
			found = append(found, row)
			return nil
		}
	}
	err = w.Do(ctx, func(s warehouse.Session) error {
		before, err := s.Require(name)
		if err != nil {
			return err
		}
		key := before.State.Schema.KeyColumns()
		join, err := joinKeys(s, key, keys)
		if err != nil {
			return err
		}
		found = nil
		return s.Transact(func() error {
			if t, err = s.Require(name); err != nil {
				return err
			}
			return cmp.Or(
				read(s.Conn, t.State.Schema.Columns, "NULL", s.Storage(t).Rows()+join, keep(false)),
				read(s.Conn, key, "NULL", s.Storage(t).Tombstones()+join, keep(true)))
		})
	})
	return t, found, err
}

// joinKeys stages keys, and returns what follows a table's name to keep the rows that have one of them.
func joinKeys(s warehouse.Session, key []schema.Column, keys [][]value.Value) (string, error) {
	wanted, err := duck.Stage(s.Conn, "lookup", key, keys, func(parts *[]value.Value, row []duck.Cell) { duck.SetKey(row, *parts) })
	conditions := make([]string, len(key))
	for i, c := range key {
		operator := " = " // only with this does DuckDB skip the row groups outside the keys' range
		if slices.ContainsFunc(keys, func(parts []value.Value) bool { return i < len(parts) && parts[i].Presence != value.Present }) {
			operator = " IS NOT DISTINCT FROM "
		}
		conditions[i] = sqlgen.KeyOf("t", c) + operator + sqlgen.KeyOf("s", c)
	}
	return " t SEMI JOIN " + wanted + " s ON " + strings.Join(conditions, " AND "), err
}

// KeysAfter returns up to limit of the keys that pass a filter, in DuckDB's order, starting after one of them, or at the first
// if after is nil. It takes one statement.
func KeysAfter(
	ctx context.Context, w *warehouse.Warehouse, t warehouse.Table, only checksum.Filter, after []value.Value, limit int,
) ([][]value.Value, error) {
	key, where := t.State.Schema.KeyColumns(), strconv.FormatBool(after == nil)
	for i, v := range slices.Backward(after) {
		own := sqlgen.KeyOf("t", key[i])
		if v.Presence != value.Present {
			where = fmt.Sprintf("(%s IS NOT NULL OR %s)", own, where)
			continue
		}
		bound := sqlgen.Blob(v.Text)
		if !key[i].Type.Is(value.Blob) {
			bound = sqlgen.AsKey(sqlgen.FromText("decode("+bound+")", key[i].Type), key[i].Type)
		}
		where = fmt.Sprintf("(%[1]s >= %[2]s AND (%[1]s > %[2]s OR %[3]s))", own, bound, where)
	}
	by := sqlgen.Join(key, ", ", func(c schema.Column) string { return sqlgen.KeyOf("t", c) + " NULLS FIRST" })
	return warehouse.Read(ctx, w, func(s warehouse.Session) (keys [][]value.Value, err error) {
		from := fmt.Sprintf("%s t WHERE %s ORDER BY %s LIMIT %d", s.Storage(t).Rows(), where+only.And(), by, limit)
		err = s.Storage(t).Select(key, from, func(values []value.Value) error {
			keys = append(keys, slices.Clone(values))
			return nil
		})
		return keys, err
	})
}

// PrefixedIdentities returns those identities of a table's documents that are one of these after a prefix, which is
// a regular expression. It takes one statement. A table that was dropped has none.
func PrefixedIdentities(
	ctx context.Context, w *warehouse.Warehouse, name cdc.TableName, prefix string, among []string,
) ([]string, error) {
	const query = "SELECT _skippr_key FROM %s WHERE regexp_matches(_skippr_key, %s) AND regexp_replace(_skippr_key, %[2]s, '')" +
		` IN (SELECT unnest(from_json(?, '["VARCHAR"]')))`
	return warehouse.Read(ctx, w, func(s warehouse.Session) ([]string, error) {
		text := fmt.Sprintf(query, s.Path(name), sqlgen.Literal(prefix)) + sqlgen.Table{Name: name}.Mine("")
		found, err := duck.List[string](s.Query(text, sqlgen.JSON(among)))
		if duck.Classify(err) != retry.Missing {
			return found, err
		}
		tables, failed := s.LookUp(name)
		if failed != nil || tables[0] == nil || !tables[0].Created() || tables[0].Dropped() {
			return nil, failed
		}
		return nil, err
	})
}
