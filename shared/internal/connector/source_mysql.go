package connector

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

const ownSchemas = "('mysql', 'sys', 'information_schema', 'performance_schema')"

// mySQLTraits each list the tables that have a trait. They are separate queries because joins on information_schema
// are slow, and would confuse two tables whose names differ only in case.
var mySQLTraits = []struct {
	query string
	mark  func(*table)
}{
	{"SELECT table_schema, table_name FROM information_schema.tables WHERE table_type = 'SYSTEM VERSIONED'", func(t *table) { t.flaw = versioned }},
	{"SELECT table_schema, table_name FROM information_schema.columns WHERE column_type LIKE 'bigint%unsigned%' AND table_schema NOT IN " + ownSchemas, func(t *table) { t.inexact = true }},
	{"SELECT table_schema, table_name FROM information_schema.columns WHERE ordinal_position = 1 AND privileges NOT LIKE '%insert%' AND table_schema NOT IN " + ownSchemas,
		func(t *table) { t.unwritable = true }},
}

func (s *source) readMySQL(ctx context.Context, db *sql.DB) error {
	if err := s.readVariables(ctx, db, "SHOW GLOBAL VARIABLES"); err != nil {
		return err
	}
	if s.kind = mySQL; strings.Contains(s.variables["version"], "MariaDB") {
		s.kind = mariaDB
	}
	s.standby = s.variables["read_only"] == "ON"
	byName := map[[2]string]*table{}
	eachTable := func(query string, visit func(name [2]string)) error {
		return eachRow(ctx, db, query, func(rows *sql.Rows) error {
			var name [2]string
			err := rows.Scan(&name[0], &name[1])
			visit(name)
			return err
		})
	}
	err := eachTable("SELECT table_schema, table_name FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema NOT IN "+
		ownSchemas+" ORDER BY 1, 2", func(name [2]string) {
		byName[name] = &table{schema: name[0], name: name[1]}
		s.tables = append(s.tables, byName[name])
	})
	eachKnown := func(query string, visit func(*table)) error {
		return eachTable(query, func(name [2]string) {
			if t := byName[name]; t != nil {
				visit(t)
			}
		})
	}
	for _, trait := range mySQLTraits {
		err = errors.Join(err, eachKnown(trait.query, trait.mark))
	}
	var referring []*table
	err = errors.Join(err, eachKnown("SELECT DISTINCT table_schema, table_name FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL",
		func(t *table) { referring = append(referring, t) }))
	return errors.Join(err, s.readCascades(ctx, db, referring), s.readMySQLGrants(ctx, db))
}

var cascade = regexp.MustCompile(`(?m)^ +CONSTRAINT .* ON (DELETE|UPDATE) (CASCADE|SET NULL)`)

// readCascades reads each table's definition, since MariaDB hides referential_constraints from a user who may only SELECT.
func (s *source) readCascades(ctx context.Context, db *sql.DB, tables []*table) error {
	for _, t := range tables {
		var name, definition string
		err := db.QueryRowContext(ctx, "SHOW CREATE TABLE "+s.path(t)).Scan(&name, &definition)
		if _, refused := errors.AsType[*mysql.MySQLError](err); err != nil && !refused { // a user with a grant on only some columns is refused, and the table is passed over
			return err
		}
		t.cascades = cascade.MatchString(definition)
	}
	return nil
}

// readMySQLGrants reads SHOW GRANTS, which unlike information_schema includes what the user has through roles.
func (s *source) readMySQLGrants(ctx context.Context, db *sql.DB) error {
	var account string
	if err := db.QueryRowContext(ctx, "SELECT current_user()").Scan(&account); err != nil {
		return err
	}
	at := max(strings.LastIndex(account, "@"), 0)
	s.grantee = s.quote(account[:at]) + "@" + s.quote(strings.TrimPrefix(account[at:], "@"))
	lacking := []string{"RELOAD", "SHOW DATABASES", "REPLICATION SLAVE", "REPLICATION CLIENT"}
	err := eachRow(ctx, db, "SHOW GRANTS", func(rows *sql.Rows) error {
		var grant string
		err := rows.Scan(&grant)
		if rights, _, global := strings.Cut(grant, " ON *.* TO "); global {
			rights = strings.ReplaceAll(rights, "BINLOG MONITOR", "REPLICATION CLIENT") // MariaDB's name for it
			lacking = slices.DeleteFunc(lacking, func(right string) bool {
				return strings.Contains(rights, right) || strings.Contains(rights, "ALL PRIVILEGES")
			})
		}
		return err
	})
	if len(lacking) > 0 {
		s.grants = []string{"GRANT " + strings.Join(lacking, ", ") + " ON *.* TO " + s.grantee}
	}
	return err
}

// tracksTransactions reports whether the binlog has the global transaction IDs that a read-only snapshot goes by.
func (s *source) tracksTransactions() bool {
	return s.variables["gtid_mode"] == "ON"
}
