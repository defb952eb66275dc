package warehouse_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"pintail/shared/cdc"
	"pintail/shared/config"
	"pintail/shared/debezium"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
	"pintail/tests/kit/messages"
	"pintail/tests/kit/warehousetest"
)

// released returns a copy of a file that a released build wrote. tests/capture/formats_test.go says what is in it.
func released(t *testing.T, format int) *world { return unpacked(t, fmt.Sprint("format", format)) }

func unpacked(t *testing.T, name string) *world {
	packed := must(os.Open("testdata/" + name + ".duckdb.gz"))(t)
	data := must(io.ReadAll(must(gzip.NewReader(packed))(t)))(t)
	w := &world{t: t, options: warehouse.Options{Target: warehousetest.File(t)}}
	must(0, errors.Join(packed.Close(), os.WriteFile(w.options.Target, data, 0o600)))(t)
	w.Warehouse = w.another(nil)
	return w
}

var migratedHealth = []string{
	"altered|ok", "arrived|ok", "docs|ok", "empty|ok", "idle|ok", "late|suspect", "moved|suspect", "orders|ok", "purged|suspect",
	"rejected|suspect", "reset|stopped",
}

const tableHealth = "SELECT table_name, state FROM _skippr.health"

// contents returns every row that is the user's, or that a source's position rests on.
func (w *world) contents() (all []string) {
	for _, name := range w.sql(
		"SELECT schema_name || '.' || table_name FROM duckdb_tables() WHERE NOT temporary AND table_name NOT IN ('tables', 'format')") {
		all = append(all,
			w.sql("SELECT '"+name+"', COLUMNS(lambda c: c NOT IN ('_skippr_synced_at', '_skippr_changed_at')) FROM "+name)...)
	}
	return append(all, w.sql("SELECT id, source, COLUMNS('^(instance|incarnation)$') FROM _skippr.tables")...)
}

func (w *world) decode(name, settings string, offset int64, all ...messages.Message) cdc.Batch {
	return w.decodeRecords(settings, messages.Records("shop.public."+name, offset, all...)...)
}

func (w *world) decodeRecords(settings string, records ...cdc.Record) cdc.Batch {
	topic := records[0].Source
	all := must(config.Parse([]byte("tables: {" + topic + ": {" + settings + "}}")))(w.t)
	parsed := must(all.WithHashKey("a key").Topic(topic))(w.t)
	return must(debezium.NewDecoder(nil).Decode(w.t.Context(), topic, parsed, records))(w.t)
}

func TestFormat1OpensWhole(t *testing.T) {
	w, ctx, row := released(t, 1), t.Context(), messages.Row
	before := w.contents()
	kinds := map[string]string{}
	for _, stored := range must(w.Tables(ctx))(t) {
		kinds[stored.Name.Name] = string(stored.State.Source)
		for _, f := range stored.State.Findings {
			kinds[stored.Name.Name] += " " + string(f.Kind)
		}
	}
	const want = "map[altered:topic column_dropped column_added arrived:topic docs:collection empty:collection idle:topic " +
		"late:topic start_missed " +
		"moved:topic abandoned orders:topic purged:topic column_emptied rejected:topic dead_letters reset:topic log_reset]"
	if got := fmt.Sprint(kinds); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	w.expect(tableHealth, migratedHealth...)
	if after := w.contents(); strings.Join(after, "\n") != strings.Join(before, "\n") {
		t.Errorf("the migration changed\n%q\ninto\n%q", before, after)
	}

	for _, name := range []string{"shop_public.orders", "shop_public._skippr_tombstones_orders", "app.docs"} {
		w.expect("SELECT DISTINCT t._skippr_synced_at = h.synced_at AND t._skippr_changed_at > now() - INTERVAL 1 HOUR FROM "+name+
			" t, _skippr.health h", "true")
	}

	// Each table goes on as if today's code had written it.
	apply := func(batch cdc.Batch) cdc.Result { return must(w.Apply(ctx, batch))(t) }
	apply(w.decode("orders", "history: true", 4, messages.Postgres("c", 20, row("id", 2, "v", "b")),
		messages.Postgres("u", 50, row("id", 1, "v", messages.Unavailable))))
	w.expect("SELECT id, v FROM shop_public.orders", "1|large")
	w.expect("SELECT count(*) FROM shop_public.orders_history", "4")
	apply(w.decode("late", "", 0, messages.Postgres("c", 5, row("id", 0))))
	apply(w.decode("purged", "", 1, messages.Postgres("u", 20, row("id", 1, "v", "a"))))

	const masked = "exclude: [ssn], columns: {v: INTEGER}"
	letter := must(w.DeadLetters(ctx, warehouse.DeadLetterFilter{}))(t)[0]
	redriven := w.decodeRecords(masked, letter.Record)
	redriven.Mode, redriven.Redriven = cdc.Redrive, []string{letter.ID}
	apply(redriven)
	_, err := w.Apply(ctx, w.decode("rejected", masked, 2, messages.Postgres("c", 30, row("id", 3, "tax_id", "x", "v", 1))))
	expectStop(t, err, "tax_id")
	apply(w.decode("rejected", masked, 2, messages.Postgres("c", 30, row("id", 3, "ssn", "x", "v", 1))))

	failedOver := messages.MySQL("u", 2, 4, row("id", 1)).WithSource("ts_ms", messages.Start.Add(time.Hour).UnixMilli())
	_, err = w.Apply(ctx, w.decode("idle", "", 1, failedOver))
	expectStop(t, err, "new-epoch")
	must(edit.NewSourceEpoch(ctx, w.Warehouse, "shop.public.reset"))(t)
	if got := apply(w.decode("reset", "", 1, failedOver)); got.Upserted != 1 {
		t.Errorf("after the epoch, got %+v", got.Counts)
	}
	w.expect(tableHealth+" WHERE state <> 'ok'", "idle|stopped", "moved|suspect", "reset|suspect")
}

// The process dies at each statement in turn, before it runs or just after.
func TestAKilledMigrationLeavesOneFormatOrTheOther(t *testing.T) {
	for at, reached := 0, true; reached; at++ {
		w, sent := released(t, 1), 0
		killed := w.another(func(_ string, run func() error) error {
			sent++
			if sent <= at {
				return run()
			}
			return errors.New("killed")
		})
		reached = killed.Init(t.Context()) != nil
		must(0, killed.Close())(t)
		const columns = `SELECT version, (SELECT string_agg(column_name, ' ' ORDER BY column_name) FROM duckdb_columns()
			WHERE table_name = 'tables' AND column_name IN ('state_version', 'health', 'instance')) FROM _skippr.format`
		got := w.sql(columns)[0]
		if whole := reached && (got == "1|state_version" || got == "2|health") || !reached && got == "3|health instance"; !whole {
			t.Errorf("a kill at statement %d left %s", at, got)
		}
		must(0, w.Init(t.Context()))(t)
		w.expect(tableHealth, migratedHealth...)
	}
}

func TestWritersMigrateOnceBetweenThem(t *testing.T) {
	w := released(t, 1)
	fences := w.sql("SELECT id, fence + 1 FROM _skippr.tables")
	var writers errgroup.Group
	for range 4 {
		writer := w.another(nil)
		writers.Go(func() error { return writer.Init(t.Context()) })
	}
	must(0, writers.Wait())(t)
	w.expect(tableHealth, migratedHealth...)
	w.expect("SELECT id, fence FROM _skippr.tables", fences...)
}

// A writer of format 1 is played by its own statements. It commits a batch before, during or after the migration,
// or fails. If it commits, the migrated state must have its change; if not, the table must lack its row.
func TestAFormat1WriterIsFencedOutAndLosesNothing(t *testing.T) {
	steps := []string{
		"BEGIN",
		`UPDATE _skippr.tables SET fence = fence + 1, state_version = 'next', state = json_merge_patch(state, '{"gap": ` +
			`"it found a gap"}') WHERE table_name = 'orders' AND state_version <> ''`,
		"INSERT INTO shop_public.orders (id) VALUES (9)",
		"COMMIT",
	}
	outcomes := map[bool]int{}
	for ahead := range len(steps) {
		for at, reached := 1, true; reached; at++ {
			w, done, failed := released(t, 1), 0, false
			advance := func(to int) {
				for ; done < to && !failed; done++ {
					if _, err := w.Query(t.Context(), steps[done]); err != nil {
						_, _ = w.Query(t.Context(), "ROLLBACK") // there is none to roll back after a failed COMMIT
						failed = true
					}
				}
			}
			advance(ahead)
			sent, finish := 0, sync.OnceFunc(func() { advance(len(steps)) })
			migrating := w.another(func(statement string, run func() error) error {
				sent++
				if sent == at || statement == "ROLLBACK" {
					finish()
				}
				return run()
			})
			must(0, migrating.Init(t.Context()))(t)
			reached = sent >= at && at < 16
			finish()
			outcomes[failed]++
			w.expect("SELECT state, (SELECT count(*) FROM shop_public.orders) FROM _skippr.health WHERE table_name = 'orders'",
				map[bool]string{true: "ok|1", false: "suspect|2"}[failed])
			if _, err := w.Query(t.Context(), steps[1]); err == nil || !strings.Contains(err.Error(), "Binder Error") {
				t.Fatalf("a later fence gave %v, want the error at which format 1 checks the format again", err)
			}
			must(0, errors.Join(w.Close(), migrating.Close()))(t)
		}
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("the writer failed %d times and committed %d", outcomes[true], outcomes[false])
	}
}

func TestFormat2OpensWhole(t *testing.T) {
	w := released(t, 2)
	const records = "SELECT id, source, fence, state, progress, health, reason, synced_at FROM _skippr.tables"
	rows, stored := w.contents(), w.sql(records)
	id := must(w.ID(t.Context()))(t)
	w.expect("SELECT version, id, id <> '' FROM _skippr.format", "3|"+id+"|true")
	w.expect(records, stored...)
	const view = "SELECT sql FROM duckdb_views() WHERE view_name = 'health'"
	fresh := newWorld(t, duck.StageParquet)
	must(0, fresh.Init(t.Context()))(t)
	w.expect(view, fresh.sql(view)...)
	if after := w.contents(); !slices.Equal(after, rows) {
		t.Errorf("the migration changed\n%q\ninto\n%q", rows, after)
	}
	if again := must(w.another(nil).ID(t.Context()))(t); again != id || id == must(released(t, 2).ID(t.Context()))(t) {
		t.Errorf("the id was %q and then %q, and must be this warehouse's alone", id, again)
	}
	stale, unsent := messages.Row("id", 2, "v", "b"), messages.Row("id", 1, "v", messages.Unavailable)
	batch := w.decode("orders", "history: true", 4, messages.Postgres("c", 20, stale), messages.Postgres("u", 50, unsent))
	must(w.Apply(t.Context(), batch))(t)
	w.expect("SELECT id, v FROM shop_public.orders", "1|large")
	w.expect("SELECT count(*) FROM shop_public.orders_history", "4")
	w.expect(tableHealth+" WHERE table_name = 'orders'", "orders|ok")
}

// A writer of format 2 is played by what its statements rest on: the version that it has cached, and the column that it reads.
func TestAFormat2WriterIsFencedOut(t *testing.T) {
	w := released(t, 2)
	cached := w.sql("SELECT version FROM _skippr.tables WHERE table_name = 'orders'")[0]
	fence := "UPDATE _skippr.tables SET fence = fence + 1, reason = 'it wrote' WHERE version = '" + cached + "'"
	w.sql("BEGIN")
	w.sql(fence)
	commit := sync.OnceFunc(func() { _, _ = w.Query(t.Context(), "COMMIT") }) // it may lose
	migrating := w.another(func(statement string, run func() error) error {
		if statement == "ROLLBACK" {
			commit()
		}
		return run()
	})
	must(0, migrating.Init(t.Context()))(t)
	commit()
	w.expect("SELECT reason FROM _skippr.tables WHERE table_name = 'orders'", "it wrote")
	w.expect("SELECT count(*) FROM _skippr.tables WHERE version = '"+cached+"'", "0")
	_, err := w.Query(t.Context(), "SELECT t.incarnation FROM _skippr.tables t")
	if !strings.Contains(fmt.Sprint(err), "Binder Error") {
		t.Errorf("reading the records again gave %v, want the error at which format 2 checks the format again", err)
	}
}

func TestOnlyAnOwnerMigrates(t *testing.T) {
	const refused = -1
	for access, wants := range map[duck.Access][3]int{ // the format after meeting none, 1 and 2
		duck.Owner: {3, 3, 3}, duck.Founder: {3, refused, refused},
		duck.Guest: {refused, refused, refused}, duck.Reader: {0, refused, 2},
	} {
		for format, want := range wants {
			w := newWorld(t, duck.StageParquet)
			if format > 0 {
				w = released(t, format)
			}
			w.options.Access = access
			opened := w.another(nil)
			tables, err := opened.Tables(t.Context())
			read := err == nil && len(tables) == min(format, 1)*11
			if want == refused && !errors.Is(err, warehouse.ErrNotUpgraded) || want != refused && !read {
				t.Errorf("access %d to format %d: got %d tables, %v", access, format, len(tables), err)
			}
			if want == 2 {
				_, err := edit.NewSourceEpoch(t.Context(), opened, "shop.public.reset")
				expectStop(t, err, "pintail upgrade")
				w.expect(tableHealth+" WHERE table_name = 'reset'", "reset|stopped")
			}
			if want == refused {
				want = format
			}
			if want == 0 {
				w.expect("SELECT schema_name FROM duckdb_schemas() WHERE schema_name = '_skippr'")
			} else {
				w.expect("SELECT version FROM _skippr.format", fmt.Sprint(want))
			}
		}
	}
}
