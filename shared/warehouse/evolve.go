package warehouse

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"pintail/shared/cdc"
)

// layout is one physical table as a state calls for it.
type layout struct {
	name    cdc.TableName
	columns []cdc.Column
}

// layouts returns the table and its companions; none before the table has a key.
func layouts(name cdc.TableName, state cdc.State) []layout {
	if state.Key == nil {
		return nil
	}
	main := slices.Concat(state.Columns, orderColumns)
	if state.HasPartial() {
		main = append(main, bookkeeping(suppliedColumn, cdc.Varchar))
	}
	all := []layout{
		{name, main},
		{tombstonesOf(name), tombstoneLayout(state)},
	}
	if state.History != "" {
		all = append(all, historyLayouts(name, state)...)
	}
	return all
}

var orderColumns = []cdc.Column{bookkeeping(tokenColumn, cdc.Blob), bookkeeping(hintColumn, cdc.BigInt)}

func tombstoneLayout(state cdc.State) []cdc.Column {
	return slices.Concat(tombstoneColumns(state), orderColumns, []cdc.Column{bookkeeping(deletedAtColumn, cdc.TimestampTZ)})
}

// tombstoneColumns returns the source's columns that a tombstone keeps: the key, then the labels.
func tombstoneColumns(state cdc.State) []cdc.Column {
	labels := slices.DeleteFunc(slices.Clone(state.Labels), func(label string) bool { return slices.Contains(state.Key, label) })
	return state.ColumnsOf(append(slices.Clone(state.Key), labels...))
}

func definitions(columns []cdc.Column) string {
	return joinColumns(columns, ", ", func(c cdc.Column) string { return quote(c.Name) + " " + sqlType(c.Type) })
}

// evolve creates and alters tables. It must come before any other write to them in its
// transaction, since DuckDB cannot commit an ALTER that follows a DELETE.
func (s *session) evolve(ctx context.Context, t transition) error {
	if t.state == "" {
		return nil
	}
	before := layouts(t.from.Name, t.from.State)
	for i, after := range layouts(t.from.Name, t.to.State) {
		if i >= len(before) {
			if err := s.create(ctx, t.from.Source, after); err != nil {
				return err
			}
			continue
		}
		err := s.execAll(ctx, s.alterations(before[i], after))
		if classify(err) == final {
			return cdc.Stop("a column of %q could not be widened; declare it as VARCHAR under `columns`: %w", after.name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) create(ctx context.Context, source string, l layout) error {
	err := s.createTable(ctx, l.name, l.columns)
	if mentions(err, alreadyExists) {
		return cdc.Stop("%q already exists, and Pintail did not create it for %q. Drop or rename it, or give the source another `table` in the config", l.name, source)
	}
	return err
}

func (s *session) createTable(ctx context.Context, name cdc.TableName, columns []cdc.Column) error {
	if !s.schemas[name.Schema] {
		if err := s.exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+quote(s.catalog)+"."+quote(name.Schema)); err != nil {
			return err
		}
		s.schemas[name.Schema] = true
	}
	return s.exec(ctx, "CREATE TABLE "+s.path(name)+" ("+definitions(columns)+")")
}

func (s *session) alterations(before, after layout) []string {
	old := make(map[string]cdc.Type, len(before.columns))
	var statements []string
	alter := "ALTER TABLE " + s.path(after.name)
	for _, column := range before.columns {
		renamed := func(c cdc.Column) bool { return c.Was != "" && c.Was == column.Field && c.Was != column.Was }
		if i := slices.IndexFunc(after.columns, renamed); i >= 0 && indexOf(after.columns, column.Field) < 0 {
			statements = append(statements, fmt.Sprintf("%s RENAME COLUMN %s TO %s", alter, quote(column.Name), quote(after.columns[i].Name)))
			column.Name = after.columns[i].Name
		}
		old[column.Name] = column.Type
	}
	for _, column := range after.columns {
		name := quote(column.Name)
		if from, exists := old[column.Name]; !exists {
			statements = append(statements, fmt.Sprintf("%s ADD COLUMN %s %s", alter, name, sqlType(column.Type)))
		} else if from.Stored() != column.Type.Stored() || from != column.Type && column.Type.Is(cdc.Unknown) {
			statements = append(statements, fmt.Sprintf("%s ALTER COLUMN %s TYPE %s USING %s", alter, name, sqlType(column.Type), converted(name, from, column.Type)))
		}
		delete(old, column.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) { // a purge or a rekey removes a column
		statements = append(statements, alter+" DROP COLUMN "+quote(name))
	}
	return statements
}
