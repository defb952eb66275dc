package warehouse_test

import (
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/warehouse/duck"
)

// keyChange returns the two halves of an update from one id to another that leaves v unsent.
func keyChange(lsn uint64, from, to int) (remove, create cdc.Change) {
	create = pg(cdc.Create, lsn, to, "v", unsent)
	create.OldKey = fields("id", from)
	return pg(cdc.Delete, lsn, from), create
}

func TestAValueThatWasNeverSentIsNullAndCounted(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	create := w.in(0, pg(cdc.Create, 10, 1, "v", "big"))
	for _, lsn := range []uint64{20, 30} {
		if got := w.apply(pg(cdc.Update, lsn, 1, "v", unsent)); got.Unavailable != 1 {
			t.Errorf("counted %+v", got.Counts)
		}
	}
	w.expect(orders, "1|NULL")
	w.apply(create)
	w.expect(orders, "1|big")
}

func TestAKeyChangeCarriesUnsentValues(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		w.apply(pg(cdc.Create, 10, 1, "v", "big"))
		remove1, create2 := keyChange(20, 1, 2)
		remove2, create3 := keyChange(30, 2, 3)
		w.apply(remove1, create2, remove2, create3)
		w.expect(orders, "3|big")

		// The old key is used again, and then the connector repeats the move.
		w.apply(pg(cdc.Create, 40, 2, "v", "other"))
		w.apply(create3)
		w.expect(orders, "2|other", "3|big")
	})
}

func TestANewRowInheritsNothingFromAnEarlierOneUnderItsKey(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	earlier := w.in(0, pg(cdc.Create, 10, 2, "v", "unrelated"))
	_, create := keyChange(30, 1, 2)
	if got := w.apply(create); got.Unavailable != 1 {
		t.Errorf("counted %+v", got.Counts)
	}
	w.apply(earlier)
	w.expect(orders, "2|NULL")
}

func TestATombstoneTakesItsLabelsFromTheRow(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	w.batch.Options.Labels = []string{"v"}
	w.apply(pg(cdc.Create, 10, 1, "v", "sku"))
	remove := pg(cdc.Delete, 20, 1)
	remove.Fields = fields("v", unsent)
	w.apply(remove)
	w.apply(remove)
	w.expect("SELECT id, v FROM shop._skippr_tombstones_orders", "1|sku")
}
