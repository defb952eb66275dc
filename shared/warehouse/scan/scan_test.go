package scan_test

import (
	"maps"
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/value"
	"pintail/shared/table/checksum"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/retry"
	"pintail/shared/warehouse/scan"
	"pintail/tests/kit/warehousetest"
)

var orders = cdc.TableName{Schema: "shop", Name: "orders"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPagesVisitEachRowOnce(t *testing.T) {
	const rows = 1000 // which takes three pages
	w, _ := warehousetest.Numbered(t, rows)
	visits, seen := 0, map[string]bool{}
	must(t, scan.Pages(t.Context(), w, orders, checksum.Filter{}, func(row scan.Row) error {
		visits, seen[row.Fields[0].Text] = visits+1, true
		return nil
	}))
	if visits != rows-1 || len(seen) != rows-1 || seen["0"] {
		t.Errorf("made %d visits to %d rows", visits, len(seen))
	}
}

func TestAScanThatBreaksOffRepeatsNoRow(t *testing.T) {
	w, _ := warehousetest.Numbered(t, 3)
	visits := 0
	err := scan.Pages(t.Context(), w, orders, checksum.Filter{}, func(scan.Row) error {
		visits++
		return duck.Failed(retry.Broken, "connection reset")
	})
	if err == nil || visits != 1 {
		t.Errorf("got %v after %d visits", err, visits)
	}
}

func TestLookupFindsRowsAndTombstones(t *testing.T) {
	w, _ := warehousetest.Numbered(t, 3)
	_, found, err := scan.Lookup(t.Context(), w, orders,
		[][]value.Value{{warehousetest.ID(0)}, {warehousetest.ID(2)}, {warehousetest.ID(9)}})
	must(t, err)
	deleted := map[string]bool{}
	for _, row := range found {
		deleted[row.Fields[0].Text] = row.Deleted
	}
	if want := map[string]bool{"0": true, "2": false}; !maps.Equal(deleted, want) {
		t.Errorf("got %v, want %v", deleted, want)
	}
}

func TestKeysAfterGoesInTheKeysOrder(t *testing.T) {
	w, entry := warehousetest.Numbered(t, 12)
	keys, err := scan.KeysAfter(t.Context(), w, entry, checksum.Filter{}, []value.Value{warehousetest.ID(8)}, 2)
	must(t, err)
	if len(keys) != 2 || keys[0][0] != warehousetest.ID(9) || keys[1][0] != warehousetest.ID(10) {
		t.Errorf("got %v, want 9 and 10", keys)
	}
}

func TestPagesOfADroppedTableStopAtOnce(t *testing.T) {
	w, _ := warehousetest.Numbered(t, 3)
	warehousetest.Rows(t, w, "DROP TABLE shop.orders")
	err := scan.Pages(t.Context(), w, orders, checksum.Filter{}, func(scan.Row) error { return nil })
	if fault.CodeOf(err) != fault.UnknownTable {
		t.Errorf("got %v, want the table to be unknown", err)
	}
	warehousetest.Expect(t, w, "FROM duckdb_tables() WHERE table_name = 'orders'")
}
