package warehouse_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/edit"
)

// pileUp loads batches as a drain does, and returns how many were committed on a pile, and how many piles were lost.
func (w *world) pileUp(batches []cdc.Batch) (piled, lost int) {
	ctx, pile := w.t.Context(), w.NewPile()
	var waiting []cdc.Batch
	commit := func() {
		if _, err := pile.Commit(ctx); err == nil {
			piled, waiting = piled+len(waiting), nil
			return
		}
		for _, batch := range waiting {
			must(w.Apply(ctx, batch))(w.t)
		}
		lost, waiting = lost+1, nil
	}
	for _, batch := range batches {
		if _, taken := pile.Add(ctx, []cdc.Batch{batch}); taken {
			waiting = append(waiting, batch)
			continue
		}
		commit()
		must(w.Apply(ctx, batch))(w.t)
	}
	commit()
	return piled, lost
}

// The records are in order, or lack some, or have neighbours swapped, so that both the guards and the evidence matter.
func TestPilesLeaveWhatTheirBatchesWouldOneByOne(t *testing.T) {
	var piled, lost int
	for seed := range 6 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newWorld(t, []duck.Staging{duck.StageTemp, duck.StageParquet}[seed%2])
			random, twin := rand.New(rand.NewPCG(uint64(seed), 1)), w.sibling("twin")
			records := newModel(random, false).publish(random, w)
			clear(w.offsets)
			var batches, same []cdc.Batch
			for chunk := range slices.Chunk(records, 4) {
				if roll := random.IntN(8); seed%3 == 1 && roll == 0 {
					continue
				} else if seed%3 == 2 && roll == 0 && chunk[0].Op != cdc.Read {
					chunk = append(slices.Clone(chunk), records[random.IntN(len(records))])
				}
				var changes []cdc.Change
				for _, c := range chunk {
					changes = append(changes, w.in(c.Record.Partition, c))
				}
				batches, same = append(batches, w.with(changes...)), append(same, twin.with(changes...))
			}
			p, l := w.pileUp(batches)
			for _, batch := range same {
				must(w.Apply(t.Context(), batch))(t)
			}
			for _, query := range []string{
				"SELECT * EXCLUDE (_skippr_synced_at) FROM shop.orders ORDER BY id",
				"SELECT * EXCLUDE (_skippr_synced_at) FROM shop._skippr_tombstones_orders ORDER BY id",
				"SELECT health, progress->'p0', state->>'$.findings[*].kind' FROM _skippr.tables WHERE table_name = 'orders'",
			} {
				w.expect(query, w.sql(strings.ReplaceAll(query, "orders", "twin"))...)
			}
			piled, lost = piled+p, lost+l
		})
	}
	if piled < 60 || lost == 0 {
		t.Errorf("%d batches were piled, and %d piles lost", piled, lost)
	}
}

func TestAPileIsLostIfItsTableChangedMeanwhile(t *testing.T) {
	for name, meanwhile := range map[string]func(*world){
		"another writer loads its partition": func(w *world) {
			must(w.another(nil).Apply(w.t.Context(), w.with(pg(cdc.Create, 40, 2, "v", "b"))))(w.t)
		},
		"a key is forgotten": func(w *world) {
			must(w.Edit(w.t.Context(), ordersTable, edit.Forget(fields("id", 9), nil, new(edit.Erased))))(w.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, duck.StageParquet)
			w.apply(pg(cdc.Create, 10, 1, "v", "a"), pg(cdc.Create, 12, 9, "v", "a"), pg(cdc.Delete, 14, 9))
			pile := w.NewPile()
			for _, lsn := range []uint64{20, 30} {
				if _, taken := pile.Add(t.Context(), []cdc.Batch{w.with(pg(cdc.Update, lsn, 1, "v", "piled"))}); !taken {
					t.Fatal("the batch was refused")
				}
			}
			meanwhile(w)
			if _, err := pile.Commit(t.Context()); err == nil {
				t.Error("it was committed")
			}
			w.expect("SELECT v FROM shop.orders WHERE id = 1", "a")
		})
	}
}
