package warehouse

import (
	"context"
	"database/sql"
	"fmt"

	"pintail/shared/cdc"
)

// FormatVersion covers everything that Pintail stores: its tables, table state and tokens.
const FormatVersion = 2

// prepare checks the stored format. It creates Pintail's schema in a warehouse that has none, and migrates an older one.
func (s *session) prepare(ctx context.Context) error {
	if s.prepared {
		return nil
	}
	version := 0
	err := s.query(promptly(ctx), func(rows *sql.Rows) error { return rows.Scan(&version) }, "SELECT version FROM "+s.own("format"))
	switch {
	case classify(err) == missing:
		// Of two writers that get here together, one meets a conflict and then finds the schema.
		err = s.transact(ctx, func() error { return s.execAll(ctx, s.ownSchema()) })
	case err == nil && version == 1:
		err = s.transact(ctx, func() error { return s.migrateFormat1(ctx) })
	case err == nil && version != FormatVersion:
		err = generalStop{cdc.Stop("this warehouse has Pintail's format %d, and this build reads format %d; upgrade Pintail", version, FormatVersion)}
	}
	s.prepared = err == nil
	return err
}

// healthColumns are the columns of Pintail's tables table that the health view shows.
var healthColumns = []cdc.Column{
	bookkeeping("health", cdc.Varchar), bookkeeping("reason", cdc.Varchar),
	bookkeeping("synced_at", cdc.TimestampTZ), bookkeeping("changed_at", cdc.TimestampTZ), bookkeeping("verified_at", cdc.TimestampTZ),
	bookkeeping("consistent_at", cdc.TimestampTZ), bookkeeping("transactions", cdc.Varchar), bookkeeping("sound", cdc.Boolean),
}

// ownSchema has no keys and no nested types: either would turn a fence's UPDATE
// into a delete and an insert, which do not conflict with another writer's.
func (s *session) ownSchema() []string {
	return []string{
		"CREATE SCHEMA IF NOT EXISTS " + quote(s.catalog) + "." + cdc.Prefix,
		fmt.Sprintf("CREATE TABLE %s AS SELECT %d AS version, 0::BIGINT AS fence", s.own("format"), FormatVersion),
		"CREATE TABLE IF NOT EXISTS " + s.own("tables") + ` (id VARCHAR, schema_name VARCHAR, table_name VARCHAR, source VARCHAR,
			incarnation VARCHAR, fence BIGINT, version VARCHAR, state VARCHAR, progress VARCHAR, ` + definitions(healthColumns) + ")",
		"CREATE TABLE IF NOT EXISTS " + s.own("dead_letters") + " (" + definitions(deadLetterColumns) + ")",
		"CREATE TABLE IF NOT EXISTS " + s.own("checkpoints") + " (key VARCHAR, revision BIGINT, data BLOB)",
		s.createForgotten(), s.healthView(),
	}
}

// fenceAll makes this transaction conflict with any other that adds a row to Pintail's own tables.
func (s *session) fenceAll(ctx context.Context) error {
	changed, err := s.change(ctx, "UPDATE "+s.own("format")+" SET fence = fence + 1")
	if err == nil && changed != 1 {
		return cdc.Stop("%s.format must have exactly one row, but has %d; restore it", cdc.Prefix, changed)
	}
	return err
}
