package debezium

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/google/uuid"

	"pintail/shared/cdc"
)

const (
	confluentMagic, confluentHeader = 0, 5
	glueMagic, glueHeader           = 3, 18
	glueUncompressed, glueZlib      = 0, 5

	schemaOpening, payloadOpening = `{"schema":`, `,"payload":`
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB", cdc.MaxRecordBytes>>20)

// message is a record's key or value, parsed.
type message struct {
	tree
	schema     *schema
	schemaText string // of JSON with schemas
	// frame is the bytes that name its schema in a registry.
	frame []byte
}

// reader parses either the keys or the values of a topic, and remembers the schemas that it last met.
type reader struct {
	recent     [4]embeddedSchema
	lastID     SchemaID
	lastSchema registeredSchema
}

// parse reads data in whichever format it is in. Null gives the zero message.
func (d *decoding) parse(r *reader, data []byte) (message, error) {
	switch {
	case data == nil:
		return message{}, nil
	case len(data) > cdc.MaxRecordBytes:
		return message{}, errTooLarge
	}
	if id, size := readFrame(data); size > 0 {
		return d.parseFramed(r, id, data[:size], data[size:])
	}
	if m, ok := d.parseAfterKnownSchema(r, data); ok {
		return m, nil
	}
	t, err := d.tape.parseJSON(data)
	if err != nil {
		return message{}, err
	}
	return d.unwrap(r, t)
}

// readFrame returns the schema that data names, and how many bytes do that. size is 0 if it names none.
func readFrame(data []byte) (id SchemaID, size int) {
	switch {
	case len(data) >= confluentHeader && data[0] == confluentMagic:
		return SchemaID{Framing: Confluent, ID: int(binary.BigEndian.Uint32(data[1:]))}, confluentHeader
	case len(data) >= glueHeader && data[0] == glueMagic && (data[1] == glueUncompressed || data[1] == glueZlib):
		return SchemaID{Framing: Glue, Version: uuid.UUID(data[2:glueHeader])}, glueHeader
	}
	return SchemaID{}, 0
}

// parseAfterKnownSchema parses only the payload where the schema before it is, byte for byte, a recent one.
func (d *decoding) parseAfterKnownSchema(r *reader, data []byte) (message, bool) {
	text, wrapped := strings.CutPrefix(alias(data), schemaOpening)
	if !wrapped || data[len(data)-1] != '}' {
		return message{}, false
	}
	for _, known := range r.recent {
		if known.schema == nil || !strings.HasPrefix(text, known.text) {
			continue
		}
		if rest, ok := strings.CutPrefix(text[len(known.text):], payloadOpening); ok {
			payload, err := d.tape.parseJSON(data[len(data)-len(rest) : len(data)-1])
			return message{tree: payload, schema: known.schema, schemaText: known.text}, err == nil
		}
	}
	return message{}, false
}

// unwrap separates JsonConverter's schema and payload, if t has them.
func (d *decoding) unwrap(r *reader, t tree) (message, error) {
	if len(t) >= 3 && t[1].name == frameMember {
		frame, _ := t[1:].bytes()
		if id, size := readFrame([]byte(frame)); size > 0 {
			found, err := d.registeredSchema(id)
			return message{tree: t.get("payload"), schema: found.schema.nonNull(), frame: []byte(frame)}, err
		}
	}
	if len(t) < 3 || t[1].name != "schema" && t[1].name != "payload" || t.count() != 2 {
		return message{tree: t}, nil
	}
	described, payload := t.get("schema"), t.get("payload")
	switch {
	case described == nil || payload == nil:
	case described.kind() == objectNode:
		known, err := d.embeddedSchema(described[0].text)
		if err != nil {
			return message{}, fmt.Errorf("its schema is unreadable: %w", err)
		}
		copy(r.recent[1:], r.recent[:])
		r.recent[0] = known
		return message{tree: payload, schema: known.schema, schemaText: known.text}, nil
	case described.kind() == nullNode && (payload.kind() == objectNode || payload.kind() == nullNode):
		return message{tree: payload}, nil
	}
	return message{tree: t}, nil
}

func (d *decoding) parseFramed(r *reader, id SchemaID, frame, body []byte) (m message, err error) {
	if id.Framing == Glue && frame[1] == glueZlib {
		if body, err = inflate(body); err != nil {
			return message{}, err
		}
	}
	if id != r.lastID {
		found, err := d.registeredSchema(id)
		if err != nil {
			return message{}, err
		}
		r.lastID, r.lastSchema = id, found
	}
	m.schema, m.frame = r.lastSchema.schema.nonNull(), frame
	if r.lastSchema.format == Avro {
		m.tree, err = d.tape.parseAvro(body, r.lastSchema.schema)
	} else {
		m.tree, err = d.tape.parseJSON(body)
	}
	return m, err
}

func inflate(compressed []byte) ([]byte, error) {
	broken := errors.New("its zlib compression is corrupt")
	stream, err := zlib.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, broken
	}
	body, err := io.ReadAll(io.LimitReader(stream, cdc.MaxRecordBytes+1))
	switch {
	case err != nil:
		return nil, broken
	case len(body) > cdc.MaxRecordBytes:
		return nil, errTooLarge
	}
	return body, nil
}
