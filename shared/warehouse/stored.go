package warehouse

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"slices"

	"pintail/shared/cdc"
)

// movedColumn is staged for cdc.Wanted.Moved.
const movedColumn = cdc.Prefix + "_moved"

func (s *session) stageWanted(ctx context.Context, name string, state cdc.State, wanted []cdc.Wanted) (string, error) {
	columns := append(state.ColumnsOf(state.Key), bookkeeping(movedColumn, cdc.Boolean))
	return s.stage(ctx, name, columns, func(yield func([]driver.Value) bool) {
		values := make([]driver.Value, len(columns))
		for _, w := range wanted {
			for n, part := range w.Key {
				values[n] = staged(part)
			}
			if values[len(w.Key)] = w.Moved; !yield(values) {
				return
			}
		}
	})
}

// readStored returns the rows and tombstones of the wanted keys. It reads their labels, and with moves the values
// that a changed key must carry over. Any other cell is elided, and stays in the warehouse.
func (s *session) readStored(ctx context.Context, t Table, wanted string, moves bool) ([]cdc.Row, error) {
	state := t.State
	if state.Keyless() {
		return s.readEntries(ctx, t, wanted)
	}
	key := state.ColumnsOf(state.Key)
	type cell struct {
		Text  string
		Label bool
	}
	statement := struct {
		Table, Tombstones, Wanted, Supplied, KeyText string
		Key                                          []cdc.Column
		Cells                                        []cell
		Soft                                         bool
	}{
		Table: s.path(t.Name), Tombstones: s.path(tombstonesOf(t.Name)), Wanted: wanted, Supplied: "NULL", Key: key, Soft: state.SoftDeletes == cdc.SoftDeletesOn,
		KeyText: joinColumns(key, ", ", func(c cdc.Column) string { return toText("s."+quote(c.Name), c.Type) }),
	}
	if state.HasPartial() {
		statement.Supplied = "t." + suppliedColumn
	}
	var cells []int
	for i, column := range state.Columns {
		if label := slices.Contains(state.Labels, column.Field); !slices.Contains(state.Key, column.Field) && (label || moves && column.Partial) {
			cells, statement.Cells = append(cells, i), append(statement.Cells, cell{toText("t."+quote(column.Name), column.Type), label})
		}
	}

	var stored []cdc.Row
	var token, last []byte
	var changed sql.NullTime
	var deleted, moved bool
	var suppliedText sql.NullString
	texts := make([]sql.NullString, len(key)+len(cells))
	targets := []any{&token, &deleted, &moved, &changed, &last, &suppliedText}
	for i := range texts {
		targets = append(targets, &texts[i])
	}
	err := s.query(ctx, func(rows *sql.Rows) error {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		row := cdc.Row{Token: storedToken(token), Time: changed.Time, Deleted: deleted, Last: cdc.Token(last), Elided: !deleted || len(last) > 0}
		for i, column := range key {
			row.Key = append(row.Key, scanned(texts[i], column.Type))
		}
		for i, column := range cells {
			if moved || statement.Cells[i].Label {
				row.Cells = append(row.Cells, cdc.Cell{Column: column, Value: scanned(texts[len(key)+i], state.Columns[column].Type)})
			}
		}
		err := readSupplied(state, &row, suppliedText)
		stored = append(stored, row)
		return err
	}, render("read stored", statement))
	if err != nil {
		return nil, err
	}
	return stored, nil
}

func storedToken(raw []byte) cdc.Token {
	if _, err := cdc.Token(raw).Parts(); err != nil {
		return cdc.Unranked
	}
	return cdc.Token(raw)
}

func scanned(text sql.NullString, t cdc.Type) cdc.Value {
	if !text.Valid {
		return cdc.Value{Type: t}
	}
	return t.Of(text.String)
}

// readSupplied is the inverse of stagedSupplied.
func readSupplied(state cdc.State, row *cdc.Row, text sql.NullString) error {
	if !text.Valid {
		return nil
	}
	var byName map[string]cdc.Token
	if err := json.Unmarshal([]byte(text.String), &byName); err != nil {
		return cdc.Stop("a row's %s was edited; set it to NULL: %w", suppliedColumn, err)
	}
	row.Supplied = make(map[int]cdc.Token, len(byName))
	for i, column := range state.Columns {
		token, partial := byName[column.Name]
		if partial {
			row.Supplied[i] = token
		}
		if partial && token == "" {
			row.Cells = slices.DeleteFunc(row.Cells, func(c cdc.Cell) bool { return c.Column == i })
			row.Cells = append(row.Cells, cdc.Cell{Column: i, Value: cdc.Value{Type: column.Type, Presence: cdc.Unavailable}})
		}
	}
	return nil
}
