package scan

import (
	"context"
	"fmt"

	"pintail/shared/cdc"
	"pintail/shared/table/checksum"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/sqlgen"
)

// The driver holds a whole result in memory, so a page aims at pageBytes of values.
const (
	pageBytes                  = 8 << 20
	firstPageRows, maxPageRows = 256, 1 << 16
)

// Pages calls each for every row of one snapshot of a table that passes a filter, in bounded memory.
func Pages(ctx context.Context, w *warehouse.Warehouse, name cdc.TableName, only checksum.Filter, each func(Row) error) error {
	return once(ctx, w, "; run the command again", each, func(s warehouse.Session, visit func(Row) error) error {
		return s.Transact(func() error {
			t, err := s.Require(name)
			switch {
			case err != nil || !t.Created():
				return err
			case s.Storage(t).HidesRowid():
				return byHash(s, t, only, visit)
			}
			return byRowid(s, t, only, visit)
		})
	})
}

// byRowid goes by ranges, which need no sort and skip the rest of the table.
func byRowid(s warehouse.Session, t warehouse.Table, only checksum.Filter, each func(Row) error) error {
	var left, from, last int64
	passing, oneIn := s.Storage(t).Rows()+" t WHERE true"+only.And(), int64(only.OneIn())
	err := s.Query("SELECT count(*), coalesce(min(rowid), 0), coalesce(max(rowid), -1) FROM "+passing).Scan(&left, &from, &last)
	for span := firstPageRows * oneIn; err == nil && from <= last; {
		var rows, bytes int64
		page := fmt.Sprintf("%s AND t.rowid >= %d AND t.rowid < %d", passing, from, from+span)
		err = read(s.Conn, t.State.Schema.Columns, "NULL", page, func(row Row) error {
			rows++
			for _, field := range row.Fields {
				bytes += int64(len(field.Text)) + 16
			}
			return each(row)
		})
		from, left, span = from+span, left-rows, min(2*span, maxPageRows*oneIn)
		if rows > 0 {
			span = min(span, (1+pageBytes*rows/bytes)*oneIn)
		}
	}
	if err == nil && left != 0 { // a checkpoint may renumber rows
		return fmt.Errorf("%q was compacted during the scan; run the command again", t.Name)
	}
	return err
}

// byHash pages by a hash of the key, at the cost of a pass over the table for each page.
func byHash(s warehouse.Session, t warehouse.Table, only checksum.Filter, each func(Row) error) error {
	size, err := s.Count(t)
	key, pages := sqlgen.List("t.", t.State.Schema.KeyColumns()), 1+size.Rows/maxPageRows/int64(only.OneIn())
	for page := int64(0); err == nil && page < pages; page++ {
		from := fmt.Sprintf("%s t WHERE hash(%s) %% %d = %d%s", s.Storage(t).Rows(), key, pages, page, only.And())
		err = read(s.Conn, t.State.Schema.Columns, "NULL", from, each)
	}
	return err
}
