package parquet

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// draft is a row group that is being filled.
type draft struct {
	columns    []column
	rows, size int
}

type column struct {
	kind Kind
	// defined has a bit for each row, and values the count values of those that are not null.
	defined, values []byte
	count           int
}

func newDraft(kinds []Kind) *draft {
	d := &draft{columns: make([]column, len(kinds))}
	for i, kind := range kinds {
		d.columns[i].kind = kind
	}
	return d
}

// add appends a row, which has a cell for each column.
func (d *draft) add(row []Cell) error {
	for i := range row {
		c, cell := &d.columns[i], &row[i]
		c.defined = appendBit(c.defined, d.rows, cell.Kind != Null)
		switch {
		case cell.Kind == Null:
			continue
		case cell.Kind != min(c.kind, Bytes):
			return fmt.Errorf("a value is not of the type of staged column %d", i)
		case cell.Kind == Boolean:
			c.values = appendBit(c.values, c.count, cell.Number != 0)
		case cell.Kind == Integer:
			c.values = binary.LittleEndian.AppendUint64(c.values, uint64(cell.Number))
		default:
			c.values = append(binary.LittleEndian.AppendUint32(c.values, uint32(len(cell.Bytes))), cell.Bytes...)
		}
		c.count, d.size = c.count+1, d.size+8+len(cell.Bytes)
	}
	d.rows++
	return nil
}

// reserve makes room for so many times as much again.
func (d *draft) reserve(times int) {
	for i := range d.columns {
		c := &d.columns[i]
		c.values = slices.Grow(c.values, len(c.values)*times*9/8)
	}
}

func (d *draft) reset() {
	for i := range d.columns {
		c := &d.columns[i]
		c.defined, c.values, c.count = c.defined[:0], c.values[:0], 0
	}
	d.rows, d.size = 0, 0
}

func appendBit(bits []byte, n int, set bool) []byte {
	if n%8 == 0 {
		bits = append(bits, 0)
	}
	if set {
		bits[n/8] |= 1 << (n % 8)
	}
	return bits
}

// levels says which rows have a value, as a length and then one run: of equal bits if it can be, or else of packed ones.
func (c *column) levels(rows int) []byte {
	run := append(binary.AppendUvarint(nil, uint64(rows)<<1), byte(min(c.count, 1)))
	if c.count > 0 && c.count < rows {
		run = append(binary.AppendUvarint(nil, uint64(len(c.defined))<<1|1), c.defined...)
	}
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(run))), run...)
}
