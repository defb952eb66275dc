package edit

import (
	"cmp"
	"fmt"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

// identifiedAtOnce is how many rows pass through memory together.
const identifiedAtOnce = 1 << 13

// identifyRows gives each row of a table that has lost its key the id by which a delete will find it.
// fields are those that its records now have.
func identifyRows(t *warehouse.Draft, fields []string) error {
	columns, id := t.Schema.ColumnsOf(fields), t.Key()[0]
	row := cdc.Change{Op: cdc.Create, Fields: make([]value.Field, len(columns))}
	var ids [][]duck.Cell
	var rowid int64
	identify := func(values []value.Value) error {
		for i, c := range columns {
			row.Fields[i] = value.Field{Name: c.Field, Value: values[i]}
		}
		ids = append(ids, []duck.Cell{duck.Number(rowid), duck.Text(cdc.RepairRowKey(&row, "", int(rowid))[0].Text)})
		return nil
	}
	last, err := duck.One[int64](t.Query("SELECT coalesce(max(rowid), -1) FROM " + t.Rows()))
	for from := int64(0); from <= last && err == nil; from += identifiedAtOnce {
		ids = nil
		page := fmt.Sprintf(" WHERE t.rowid >= %d AND t.rowid < %d", from, from+identifiedAtOnce)
		err = t.Query("SELECT t.rowid, "+sqlgen.Texts("t", columns)+" FROM "+t.Rows()+" t"+page).Values(columns, identify, &rowid)
		if err != nil || ids == nil {
			continue
		}
		staged, failed := duck.StageAll(t.Conn, "row_ids", []schema.Column{sqlgen.Column("place", value.BigInt), id}, ids)
		const update = "UPDATE %s t SET %s = s.%[2]s FROM %s s%s AND t.rowid = s.place"
		err = cmp.Or(failed, t.Exec(fmt.Sprintf(update, t.Path(t.Name), sqlgen.Quote(id.Name), staged, page)))
	}
	return err
}
