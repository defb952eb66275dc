package warehouse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/token"
	"pintail/shared/table"
	"pintail/shared/table/mending"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
)

const values = "SELECT v FROM shop.orders"

// keyless returns a change to a table with no key and one column, v. It is alone in its transaction unless it is a read.
func keyless(op cdc.Op, lsn uint64, v string) cdc.Change {
	c := pg(op, lsn, 0)
	c.Key, c.Fields = nil, nil
	if op != cdc.Truncate {
		c.Fields = fields("v", v)
	}
	return c
}

// identified is in for a keyless change, whose key may depend on its record.
func (w *world) identified(partition int32, c cdc.Change) cdc.Change {
	c = w.in(partition, c)
	if c.Op != cdc.Truncate {
		c.Key = cdc.RowKey(&c)
	}
	return c
}

func (w *world) applyKeyless(changes ...cdc.Change) cdc.Result {
	w.t.Helper()
	for i := range changes {
		changes[i] = w.identified(0, changes[i])
	}
	return w.apply(changes...)
}

// snapshotOf returns the rows of a blocking snapshot that began at a second, with the stream at a position.
func snapshotOf(lsn uint64, second int, rows ...string) (reads []cdc.Change) {
	for i, v := range rows {
		read := at(token.PostgresPosition(lsn, lsn), second, keyless(cdc.Read, lsn, v))
		if i == len(rows)-1 {
			read.Snapshot = cdc.SnapshotLast
		} else if i == 0 {
			read.Snapshot = cdc.SnapshotFirst
		}
		reads = append(reads, read)
	}
	return reads
}

func (w *world) expectFindings(want ...health.Kind) {
	w.t.Helper()
	stored, _, err := w.Table(w.t.Context(), w.batch.Table)
	var got []health.Kind
	for _, f := range must(stored, err)(w.t).State.Findings {
		got = append(got, f.Kind)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("got the findings %+v, want %q", stored.State.Findings, want)
	}
}

// keylessLog changes a table whose rows have one of four values, and returns its changes and the rows that it ends with.
func keylessLog(random *rand.Rand) (log []cdc.Change, rows []string) {
	value := func() string { return fmt.Sprint("v", random.IntN(4)) }
	for lsn := uint64(10); lsn <= 1200; lsn += 10 {
		switch roll, i := random.IntN(100), random.IntN(max(len(rows), 1)); {
		case roll < 2:
			log, rows = append(log, keyless(cdc.Truncate, lsn, "")), nil
		case roll < 5 && len(rows) > 0:
			for second := range 1 + random.IntN(2) { // an idle source gives two snapshots one position
				random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
				log = append(log, snapshotOf(lsn, int(lsn)+second, rows...)...)
			}
		case roll < 30 && len(rows) > 0:
			log, rows = append(log, keyless(cdc.Delete, lsn, rows[i])), slices.Delete(rows, i, i+1)
		case roll < 50 && len(rows) > 0:
			log = append(log, keyless(cdc.Delete, lsn, rows[i]))
			rows[i] = value()
			log = append(log, keyless(cdc.Create, lsn, rows[i]))
		default:
			rows = append(rows, value())
			log = append(log, keyless(cdc.Create, lsn, rows[len(rows)-1]))
		}
	}
	return log, rows
}

// Records with no key go to any partition, and a restarted connector's repeats to others than the first time.
func TestAnyDeliveryOfAKeylessTableEqualsItsSource(t *testing.T) {
	for seed := range 8 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, random := newWorld(t, []duck.Staging{duck.StageTemp, duck.StageParquet}[seed%2]), rand.New(rand.NewPCG(uint64(seed), 1))
			log, rows := keylessLog(random)
			var records []cdc.Change
			for next, restarts := 0, 0; next < len(log); next++ {
				records = append(records, w.identified(random.Int32N(modelPartitions), log[next]))
				back := next - random.IntN(20)
				if restarts < 3 && random.IntN(40) == 0 && back >= 0 &&
					!slices.ContainsFunc(log[back:min(next+2, len(log))], func(c cdc.Change) bool { return c.Op == cdc.Read }) {
					next, restarts = back-1, restarts+1
				}
			}
			copied := newWatermarkCopy(w, "_skippr_row_id", "v")
			for _, batch := range scramble(random, w, records) {
				must(w.Apply(t.Context(), batch))(t)
				copied.update()
			}
			w.expect(values, rows...)
			w.expect("FROM _skippr.dead_letters")
			w.expect("FROM shop._skippr_tombstones_orders WHERE _skippr_last_token = unhex('00000000')")
		})
	}
}

func TestAKeylessTableIsOKThroughRestartsAndSnapshots(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	stream := func() []cdc.Change {
		return []cdc.Change{
			keyless(cdc.Create, 10, "a"), keyless(cdc.Create, 20, "a"), keyless(cdc.Delete, 30, "a"), keyless(cdc.Create, 40, "b"),
		}
	}
	w.applyKeyless(stream()...)
	if result := w.applyKeyless(stream()...); result.Stale != 4 {
		t.Errorf("the repeats came to %+v", result.Counts)
	}
	w.expect(values, "a", "b")
	w.expectFindings()

	reads := snapshotOf(50, 50, "c", "c", "d")
	w.applyKeyless(reads[:2]...)
	w.expectFindings(health.Recopying)
	w.applyKeyless(reads[2])
	w.applyKeyless(snapshotOf(50, 51, "c", "d", "c")...)
	w.expect(values, "c", "c", "d")
	w.applyKeyless(snapshotOf(60, 60, "e")...)
	w.applyKeyless(snapshotOf(60, 61, "e")...)
	w.expect(values, "e")
	w.expectFindings()
}

func TestEqualRowsOfOneCopyAreAFinding(t *testing.T) {
	for name, sizes := range map[string][]int{"in one batch": {3}, "across batches": {2, 1}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			copied := []cdc.Change{keyless(cdc.Create, 10, "a"), keyless(cdc.Create, 10, "b"), keyless(cdc.Create, 10, "a")}
			for _, size := range sizes {
				w.applyKeyless(copied[:size]...)
				copied = copied[size:]
			}
			w.expect(values, "a", "b")
			w.expectFindings(health.RowsUndecided)
			w.applyKeyless(snapshotOf(20, 20, "a", "b", "a")...)
			w.expect(values, "a", "a", "b")
			w.expectFindings()
		})
	}
}

func TestADeleteWithNoRowIsADoubtOnceItsInsertHasHadItsChance(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(w.identified(0, keyless(cdc.Create, 10, "a")), w.identified(1, keyless(cdc.Delete, 30, "b")))
	w.expectFindings(health.RowAwaited)
	w.apply(w.identified(0, keyless(cdc.Create, 20, "b")))
	w.expectFindings()

	w.apply(w.identified(1, keyless(cdc.Delete, 40, "never")), w.identified(1, keyless(cdc.Create, 50, "never")))
	caughtUp := w.with()
	caughtUp.CaughtUp = true
	must(w.Apply(t.Context(), caughtUp))(t)
	w.expect(values, "a", "never")
	w.expectFindings(health.RowUnmatched)
}

func TestChangesThatABlockingSnapshotAlreadyShowsAreNotAppliedTwice(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.applyKeyless(keyless(cdc.Create, 10, "gone"), keyless(cdc.Create, 20, "kept"))
	w.applyKeyless(snapshotOf(25, 45, "kept", "new")...)
	w.applyKeyless(keyless(cdc.Delete, 30, "gone"), keyless(cdc.Create, 40, "new"), keyless(cdc.Create, 50, "new"))
	w.expect(values, "kept", "new", "new")
	w.expectFindings()

	w.applyKeyless(snapshotOf(55, 65, "kept", "new", "new", "new")...)
	w.applyKeyless(keyless(cdc.Create, 60, "new"))
	w.expectFindings(health.RowsUndecided)
}

// initialOf is snapshotOf for a connector that has no offsets.
func initialOf(lsn uint64, rows ...string) []cdc.Change {
	reads := snapshotOf(lsn, int(lsn), rows...)
	for i := range reads {
		reads[i].Position = token.PostgresPosition(0, lsn)
	}
	return reads
}

func TestASecondInitialSnapshotOnAKeptSlotDoublesNoRow(t *testing.T) {
	undecided := []health.Kind{health.RowsUndecided}
	for name, c := range map[string]struct {
		stream   []cdc.Change
		rows     []string
		findings []health.Kind
	}{
		"an insert that it has":      {[]cdc.Change{keyless(cdc.Create, 450, "c")}, []string{"a", "c"}, undecided},
		"a delete that may be in it": {[]cdc.Change{keyless(cdc.Delete, 450, "a")}, []string{"c"}, undecided},
		"a delete that is in it":     {[]cdc.Change{keyless(cdc.Delete, 450, "b")}, []string{"a", "c"}, nil},
		"a row that came and went": {
			[]cdc.Change{keyless(cdc.Create, 440, "x"), keyless(cdc.Delete, 450, "x")}, []string{"a", "c"}, nil,
		},
		"an equal row that follows it": {[]cdc.Change{keyless(cdc.Create, 510, "c")}, []string{"a", "c", "c"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			w.applyKeyless(initialOf(100, "a", "b")...)
			w.applyKeyless(initialOf(500, "a", "c")...)
			w.applyKeyless(c.stream...)
			w.expect(values, c.rows...)
			w.expectFindings(c.findings...)
		})
	}
}

func TestASnapshotDoesNotClearTheDoubtThatItRaised(t *testing.T) {
	for name, reads := range map[string]func(second int) []cdc.Change{
		"a row changed as it began": func(second int) []cdc.Change {
			return append(snapshotOf(uint64(second), second+10, "a", "a", "b"), keyless(cdc.Create, uint64(second+5), "a"))
		},
		"it has no position and no time": func(second int) []cdc.Change {
			reads := snapshotOf(0, second, "a", "a", "b")
			for i := range reads {
				reads[i].Position, reads[i].Time = token.StartOf(token.SQLServer), time.Time{}
			}
			return reads
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			w.applyKeyless(reads(20)...)
			w.expectFindings(health.RowsUndecided)
			must(w.Edit(t.Context(), ordersTable, edit.State(func(s *table.State) {
				s.Ask(mending.Request{ID: "mend", Kind: cdc.Blocking, Starts: mending.Ends{0: w.offsets[0]}})
			})))(t)
			w.applyKeyless(reads(50)...)
			_, err := w.Edit(t.Context(), ordersTable, edit.Finish("mend", true, new(int64)))
			must(0, err)(t)
			w.expectFindings(health.RowsUndecided)
		})
	}
}

func TestAKeylessRecordOfAKeyedTableIsADeadLetter(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.apply(w.identified(0, keyless(cdc.Create, 10, "stray")), pg(cdc.Create, 20, 1, "v", "a"))
	w.applyKeyless(snapshotOf(30, 30, "stray")...)
	w.expect(orders, "1|a")
	w.expect("SELECT count(*) FROM _skippr.dead_letters WHERE reason LIKE '%has no key%'", "2")
}

func TestAKeylessTableGoesOnUnderANewKey(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.batch.Options.History, w.batch.Options.SoftDeletes = true, true
	insert := keyless(cdc.Create, 10, "a")
	insert.Fields = fields("id", 1, "v", "a")
	w.applyKeyless(insert)
	w.expectFindings(health.NeedsKey)
	if removed := w.prune(time.Now()); removed > 0 {
		t.Errorf("%d entries were pruned", removed)
	}
	update := w.in(0, pg(cdc.Update, 20, 1, "v", "b"))
	w.refuses("pintail rekey", update)
	must(w.Edit(t.Context(), ordersTable, edit.Rekey(false)))(t)
	w.apply(update)
	w.applyKeyless(insert)
	w.expect("SELECT COLUMNS('^[a-z]|row_id') FROM shop.orders", "1|b")
	w.expect("SELECT v FROM shop.orders_history", "a", "b")
	w.expectFindings()
}
