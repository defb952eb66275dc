package warehouse

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/value"
	"pintail/shared/table"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

// migrate takes each step in one transaction, so a kill leaves the warehouse wholly in one format.
func (f *format) migrate(s Session) error {
	steps := map[int]func(Session) error{1: migrateFormat1, 2: f.migrateFormat2}
	for ; f.version < FormatVersion; f.version++ {
		if err := s.Transact(func() error { return steps[f.version](s) }); err != nil {
			return err
		}
	}
	return nil
}

// migrateFormat2 gives the warehouse its id and its journal, and its tables today's columns.
//
// A warm function of format 2 would go on to overwrite states with what it understands of them. New versions fail its
// next fence, so it reads the entries again. The renamed column fails that, at which it checks the format and stops.
func (f *format) migrateFormat2(s Session) error {
	f.id, f.trimmed = rand.Text(), time.Now()
	err := cmp.Or(
		s.Exec("ALTER TABLE "+s.Own("format")+" ADD COLUMN id VARCHAR"),
		s.Exec("ALTER TABLE "+s.Own("format")+" ADD COLUMN trimmed BIGINT"),
		s.MustChange(1, "UPDATE "+s.Own("format")+" SET version = 3, fence = fence + 1, id = ?, trimmed = ? WHERE version = 2",
			f.id, f.trimmed.Unix()),
		s.ExecAll(sqlgen.Script("journal", s.Catalog)...),
		s.Exec("ALTER TABLE "+s.Own("tables")+" RENAME COLUMN incarnation TO instance"),
		s.Exec("UPDATE "+s.Own("tables")+" SET version = version || '.3'"),
		s.ExecAll(sqlgen.Script("health view", s.Own("health"))...))
	if err != nil {
		return err
	}
	return migrateColumns(s)
}

// migrateFormat1 rewrites each table's state, and adds health and the rows' times.
//
// A warm function of format 1 has checked the format once, and would go on to overwrite the new state with what it
// understands of it. Renaming state_version fails its next statement, at which it checks again, stops, and keeps its
// offsets. One that is in mid-transaction holds a table's fence or the format's, and this takes all of those.
func migrateFormat1(s Session) error {
	if err := s.MustChange(1, "UPDATE "+s.Own("format")+" SET version = 2, fence = fence + 1 WHERE version = 1"); err != nil {
		return err
	}
	now := time.Now()
	tables, err := loadFormat1(s, now)
	markAbandoned(tables)
	upgraded, staging := stageUpgraded(s, tables)
	altered := struct {
		sqlgen.Catalog
		Now   string
		Timed []cdc.TableName
	}{s.Catalog, now.UTC().Format("2006-01-02 15:04:05.999999+00"), nil}
	for _, t := range tables {
		if t.Created() {
			altered.Timed = append(altered.Timed, t.Name, sqlgen.TombstonesOf(t.Name))
		}
	}
	// A writer that has committed since the tables were read has moved its fence.
	update := "UPDATE " + s.Own("tables") + ` t SET fence = t.fence + 1, version = s.version, state = s.state, progress = s.progress,
		health = s.health, reason = nullif(s.reason, ''), changed_at = s.changed_at, synced_at = ?::TIMESTAMPTZ FROM ` +
		upgraded + " s WHERE t.id = s.id AND t.fence = s.fence"
	return cmp.Or(err, staging,
		s.ExecAll(sqlgen.Script("alter format 1", altered)...),
		s.MustChange(len(tables), update, sqlgen.Time(now)))
}

func loadFormat1(s Session, now time.Time) (tables []Table, err error) {
	var row Table
	var state, progress []byte
	var rejected bool
	const query = "SELECT schema_name, table_name, source, fence, state, progress, " +
		"source IN (SELECT source FROM %s) FROM %s ORDER BY id"
	err = s.Query(fmt.Sprintf(query, s.Own("dead_letters"), s.Own("tables"))).Each(func() error {
		t := row
		err := json.Unmarshal(progress, &t.Progress)
		if err == nil {
			t.State, t.Progress, err = table.FromFormat1(t.Source, state, t.Progress, now)
		}
		if err != nil {
			return damaged(t.Name, err)
		}
		if rejected {
			t.State.Findings.Raise(health.Rejections(now))
		}
		tables = append(tables, t)
		return nil
	}, &row.Name.Schema, &row.Name.Name, &row.Source, &row.Stamp.Commits, &state, &progress, &rejected)
	return tables, err
}

// markAbandoned finds the sources that have several tables.
// Format 1 did not say which is live, so it is the one that got furthest.
// If that is wrong, the next batch corrects it.
func markAbandoned(tables []Table) {
	live := map[string]*Table{}
	for i := range tables {
		if t, other := &tables[i], live[tables[i].Source]; other == nil || t.Progress.LastChange().After(other.Progress.LastChange()) {
			live[t.Source] = t
		}
	}
	for i := range tables {
		if t := &tables[i]; live[t.Source] != t {
			t.State.Abandon(live[t.Source].Name, time.Now())
		}
	}
}

func stageUpgraded(s Session, tables []Table) (string, error) {
	columns := slices.Concat(
		sqlgen.Columns(value.BigInt, "fence"),
		sqlgen.Columns(value.TimestampTZ, "changed_at"),
		sqlgen.Columns(value.Varchar, "id", "version", "state", "progress", "health", "reason"))
	return duck.Stage(s.Conn, "upgraded", columns, tables, func(t *Table, row []duck.Cell) {
		row[0], row[1] = duck.Number(t.Stamp.Commits), duck.Time(t.Progress.LastChange())
		for i, text := range []string{
			t.id(), rand.Text(), sqlgen.JSON(t.State), sqlgen.JSON(t.Progress), string(t.State.Findings.Health()),
			reasonOf(t.State.Findings),
		} {
			row[2+i] = duck.Text(text)
		}
	})
}
