package parquet

import (
	"encoding/binary"
	"strconv"
)

// The numbers of fields and of enums' members are those of parquet.thrift.
const (
	dataPage, plainEncoding, runLengthEncoding = 0, 0, 3
	optional, utf8Text, uncompressed           = 1, 0, 0
)

var physicalTypes = [...]int{Boolean: 0, Integer: 2, Bytes: 6, Text: 6}

// group is a row group that has been written. Column i lies between bounds i and i+1.
type group struct {
	first, rows int
	bounds      []int64
}

func pageHeader(rows, size int) []byte {
	var t thrift
	t.body(func() {
		t.int32(1, dataPage)
		t.int32(2, size)
		t.int32(3, size)
		t.structure(5, func() {
			t.int32(1, rows)
			t.int32(2, plainEncoding)
			t.int32(3, runLengthEncoding)
			t.int32(4, runLengthEncoding)
		})
	})
	return t.out
}

func footer(columns []Kind, groups []group) []byte {
	var t thrift
	var rows int64
	for _, g := range groups {
		rows += int64(g.rows)
	}
	t.body(func() {
		t.int32(1, 1) // the version
		t.list(2, structType, 1+len(columns))
		t.body(func() {
			t.text(4, "staged")
			t.int32(5, len(columns))
		})
		for i, kind := range columns {
			t.body(func() { t.schemaElement(i, kind) })
		}
		t.int64(3, rows)
		t.list(4, structType, len(groups))
		for _, g := range groups {
			t.body(func() { t.rowGroup(columns, g) })
		}
	})
	return t.out
}

// ColumnName returns the name of the ith column.
func ColumnName(i int) string { return "c" + strconv.Itoa(i) }

func (t *thrift) schemaElement(i int, kind Kind) {
	t.int32(1, physicalTypes[kind])
	t.int32(3, optional)
	t.text(4, ColumnName(i))
	if kind == Text {
		t.int32(6, utf8Text)
	}
}

func (t *thrift) rowGroup(columns []Kind, g group) {
	t.list(1, structType, len(columns))
	for i, kind := range columns {
		t.body(func() {
			t.int64(2, g.bounds[i])
			t.structure(3, func() { t.columnChunk(i, kind, g) })
		})
	}
	t.int64(2, g.bounds[len(columns)]-g.bounds[0])
	t.int64(3, int64(g.rows))
}

func (t *thrift) columnChunk(i int, kind Kind, g group) {
	t.int32(1, physicalTypes[kind])
	t.list(2, int32Type, 2)
	t.out = binary.AppendVarint(binary.AppendVarint(t.out, plainEncoding), runLengthEncoding)
	t.list(3, textType, 1)
	t.sized(ColumnName(i))
	t.int32(4, uncompressed)
	t.int64(5, int64(g.rows))
	t.int64(6, g.bounds[i+1]-g.bounds[i])
	t.int64(7, g.bounds[i+1]-g.bounds[i])
	t.int64(9, g.bounds[i])
}

// thrift writes Thrift's compact protocol. A struct's fields must come in order, and no more than 15 apart.
type thrift struct {
	out  []byte
	last byte // the open struct's latest field
}

const int32Type, int64Type, textType, listType, structType = 5, 6, 8, 9, 12

func (t *thrift) field(id, kind byte) {
	t.out, t.last = append(t.out, (id-t.last)<<4|kind), id
}

func (t *thrift) int32(id byte, n int) {
	t.field(id, int32Type)
	t.out = binary.AppendVarint(t.out, int64(n))
}

func (t *thrift) int64(id byte, n int64) {
	t.field(id, int64Type)
	t.out = binary.AppendVarint(t.out, n)
}

func (t *thrift) text(id byte, text string) {
	t.field(id, textType)
	t.sized(text)
}

func (t *thrift) sized(text string) {
	t.out = append(binary.AppendUvarint(t.out, uint64(len(text))), text...)
}

// list begins one, whose elements the caller then writes.
func (t *thrift) list(id, element byte, length int) {
	const long = 15
	t.field(id, listType)
	t.out = append(t.out, byte(min(length, long))<<4|element)
	if length >= long {
		t.out = binary.AppendUvarint(t.out, uint64(length))
	}
}

func (t *thrift) structure(id byte, fields func()) {
	t.field(id, structType)
	t.body(fields)
}

// body writes a struct that is no field.
func (t *thrift) body(fields func()) {
	outer := t.last
	t.last = 0
	fields()
	t.out, t.last = append(t.out, 0), outer
}
