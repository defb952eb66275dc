// Package wire owns the formats of Kafka Connect's converters: JSON, Avro and Protobuf, and the frames that name a schema
// in a registry. It turns a key or a value into a tree and a datatype.Schema,
// so that everything after it is the same for every format.
package wire

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pintail/shared/cdc"
	"pintail/shared/debezium/datatype"
	"pintail/shared/debezium/tree"
)

const (
	schemaOpening, payloadOpening = `{"schema":`, `,"payload":`
	// frameMember has the frame of a rewrapped message that was in a registry's format. Masked dead letters store it.
	frameMember = "__pintail_frame"
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB", cdc.MaxRecordBytes>>20)

// Message is a record's key, its value or a header, parsed.
type Message struct {
	tree.Tree
	// Schema is nil if nothing describes it.
	Schema     *datatype.Schema
	schemaText string // of JSON with schemas
	// frame is the bytes that name its schema in a registry, and index those that name its Protobuf message there.
	frame, index []byte
}

// Rewrap returns a message with m's schema and another payload. That is JSON whatever m's format, so it need not fit the schema.
func (m Message) Rewrap(payload []byte) []byte {
	switch {
	case m.frame != nil:
		frame := base64.StdEncoding.EncodeToString(slices.Concat(m.frame, m.index))
		return fmt.Appendf(nil, `{"%s":"%s"%s%s}`, frameMember, frame, payloadOpening, payload)
	case m.schemaText != "":
		return fmt.Appendf(nil, `%s%s%s%s}`, schemaOpening, m.schemaText, payloadOpening, payload)
	}
	return payload
}

// Parser parses the records of one topic, for one goroutine. Its messages point into the records, and into Tape.
// An error says what is wrong with a record, unless IsFatal says otherwise.
type Parser struct {
	// Tape grows until the caller resets it.
	Tape tree.Tape

	ctx                   context.Context
	schemas               *Schemas
	unusable              map[SchemaID]error // so that one parser asks the registry once
	keys, values, headers recall
	protobuf              protobufReader
}

// recall is the JSON and the schemas that a topic's keys, its values or its headers last had.
type recall struct {
	pattern    tree.Pattern
	recent     [4]embeddedSchema
	lastID     SchemaID
	lastSchema registeredSchema
}

// Key parses a record's key, which is valid until the next call. Null gives the zero message.
func (p *Parser) Key(record *cdc.Record) (Message, error) {
	return p.parsePart(&p.keys, &keyHeaders, record, record.Key)
}

// Value parses a record's value, which is valid until the next call.
func (p *Parser) Value(record *cdc.Record) (Message, error) {
	return p.parsePart(&p.values, &valueHeaders, record, record.Value)
}

// Header parses the value of a header.
func (p *Parser) Header(data []byte) (Message, error) { return p.parse(&p.headers, data) }

// parsePart asks the headers first: bare Avro may start with any byte, and so look like a frame or like JSON.
func (p *Parser) parsePart(r *recall, names *frameHeaders, record *cdc.Record, data []byte) (Message, error) {
	frame, err := names.find(record)
	if frame == nil && err == nil || data == nil || len(data) > cdc.MaxRecordBytes {
		return p.parse(r, data)
	}
	id, size := readDetachedFrame(frame)
	if size == 0 {
		return Message{}, cmp.Or(err, errBadFrameHeader)
	}
	m, format, _, err := p.describedBy(r, id, frame[:size], frame[size:])
	if err == nil {
		m.Tree, err = p.parseBody(format, data)
	}
	return m, err
}

// parse reads data in whichever format it is in. Null gives the zero message.
func (p *Parser) parse(r *recall, data []byte) (Message, error) {
	switch {
	case data == nil:
		return Message{}, nil
	case len(data) > cdc.MaxRecordBytes:
		return Message{}, errTooLarge
	}
	if id, size := readFrame(data); size > 0 {
		return p.parseFramed(r, id, data[:size], data[size:])
	}
	if m, ok := p.parseAfterKnownSchema(r, data); ok {
		return m, nil
	}
	t, err := p.parseJSON(r, data)
	if err != nil {
		return Message{}, err
	}
	return p.unwrap(r, t)
}

func (p *Parser) parseJSON(r *recall, data []byte) (tree.Tree, error) {
	if r == &p.headers { // a record has several, which are in use together
		return p.Tape.ParseJSON(data)
	}
	return r.pattern.Parse(data)
}

// parseAfterKnownSchema parses only the payload where the schema before it is, byte for byte, a recent one.
func (p *Parser) parseAfterKnownSchema(r *recall, data []byte) (Message, bool) {
	text, wrapped := strings.CutPrefix(tree.Alias(data), schemaOpening)
	if !wrapped || data[len(data)-1] != '}' {
		return Message{}, false
	}
	for _, known := range r.recent {
		if known.schema == nil || !strings.HasPrefix(text, known.text) {
			continue
		}
		if rest, ok := strings.CutPrefix(text[len(known.text):], payloadOpening); ok {
			payload, err := p.parseJSON(r, data[len(data)-len(rest):len(data)-1])
			return Message{Tree: payload, Schema: known.schema, schemaText: known.text}, err == nil
		}
	}
	return Message{}, false
}

// unwrap takes the payload out of its wrapper, if t is one.
func (p *Parser) unwrap(r *recall, t tree.Tree) (Message, error) {
	if !t.IsObject() || len(t) < 2 {
		return Message{Tree: t}, nil
	}
	switch t[1].Name {
	case frameMember:
		frame, _ := t[1:].Bytes()
		return p.unwrapFramed(r, t, []byte(frame))
	case "schemaId": // Apicurio's ExtJsonConverter
		if id, ok := t[1:].Integer(); ok && t.Count() == 2 && t.Get("payload").IsObject() {
			return p.unwrapFramed(r, t, binary.BigEndian.AppendUint64([]byte{globalIDMagic}, uint64(id)))
		}
	case "schema", "payload":
		return p.unwrapEmbedded(r, t)
	}
	return Message{Tree: t}, nil
}

func (p *Parser) unwrapFramed(r *recall, t tree.Tree, frame []byte) (Message, error) {
	id, size := readDetachedFrame(frame)
	if size == 0 {
		return Message{Tree: t}, nil
	}
	m, _, _, err := p.describedBy(r, id, frame[:size], frame[size:])
	m.Tree = t.Get("payload")
	return m, err
}

// unwrapEmbedded separates JsonConverter's schema and payload. Some producers leave the schema null, or out,
// and the payload must then be an object or null. That keeps a row whose only column is named payload
// from being unwrapped: that column is its key, so it is neither.
func (p *Parser) unwrapEmbedded(r *recall, t tree.Tree) (Message, error) {
	described, payload := t.Get("schema"), t.Get("payload")
	switch {
	case payload == nil || len(t) != 1+len(described)+len(payload):
	case described.IsObject():
		known, err := p.schemas.embeddedSchema(described.Text())
		if err != nil {
			return Message{}, fmt.Errorf("its schema is unreadable: %w", err)
		}
		copy(r.recent[1:], r.recent[:])
		r.recent[0] = known
		return Message{Tree: payload, Schema: known.schema, schemaText: known.text}, nil
	case described.IsNull() && (payload.IsObject() || payload.IsNull()):
		return Message{Tree: payload}, nil
	}
	return Message{Tree: t}, nil
}

func (p *Parser) parseFramed(r *recall, id SchemaID, frame, body []byte) (Message, error) {
	if id.Framing == Glue && frame[1] == glueZlib {
		var err error
		if body, err = inflate(body); err != nil {
			return Message{}, err
		}
	}
	m, format, body, err := p.describedBy(r, id, frame, body)
	if err == nil {
		m.Tree, err = p.parseBody(format, body)
	}
	return m, err
}

// describedBy returns a message that has only its schema. Protobuf's is a whole file, so the
// index of one of its messages follows the frame; rest is what follows that.
func (p *Parser) describedBy(
	r *recall, id SchemaID, frame, after []byte,
) (m Message, found registeredSchema, rest []byte, err error) {
	if id != r.lastID {
		if found, err = p.registeredSchema(id); err != nil {
			return m, found, nil, err
		}
		r.lastID, r.lastSchema = id, found
	}
	found, rest = r.lastSchema, after
	if found.format == Protobuf {
		if found.message, rest, err = found.message.choose(id.Framing, after); err != nil {
			return m, found, nil, err
		}
		found.schema = found.message.schema
	}
	return Message{Schema: found.schema.NonNull(), frame: frame, index: after[:len(after)-len(rest)]}, found, rest, nil
}

func (p *Parser) parseBody(as registeredSchema, body []byte) (tree.Tree, error) {
	switch as.format {
	case Avro:
		return parseAvro(&p.Tape, body, as.schema)
	case Protobuf:
		return p.protobuf.parse(&p.Tape, body, as.message)
	default:
		return p.Tape.ParseJSON(body)
	}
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
