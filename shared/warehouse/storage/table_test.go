package storage_test

import (
	"testing"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/value"
	"pintail/shared/table"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/storage"
	"pintail/tests/kit/warehousetest"
)

var orders = cdc.TableName{Schema: "shop", Name: "orders"}

// withOrders runs a test in a rehearsal that has made a table of an id and a text v, with these rows.
func withOrders(t *testing.T, rows string, test func(storage.Table) error) {
	t.Helper()
	var state table.State
	state.Schema.Key = cdc.Key{"id"}
	state.Schema.Columns = []schema.Column{
		{Name: "id", Field: "id", Type: value.Integer.Type()}, {Name: "v", Field: "v", Type: value.Varchar.Type()},
	}
	err := warehousetest.Open(t, warehouse.Options{}).Try(t.Context(), func(c duck.Conn) error {
		return c.Rehearse(func() error {
			stored := storage.Of(c, orders, state)
			if err := stored.Evolve(table.Stored{}, "shop.orders"); err != nil {
				return err
			}
			if err := c.Exec("INSERT INTO shop.orders (id, v) VALUES " + rows); err != nil {
				return err
			}
			return test(stored)
		})
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestAColumnIsConvertedOnlyIfEveryValueFits(t *testing.T) {
	for rows, want := range map[string]bool{"(1, '7'), (2, NULL)": true, "(1, '7'), (2, '1.5')": false} {
		withOrders(t, rows, func(stored storage.Table) error {
			converted, err := stored.Convert(schema.Conversion{Field: "v", To: value.Integer.Type()}, nil)
			if now := stored.State.Schema.Columns[1].Type; converted != want || now.Is(value.Integer) != want {
				t.Errorf("%s: converted is %t, and the type %s", rows, converted, now)
			}
			return err
		})
	}
}

func TestARowWithNoTokenIsOld(t *testing.T) {
	withOrders(t, "(4, 'added by hand')", func(stored storage.Table) error {
		got, err := stored.AnyRow(stored.Predating(health.Finding{}))
		if want := cdc.Witness([]value.Value{value.Integer.Of("4")}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		return err
	})
}

func TestATableThatPintailDidNotMakeIsLeftAlone(t *testing.T) {
	withOrders(t, "(1, 'a')", func(stored storage.Table) error {
		if err := stored.Evolve(table.Stored{}, "another"); fault.CodeOf(err) != fault.NameTaken {
			t.Errorf("got %v, want the name to be taken", err)
		}
		return duck.ErrEnough // since the transaction has failed
	})
}
