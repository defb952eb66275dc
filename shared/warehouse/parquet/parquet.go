// Package parquet writes the files in which rows are staged: flat, plainly encoded and uncompressed.
//
// DuckDB could write them, but only from a table, and filling that takes a call into C for each text.
package parquet

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

// Kind is what a column or a cell holds.
type Kind uint8

// A Null cell fits any column, and a Bytes cell a Text column too.
const (
	Null Kind = iota
	Boolean
	Integer
	Bytes
	Text
)

// Cell is one value. A Boolean's Number is 0 or 1.
type Cell struct {
	Kind   Kind
	Number int64
	Bytes  string
}

// A row group is what a reader holds in memory at once, and what one of its threads takes. One of groupRows becomes one of
// DuckDB's, which that thread compresses and stores without the log. So a file with that many rows gets wholeGroupBytes.
const groupRows, groupBytes, wholeGroupBytes = 122_880, 8 << 20, 48 << 20

const magic = "PAR1"

// Writer writes one file. Its columns are named c0, c1 and so on.
type Writer struct {
	out     *bufio.Writer
	written int64
	columns []column
	// rows and size are those of the open group, and expected is how many rows are still to come.
	rows, size, expected int
	mostBytes            int
	groups               []group
}

// column is one column of the open group.
type column struct {
	kind Kind
	// defined has a bit for each row, and values the count values of those that are not null.
	defined, values []byte
	count           int
}

// NewWriter begins a file that is to have about so many rows.
func NewWriter(out io.Writer, kinds []Kind, rows int) *Writer {
	w := &Writer{out: bufio.NewWriterSize(out, 32<<10), columns: make([]column, len(kinds)), expected: rows, mostBytes: groupBytes}
	if rows >= groupRows {
		w.mostBytes = wholeGroupBytes
	}
	for i, kind := range kinds {
		w.columns[i].kind = kind
	}
	w.write([]byte(magic))
	return w
}

// write leaves its error in out, for Close.
func (w *Writer) write(data []byte) {
	n, _ := w.out.Write(data)
	w.written += int64(n)
}

// Append adds a row, which has a cell for each column.
func (w *Writer) Append(row []Cell) error {
	for i := range row {
		c, cell := &w.columns[i], &row[i]
		c.defined = appendBit(c.defined, w.rows, cell.Kind != Null)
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
		c.count, w.size = c.count+1, w.size+8+len(cell.Bytes)
	}
	w.rows, w.expected = w.rows+1, w.expected-1
	switch {
	case w.rows == groupRows, w.size >= w.mostBytes:
		w.endGroup()
	case w.rows == sampleRows:
		w.reserve()
	}
	return nil
}

const sampleRows = 64

// reserve makes room for the rest of the group, going by its first rows.
func (w *Writer) reserve() {
	samples := max(min(w.expected/sampleRows+1, groupRows/sampleRows, w.mostBytes/(w.size+1)), 0)
	for i := range w.columns {
		c := &w.columns[i]
		c.values = slices.Grow(c.values, len(c.values)*samples*9/8)
	}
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

// endGroup writes each column as one page.
func (w *Writer) endGroup() {
	ended := group{rows: w.rows, bounds: []int64{w.written}}
	for i := range w.columns {
		c := &w.columns[i]
		levels := c.levels(w.rows)
		w.write(pageHeader(w.rows, len(levels)+len(c.values)))
		w.write(levels)
		w.write(c.values)
		c.defined, c.values, c.count, ended.bounds = c.defined[:0], c.values[:0], 0, append(ended.bounds, w.written)
	}
	w.groups, w.rows, w.size = append(w.groups, ended), 0, 0
}

// levels says which rows have a value, as a length and then one run: of equal bits if it can be, or else of packed ones.
func (c *column) levels(rows int) []byte {
	run := append(binary.AppendUvarint(nil, uint64(rows)<<1), byte(min(c.count, 1)))
	if c.count > 0 && c.count < rows {
		run = append(binary.AppendUvarint(nil, uint64(len(c.defined))<<1|1), c.defined...)
	}
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(run))), run...)
}

// Close ends the file, and returns the first error in writing it.
func (w *Writer) Close() error {
	if w.rows > 0 {
		w.endGroup()
	}
	described := footer(w.columns, w.groups)
	w.write(append(binary.LittleEndian.AppendUint32(described, uint32(len(described))), magic...))
	return w.out.Flush()
}
