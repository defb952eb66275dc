package duck

import (
	"database/sql/driver"
	"strconv"
	"time"

	"pintail/shared/cdc/value"
	"pintail/shared/warehouse/parquet"
	"pintail/shared/warehouse/sqlgen"
)

// Cell is a staged value, as its column's sqlgen.Carrier. The zero Cell is null.
type Cell = parquet.Cell

// Number is the cell of an integer.
func Number(n int64) Cell { return Cell{Kind: parquet.Integer, Number: n} }

// Text is the cell of a BLOB's bytes, or of the text of any type but an integer or a BOOLEAN.
func Text[T ~string | []byte](text T) Cell { return Cell{Kind: parquet.Bytes, Bytes: string(text)} }

// Flag is the cell of a BOOLEAN.
func Flag(set bool) Cell {
	if set {
		return Cell{Kind: parquet.Boolean, Number: 1}
	}
	return Cell{Kind: parquet.Boolean}
}

// Time is the cell of a TIMESTAMPTZ. An unknown time is null.
func Time(t time.Time) Cell {
	if text, known := sqlgen.Time(t).(string); known {
		return Text(text)
	}
	return Cell{}
}

// CellOf returns a value's cell.
func CellOf(v value.Value) Cell {
	if v.Presence != value.Present {
		return Cell{}
	}
	switch sqlgen.Carrier(v.Type) {
	case value.Boolean:
		return Flag(v.Text == "true")
	case value.BigInt:
		if n, err := strconv.Atoi(v.Text); err == nil { // or its column refuses it
			return Number(int64(n))
		}
	}
	return Text(v.Text)
}

// SetKey puts a key's parts at the start of a row.
func SetKey(row []Cell, key []value.Value) {
	for i := range min(len(row), len(key)) {
		row[i] = CellOf(key[i])
	}
}

var stagedKinds = map[value.Kind]parquet.Kind{
	value.Boolean: parquet.Boolean, value.BigInt: parquet.Integer, value.Blob: parquet.Bytes, value.Varchar: parquet.Text,
}

// appended returns a cell as the driver's appender takes it.
func appended(c Cell) driver.Value {
	switch c.Kind {
	case parquet.Null:
		return nil
	case parquet.Boolean:
		return c.Number != 0
	case parquet.Integer:
		return c.Number
	default:
		return c.Bytes
	}
}
