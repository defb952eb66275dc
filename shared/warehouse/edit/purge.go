package edit

import (
	"cmp"
	"fmt"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

// Purge makes everything stored for a table obey new masks: its rows, tombstones, history and
// dead letters. It removes the columns that are set aside.
// digest hashes one value. The distinct values of a hashed column pass through memory.
func Purge(masks cdc.Masks, digest func(value.Value) value.Value) warehouse.Edit {
	p := &purge{masks: masks, digest: digest}
	return warehouse.Edit{Decide: p.decide, Write: p.write, Review: true} // an emptied column of an empty table lacks nothing
}

type purge struct {
	masks  cdc.Masks
	digest func(value.Value) value.Value
	toHash []schema.Column
}

func (p *purge) decide(t *warehouse.Draft) error {
	t.Schema.Remove(&t.Findings, t.Schema.Aside())
	stored, err := ceiling(t, t.Name)
	if err == nil {
		p.toHash, err = t.Schema.Remask(&t.Findings, t.Name, p.masks, stored, time.Now())
	}
	return err
}

func (p *purge) write(t *warehouse.Draft) error {
	if !t.Restates {
		return nil
	}
	err := t.Reshape()
	if t.Entry.State.Schema.Masks.Equal(p.masks) {
		return err
	}
	for _, r := range t.Relations() {
		for _, column := range r.Columns {
			if i := sqlgen.IndexOf(p.toHash, column.Field); i >= 0 {
				// The column is VARCHAR by now. Sources hash a BLOB's bytes, not its printed form.
				was := p.toHash[i].Type
				hash := func(text string) (string, error) { return p.digest(was.Of(text)).Text, nil }
				err = cmp.Or(err, rewrite(t, r.Name, column, was.Is(value.Blob), hash))
			} else if column.Field == cdc.OverflowField {
				err = cmp.Or(err, rewrite(t, r.Name, column, false, func(text string) (string, error) {
					return schema.RemaskOverflow(text, t.Entry.State.Schema.Masks, t.Schema.Masks, p.digest)
				}))
			}
		}
	}
	if t.Entry.Created() { // so that what is built on the table takes the masked values
		touch := " SET _skippr_synced_at = " + t.SyncTime() + " WHERE true" + t.Mine("")
		err = cmp.Or(err, t.ExecAll("UPDATE "+t.Seated().Rows()+touch, "UPDATE "+t.Seated().Tombstones()+touch))
	}
	if err != nil || !p.masks.Any() {
		return err
	}
	return t.Exec("UPDATE "+t.Own("dead_letters")+" SET key = NULL, value = NULL, headers = '[]', withheld = true WHERE source = ?",
		t.Entry.Source)
}

// rewrite passes each value of a text column through Go, so that no hash key is ever sent to the warehouse.
func rewrite(t *warehouse.Draft, name cdc.TableName, c schema.Column, asBlob bool, replace func(string) (string, error)) error {
	column := sqlgen.Quote(c.Name)
	text := "CAST(t." + column + " AS VARCHAR)"
	input := text
	if asBlob {
		input = "CAST(" + text + " AS BLOB)"
	}
	var pairs [][]duck.Cell
	var old, raw string
	err := t.Query(fmt.Sprintf("SELECT DISTINCT %s, %s FROM %s t WHERE %[1]s IS NOT NULL", text, input, t.From(name))).
		Each(func() error {
			replaced, err := replace(raw)
			pairs = append(pairs, []duck.Cell{duck.Text(old), duck.Text(replaced)})
			return err
		}, &old, &raw)
	mapping, staging := duck.StageAll(t.Conn, "rewrite", sqlgen.Columns(value.Varchar, "old", "new"), pairs)
	const update = `UPDATE %s t SET %s = s."new" FROM %s s WHERE %s = s."old"`
	return cmp.Or(err, staging, t.Exec(fmt.Sprintf(update, t.Path(name), column, mapping, text)+t.Mine("t.")))
}
