package warehouse

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"pintail/shared/cdc"
)

// Table is what the warehouse records about a table.
type Table struct {
	Name     cdc.TableName
	Source   string
	Stamp    cdc.Stamp
	State    cdc.State
	Progress cdc.Progress

	// version changes with State, and never repeats.
	version string
	// present is whether the table itself exists. It is created with its first change.
	present bool
}

// Offsets returns the highest Kafka offset that each partition has brought to the table.
func (t Table) Offsets() map[int32]int64 {
	offsets := map[int32]int64{}
	for partition, point := range t.Progress.Partitions() {
		offsets[partition] = point.Offset
	}
	return offsets
}

// Created reports whether the table exists yet; a source may so far have sent only dead letters.
func (t Table) Created() bool { return t.State.Key != nil }

func (t Table) dropped() bool { return t.Created() && !t.present }

// tableID is equal for the names that DuckDB takes as equal.
func tableID(name cdc.TableName) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			r += 'a' - 'A'
		}
		return r
	}, quote(name.Schema)+"."+quote(name.Name))
}

// Named reports whether the record is a table's. If not, it only holds the stop of a source that has no table.
func (t Table) Named() bool { return t.Name.Schema != "" }

// Tables reads the records of all tables, in name order, leaving out those that were dropped.
func (w *Warehouse) Tables(ctx context.Context) ([]Table, error) {
	records, err := w.Records(ctx)
	return slices.DeleteFunc(records, func(t Table) bool { return !t.Named() }), err
}

// Records is Tables, with the records that are not Named.
func (w *Warehouse) Records(ctx context.Context) ([]Table, error) {
	var kept []Table
	err := w.do(ctx, func(s *session) error {
		tables, err := s.load(ctx, "true")
		kept = nil
		for _, t := range tables {
			if !t.dropped() {
				kept = append(kept, t)
			}
		}
		return err
	})
	return kept, err
}

// Table reads one table's record. found is false if there is none, or the table was dropped.
func (w *Warehouse) Table(ctx context.Context, name cdc.TableName) (t Table, found bool, err error) {
	err = w.do(ctx, func(s *session) (err error) {
		t, found, err = s.loadOne(ctx, name)
		return err
	})
	if err != nil || t.dropped() {
		return Table{}, false, err
	}
	return t, found, nil
}

// load reads records and refreshes the cache with them.
func (s *session) load(ctx context.Context, where string, args ...any) ([]Table, error) {
	var tables []Table
	err := s.query(ctx, func(rows *sql.Rows) error {
		var t Table
		var state, progress []byte
		if err := rows.Scan(&t.Name.Schema, &t.Name.Name, &t.Source, &t.Stamp.Incarnation, &t.Stamp.Commits, &t.version, &state, &progress, &t.present); err != nil {
			return err
		}
		if err := errors.Join(json.Unmarshal(state, &t.State), json.Unmarshal(progress, &t.Progress)); err != nil {
			return damaged(t.Name, err)
		}
		t.Stamp.Epoch = len(t.State.Epochs)
		tables = append(tables, t)
		return nil
	}, `SELECT schema_name, table_name, source, incarnation, fence, version, state, progress, `+s.exists("t.schema_name", "t.table_name")+`
		FROM `+s.own("tables")+` t WHERE `+where+` ORDER BY id`, args...)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		if s.owner.cache[tableID(t.Name)] = t; t.dropped() {
			delete(s.owner.cache, tableID(t.Name))
		}
	}
	return tables, nil
}

func damaged(name cdc.TableName, err error) error {
	return cdc.Stop("the state of %q in %s.tables is damaged; restore that row: %w", name, cdc.Prefix, err)
}

func (s *session) loadOne(ctx context.Context, name cdc.TableName) (Table, bool, error) {
	delete(s.owner.cache, tableID(name))
	tables, err := s.load(ctx, "id = ?", tableID(name))
	if err != nil || len(tables) == 0 {
		return Table{}, false, err
	}
	return tables[0], true, nil
}

// exists returns the condition that a table or view is in the catalog.
func (s *session) exists(schema, table string) string {
	return `EXISTS (FROM system.information_schema.tables i WHERE i.table_catalog = ` + literal(s.catalog) +
		` AND lower(i.table_schema) = lower(` + schema + `) AND lower(i.table_name) = lower(` + table + `))`
}

// claim returns a source's table, registering it if it is new or was dropped.
func (s *session) claim(ctx context.Context, source string, name cdc.TableName) (Table, error) {
	if isReserved(name.Schema) || isReserved(name.Name) || strings.ContainsRune(name.String(), 0) {
		return Table{}, cdc.Stop("%q resolves to %q, a name that Pintail cannot use; give it another `table` in the config", source, name)
	}
	return s.enroll(ctx, source, name)
}

// enroll is claim for any name.
func (s *session) enroll(ctx context.Context, source string, name cdc.TableName) (Table, error) {
	t, found, err := s.loadOne(ctx, name)
	switch {
	case err != nil:
		return Table{}, err
	case found && !t.dropped() && t.Source != source:
		return Table{}, cdc.Stop("%q and %q both resolve to the table %q; give one of them another `table` in the config", t.Source, source, name)
	case found && !t.dropped():
		return t, nil
	}
	err = s.transact(ctx, func() error {
		if err := s.fenceAll(ctx); err != nil {
			return err
		}
		return s.register(ctx, source, name, t)
	})
	if err != nil {
		return Table{}, err
	}
	return s.enroll(ctx, source, name)
}

// register replaces previous, the record of a dropped table or none, with that of a new one.
func (s *session) register(ctx context.Context, source string, name cdc.TableName, previous Table) error {
	if previous.dropped() {
		err := s.execAll(ctx, []string{
			"DELETE FROM " + s.own("tables") + " WHERE version = " + literal(previous.version),
			"DROP TABLE IF EXISTS " + s.path(tombstonesOf(name)),
			"DROP TABLE IF EXISTS " + s.path(endsOf(name)),
		})
		if err != nil {
			return err
		}
	}
	added, err := s.change(ctx, "INSERT INTO "+s.own("tables")+` (id, schema_name, table_name, source, incarnation, fence, version, state, progress, health)
		SELECT $1, $2, $3, $4, $5, 0, $6, '{}', '{}', $7 WHERE NOT EXISTS (FROM `+s.own("tables")+" WHERE id = $1)",
		tableID(name), name.Schema, name.Name, source, rand.Text(), rand.Text(), string(cdc.OK))
	if err == nil && added == 0 {
		return errOutdated
	}
	return err
}

func isReserved(name string) bool { return strings.HasPrefix(strings.ToLower(name), cdc.Prefix) }
