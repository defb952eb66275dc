// Package parquet writes the files in which rows are staged: flat, plainly encoded and uncompressed.
//
// DuckDB could write them, but only from a table, and filling that takes a call into C for each text.
package parquet

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"runtime"
	"slices"
	"sync"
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

// mostWorkers bounds memory, since each holds a row group.
const mostWorkers = 3

// Rows are those of a file.
type Rows struct {
	Count int
	// Filler returns a function that sets the ith row's cells, in a row of nulls. Several may run at once.
	Filler func() func(i int, row []Cell)
}

// file is one that is being written. Its row groups lie in any order, and the footer lists them in that of their rows.
type file struct {
	Rows
	kinds     []Kind
	mostBytes int

	mu      sync.Mutex
	out     *bufio.Writer
	written int64
	groups  []group
}

// Write writes a file, on several cores if it is large. Its columns are named c0, c1 and so on.
func Write(out io.Writer, kinds []Kind, rows Rows) error {
	f := &file{Rows: rows, kinds: kinds, mostBytes: groupBytes, out: bufio.NewWriterSize(out, 32<<10)}
	if rows.Count >= groupRows {
		f.mostBytes = wholeGroupBytes
	}
	f.write([]byte(magic))
	workers := min(runtime.GOMAXPROCS(0), mostWorkers, 1+rows.Count/groupRows)
	failures := make([]error, workers)
	var others sync.WaitGroup
	for n := 1; n < workers; n++ {
		others.Go(func() { failures[n] = f.writeShare(n, workers) })
	}
	failures[0] = f.writeShare(0, workers)
	others.Wait()

	slices.SortFunc(f.groups, func(a, b group) int { return a.first - b.first })
	described := footer(kinds, f.groups)
	f.write(append(binary.LittleEndian.AppendUint32(described, uint32(len(described))), magic...))
	return cmp.Or(cmp.Or(failures...), f.out.Flush())
}

// writeShare writes the nth of every so many runs of groupRows.
func (f *file) writeShare(n, every int) error {
	const sampleRows = 64
	d, fill, row := newDraft(f.kinds), f.Filler(), make([]Cell, len(f.kinds))
	for start := n * groupRows; start < f.Count; start += every * groupRows {
		end := min(start+groupRows, f.Count)
		for i := start; i < end; i++ {
			clear(row)
			fill(i, row)
			switch err := d.add(row); {
			case err != nil:
				return err
			case i == end-1, d.size >= f.mostBytes:
				f.writeGroup(i+1-d.rows, d)
				d.reset()
			case d.rows == sampleRows:
				d.reserve(min((end-i)/sampleRows+1, f.mostBytes/(d.size+1)))
			}
		}
	}
	return nil
}

// writeGroup writes each column as one page.
func (f *file) writeGroup(first int, d *draft) {
	f.mu.Lock()
	defer f.mu.Unlock()
	g := group{first: first, rows: d.rows, bounds: []int64{f.written}}
	for i := range d.columns {
		c := &d.columns[i]
		levels := c.levels(d.rows)
		f.write(pageHeader(d.rows, len(levels)+len(c.values)))
		f.write(levels)
		f.write(c.values)
		g.bounds = append(g.bounds, f.written)
	}
	f.groups = append(f.groups, g)
}

// write leaves its error in out, for Flush.
func (f *file) write(data []byte) {
	n, _ := f.out.Write(data)
	f.written += int64(n)
}
