package fold_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/table/fold"
	"pintail/shared/table/schema"
)

func TestAPileHasEachKeysLastRowAndTheDeletedOnesAtItsEnd(t *testing.T) {
	pile := fold.NewPile(schema.State{Key: cdc.Key{"id"}, Columns: []schema.Column{
		{Name: "id", Field: "id", Type: value.BigInt.Type()}, {Name: "v", Field: "v", Type: value.Varchar.Type()},
	}})
	describe := func(r *fold.Row) string { return fmt.Sprint(r.Key, r.Cells, r.Token, r.Deleted, r.Time.UnixMicro()) }
	random, want := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for batch := range 40 {
		var rows []fold.Row
		for _, id := range random.Perm(5000)[:300] {
			row := fold.Row{
				Key: []value.Value{value.BigInt.Of(fmt.Sprint(id))}, Deleted: random.IntN(4) == 0, Time: time.UnixMicro(int64(id - 9)),
				Token: token.New(0, token.PostgresPosition(uint64(batch+1), 99), false, 0, 0),
			}
			if !row.Deleted {
				row.Cells = []fold.Cell{{Column: 1, Value: value.Varchar.Of(strings.Repeat("x", random.IntN(200)))}}
			}
			rows, want[row.Key[0].Text] = append(rows, row), describe(&row)
		}
		layer, fits := pile.Fit(rows)
		if !fits {
			t.Fatalf("batch %d does not fit", batch)
		}
		pile.Add(layer)
	}
	pile.Seal()
	var room fold.Row
	var deleted []bool
	for i := range pile.Len() {
		row := pile.At(i, &room)
		if got := describe(row); got != want[row.Key[0].Text] {
			t.Fatalf("got %q, want %q", got, want[row.Key[0].Text])
		}
		delete(want, row.Key[0].Text)
		deleted = append(deleted, row.Deleted)
	}
	if runs := slices.Compact(deleted); len(want) > 0 || !slices.Equal(runs, []bool{false, true}) {
		t.Errorf("%d keys are missing, and the rows are in %d runs of live and deleted ones", len(want), len(runs))
	}
}
