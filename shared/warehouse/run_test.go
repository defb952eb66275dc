package warehouse_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/google/go-cmp/cmp"

	"pintail/shared/cdc"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
)

// recorder is an Intercept that keeps the statements.
type recorder []string

func (r *recorder) intercept(statement string, run func() error) error {
	*r = append(*r, statement)
	return run()
}

func (r recorder) verbs() string {
	var verbs []string
	for _, statement := range r {
		verbs = append(verbs, strings.Fields(statement)[0])
	}
	return strings.Join(verbs, " ")
}

func applyAll(t *testing.T, writer *warehouse.Warehouse, batches ...cdc.Batch) (statements int) {
	t.Helper()
	for _, outcome := range writer.ApplyAll(t.Context(), batches) {
		statements += must(outcome.Statements, outcome.Err)(t)
	}
	return statements
}

func TestThirtyTablesShareOneTransaction(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	var sent recorder
	writer := w.another(sent.intercept)
	var worlds []*world
	for i := range 30 {
		worlds = append(worlds, w.sibling(fmt.Sprint("t", i)))
	}
	run := func(writer *warehouse.Warehouse, change func(i int) cdc.Change) int {
		var batches []cdc.Batch
		for i, w := range worlds {
			batches = append(batches, w.with(change(i)))
		}
		sent = nil
		return applyAll(t, writer, batches...)
	}
	run(writer, func(int) cdc.Change { return pg(cdc.Create, 10, 1, "v", "a") })
	merges := strings.Repeat("MERGE ", 30)

	counted := run(writer, func(int) cdc.Change { return pg(cdc.Update, 20, 1, "v", "b") })
	if want := "BEGIN UPDATE " + merges + "INSERT COMMIT"; sent.verbs() != want || counted != len(sent) {
		t.Errorf("updates sent %s, and counted %d", sent.verbs(), counted)
	}
	run(writer, func(i int) cdc.Change { return pg([]cdc.Op{cdc.Delete, cdc.Update}[min(i, 1)], 30, 1, "v", "c") })
	if want := "BEGIN UPDATE " + merges + "MERGE INSERT COMMIT"; sent.verbs() != want {
		t.Errorf("one delete sent %s", sent.verbs())
	}
	// Only the first table's key has a tombstone, and one question finds that out.
	run(w.another(sent.intercept), func(i int) cdc.Change { return pg(cdc.Create, 40, 1+min(i, 1), "v", "d") })
	if want := "SELECT SELECT BEGIN UPDATE " + merges + "SELECT MERGE INSERT COMMIT"; sent.verbs() != want {
		t.Errorf("inserts from a cold start sent %s", sent.verbs())
	}
	w.expect("SELECT id, v FROM shop.t0", "1|d")
	w.expect("FROM shop._skippr_tombstones_t0")
	w.expect("SELECT id, v FROM shop.t29", "1|c", "2|d")
}

func TestTwoSourcesCannotShareATableInOneRun(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	rival := w.sibling("rival")
	rival.batch.Table = ordersTable
	outcomes := w.ApplyAll(t.Context(),
		[]cdc.Batch{w.with(pg(cdc.Create, 10, 1, "v", "a")), rival.with(pg(cdc.Create, 20, 2, "v", "b"))})
	must(0, outcomes[0].Err)(t)
	expectStop(t, outcomes[1].Err, "both resolve to the table")
	w.expect(orders, "1|a")
}

func TestABatchThatDoesNotFitInMemoryGoesInParts(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	other := w.sibling("items")
	w.apply(pg(cdc.Create, 10, 0, "v", "a"))
	w.options.MemoryLimit = 64 << 20 // there is no more to give
	must(0, w.Close())(t)            // a file takes one set of options at a time
	failures := 3                    // the two tables, then the first alone, then its first half
	w.Warehouse = w.another(outOfMemory(&failures))
	batch := w.with(pg(cdc.Update, 20, 0, "v", "b"), pg(cdc.Create, 30, 1, "v", "b"), pg(cdc.Delete, 40, 0),
		pg(cdc.Create, 50, 2, "v", "b"))
	outcomes := w.ApplyAll(t.Context(), []cdc.Batch{batch, other.with(pg(cdc.Create, 10, 1, "v", "a"))})
	if result := must(outcomes[0].Result, errors.Join(outcomes[0].Err, outcomes[1].Err))(t); result.Upserted != 3 ||
		result.Deleted != 1 {
		t.Errorf("counted %+v, want every change on its own", result.Counts)
	}
	w.expect(orders, "1|b", "2|b")
	w.expect("SELECT id, v FROM shop.items", "1|a")
}

// A wide table fails for want of memory however few its rows, until the limit has risen.
func TestABatchThatHalvingCannotHelpGetsMemoryInstead(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 1, 0, "v", "a"))
	failures, commits := 6, 0
	w.Warehouse = w.another(func(statement string, run func() error) error {
		if statement == "COMMIT" {
			commits++
		}
		return outOfMemory(&failures)(statement, run)
	})
	changes := make([]cdc.Change, 1000)
	for n := range changes {
		changes[n] = pg(cdc.Create, uint64(10+n), n+1, "v", "a")
	}
	w.apply(changes...)
	if commits != 4 {
		t.Errorf("made %d commits, want one for each quarter", commits)
	}
	w.expect("SELECT count(*) FROM shop.orders", "1001")
}

func TestAFilesLimitRisesNoFurtherThanMemoryLimit(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(pg(cdc.Create, 1, 0, "v", "a"))
	w.options.MemoryLimit = 300 << 20
	must(0, w.Close())(t)
	failures := 100
	w.Warehouse = w.another(outOfMemory(&failures))
	_, err := w.Apply(t.Context(), w.with(pg(cdc.Create, 10, 1, "v", "a")))
	if tries := 100 - failures; tries != 3 || err == nil || !strings.Contains(err.Error(), "give Pintail more memory") {
		t.Errorf("got %v after %d tries, want a call for memory after one each at 64, 256 and 300 MiB", err, tries)
	}
}

// outOfMemory fails each MERGE while failures are left, and counts them down.
func outOfMemory(failures *int) func(string, func() error) error {
	return func(statement string, run func() error) error {
		if strings.HasPrefix(statement, "MERGE") && *failures > 0 {
			*failures--
			return &duckdb.Error{Type: duckdb.ErrorTypeOutOfMemory, Msg: "Out of Memory Error"}
		}
		return run()
	}
}

// Two tables get their changes in order, so that most runs skip a tombstone statement. A third gets them shuffled at
// new offsets, so that its guards end transactions that the others are in. A fourth stops partway.
func TestAnyRunOfSeveralTablesEqualsTheModels(t *testing.T) {
	var shared, asked, aborted int
	eachSeed(t, 4, func(w *world, random *rand.Rand, first *model) {
		worlds := []*world{w, w.sibling("second"), w.sibling("shuffled")}
		models := []*model{first, newModel(random, false), newModel(random, true)}
		models[2].keepsOffsets = true
		queues := make([][]cdc.Change, len(worlds))
		for i, w := range worlds {
			queues[i] = models[i].publish(random, w)
		}
		queues[2] = worlds[2].renumber(random, queues[2])
		stopping := w.sibling("stopping")
		stopping.apply(pg(cdc.Create, 10, 1, "v", "a"))

		var sent recorder
		writers := []*warehouse.Warehouse{w.another(sent.intercept), w.another(sent.intercept)}
		for round := 0; slices.ContainsFunc(queues, func(q []cdc.Change) bool { return len(q) > 0 }); round++ {
			var batches []cdc.Batch
			for _, i := range random.Perm(len(worlds)) {
				size := min(len(queues[i]), 1+random.IntN(8))
				batches, queues[i] = append(batches, worlds[i].with(queues[i][:size]...)), queues[i][size:]
			}
			if round%8 == 7 {
				rekeyed := pg(cdc.Create, uint64(100+round), 2, "v", "b")
				rekeyed.Key = fields("v", "b")
				batches = slices.Insert(batches, random.IntN(len(batches)), stopping.with(rekeyed))
			}
			sent = nil
			for i, outcome := range writers[round/5%2].ApplyAll(w.t.Context(), batches) {
				if batches[i].Source == stopping.batch.Source {
					expectStop(w.t, outcome.Err, "pintail rekey")
				} else {
					must(0, outcome.Err)(w.t)
				}
			}
			shared += btoi(strings.Count(sent.verbs(), "BEGIN") == 1)
			aborted += btoi(slices.Contains(sent, "ROLLBACK"))
			asked += btoi(slices.ContainsFunc(sent, func(s string) bool { return strings.HasPrefix(s, "SELECT 0 WHERE EXISTS") }))
			for _, w := range worlds { // a later delete would hide a tombstone that was left behind
				if name := w.batch.Table.Name; round > 0 {
					w.expect("SELECT id FROM shop." + name + " JOIN shop._skippr_tombstones_" + name + " USING (id)")
				}
			}
		}
		for i, w := range worlds {
			models[i].check(w, false)
		}
		w.expect("SELECT id, v FROM shop.stopping", "1|a")
	})
	if shared == 0 || asked == 0 || aborted == 0 {
		t.Errorf("%d runs shared a transaction, %d asked about tombstones and %d were aborted; want some of each",
			shared, asked, aborted)
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

// varying matches what differs between runs: the names of staged files.
var varying = regexp.MustCompile(`'/[^']*\.parquet'`)

// The golden files show a reviewer all the SQL that MotherDuck is sent, as a diff.
func TestTheStatementsAreTheGoldenOnes(t *testing.T) {
	for name, batches := range map[string]func(w, other *world) []cdc.Batch{
		"first": func(w, _ *world) []cdc.Batch {
			return []cdc.Batch{w.sibling("fresh").with(pg(cdc.Create, 10, 1, "v", "a"))}
		},
		"steady": func(w, _ *world) []cdc.Batch {
			return []cdc.Batch{w.with(pg(cdc.Update, 30, 1, "v", "b"), pg(cdc.Delete, 40, 2))}
		},
		"inserts": func(w, other *world) []cdc.Batch {
			return []cdc.Batch{w.with(pg(cdc.Create, 30, 3, "v", "b")), other.with(pg(cdc.Create, 30, 3, "v", "b"))}
		},
		"unsent": func(w, _ *world) []cdc.Batch {
			return []cdc.Batch{w.with(pg(cdc.Update, 30, 1, "v", unsent))}
		},
		"outranked": func(w, _ *world) []cdc.Batch {
			return []cdc.Batch{w.with(w.in(1, pg(cdc.Update, 15, 2, "v", "b")), w.in(1, pg(cdc.Update, 30, 1, "v", "b")))}
		},
		"history": func(w, _ *world) []cdc.Batch {
			w.batch.Options.History = true
			w.apply(pg(cdc.Update, 25, 1, "v", "b"))
			return []cdc.Batch{w.with(pg(cdc.Update, 30, 1, "v", "c"), pg(cdc.Delete, 40, 2))}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			var sent recorder
			w.Warehouse = w.another(sent.intercept)
			other := w.sibling("items")
			for _, w := range []*world{w, other} {
				w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Create, 20, 2, "v", "a"))
			}
			catalog, all := w.sql("SELECT current_database()")[0], batches(w, other)
			sent = nil
			applyAll(t, w.Warehouse, all...)
			got := strings.ReplaceAll(varying.ReplaceAllString(strings.Join(sent, ";\n\n")+";\n", "'staged.parquet'"),
				catalog, "warehouse")
			file := filepath.Join("testdata", "golden", name+".sql")
			if *update {
				must(0, os.WriteFile(file, []byte(got), 0o600))(t)
			}
			if diff := cmp.Diff(string(must(os.ReadFile(file))(t)), got); diff != "" {
				t.Errorf("%s differs; if that is meant, run this test with -update (-want +got):\n%s", file, diff)
			}
		})
	}
}
