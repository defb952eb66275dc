package verify_test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"pintail/shared/cdc"
	"pintail/shared/verify"
	"pintail/shared/warehouse"
	"pintail/tests/kit"
	"pintail/tests/kit/messages"
	"pintail/tests/kit/warehousetest"
)

// pipe is a real source table, with a copy that gets only the changes that a test sends.
type pipe struct {
	verify.Options
	t      *testing.T
	db     *sql.DB
	topic  string
	offset int64
}

// newPipe creates the source table NAME (columns) in PostgreSQL.
func newPipe(t *testing.T, name, columns, settings string) *pipe {
	return pipeFrom(t, postgres(t).DB, postgres(t).URL, "public", name, columns, settings)
}

func pipeFrom(t *testing.T, db *sql.DB, url, schema, name, columns, settings string) *pipe {
	kit.Exec(t, db, fmt.Sprintf("CREATE TABLE %s (%s)", name, columns))
	t.Cleanup(func() {
		_, err := db.Exec("DROP TABLE " + name)
		must(t, err)
	})
	return &pipe{t: t, db: db, topic: "shop." + schema + "." + name, Options: verify.Options{
		Warehouse: warehousetest.Open(t, warehouse.Options{}), Config: parseConfig(t, settings), URL: url,
		Table: cdc.TableName{Schema: "shop_" + schema, Name: name}, SourceTable: schema + "." + name,
	}}
}

func (p *pipe) exec(statements ...string) { p.t.Helper(); kit.Exec(p.t, p.db, statements...) }

// send delivers changes, each keyed on its row's first field.
func (p *pipe) send(op string, rows ...messages.Object) {
	p.t.Helper()
	var all []messages.Message
	for i, row := range rows {
		all = append(all, messages.Postgres(op, 100+10*uint64(p.offset)+10*uint64(i), row))
	}
	loadRecords(p.t, p.Warehouse, p.Config, messages.Records(p.topic, p.offset, all...))
	p.offset += int64(len(rows))
}

func numbered(id, n int) messages.Object { return messages.Row("id", id, "n", n) }

func TestRowsChangedByHandAreFoundAndRepaired(t *testing.T) {
	const columns = "id int PRIMARY KEY, n int"
	for name, p := range map[string]*pipe{
		"postgres": newPipe(t, "by_hand", columns, ""),
		"mariadb":  pipeFrom(t, mariaDB(t).DB, mariaURL(mariaDB(t)), kit.BinlogDatabase, "by_hand", columns, ""),
	} {
		t.Run(name, func(t *testing.T) {
			p.exec("INSERT INTO by_hand VALUES (1, 1), (2, 2), (3, 3), (4, 4)")
			p.send("c", numbered(1, 1), numbered(2, 2), numbered(3, 3), numbered(4, 4), numbered(5, 5))
			table := p.Table.String()
			byHand(t, p.Options, "UPDATE "+table+" SET n = NULL WHERE id = 1", "DELETE FROM "+table+" WHERE id = 2",
				"INSERT INTO "+table+" (id) VALUES (9), (NULL), (99999999999)", "INSERT INTO "+table+" FROM "+table+" WHERE id = 3")
			remaining := []string{"different id=1 n", "missing id=2", "different id=3"}
			expect(t, p.Options, append(remaining, "extra id=5", "extra id=9", "extra id=NULL", "extra id=99999999999")...)

			// The records name another database than PostgreSQL's URL, so nothing is copied from there.
			if name == "mariadb" {
				remaining = nil
			}
			if report := expect(t, repairing(p.Options), remaining...); report.Repaired != int64(7-len(remaining)) {
				t.Errorf("repaired %d rows, which leaves %q", report.Repaired, remaining)
			}
			// Later changes outrank the repair, and a replay does not bring the removed row back.
			p.send("u", numbered(1, 1), numbered(2, 2), numbered(3, 3))
			loadRecords(t, p.Warehouse, p.Config, messages.Records(p.topic, 4, messages.Postgres("c", 140, numbered(5, 5))))
			expect(t, p.Options)
		})
	}
}

// onEachRound calls step before each recheck, with its number from 0.
func (p *pipe) onEachRound(step func(round int)) {
	round := 0
	p.OnProgress = func(stage verify.Stage, _ int64) {
		if stage == verify.Settling {
			step(round)
			round++
		}
	}
}

func TestChangesInFlightAreNoAlarm(t *testing.T) {
	p := newPipe(t, "in_flight", "id int PRIMARY KEY, n int", "")
	p.send("c", numbered(1, 0), numbered(2, 0), numbered(4, 0))
	p.exec("INSERT INTO in_flight VALUES (1, 1), (3, 0), (4, 1)")
	p.Settle = 4 * time.Second
	p.onEachRound(func(round int) {
		if round == 1 {
			p.send("u", numbered(1, 1), numbered(3, 0))
			p.send("d", numbered(2, 0))
		}
		// Row 4 is always one change behind.
		p.send("u", numbered(4, round+1))
		p.exec(fmt.Sprintf("UPDATE in_flight SET n = %d WHERE id = 4", round+2))
	})
	if report := expect(t, p.Options); report.Changing != 1 {
		t.Errorf("%d rows kept changing, want 1", report.Changing)
	}
}

func TestAStoppedPipelineIsAnAlarmThoughTheSourceKeepsChanging(t *testing.T) {
	p := newPipe(t, "stopped", "id int PRIMARY KEY, n int", "")
	p.send("c", numbered(1, 0))
	p.exec("INSERT INTO stopped VALUES (1, 1)")
	p.Settle = 100 * time.Millisecond
	p.onEachRound(func(int) { p.exec("UPDATE stopped SET n = n + 1") })
	expect(t, p.Options, "different id=1 n")
}

func TestRepairSparesARowThatReturnsWhileItAsks(t *testing.T) {
	p := newPipe(t, "returning_rows", "id int PRIMARY KEY, n int", "")
	p.send("c", numbered(1, 0), numbered(2, 0))
	declined := errors.New("declined")
	p.Approve = func(verify.Report) error { return declined }
	if _, err := verify.Run(t.Context(), p.Options); !errors.Is(err, declined) {
		t.Fatalf("got %v", err)
	}
	p.Approve = func(verify.Report) error { p.exec("INSERT INTO returning_rows VALUES (1, 0)"); return nil }
	expect(t, p.Options)
	warehousetest.Expect(t, p.Warehouse, "SELECT id FROM shop_public.returning_rows", "1")
}

func TestCountsThatDifferAreADifferenceThoughNoKeyIs(t *testing.T) {
	p := newPipe(t, "counted", "id int UNIQUE, n int", "")
	p.exec("INSERT INTO counted VALUES (1, 1), (NULL, 2)")
	p.send("c", numbered(1, 1))
	report, err := verify.Run(t.Context(), p.Options)
	if err != nil || report.Counts != (verify.Counts{Missing: 1}) {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestMaskedDeclaredAndUnreadColumns(t *testing.T) {
	const settings = `tables: {"*": {exclude: [secret], hash: [id, email], columns: {total: "DECIMAL(12,2)", due: DATE, seen: ` +
		`TIMESTAMP_MS}}}`
	p := newPipe(t, "masked",
		"id text PRIMARY KEY, email text, secret text, total numeric(12,2), due date, seen bigint, place point, later int", settings)
	p.exec("INSERT INTO masked VALUES ('ann', 'ann@example.com', 'x', 12.5, '1970-01-11', 1500, '(1,2)', NULL)")
	p.send("c", messages.Row("id", "ann", "email", "ann@example.com", "secret", "x", "total", messages.Unscaled(1250), "due",
		10, "seen", 1500, "place", "?", "added", 1))
	var skipped []string
	for _, column := range expect(t, p.Options).NotCompared {
		skipped = append(skipped, column.Column)
	}
	if diff := cmp.Diff([]string{"secret", "place", "added"}, skipped); diff != "" {
		t.Errorf("columns not compared (-want +got):\n%s", diff)
	}
	p.exec("UPDATE masked SET email = 'bob@example.com', secret = 'y', total = 12.51, due = due + 1, seen = 1501, later = 1")
	hashedKey := warehousetest.Rows(t, p.Warehouse, "SELECT id FROM shop_public.masked")[0]
	expect(t, p.Options, "different id="+hashedKey+" email,total,due,seen,later")

	p.Config = p.Config.WithHashKey("another key")
	_ = expectRefusal(t, p.Options, "PINTAIL_HASH_KEY")
}

func TestNamesAndKeysStayText(t *testing.T) {
	const hostile = `a'); DROP TABLE texts; --\ "` + "`?$1 🦆"
	for name, p := range map[string]*pipe{
		"postgres": newPipe(t, "quoted", `id text PRIMARY KEY, "a""$1 b" int, rowid int, t int[]`, ""),
		"mariadb": pipeFrom(t, mariaDB(t).DB, mariaURL(mariaDB(t)), kit.BinlogDatabase, "quoted",
			"id varchar(80) CHARACTER SET latin1 PRIMARY KEY, `a\"$1 b` int, rowid int, t int", ""),
	} {
		t.Run(name, func(t *testing.T) {
			p.exec("INSERT INTO quoted VALUES ('it''s', 1, 7, NULL)")
			row := messages.Row("id", "it's", `a"$1 b`, 2, "rowid", 7, "t", nil)
			p.send("c", row, row.With("id", hostile), row.With("id", "IT'S"))
			expect(t, p.Options, `different id=it's a"$1 b`, "extra id="+hostile, "extra id=IT'S")
		})
	}
}

func TestManyPagesAndACleanTableLosesItsMark(t *testing.T) {
	const rows = 9000
	p := newPipe(t, "many", "id int PRIMARY KEY, n int", "")
	p.exec(fmt.Sprintf("INSERT INTO many SELECT i, i FROM generate_series(1, %d) i", rows))
	var all []messages.Object
	for id := 1; id <= rows+2500; id++ {
		all = append(all, numbered(id, id))
	}
	p.offset = 50 // so the topic's start was never read
	p.send("c", all...)
	incomplete := func() bool {
		table, _, err := p.Warehouse.Table(t.Context(), p.Table)
		must(t, err)
		return table.State.Findings.Incomplete() != ""
	}
	p.Limit = 3
	report, err := verify.Run(t.Context(), p.Options)
	must(t, err)
	if report.Counts != (verify.Counts{Extra: 2500}) || len(report.Differences) != 3 || report.SourceRows != rows || !incomplete() {
		t.Errorf("got %+v, and incomplete is %v", report, incomplete())
	}
	if report := expect(t, repairing(p.Options)); report.Repaired != 2500 || !report.MarkedComplete || incomplete() {
		t.Errorf("got %+v, and incomplete is %v", report, incomplete())
	}
}

func TestAKeyInAnotherFormIsMatchedOrElseNotRepaired(t *testing.T) {
	p := newPipe(t, "coded", "id numeric(12,2) PRIMARY KEY", "")
	p.exec("INSERT INTO coded VALUES (12.5)")
	p.send("c", messages.Row("id", messages.Unscaled(1250)))
	expect(t, p.Options)

	p.exec("UPDATE coded SET id = 13")
	_ = expectRefusal(t, repairing(p.Options), "nothing was removed")
}

func TestRowsHiddenByAPolicyAreAnErrorAndNotExtra(t *testing.T) {
	p := newPipe(t, "guarded", "id int PRIMARY KEY, n int", "")
	p.exec("INSERT INTO guarded VALUES (1, 0)", "ALTER TABLE guarded ENABLE ROW LEVEL SECURITY", "DROP ROLE IF EXISTS reader",
		"CREATE ROLE reader LOGIN", "GRANT SELECT ON guarded TO reader")
	p.send("c", numbered(1, 0))
	p.URL = strings.Replace(p.URL, "postgres@", "reader@", 1)
	_ = expectRefusal(t, repairing(p.Options), "row-level security")
}

func TestBadSourcesNameTheRemedyAndNoPassword(t *testing.T) {
	p := newPipe(t, "unreached", "id int PRIMARY KEY, n int", "")
	p.send("c", numbered(1, 0))
	pg, maria := fmt.Sprint("127.0.0.1:", postgres(t).Port), fmt.Sprint("127.0.0.1:", mariaDB(t).Port)
	for _, c := range []struct{ name, url, remedy string }{
		{"unknown PostgreSQL user", "postgres://nobody:hunter2@" + pg + "/postgres", "user and password"},
		{"wrong MariaDB password", "mysql://root:hunter2@" + maria, "user and password"},
		{"unescaped password", "postgres://127.0.0.1:1/hunter2@" + pg + "/postgres", "percent-encode"},
		{"broken escape", "postgres://me:hunter2%zz@" + pg, "percent-encode"},
		{"bad option", "postgres://me:hunter2@" + pg + "?sslmode=maybe", "check the options"},
		{"unknown option", "mysql://root:hunter2@" + maria + "?ssl-mode=REQUIRED", "check the options"},
		{"no such table", "mysql://root@" + maria, "--source-table"},
		{"another kind", "mongodb://me:hunter2@" + pg, "--source"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p.URL = c.url
			if err := expectRefusal(t, p.Options, c.remedy); strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in: %v", err)
			}
		})
	}
}

// The source sums a plain table. One with a hashed column is read, and summed here.
func TestTheWarehouseSendsOnlyTheRowsWhoseSumsDisagree(t *testing.T) {
	const rows = 20_000
	for name, settings := range map[string]string{"summed_there": "", "summed_here": `tables: {"*": {hash: [n]}}`} {
		p := newPipe(t, name, "id int PRIMARY KEY, n int", settings)
		p.exec(fmt.Sprintf("INSERT INTO %s SELECT i, i FROM generate_series(1, %d) i", name, rows))
		all := make([]messages.Object, rows)
		for i := range all {
			all[i] = numbered(i+1, i+1)
		}
		p.send("c", all...)
		read := map[verify.Stage]int64{}
		p.OnProgress = func(stage verify.Stage, rows int64) { read[stage] = rows }
		p.exec("UPDATE "+name+" SET n = 0 WHERE id = 5", "DELETE FROM "+name+" WHERE id = 9000", "INSERT INTO "+name+" VALUES (0, 0)")
		report := expect(t, p.Options, "different id=5 n", "extra id=9000", "missing id=0")
		if report.SourceRows != rows || report.TableRows != rows {
			t.Errorf("%s: got %+v", name, report)
		}
		// Progress is told at each 1,024th row.
		if read[verify.ReadingTable] > 0 || (read[verify.ReadingSource] > 0) != (settings != "") {
			t.Errorf("%s: read %v", name, read)
		}
		p.exec("UPDATE " + name + " SET n = 0")
		if report, err := verify.Run(t.Context(), p.Options); err != nil || report.Total() != rows+1 || read[verify.ReadingTable] == 0 {
			t.Errorf("%s: with every row changed, got %+v and %v", name, report.Counts, err)
		}
	}
}
