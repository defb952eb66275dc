package storage

import (
	"encoding/json"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/table/fold"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

// StageWanted stages the keys whose stored rows are needed, for Stored.
func (t Table) StageWanted(name string, wanted []fold.Wanted) (string, error) {
	columns := append(t.Key(), sqlgen.Column("_skippr_moved", value.Boolean))
	return duck.Stage(t.Conn, name, columns, wanted, func(w *fold.Wanted, row []duck.Cell) {
		duck.SetKey(row, w.Key)
		row[len(w.Key)] = duck.Flag(w.Moved)
	})
}

// StageEntries is StageWanted for a keyless table. In a merged one, each Key must follow its member's name.
func (t Table) StageEntries(name string, wanted []fold.Entries) (string, error) {
	columns := []schema.Column{
		sqlgen.Column("id", value.Varchar), sqlgen.Column("since", value.Blob), sqlgen.Column("depth", value.BigInt),
	}
	return duck.Stage(t.Conn, name, columns, wanted, func(w *fold.Entries, row []duck.Cell) {
		row[0], row[1], row[2] = duck.Text(w.Key.Text), duck.Text(w.From), duck.Number(int64(w.Depth))
	})
}

// reading is the data of the templates "read stored" and "read entries".
type reading struct {
	sqlgen.Table
	Wanted string
	Cells  []schema.Column
	Length int
}

// Stored returns the rows and tombstones of the wanted keys. It reads their labels, and with moves the values
// that a changed key must carry over. Any other cell is elided, and stays in the warehouse.
func (t Table) Stored(wanted string, moves bool) (stored []fold.Row, err error) {
	s := t.Schema
	if s.Key.Keyless() {
		return t.storedEntries(wanted)
	}
	var places []int
	var cells []schema.Column
	for i, c := range s.Columns {
		if !s.Key.Has(c.Field) && (slices.Contains(s.Labels, c.Field) || moves && c.Partial) {
			places, cells = append(places, i), append(cells, c)
		}
	}
	var read fold.Row
	var moved bool
	var supplied []byte
	key := t.Key()
	err = t.Query(sqlgen.Render("read stored", reading{Table: t.Table, Wanted: wanted, Cells: cells})).
		Values(sqlgen.With(key, cells...), func(values []value.Value) error {
			row := read
			row.Key, row.Token, row.Elided = slices.Clone(values[:len(key)]), ranked(row.Token), !row.Deleted || row.Last != ""
			for i, c := range cells {
				if moved || slices.Contains(s.Labels, c.Field) {
					row.Cells = append(row.Cells, fold.Cell{Column: places[i], Value: values[len(key)+i]})
				}
			}
			err := readSupplied(s.Columns, &row, supplied)
			stored = append(stored, row)
			return err
		}, duck.OrZero(&read.Token), &read.Deleted, &moved, duck.OrZero(&read.Time), duck.OrZero(&read.Last), &supplied)
	return stored, err
}

// storedEntries is Stored for a keyless table. It reads no values.
func (t Table) storedEntries(wanted string) (entries []fold.Row, err error) {
	var id string
	var row fold.Row
	err = t.Query(sqlgen.Render("read entries", reading{t.Table, wanted, nil, cdc.ContentLength})).Each(func() error {
		row.Key, row.Token = []value.Value{value.Varchar.Of(id)}, ranked(row.Token)
		if own := len(id) - 2*cdc.ContentLength; t.Merged() {
			row.Key = []value.Value{value.Varchar.Of(id[:own]), value.Varchar.Of(id[own:])}
		}
		entries = append(entries, row)
		return nil
	}, &id, duck.OrZero(&row.Token), duck.OrZero(&row.Time), &row.Deleted, duck.OrZero(&row.Last), duck.OrZero(&row.Began))
	return entries, err
}

// ranked gives a row that was added by hand a token.
func ranked(stored token.Token) token.Token {
	if _, err := stored.Parts(); err != nil {
		return token.Unranked
	}
	return stored
}

// readSupplied is the inverse of suppliedTokens.
func readSupplied(columns []schema.Column, row *fold.Row, text []byte) error {
	if text == nil {
		return nil
	}
	var byName map[string]token.Token
	if err := json.Unmarshal(text, &byName); err != nil {
		return fault.WarehouseEdited.Stop("a row's _skippr_value_tokens was edited; set it to NULL: %w", err)
	}
	row.Supplied = make(map[int]token.Token, len(byName))
	for i, column := range columns {
		token, partial := byName[column.Name]
		if partial {
			row.Supplied[i] = token
		}
		if partial && token == "" {
			row.Cells = slices.DeleteFunc(row.Cells, func(c fold.Cell) bool { return c.Column == i })
			row.Cells = append(row.Cells, fold.Cell{Column: i, Value: value.Value{Type: column.Type, Presence: value.Unavailable}})
		}
	}
	return nil
}
