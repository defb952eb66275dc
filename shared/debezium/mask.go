package debezium

import (
	"cmp"
	"strings"

	"github.com/go-faster/jx"

	"pintail/shared/cdc"
)

// digestMarker is the one member of the object that replaces a hashed value in a dead letter,
// so that a redrive does not hash it again.
const digestMarker = "__pintail_hashed"

func markedDigest(t tree) (string, bool) {
	digest := t.get(digestMarker).word()
	return digest, len(t) == 2 && len(digest) == 64 && strings.Trim(digest, "0123456789abcdef") == ""
}

// mask returns a record that decodes as the original does, yet has no masked value in it. It keeps only
// what it understands, and where a masked value could be anywhere, only the record's coordinates.
func (d *decoding) mask(record *cdc.Record) cdc.DeadLetter {
	d.tape.nodes, d.spent = d.tape.nodes[:0], 0
	masked := cdc.Record{Source: record.Source, Partition: record.Partition, Offset: record.Offset, Time: record.Time}
	withheld := cdc.DeadLetter{Record: masked, Withheld: true}
	key, keyErr := d.parse(&d.keys, record.Key)
	value, valueErr := d.parse(&d.values, record.Value)
	if keyErr != nil || valueErr != nil || key.framed || value.framed {
		return withheld
	}
	m := masker{decoding: d, ok: true}
	var names *cdc.Layout
	keySchema := key.schema
	switch e := readEnvelope(value.tree); {
	case e.isChange() && e.source.get("connector").word() != mongoConnector:
		if keySchema == nil {
			keySchema = value.schema.field("after", 1)
		}
		masked.Value = m.message(value, func() { m.envelope(&e, value.schema.field("after", 1)) })
		names = cmp.Or(namesOf(e.after, false), namesOf(e.before, false))
	case sharesAName(value.tree, key.tree):
		added := readAdditions(value.tree)
		masked.Value = m.message(value, func() { m.row(value.tree, value.schema, added.dialect()) })
		names = namesOf(value.tree, true)
	default:
		return withheld
	}
	if key.kind() != nullNode {
		masked.Key = m.message(key, func() { m.row(key.tree, keySchema, dialect{}) })
	}
	for _, name := range [...]string{oldKeyHeader, newKeyHeader} {
		if other, err := d.parse(&d.headers, header(record, name)); err != nil || other.framed {
			return withheld
		} else if other.tree != nil {
			masked.Headers = append(masked.Headers, cdc.Header{Name: name, Value: m.message(other, func() { m.row(other.tree, keySchema, dialect{}) })})
		}
	}
	if !m.ok {
		return withheld
	}
	return cdc.DeadLetter{Record: masked, Layout: names}
}

// masker rewrites JSON. It clears ok at anything that it cannot vouch for.
type masker struct {
	*decoding
	w  jx.Writer
	ok bool
}

func (m *masker) message(original message, writePayload func()) []byte {
	m.w.Buf = nil
	if original.schemaText == "" {
		writePayload()
		return m.w.Buf
	}
	m.w.RawStr(schemaOpening + original.schemaText + payloadOpening)
	writePayload()
	m.w.ObjEnd()
	return m.w.Buf
}

func sharesAName(row, key tree) bool {
	for member := range key.children() {
		if row.get(member[0].name) != nil {
			return true
		}
	}
	return false
}

func (m *masker) envelope(e *envelope, rowSchema *schema) {
	how := dialect{times: timeRangeOf(logOf(e.source.get("connector").word()))}
	m.ok = m.ok && !e.repeats && len(e.op) <= 1 && len(e.op.word()) <= 16
	m.w.ObjStart()
	m.member("before")
	m.row(e.before, rowSchema, how)
	m.member("after")
	m.row(e.after, rowSchema, how)
	if e.source.kind() == objectNode {
		m.member("source")
		m.w.ObjStart()
		for member := range e.source.children() {
			if new(source).slot(member[0].name) != nil && len(member) == 1 { // not, above all, MySQL's query
				m.member(member[0].name)
				m.copy(member)
			}
		}
		m.w.ObjEnd()
	}
	m.member("op")
	m.w.Str(e.op.word())
	m.w.ObjEnd()
}

func (m *masker) row(t tree, s *schema, how dialect) {
	if t.kind() != objectNode || t.count() > cdc.MaxFields {
		m.ok = m.ok && t.kind() == nullNode
		m.w.Null()
		return
	}
	m.w.ObjStart()
	for member := range t.children() {
		name := member[0].name
		c := m.column(name, s.field(name, 0), how)
		if c.meta && strings.HasSuffix(name, "_query") {
			continue
		}
		if c.excluded { // its name stays, or a redrive would take the column for dropped
			m.member(name)
			m.w.Null()
			continue
		}
		m.ok = m.ok && m.maskInside(name) == ""
		m.member(name)
		if !c.hashed {
			m.copy(member)
			continue
		}
		switch v, err := m.cell(member, &c); {
		case err != nil:
			m.ok = false
		case v.Presence == cdc.Present:
			m.w.RawStr(`{"` + digestMarker + `":"` + v.Text + `"}`)
		default:
			m.copy(member)
		}
	}
	m.w.ObjEnd()
}

func (m *masker) member(name string) {
	if n := len(m.w.Buf); n > 0 && m.w.Buf[n-1] != '{' {
		m.w.Comma()
	}
	m.w.FieldStart(name)
}

func (m *masker) copy(t tree) {
	switch n := t[0]; {
	case n.kind != stringNode:
		m.w.RawStr(n.text)
	case n.escaped:
		m.w.RawStr(`"` + n.text + `"`)
	default:
		m.w.Str(n.text)
	}
}
