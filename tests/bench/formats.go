package main

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"pintail/shared/debezium/wire"
)

// format writes a change as Debezium's PostgreSQL connector does, through one converter.
type format func(change) (key, value []byte)

// field is a member of a struct, with its type as Connect and Avro name it.
type field struct{ name, connect, avro string }

var (
	rowFields = []field{
		{"id", "int64", "long"}, {"customer_id", "int64", "long"}, {"quantity", "int64", "long"}, {"status", "string", "string"},
		{"email", "string", "string"}, {"note", "string", "string"}, {"total", "double", "double"}, {"paid", "boolean", "boolean"},
	}
	sourceFields = []field{
		{"version", "string", "string"}, {"connector", "string", "string"}, {"name", "string", "string"},
		{"snapshot", "string", "string"},
		{"db", "string", "string"}, {"schema", "string", "string"}, {"table", "string", "string"}, {"sequence", "string", "string"},
		{"ts_ms", "int64", "long"}, {"ts_us", "int64", "long"}, {"ts_ns", "int64", "long"}, {"txId", "int64", "long"},
		{"lsn", "int64", "long"},
	}
	sourceTexts = []string{"3.7.1.Final", "postgresql", "shop", "false", "shop", "public", "orders"}
)

func plainJSON(c change) (key, value []byte) {
	total := strconv.FormatFloat(c.total, 'f', -1, 64)
	if !strings.Contains(total, ".") {
		total += ".0"
	}
	before, after := "null",
		fmt.Sprintf(`{"id":%d,"customer_id":%d,"quantity":%d,"status":%q,"email":%q,"note":%q,"total":%s,"paid":%t}`,
			c.id, c.customer, c.quantity, c.status, c.email, c.note, total, c.paid)
	if c.op == "d" {
		before, after = after, before
	}
	value = fmt.Appendf(nil, `{"before":%s,"after":%s,"source":{`, before, after)
	previous := fmt.Sprintf(`\"%d\"`, c.commit)
	if c.op == "r" {
		previous = "null"
	}
	for i, text := range sourceTexts {
		if sourceFields[i].name == "snapshot" {
			text = strconv.FormatBool(c.op == "r")
		}
		value = fmt.Appendf(value, "%q:%q,", sourceFields[i].name, text)
	}
	times := fmt.Sprintf(`"ts_ms":%d,"ts_us":%d,"ts_ns":%d`, c.at.UnixMilli(), c.at.UnixMicro(), c.at.UnixNano())
	value = fmt.Appendf(value, `"sequence":"[%s,\"%d\"]",%s,"txId":%d,"lsn":%d,"xmin":null},"transaction":null,"op":%q,%[3]s}`,
		previous, c.lsn, times, c.commit/2000, c.lsn, c.op)
	return fmt.Appendf(nil, `{"id":%d}`, c.id), value
}

func members(fields []field, each func(field) string) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = each(f)
	}
	return strings.Join(parts, ",")
}

func connectFields(fields ...field) string {
	return members(fields, func(f field) string {
		return fmt.Sprintf(`{"type":%q,"optional":true,"field":%q}`, f.connect, f.name)
	})
}

var (
	envelopeTail = []field{{"op", "string", "string"}, sourceFields[8], sourceFields[9], sourceFields[10]}
	connectKey   = `{"type":"struct","fields":[` + connectFields(rowFields[0]) +
		`],"optional":false,"name":"shop.public.orders.Key"}`
	connectRow = `{"type":"struct","fields":[` + connectFields(rowFields...) +
		`],"optional":true,"name":"shop.public.orders.Value","field":`
	connectSchema = `{"type":"struct","fields":[` + connectRow + `"before"},` + connectRow + `"after"},` +
		`{"type":"struct","fields":[` + connectFields(sourceFields...) + `,` + connectFields(field{name: "xmin", connect: "int64"}) +
		`],"optional":false,"name":"io.debezium.connector.postgresql.Source","version":1,"field":"source"},` +
		`{"type":"struct","fields":[` + connectFields(field{name: "id", connect: "string"},
		field{name: "total_order", connect: "int64"}, field{name: "data_collection_order", connect: "int64"}) +
		`],"optional":true,"name":"event.block","version":1,"field":"transaction"},` +
		connectFields(envelopeTail...) + `],"optional":false,"name":"shop.public.orders.Envelope","version":2}`
)

func jsonWithSchemas(c change) (key, value []byte) {
	key, value = plainJSON(c)
	return fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, connectKey, key),
		fmt.Appendf(nil, `{"schema":%s,"payload":%s}`, connectSchema, value)
}

func avroFields(fields ...field) string {
	return members(fields, func(f field) string { return fmt.Sprintf(`{"name":%q,"type":%q}`, f.name, f.avro) })
}

// schemas is a registry that holds Avro's key as 0 and its value as 1, and both of Protobuf's as 2.
type schemas struct{}

func (schemas) Schema(_ context.Context, id wire.SchemaID) (wire.Schema, error) {
	if id.ID == 2 {
		return wire.Schema{Format: wire.Protobuf, Text: protobufFile}, nil
	}
	text := `{"type":"record","name":"Key","fields":[` + avroFields(rowFields[0]) + `]}`
	if id.ID == 1 {
		text = `{"type":"record","name":"Envelope","fields":[{"name":"before","type":["null",{"type":"record","name":"Value",` +
			`"fields":[` + avroFields(rowFields...) + `]}]},` +
			`{"name":"after","type":["null","Value"]},{"name":"source","type":{"type":"record","name":"Source","fields":[` +
			avroFields(sourceFields...) + `]}},` +
			avroFields(envelopeTail...) + `]}`
	}
	return wire.Schema{Format: wire.Avro, Text: text}, nil
}

func avro(c change) (key, value []byte) {
	longs := func(b []byte, numbers ...int64) []byte {
		for _, n := range numbers {
			b = binary.AppendVarint(b, n)
		}
		return b
	}
	texts := func(b []byte, all ...string) []byte {
		for _, text := range all {
			b = append(longs(b, int64(len(text))), text...)
		}
		return b
	}
	row := texts(longs(nil, 1, c.id, c.customer, c.quantity), c.status, c.email, c.note)
	row = append(binary.LittleEndian.AppendUint64(row, math.Float64bits(c.total)), 0)
	if c.paid {
		row[len(row)-1] = 1
	}
	value = []byte{0, 0, 0, 0, 1}
	if c.op == "d" {
		value = append(append(value, row...), 0)
	} else {
		value = append(append(value, 0), row...)
	}
	times := []int64{c.at.UnixMilli(), c.at.UnixMicro(), c.at.UnixNano()}
	value = texts(texts(value, sourceTexts...), fmt.Sprintf(`["%d","%d"]`, c.commit, c.lsn))
	value = longs(longs(value, times...), c.commit/2000, c.lsn)
	return longs(make([]byte, 5), c.id), longs(texts(value, c.op), times...)
}
