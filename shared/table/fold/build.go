package fold

import (
	"fmt"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/table/order"
	"pintail/shared/table/schema"
)

// Table is what folding goes by.
type Table struct {
	Schema   schema.State
	Order    order.State
	Silences order.Silences
	// Buries says that deleted rows keep their values, and KeepsTruncated that truncates are ignored.
	Buries, KeepsTruncated bool
}

// Pending is a batch's rows before they are folded.
type Pending struct {
	table Table
	// Rows has one row for each change. It ends with one for each orphaned null value, and those have no token yet.
	Rows []Row
	// NeedsStored is set where the stored rows must be read first, or very likely must.
	NeedsStored bool
	// Whole says that the table is thought to hold every earlier change. If it does not, a clash is no news.
	Whole     bool
	witnesses map[string]bool // for Touches
}

// Build makes rows of changes, in a table that has the columns for them.
func Build(t Table, changes []order.Placed, orphans []*cdc.Change) (p Pending, rejected []cdc.Rejection) {
	cells := 0
	for _, c := range changes {
		cells += len(c.Fields)
	}
	b := builder{
		Index: schema.NewIndex(&t.Schema), state: &t.Schema,
		keys: make([]value.Value, 0, len(changes)*len(t.Schema.Key)), cells: make([]Cell, 0, cells),
	}
	p = Pending{table: t, Rows: make([]Row, 0, len(changes))}
	proof, crowds := t.Order.Proof(), findCrowds(changes, t.Schema.Key)
	for i, c := range changes {
		row := &p.Rows[:len(p.Rows)+1][len(p.Rows)]
		if err := b.build(c, row); err != nil {
			*row, rejected = Row{}, append(rejected, cdc.Rejection{Change: c.Change, Reason: err})
			continue
		}
		pruned := t.Order.BelowHorizon(c.Token)
		row.proves = c.Attested && c.Ahead && c.Op != cdc.Read && !pruned && cdc.Micros(row.Time) > t.Silences.Hole &&
			!proof.Covers(c.Change)
		if c.Ahead && crowds != nil {
			row.crowd = crowds[i]
		}
		buries := t.Buries && (row.Deleted || row.Token < t.Order.Floor)
		p.NeedsStored = p.NeedsStored || row.Supplied != nil || pruned || !c.Ahead || buries || c.Keyless()
		p.Rows = p.Rows[:len(p.Rows)+1]
	}
	for _, null := range orphans {
		if !b.IsKey(null.Key) {
			continue
		}
		if key, err := b.key(null.Key); err == nil {
			p.Rows, p.NeedsStored = append(p.Rows, Row{Key: key, Deleted: true, Time: null.When(), change: null}), true
		}
	}
	return p, rejected
}

// Touches reports whether there is a change to the key with a cdc.Witness.
func (p *Pending) Touches(witness string) bool {
	if p.witnesses == nil {
		p.witnesses = make(map[string]bool, len(p.Rows))
		for i := range p.Rows {
			p.witnesses[cdc.Witness(p.Rows[i].Key)] = true
		}
	}
	return p.witnesses[witness]
}

// BringsEarlier reports whether there is a new change to the key with a cdc.Witness, from before a time.
func (p *Pending) BringsEarlier(witness string, before time.Time) bool {
	return slices.ContainsFunc(p.Rows, func(r Row) bool {
		return r.ahead && !r.Time.IsZero() && r.Time.Before(before) && cdc.Witness(r.Key) == witness
	})
}

// builder turns changes into rows, carving their slices from two slabs.
type builder struct {
	*schema.Index
	state *schema.State
	keys  []value.Value
	cells []Cell
}

// build fills in an empty row.
func (b *builder) build(c order.Placed, row *Row) (err error) {
	row.Token, row.Deleted, row.Time = c.Token, c.Op == cdc.Delete || c.Op == cdc.NullValue, c.When()
	row.change, row.ahead, row.outdated = c.Change, c.Ahead, c.Outdated
	if row.Key, err = b.key(c.Key); err != nil {
		return err
	}
	b.Use(c.Layout)
	start := len(b.cells)
	var overflow []value.Field
	for n := range c.Fields {
		field := &c.Fields[n]
		switch i := b.Find(n, field.Name); {
		case i < 0 && field.Place == value.Flattened:
		case i < 0, field.Place == value.Unfit:
			overflow = append(overflow, *field)
		case b.KeyPart[i] < 0 && field.Presence != value.Null:
			fitted, err := b.fit(i, field.Value)
			if err != nil {
				return err
			}
			b.cells = append(b.cells, Cell{Column: i, Value: fitted})
			if fitted.Presence == value.Unavailable {
				row.noteUnsent(i)
			}
		}
	}
	if overflow != nil {
		b.cells = append(b.cells, Cell{Column: b.Find(len(c.Fields), cdc.OverflowField), Value: value.OfObject(overflow)})
	}
	row.Cells = slices.Clip(b.cells[start:])
	if c.Op == cdc.Create && row.Supplied != nil && b.IsKey(c.OldKey) {
		row.oldKey, _ = b.key(c.OldKey) // a key that does not fit has no row
	}
	return nil
}

func (r *Row) noteUnsent(column int) {
	if r.Supplied == nil {
		r.Supplied = map[int]token.Token{}
	}
	r.Supplied[column] = ""
	if r.change.Op == cdc.Create { // a new row inherits nothing from an earlier row under its key
		r.Supplied[column] = r.Token.Rank()
	}
}

func (b *builder) key(fields []value.Field) ([]value.Value, error) {
	start := len(b.keys)
	b.keys = append(b.keys, make([]value.Value, len(fields))...)
	for _, field := range fields {
		i := b.KeyColumn(field.Name)
		fitted, err := b.fit(i, field.Value)
		if err != nil {
			return nil, err
		}
		if fitted.Presence == value.Unavailable || fitted.Presence == value.Null && len(fields) == 1 {
			return nil, fmt.Errorf("key column %q has no value; key the table on columns that are never null, "+
				"and set REPLICA IDENTITY FULL if they are large", field.Name)
		}
		b.keys[start+b.KeyPart[i]] = fitted
	}
	return slices.Clip(b.keys[start:]), nil
}

func (b *builder) fit(i int, v value.Value) (value.Value, error) {
	column := &b.state.Columns[i]
	if v.Type == column.Type && !v.Type.Varying() {
		return v, nil
	}
	// Text is not parsed here: without the declaration, it may be base64 that happens to spell a number.
	if v.Presence != value.Present || value.Widen(v.Type, column.Type) == column.Type {
		if fitted, err := value.Fit(v, column.Type); err == nil {
			return fitted, nil
		}
	}
	return value.Value{}, fmt.Errorf("column %q is %s, which cannot hold this %s value; "+
		"declare its type under `columns`, then run `pintail redrive`", column.Name, column.Type.Stored(), v.Type.Stored())
}
