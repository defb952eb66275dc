package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/token"
	"pintail/shared/table/order"
)

// migrations notices how the source's columns change. It goes by the source's order and not by that of
// delivery: a partition that lags, or a connector that repeats itself, brings old layouts after new ones.
type migrations struct {
	*Table
	batch *cdc.Batch
	// current says which of the batch's layouts are the latest one.
	current map[*cdc.Layout]bool
	// known has the name of every column that the table has had.
	known map[string]bool
	// quiet are the columns that this batch has seen added with no sign of a default, and changed the keys that it has seen since.
	quiet   []string
	changed map[string]bool
}

// followLayouts updates a table's layout and findings, and marks the changes whose layout is out of date.
func followLayouts(batch *cdc.Batch, t *Table, changes []order.Placed) error {
	m := migrations{Table: t, batch: batch, current: map[*cdc.Layout]bool{}, changed: map[string]bool{}}
	rows, steady := make([]*order.Placed, 0, len(changes)), true
	for i, c := range changes {
		if c.Layout != nil && !m.isStripped(c.Layout) {
			rows, steady = append(rows, &changes[i]), steady && m.isCurrent(c.Layout)
		}
	}
	if !steady {
		slices.SortStableFunc(rows, func(a, b *order.Placed) int { return cmp.Compare(a.Moment(), b.Moment()) })
	}
	for _, c := range rows {
		if err := m.follow(c); err != nil {
			return err
		}
		if m.quiet != nil {
			m.checkQuiet(*c)
		}
	}
	return nil
}

// checkQuiet finds a default that no schema shows. If a row's first change since a column was added
// has a value for it in its before-image, then adding the column put it there.
func (m *migrations) checkQuiet(c order.Placed) {
	key := fmt.Sprint(c.Key)
	first := !m.changed[key] && c.Attested && c.Ahead && !c.Outdated && cdc.Micros(c.When()) > m.Hole
	m.changed[key] = true
	m.quiet = slices.DeleteFunc(m.quiet, func(name string) bool {
		if i := c.Layout.Index(name); !first || i < 0 || i >= len(c.Had) || !c.Had[i] {
			return false
		}
		m.Schema.Layout.noteValued(name)
		m.Findings.Clear(health.AddedUntyped(name).Same)
		m.Findings.Raise(health.FoundFilled(name).At(c.Token.Rank(), c.When()).Over(m.Schema.Layout.older()))
		return true
	})
}

// isStripped recognises a dead letter from format 1, which left out even the names of excluded columns.
func (m *migrations) isStripped(layout *cdc.Layout) bool {
	if m.batch.Mode != cdc.Redrive {
		return false
	}
	d := m.diff(m.Schema.Layout.Layout, *layout)
	return d.added == nil && slices.ContainsFunc(d.gone, func(c cdc.SourceColumn) bool { return m.Schema.Masks.Excludes(c.Name) })
}

func (m *migrations) isCurrent(layout *cdc.Layout) bool {
	current, seen := m.current[layout]
	if !seen {
		latest := &m.Schema.Layout
		current = latest.Since != "" && latest.same(layout)
		for i := 0; current && i < len(layout.Columns); i++ {
			latest.Columns[i].Form = cmp.Or(latest.Columns[i].Form, layout.Columns[i].Form)
			if layout.Columns[i].Filled {
				latest.noteValued(layout.Columns[i].Name)
			}
		}
		m.current[layout] = current
	}
	return current
}

func (m *migrations) follow(c *order.Placed) error {
	latest, partition := &m.Schema.Layout, c.Token.Partition()
	start, entered := latest.Starts[partition]
	current := m.isCurrent(c.Layout)
	if current && entered && c.Token >= start {
		return nil
	}
	moment, shared := c.Moment(), m.Feed.Shared(m.Schema.Key)
	newer := moment > latest.Since || moment == latest.Since && entered && c.Token > start
	if !current {
		if err := m.checkExposure(m.batch, c.Change, newer && !shared); err != nil {
			return err
		}
	}
	switch {
	case shared && latest.Since != "": // its tables migrate one at a time, so no layout is the latest
	case current && (moment >= latest.Since || c.Ahead && moment >= latest.After):
		m.enter(c.Token)
	case current:
		c.Outdated = moment < latest.After
	case newer:
		m.adopt(*c)
	default:
		c.Outdated, latest.After = true, max(latest.After, moment)
		// Without schemas, a row that is null in a retyped column matches both layouts, and was taken for the partition's
		// first with the latest. This later row has the old type, so the partition has not got there yet.
		if entered && c.Ahead && c.Token > start {
			latest.Starts = maps.Clone(latest.Starts)
			delete(latest.Starts, partition)
		}
	}
	return nil
}

// enter notes that a partition has reached the latest layout, so that no migration's finding counts its later rows as old.
func (m *migrations) enter(at token.Token) {
	m.Schema.Layout.Starts = m.Schema.Layout.Starts.With(at.Partition(), at)
	m.Findings.Edit(func(f *health.Finding) {
		if old := &f.Basis.Old; old.Otherwise == token.Top && old.Below(at) {
			old.Partitions = old.Partitions.With(at.Partition(), at)
		}
	})
}

// adopt makes a change's layout the latest, and raises what its difference from the last one calls for.
func (m *migrations) adopt(c order.Placed) {
	s, before := &m.Schema, m.Schema.Layout
	if m.known == nil {
		m.known = map[string]bool{}
		for _, column := range s.Columns {
			m.known[column.Field] = !column.Ahead
		}
	}
	next := Latest{Layout: *c.Layout, Since: c.Moment(), After: before.Since}
	next.Columns = slices.Clone(next.Columns)
	if before.Columns != nil {
		m.migrate(c, next)
	}
	m.Findings.Drop(health.NullsLost)
	if next.Nullless {
		m.Findings.Raise(health.ZerosForNulls().At("", c.When()))
	} else if before.Nullless {
		m.Findings.Raise(health.ZerosEnded().At(c.Token.Rank(), c.When()).Over(next.older()))
	}
	for _, column := range next.Columns {
		m.known[column.Name] = true
		if column.Filled || slices.Contains(before.Valued, column.Name) {
			next.noteValued(column.Name)
		}
	}
	for i, column := range s.Columns {
		s.Columns[i].Ahead = column.Ahead && next.Index(column.Field) < 0
	}
	s.Layout = next
	clear(m.current)
	m.enter(c.Token)
}

// migrate brings the columns and the findings from the latest layout to the next, which c is the first to have.
func (m *migrations) migrate(c order.Placed, next Latest) {
	s := &m.Schema
	d := m.diff(s.Layout.Layout, next.Layout)
	for _, pair := range d.kept {
		from, to := pair[0], pair[1]
		if !to.Typed() && !from.Typed() && to.Form == "" {
			next.Columns[next.Index(to.Name)].Form = from.Form
		}
		switch {
		case from.Name == to.Name, s.isRename(from.Name, to.Name):
		case s.Column(to.Name) < 0:
			s.respell(&m.Findings, from.Name, to.Name)
		default: // the new spelling has a column from an earlier life
			d.moved = append(d.moved, to)
		}
	}
	var found []health.Finding
	for _, f := range m.judge(d, m.known) {
		if !m.isVouched(next.Find(f.Column)) {
			found = append(found, f.At(c.Token.Rank(), c.When()).Over(next.older()))
		}
	}
	m.Findings.Raise(found...)
	for _, added := range d.added {
		if d.gone == nil && !added.Filled && !m.known[added.Name] && !s.Masks.Excludes(added.Name) && !m.isVouched(added) {
			m.quiet = append(m.quiet, added.Name)
		}
	}
	m.Findings.Clear(func(f health.Finding) bool {
		switch f.Kind {
		case health.ColumnDropped:
			return next.Index(f.Column) >= 0
		case health.ColumnAdded, health.ColumnFilled, health.ColumnRenamed, health.ColumnReturned, health.ColumnRetyped:
			return cdc.Layout{Columns: d.gone}.Index(f.Column) >= 0 && !s.Key.Has(f.Column) // no value of a dropped column is wrong
		}
		return false
	})
}
