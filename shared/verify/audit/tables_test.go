package audit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/health"
	"pintail/shared/table"
	"pintail/shared/table/mending"
	"pintail/shared/verify"
	"pintail/shared/verify/audit"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/edit"
	"pintail/tests/kit/warehousetest"
)

func TestDroppedAndRenamedTablesAreFoundAndMayReturn(t *testing.T) {
	eachSource(t, "", func(w *world) {
		for _, table := range []string{"dropped", "renamed", "kept"} {
			w.mirror(table, 2)
		}
		rename := "ALTER TABLE @.%s RENAME TO @.%s"
		if w.isPostgres() {
			rename = "ALTER TABLE @.%s RENAME TO %s"
		}
		w.exec("DROP TABLE @.dropped", fmt.Sprintf(rename, "renamed", "other"))
		w.pass(w.run)
		w.expect("dropped", audit.Gone, "source_gone")
		w.expect("renamed", audit.Gone, "source_gone")
		w.expect("kept", audit.Equal)
		if w.wakes > 0 {
			w.Error("a snapshot cannot bring a table back, yet the drainer was woken")
		}
		w.exec(fmt.Sprintf(rename, "other", "renamed"))
		w.pass(w.run)
		w.expect("renamed", audit.Equal)
		w.expect("dropped", audit.Gone, "source_gone")
	})
}

func TestATableThatMayNotBeReadFailsAloneAndIsNotGone(t *testing.T) {
	eachSource(t, "", func(w *world) {
		w.mirror("a_hidden", 2)
		w.mirror("readable", 2)
		if w.isPostgres() {
			w.exec("CREATE ROLE @ LOGIN", "GRANT USAGE ON SCHEMA @ TO @", "GRANT SELECT ON @.readable TO @")
		} else {
			user := "'" + w.schema + "'@'127.0.0.1'"
			for _, statement := range []string{"CREATE USER " + user, "GRANT SELECT ON " + w.schema + ".readable TO " + user} {
				_, err := w.db.Exec(statement)
				must(w.T, err)
			}
		}
		w.url = strings.NewReplacer("postgres@", w.schema+"@", "root@", w.schema+"@").Replace(w.url)
		for run := 1; run <= 4; run++ {
			unfinished, err := w.Auditor.Run(w.Context(), time.Now().Add(time.Hour))
			if unfinished != (run < 3) || (err != nil && strings.Contains(err.Error(), "a_hidden")) != (run <= 3) {
				w.Errorf("run %d: unfinished is %t, with the error %v", run, unfinished, err)
			}
			w.expect("readable", audit.Equal)
		}
		w.expectFindings("a_hidden")
	})
}

func TestAServerWithoutTheDatabaseIsTheWrongOne(t *testing.T) {
	w := newWorld(t, "").inMariaDB()
	w.mirror("orders", 1)
	w.exec("DROP SCHEMA @")
	if _, err := w.Auditor.Run(t.Context(), time.Now()); err == nil || !strings.Contains(err.Error(), "check the URL") {
		t.Errorf("got %v", err)
	}
	w.expectFindings("orders")
}

func TestTablesThatCannotBeComparedAreNamedAndLeftAlone(t *testing.T) {
	w := newWorld(t, `tables: {"*.untruncated": {on_truncate: ignore}, "*.filtered": {audit: false}}`).inPostgres()
	for table, source := range map[string][]any{
		"elsewhere": {"db", "billing"}, "twin": {"name", "other", "table", "original"}, "original": nil, "untruncated": nil,
		"filtered": nil, "routed": nil, "mending": nil, "stopped": nil,
	} {
		w.exec("CREATE TABLE @." + table + " (id int PRIMARY KEY, n int)")
		w.send(change{table: table, op: "c", source: source}, numbered(1, 0))
	}
	w.send(change{table: "routed", op: "c", source: []any{"table", "second"}}, numbered(2, 0))
	_, err := w.Warehouse.Edit(t.Context(), w.table("mending").Name, edit.State(func(s *table.State) {
		s.Ask(mending.Request{ID: "r", Kind: cdc.Blocking, Time: time.Now()})
	}))
	must(t, err)
	stop := fault.CannotVerify.Stop("it was told to")
	if err := w.Warehouse.Halt(t.Context(), warehouse.Route{Source: w.table("stopped").Source}, []int32{0}, stop); err != stop {
		t.Fatal(err)
	}
	w.mirror("plain", 1)
	w.pass(w.run)
	for table, reason := range map[string]string{"elsewhere": `"billing"`, "twin": "another connector",
		"original": "another connector", "untruncated": "on_truncate", "filtered": "audit: false", "routed": "several source tables"} {
		if got := w.expect(table, audit.Skipped).Reason; !strings.Contains(got, reason) {
			t.Errorf("%s was skipped because %s", table, got)
		}
	}
	w.expect("mending", audit.PutOff)
	w.expect("stopped", audit.PutOff, "stopped")
	w.expect("plain", audit.Equal)
	warehousetest.Expect(t, w.Warehouse, "SELECT table_name FROM _skippr.health WHERE verified_at IS NOT NULL", "plain")

	for _, url := range []string{"", fmt.Sprint("mysql://root@127.0.0.1:", mariaDB(t).Port)} {
		w.url = url
		w.pass(w.run)
		w.expect("plain", audit.Skipped)
	}
}

func TestOnlyDoubtsFromBeforeTheWalkAreCleared(t *testing.T) {
	w := newWorld(t, "").inPostgres()
	w.PageRows = 2
	w.mirror("orders", 6)
	doubt := func(kind health.Kind) {
		_, err := w.Warehouse.Edit(t.Context(), w.table("orders").Name, edit.State(func(s *table.State) {
			s.Findings.Raise(health.Finding{Kind: kind, Time: time.Now(), Text: "a doubt"})
		}))
		must(t, err)
	}
	doubt(health.RowMissing)
	w.step()
	doubt(health.NewEpoch)
	w.run()
	w.expect("orders", audit.Equal, "new_epoch")
}

// docs/reference/cost.md gives these.
func TestStatementsOfAPassOverSmallTables(t *testing.T) {
	w := newWorld(t, "").inPostgres()
	w.mirror("first", 50)
	w.mirror("second", 50)
	sent := w.Warehouse.Sent()
	w.pass(w.run)
	if got := w.Warehouse.Sent() - sent; got != 1+2*7 {
		t.Errorf("sent %d statements, want one and 7 a table", got)
	}
}

func TestStatementsOfAPassDoNotGrowWithTheTable(t *testing.T) {
	test := func(w *world) {
		w.PageRows = 500
		w.mirror("large", 10_000)
		sent := w.Warehouse.Sent()
		if runs := w.pass(w.step); runs < 20 || w.Warehouse.Sent()-sent != int64(2*runs+6) {
			w.Errorf("%d runs sent %d statements, want two each and 6", runs, w.Warehouse.Sent()-sent)
		}
		w.byHand("DELETE FROM @.large WHERE id = 1", "UPDATE @.large SET n = NULL WHERE id = 9999",
			"INSERT INTO @.large (id) VALUES (20000)")
		sent = w.Warehouse.Sent()
		w.pass(w.run)
		report := w.expect("large", audit.Differs, "rows_differ", "values_differ n").Report
		if report.Counts != (verify.Counts{Missing: 1, Extra: 1, Different: 1}) || report.SourceRows != 10_000 ||
			report.TableRows != 10_000 || w.Warehouse.Sent()-sent > 30 {
			w.Errorf("got %+v, after %d statements", report, w.Warehouse.Sent()-sent)
		}
	}
	t.Run("summed there", func(t *testing.T) { eachSource(t, "", test) })
	t.Run("summed here", func(t *testing.T) { eachSource(t, `tables: {"*": {hash: [n]}}`, test) })
}
