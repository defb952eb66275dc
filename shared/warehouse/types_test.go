package warehouse_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/scan"
)

// edgeValues has, for every kind, the values at which an encoding is likeliest to slip.
func edgeValues(t *testing.T) [][]value.Value {
	parsed := func(to value.Type, texts ...string) (values []value.Value) {
		for _, text := range texts {
			values = append(values, must(value.Fit(value.Varchar.Of(text), to))(t))
		}
		return values
	}
	scalars := [][]value.Value{
		parsed(value.Boolean.Type(), "true", "false"),
		parsed(value.TinyInt.Type(), "-128", "127"),
		parsed(value.SmallInt.Type(), "-32768", "32767"),
		parsed(value.Integer.Type(), "-2147483648", "2147483647"),
		parsed(value.SafeInt.Type(), "-9007199254740992", "0"),
		parsed(value.BigInt.Type(), "-9223372036854775808", "9223372036854775807"),
		parsed(value.UBigInt.Type(), "18446744073709551615"),
		parsed(value.HugeInt.Type(), "-170141183460469231731687303715884105728", "170141183460469231731687303715884105727"),
		parsed(value.DecimalType(10, 2), "-0.01", "99999999.99", "0"),
		parsed(value.DecimalType(3, 3), "-0.001", "0.999", "0"),
		parsed(value.DecimalType(38, 0), strings.Repeat("9", 38)),
		{value.OfFloat(0.1), value.OfFloat(math.MaxFloat32), value.OfFloat(1e-4), value.OfFloat(1e-45), value.OfFloat(16777216),
			value.OfFloat(float32(math.NaN()))},
		{value.OfDouble(0.1), value.OfDouble(1e15), value.OfDouble(1e16), value.OfDouble(1e-4), value.OfDouble(9e-5),
			value.OfDouble(5e-324),
			value.OfDouble(math.Copysign(0, -1)), value.OfDouble(math.Inf(-1)), value.OfDouble(math.MaxFloat64)},
		parsed(value.Date.Type(), "1969-12-31", "-0043-03-15", "0000-01-01", "+10000-01-01", "infinity", "-infinity"),
		parsed(value.Time.Type(), "00:00", "24:00:00", "23:59:59.999999"),
		parsed(value.TimeNS.Type(), "23:59:59.999999999", "01:02:03.0000001", "24:00"),
		parsed(value.TimeTZ.Type(), "10:15:30Z", "10:15:30.5+05:30", "00:00:00-15:59:59", "01:00-00:30"),
		parsed(value.TimestampMS.Type(), "1969-12-31T23:59:59.999", "infinity"),
		parsed(value.Timestamp.Type(), "1969-12-31T23:59:59.999999", "-4712-01-01T00:00:00.5", "+294247-01-10T04:00:54.775806",
			"-290307-12-22T00:00", "-infinity"),
		parsed(value.TimestampNS.Type(), "1677-09-22T00:00:00", "2262-04-11T23:47:16.854775806", "1969-12-31T23:59:59.000000001",
			"infinity"),
		parsed(value.TimestampTZ.Type(), "2026-03-01T10:00:00.5+02:00", "1582-10-10T00:00:00Z", "-0043-03-15T01:02:03Z",
			"+12345-01-01T00:00:00Z", "infinity"),
		{value.OfInterval(0, 0, 0), value.OfInterval(14, -3, 4*3600e6+780000), value.OfInterval(-13, 1, -1), value.OfInterval(0,
			0, int64(838*time.Hour/time.Microsecond)),
			value.OfInterval(math.MaxInt32, math.MinInt32, math.MaxInt64), value.OfInterval(0, 0, -math.MaxInt64)},
		parsed(value.UUID.Type(), "B68A35A7-17AD-35B3-AF2A-AE46EDB4545A"),
		parsed(value.Bit.Type(), "0", "000101011"),
		parsed(value.Blob.Type(), "", "\x00\xff\\x41'\" ~\x7f"),
		{value.OfGeometry([]byte{1, 0, '"', 0xff}, new(int32(4326))), value.OfGeometry(nil, nil)},
		parsed(value.JSON.Type(), `{"a": [1, 2.50, null], "a": "\ud83e\udd86"}`, `null`, `"text"`, `1e999`),
		parsed(value.Varchar.Type(), "", "NULL", "a\x00b", "'); DROP TABLE x; -- é世🦆 \"\\ [1, 2]"),
	}
	all := scalars
	for _, values := range scalars {
		element := values[0].Type
		list := value.OfList(element, append(values[:len(values):len(values)], value.Value{}))
		all = append(all, []value.Value{list, value.OfList(element, nil)},
			[]value.Value{value.OfList(element.List(), []value.Value{list, {}})})
	}
	return all
}

// wideRows returns changes in which column cN runs through groups[N].
func wideRows(lsn uint64, firstID int, groups [][]value.Value) []cdc.Change {
	var changes []cdc.Change
	for i := range 9 {
		var pairs []any
		for n, values := range groups {
			pairs = append(pairs, fmt.Sprint("c", n), values[i%len(values)])
		}
		changes = append(changes, pg(cdc.Create, lsn+uint64(i), firstID+i, pairs...))
	}
	return changes
}

// expectStored checks that the warehouse gives back the very text of each value.
func (w *world) expectStored(firstID int, groups [][]value.Value) {
	w.t.Helper()
	seen := 0
	err := scan.Matching(w.t.Context(), w.Warehouse, ordersTable, nil, func(row scan.Row) error {
		var id int
		_, _ = fmt.Sscan(row.Fields[0].Text, &id)
		if id < firstID || id >= firstID+9 {
			return nil
		}
		seen++
		for n, values := range groups {
			if got, want := row.Fields[n+1].Value, values[(id-firstID)%len(values)]; !value.Equal(got, want) {
				w.t.Errorf("column %d: stored %s %q, want %s %q", n, got.Type, got.Text, want.Type, want.Text)
			}
		}
		return nil
	})
	if err != nil || seen != 9 {
		w.t.Fatalf("read %d rows: %v", seen, err)
	}
}

func TestEveryTypeIsStoredExactly(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		groups := edgeValues(t)
		w.apply(wideRows(10, 0, groups)...)
		w.expectStored(0, groups)
	})
}

func TestEveryTypeSurvivesAnUpdateThatDoesNotSendIt(t *testing.T) {
	eachStaging(t, func(t *testing.T, w *world) {
		groups := edgeValues(t)
		w.apply(wideRows(10, 0, groups)...)
		updates := wideRows(50, 0, groups)
		for i := range updates {
			updates[i].Op = cdc.Update
			for n := range groups {
				updates[i].Fields[n+1].Value = unsent
			}
		}
		w.apply(updates...)
		w.expectStored(0, groups)
	})
}

func TestEveryTypeWorksAsAKey(t *testing.T) {
	w := newWorld(t, duck.StageParquet)
	groups := edgeValues(t)
	for n, values := range groups[:len(groups)/3] {
		w.batch.Table.Name = fmt.Sprint("t", n)
		var changes []cdc.Change
		for _, value := range values {
			changes = append(changes, w.in(0, pg(cdc.Create, 10, value)))
		}
		w.apply(changes...)
		w.apply(pg(cdc.Delete, 20, values[0]))
		if again := w.apply(changes...); again.Stale != len(values) {
			t.Errorf("%s: %d of %d repeated changes were stale", values[0].Type, again.Stale, len(values))
		}
		w.expect("SELECT count(*) FROM shop."+w.batch.Table.Name, fmt.Sprint(len(values)-1))
	}
}

// A value must read the same whether it was stored before its column widened or after.
func TestWideningGivesTheSameTextInSQLAndInGo(t *testing.T) {
	groups := edgeValues(t)
	var narrow, other, want [][]value.Value
	done := map[[2]value.Type]bool{}
	for _, a := range groups {
		for _, b := range groups {
			wide := value.Widen(a[0].Type, b[0].Type)
			if pair := [2]value.Type{a[0].Type, wide}; wide != a[0].Type && wide.Dims < 2 && !done[pair] {
				done[pair] = true
				var fitted []value.Value
				for _, v := range a {
					fitted = append(fitted, must(value.Fit(v, wide))(t))
				}
				narrow, other, want = append(narrow, a), append(other, b), append(want, fitted)
			}
		}
	}
	w := newWorld(t, duck.StageParquet)
	w.apply(wideRows(10, 0, narrow)...)
	w.apply(wideRows(20, 100, other)...)
	w.apply(wideRows(30, 200, narrow)...)
	w.expectStored(0, want)
	w.expectStored(200, want)
	if !duck.IsMotherDuck(w.options.Target) {
		w.crash()
		w.expectStored(0, want)
	}
}
