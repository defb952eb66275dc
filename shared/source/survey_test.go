package source

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pintail/shared/table/watch"
	"pintail/tests/kit"
)

// surveyed is a server, and a login that has no more rights than the docs ask for.
type surveyed struct {
	*sql.DB
	postgres bool
	port     int
	schema   string
}

func (s surveyed) url(address string) string {
	if s.postgres {
		return "postgres://reader@" + address + "/postgres?sslmode=disable"
	}
	return "mysql://reader@" + address
}

func (s surveyed) address() string { return fmt.Sprintf("127.0.0.1:%d", s.port) }

func (s surveyed) open(t *testing.T) *DB {
	db, err := Open(s.url(s.address()), "test")
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func (s surveyed) run(t *testing.T, script, table string) {
	t.Helper()
	if script != "" {
		kit.Exec(t, s.DB, strings.Split(strings.ReplaceAll(script, "@", table), "; ")...)
	}
}

func TestWhatASourceShows(t *testing.T) {
	test := func(t *testing.T, s surveyed) {
		t.Run("statements", s.testStatements)
		t.Run("round trips", s.testRoundTrips)
		t.Run("position", s.testReached)
		t.Run("natural types", s.testNaturalTypes)
		t.Run("sums", s.testSums)
	}
	versions := map[string]func(testing.TB) *kit.PostgresServer{"13": kit.Postgres13, "17": kit.Postgres, "18": kit.Postgres18}
	for version, start := range versions {
		t.Run("PostgreSQL "+version, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			kit.Exec(t, server.DB, "CREATE USER reader", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
			test(t, surveyed{server.DB, true, server.Port, "public"})
		})
	}
	t.Run("MariaDB", func(t *testing.T) {
		t.Parallel()
		server := kit.MariaDB(t)
		kit.Exec(t, server.DB, "CREATE USER reader@'127.0.0.1'", "GRANT SELECT ON app.* TO reader@'127.0.0.1'",
			"GRANT PROCESS ON *.* TO reader@'127.0.0.1'")
		test(t, surveyed{server.DB, false, server.Port, kit.BinlogDatabase})
	})
}

// statement is a script for each kind of server, in which @ is the table. An empty one does not apply.
type statement struct {
	name, postgres, mySQL string
	// create replaces the plain table.
	create [2]string
}

func both(name, script string) statement {
	return statement{name: name, postgres: script, mySQL: script}
}

const surveyedColumns = "(id int PRIMARY KEY, name varchar(20), n int)"

var (
	partitioned = [2]string{
		"CREATE TABLE @ " + surveyedColumns + " PARTITION BY RANGE (id); CREATE TABLE @_a PARTITION OF @ FOR VALUES FROM (0) TO (2); " +
			"CREATE TABLE @_b PARTITION OF @ FOR VALUES FROM (2) TO (9) PARTITION BY RANGE (id); " +
			"CREATE TABLE @_bb PARTITION OF @_b DEFAULT",
		"CREATE TABLE @ " + surveyedColumns + " PARTITION BY RANGE (id) " +
			"(PARTITION a VALUES LESS THAN (2), PARTITION b VALUES LESS THAN (9))",
	}
	labelled = [2]string{
		"CREATE TYPE @_e AS ENUM ('one', 'two'); CREATE TABLE @ (id int PRIMARY KEY, name @_e, n int)",
		"CREATE TABLE @ (id int PRIMARY KEY, name enum('one', 'two'), n int)",
	}
	deeplyLabelled = [2]string{
		"CREATE TYPE @_e AS ENUM ('one'); CREATE DOMAIN @_d AS @_e; CREATE DOMAIN @_dd AS @_d; " +
			"CREATE TABLE @ (id int PRIMARY KEY, name text, n int, deep @_dd[] DEFAULT '{one}')",
	}
)

// unrecorded statements can change rows, and send no record of it.
var unrecorded = []statement{
	both("truncate", "TRUNCATE TABLE @"),
	both("drop", "DROP TABLE @"),
	both("drop and create", "DROP TABLE @; CREATE TABLE @ "+surveyedColumns),
	both("swap", "CREATE TABLE @_new "+surveyedColumns+"; ALTER TABLE @ RENAME TO @_old; ALTER TABLE @_new RENAME TO @"),
	both("column with a default", "ALTER TABLE @ ADD COLUMN extra int DEFAULT 7"),
	both("column whose default is then dropped", "ALTER TABLE @ ADD extra int DEFAULT 7; ALTER TABLE @ ALTER extra DROP DEFAULT"),
	both("generated column", "ALTER TABLE @ ADD COLUMN extra int GENERATED ALWAYS AS (n * 2) STORED"),
	both("column dropped and added", "ALTER TABLE @ DROP COLUMN n; ALTER TABLE @ ADD COLUMN n int"),
	both("column replaced by a copy", "ALTER TABLE @ ADD m int; ALTER TABLE @ DROP n; ALTER TABLE @ RENAME COLUMN m TO n"),
	{name: "same type", postgres: "ALTER TABLE @ ALTER n TYPE int USING n * 100"},
	{name: "other type", postgres: "ALTER TABLE @ ALTER n TYPE text", mySQL: "ALTER TABLE @ MODIFY n text"},
	{name: "volatile default", postgres: "ALTER TABLE @ ADD extra float DEFAULT random()"},
	{name: "domain's default", postgres: "CREATE DOMAIN @_d AS int DEFAULT 7; ALTER TABLE @ ADD extra @_d"},
	{name: "column that may not be null", mySQL: "ALTER TABLE @ ADD extra int NOT NULL"},
	{name: "unlogged for a while", postgres: "ALTER TABLE @ SET UNLOGGED; DELETE FROM @; ALTER TABLE @ SET LOGGED"},
	{name: "other key", postgres: "ALTER TABLE @ DROP CONSTRAINT @_pkey, ADD PRIMARY KEY (n)",
		mySQL: "ALTER TABLE @ DROP PRIMARY KEY, ADD PRIMARY KEY (n)"},
	{"renamed label", "ALTER TYPE @_e RENAME VALUE 'one' TO 'uno'",
		"SET STATEMENT sql_mode = '' FOR ALTER TABLE @ MODIFY name enum('uno', 'two')", labelled},
	{"renamed label in an array of domains", "ALTER TYPE @_e RENAME VALUE 'one' TO 'uno'", "", deeplyLabelled},
	{"truncated partition", "TRUNCATE @_bb", "ALTER TABLE @ TRUNCATE PARTITION b", partitioned},
	{"dropped partition", "DROP TABLE @_a", "ALTER TABLE @ DROP PARTITION a", partitioned},
	{"detached partition", "ALTER TABLE @ DETACH PARTITION @_a", "ALTER TABLE @ CONVERT PARTITION a TO TABLE @_a", partitioned},
	{"attached partition",
		"CREATE TABLE @_c " + surveyedColumns + "; ALTER TABLE @ ATTACH PARTITION @_c FOR VALUES FROM (9) TO (20)",
		"CREATE TABLE @_c " + surveyedColumns + "; ALTER TABLE @ EXCHANGE PARTITION a WITH TABLE @_c", partitioned},
	{"partitions' new column", "ALTER TABLE @ ADD extra int DEFAULT 7", "ALTER TABLE @ ADD extra int DEFAULT 7", partitioned},
}

// harmless statements leave every row as its records have it. MariaDB keeps only the time of a table's last ALTER, which is all
// that shows a column to have been dropped and added again. So there any ALTER costs a comparison.
var harmless = []statement{
	both("writes", "INSERT INTO @ VALUES (3, 'two', 3); UPDATE @ SET n = n + 1; DELETE FROM @ WHERE id = 1"),
	both("another table", "CREATE TABLE @_other "+surveyedColumns+"; TRUNCATE TABLE @_other"),
	both("view", "CREATE VIEW @_view AS SELECT * FROM @"),
	{name: "statistics", postgres: "VACUUM ANALYZE @", mySQL: "ANALYZE TABLE @"},
	{name: "index", postgres: "CREATE INDEX ON @ (n); CREATE UNIQUE INDEX ON @ (name); REINDEX TABLE @"},
	{name: "comment", postgres: "COMMENT ON TABLE @ IS 'hello'"},
	{name: "nullable column", postgres: "ALTER TABLE @ ADD extra int"},
	{name: "renamed column", postgres: "ALTER TABLE @ RENAME n TO m"},
	{name: "dropped column", postgres: "ALTER TABLE @ DROP n"},
	{name: "constraints", postgres: "ALTER TABLE @ ALTER n SET NOT NULL, ALTER n SET DEFAULT 1, ADD CHECK (n > 0)"},
	{"writes to partitions", "UPDATE @ SET id = 5 WHERE id = 1", "UPDATE @ SET id = 5 WHERE id = 1", partitioned},
}

func (s surveyed) testStatements(t *testing.T) {
	all, kind := slices.Concat(unrecorded, harmless), 1
	if s.postgres {
		kind = 0
	}
	tableOf := func(i int) string { return fmt.Sprintf("t%d", i) }
	script := func(st statement) string { return [2]string{st.postgres, st.mySQL}[kind] }
	for i, st := range all {
		create := st.create[kind]
		if create == "" {
			create = "CREATE TABLE @ " + surveyedColumns
		}
		s.run(t, create+"; INSERT INTO @ (id, name, n) VALUES (1, 'one', 1), (2, 'two', 2)", tableOf(i))
	}
	before, err := ReadSurvey(t.Context(), s.url(s.address()))
	must(t, err)
	if !s.postgres {
		time.Sleep(1100 * time.Millisecond) // its catalog's times are whole seconds
	}
	for i, st := range all {
		s.run(t, script(st), tableOf(i))
	}
	after, err := ReadSurvey(t.Context(), s.url(s.address()))
	must(t, err)
	expect(t, "the server", after.Server, before.Server)
	expect(t, "its clock is this machine's", after.Ahead.Abs() < time.Minute && after.Time.After(before.Time), true)
	for i, st := range all {
		first := s.find(before, tableOf(i))
		expect(t, st.name+": the key", first.Key, []string{"id"})
		state := watch.State{}.Noticing(first, before.Time, time.Now())
		state = state.Verified(watch.Clean{Compared: func(string) bool { return false }}, time.Now())
		state = state.Noticing(s.find(after, tableOf(i)), after.Time, time.Now())
		expect(t, st.name+": a comparison is owed", state.Owes(), i < len(unrecorded) && script(st) != "")
	}
}

func (s surveyed) find(survey *Survey, table string) watch.Description {
	for _, d := range survey.Tables {
		if d.Schema == s.schema && d.Table == table {
			return d
		}
	}
	return watch.Description{Schema: s.schema, Table: table, Gone: true}
}

func (s surveyed) testRoundTrips(t *testing.T) {
	const tables, few = 60, 25
	for i := range tables {
		s.run(t, "CREATE TABLE @ "+surveyedColumns, fmt.Sprint("many", i))
	}
	proxy := kit.Proxy(t, s.address())
	survey, err := ReadSurvey(t.Context(), s.url(proxy.Addr))
	must(t, err)
	if len(survey.Tables) < tables || proxy.Turns() > few {
		t.Errorf("%d tables took %d round trips, want at most %d with the login", len(survey.Tables), proxy.Turns(), few)
	}
}

func (s surveyed) testReached(t *testing.T) {
	db := s.open(t)
	before, err := db.Reached(t.Context())
	must(t, err)
	s.run(t, "CREATE TABLE @ (id int); INSERT INTO @ VALUES (1)", "moves_the_log")
	after, err := db.Reached(t.Context())
	must(t, err)
	expect(t, "a primary is taken for a replica", after.Replica, false)
	if !s.postgres {
		expect(t, "the GTID has risen", len(after.GTIDs) == 1 && after.GTIDs[0].After(before.GTIDs[0]), true)
		kit.Exec(t, s.DB, "GRANT REPLICATION CLIENT ON *.* TO reader@'127.0.0.1'")
		after, err = s.open(t).Reached(t.Context())
		must(t, err)
	}
	expect(t, "the position has risen", after.Position.Commit > before.Position.Commit, true)
}
