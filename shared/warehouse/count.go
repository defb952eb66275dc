package warehouse

import (
	"context"
	"database/sql"
	"slices"

	"pintail/shared/cdc"
)

// Size is how much a table holds.
type Size struct {
	Rows        int64 `json:"rows"`
	Tombstones  int64 `json:"tombstones"`
	DeadLetters int64 `json:"dead_letters"`
}

// Count returns a table's size.
func (w *Warehouse) Count(ctx context.Context, name cdc.TableName) (Size, error) {
	var size Size
	err := w.do(ctx, func(s *session) error {
		t, err := s.require(ctx, name)
		if err == nil {
			size, err = s.count(ctx, t)
		}
		return err
	})
	return size, err
}

// CountAll is Count for tables whose records have been read. It takes one statement for each TablesPerRun of them.
func (w *Warehouse) CountAll(ctx context.Context, tables []Table) (sizes []Size, err error) {
	for some := range slices.Chunk(tables, TablesPerRun) {
		var counted []Size
		if err := w.do(ctx, func(s *session) (err error) { counted, err = s.countAll(ctx, some); return err }); err != nil {
			return nil, err
		}
		sizes = append(sizes, counted...)
	}
	return sizes, nil
}

func (s *session) count(ctx context.Context, t Table) (Size, error) {
	sizes, err := s.countAll(ctx, []Table{t})
	if err != nil {
		return Size{}, err
	}
	return sizes[0], nil
}

func (s *session) countAll(ctx context.Context, tables []Table) ([]Size, error) {
	type counted struct {
		At               int
		Rows, Tombstones string
	}
	statement := struct {
		DeadLetters string
		Tables      []counted
	}{DeadLetters: s.own("dead_letters")}
	sources, sizes := make([]string, len(tables)), make([]Size, len(tables))
	for i, t := range tables {
		if sources[i] = t.Source; t.Created() {
			statement.Tables = append(statement.Tables, counted{i, s.path(t.Name), s.path(tombstonesOf(t.Name))})
		}
	}
	err := s.query(ctx, func(rows *sql.Rows) error {
		var at, field int
		var count int64
		err := rows.Scan(&at, &field, &count)
		*[]*int64{&sizes[at].Rows, &sizes[at].Tombstones, &sizes[at].DeadLetters}[field] = count
		return err
	}, render("count", statement), jsonText(sources))
	if err != nil {
		return nil, err
	}
	return sizes, nil
}
