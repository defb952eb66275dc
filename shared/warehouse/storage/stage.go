package storage

import (
	"bytes"
	"slices"
	"time"

	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/table/fold"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

// extra is a further staged column, and how to get it from a row.
type extra struct {
	schema.Column
	of func(*fold.Row) duck.Cell
}

// Rows are a batch's folded rows, or a fold.Pile.
type Rows interface {
	Len() int
	// At returns a row, which it may put in room. Calls with different rooms can run at once.
	At(i int, room *fold.Row) *fold.Row
}

// RowList is Rows in a slice.
type RowList []fold.Row

// Len implements Rows.
func (l RowList) Len() int { return len(l) }

// At implements Rows.
func (l RowList) At(i int, _ *fold.Row) *fold.Row { return &l[i] }

// StageRows stages folded rows for writing. guarded is as in sqlgen.Staged.
func (t Table) StageRows(name string, rows Rows, guarded bool) (sqlgen.Staged, error) {
	extras := []extra{
		{sqlgen.Column("_skippr_micros", value.BigInt), func(row *fold.Row) duck.Cell { return micros(row.Time) }},
		{sqlgen.Hint, hint},
		{sqlgen.Column("_skippr_meets", value.Boolean), meets},
	}
	keyless, soft := t.Schema.Key.Keyless(), t.SoftDeletes != ""
	if soft || t.Schema.HasPartial() {
		extras = append(extras, extra{sqlgen.Supplied, suppliedTokens(t.Schema.Columns)})
	}
	if soft || keyless {
		extras = append(extras, extra{sqlgen.Last, lastToken})
	}
	if keyless {
		began := func(row *fold.Row) duck.Cell { return micros(row.Began) }
		extras = append(extras, extra{sqlgen.Column("_skippr_began", value.BigInt), began})
	}
	staged, err := t.stage(name, rows, extras...)
	if err != nil {
		return sqlgen.Staged{}, err
	}
	staged.Relation, staged.Guarded = sqlgen.Render("timed rows", staged), guarded
	return staged, nil
}

func (t Table) stageVersions(versions []fold.Row) (sqlgen.Staged, error) {
	return t.stage("versions", RowList(versions),
		extra{sqlgen.ValidFrom, func(row *fold.Row) duck.Cell { return duck.Time(row.Time) }},
		extra{sqlgen.Change, func(row *fold.Row) duck.Cell { return duck.Text(row.ChangeID()) }},
		extra{sqlgen.Inherited, func(row *fold.Row) duck.Cell {
			var names []string
			for _, column := range row.Inherited() {
				names = append(names, t.Schema.Columns[column].Name)
			}
			if row.IsRead() {
				names = append(names, sqlgen.ReadMark)
			}
			if names == nil {
				return duck.Cell{}
			}
			slices.Sort(names)
			return duck.Text(sqlgen.JSON(names))
		}})
}

func (t Table) stage(name string, rows Rows, extras ...extra) (staged sqlgen.Staged, err error) {
	staged = sqlgen.Staged{Table: t.Table, Columns: t.Key(), Kept: map[string]int{}}
	s := t.Schema
	place := make([]int, len(s.Columns)) // in the staged row; 0 for none, as the key is there
	include := func(column int) {
		if place[column] == 0 {
			place[column], staged.Columns = len(staged.Columns), append(staged.Columns, s.Columns[column])
		}
	}
	for _, label := range s.Labels {
		if column := s.Column(label); column >= 0 && !s.Key.Has(label) {
			include(column)
		}
	}
	var kept []int
	keep := func(column int) {
		if c := &s.Columns[column]; staged.Kept[c.Name] == 0 && !s.Key.Has(c.Field) {
			include(column)
			kept, staged.Kept[c.Name] = append(kept, column), len(kept)+1
		}
	}
	rereads, room := false, new(fold.Row)
	for i := range rows.Len() {
		row := rows.At(i, room)
		for _, cell := range row.Cells {
			include(cell.Column)
			staged.Bytes += len(cell.Text)
			if cell.Presence == value.Kept {
				keep(cell.Column)
			}
		}
		for column := 0; row.Elided && column < len(s.Columns); column++ {
			keep(column)
		}
		staged.Bytes += 2 * len(row.Token) // with its key and its times
		if row.Deleted {
			staged.Deleted++
		}
		rereads = rereads || row.Rereads
	}
	staged.Live = rows.Len() - staged.Deleted

	if rereads {
		staged.Rereads = len(kept) + 1
	}
	if kept != nil || staged.Rereads > 0 {
		flags := func(row *fold.Row) duck.Cell { return keptFlags(row, kept) }
		extras = append(extras, extra{sqlgen.Column("_skippr_kept", value.Varchar), flags})
	}
	extras = append(extras,
		extra{sqlgen.Token, func(row *fold.Row) duck.Cell { return duck.Text(row.Token) }},
		extra{sqlgen.Column("_skippr_deleted", value.Boolean), func(row *fold.Row) duck.Cell { return duck.Flag(row.Deleted) }})
	all := slices.Clone(staged.Columns)
	for _, e := range extras {
		all = append(all, e.Column)
	}
	staged.Relation, err = t.StageEach(name, all, rows.Len(), func() func(int, []duck.Cell) {
		room := new(fold.Row)
		return func(i int, values []duck.Cell) {
			row := rows.At(i, room)
			duck.SetKey(values, row.Key)
			for n := range row.Cells {
				values[place[row.Cells[n].Column]] = duck.CellOf(row.Cells[n].Value)
			}
			for n := range extras {
				values[len(staged.Columns)+n] = extras[n].of(row)
			}
		}
	})
	return staged, err
}

func keptFlags(row *fold.Row, kept []int) duck.Cell {
	flags := bytes.Repeat([]byte{'0'}, len(kept))
	for i, column := range kept {
		if row.Value(column).Presence == value.Kept {
			flags[i] = '1'
		}
	}
	if row.Rereads {
		flags = append(flags, '1')
	}
	if !bytes.ContainsRune(flags, '1') {
		return duck.Cell{}
	}
	return duck.Text(flags)
}

// micros is sqlgen.Time for a time that every row has, where text would be slow.
func micros(t time.Time) duck.Cell {
	const firstSecond, lastSecond = -62135596800, 253402300799 // of the years 1 to 9999
	if t.IsZero() || t.Unix() < firstSecond || t.Unix() > lastSecond {
		return duck.Cell{}
	}
	return duck.Number(t.UnixMicro())
}

func meets(row *fold.Row) duck.Cell {
	if row.Meets == fold.MeetsAny {
		return duck.Cell{}
	}
	return duck.Flag(row.Meets == fold.MeetsOne)
}

func hint(row *fold.Row) duck.Cell {
	if len(row.Token) < token.TailBytes {
		return duck.Cell{}
	}
	if hint, ok := row.Token.Hint(); ok {
		return duck.Number(hint)
	}
	return duck.Cell{}
}

func lastToken(row *fold.Row) duck.Cell {
	if row.Last == "" {
		return duck.Cell{}
	}
	return duck.Text(row.Last)
}

// suppliedTokens gives a row's value tokens, as a JSON object keyed by column name.
func suppliedTokens(columns []schema.Column) func(*fold.Row) duck.Cell {
	return func(row *fold.Row) duck.Cell {
		if row.Supplied == nil || row.Deleted && row.Last == "" {
			return duck.Cell{}
		}
		byName := make(map[string]token.Token, len(row.Supplied))
		for column, supplier := range row.Supplied {
			byName[columns[column].Name] = supplier
		}
		return duck.Text(sqlgen.JSON(byName))
	}
}
