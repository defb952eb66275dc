package mongo

import (
	"fmt"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"pintail/shared/cdc"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/document"
	"pintail/shared/mongo/cluster"
)

// mapping is how one collection's documents become changes.
type mapping struct {
	name    string
	table   config.Table
	decoder document.Decoder
}

func configuredMapping(c config.Config, collection string) (mapping, error) {
	database, name, _ := strings.Cut(collection, ".")
	table, err := c.Collection(database, name)
	if err != nil {
		return mapping{}, err
	}
	return newMapping(table, collection)
}

func newMapping(table config.Table, collection string) (mapping, error) {
	decoder, err := document.NewDecoder(table)
	if err != nil {
		return mapping{}, fmt.Errorf("%q: %w", collection, err)
	}
	return mapping{name: collection, table: table, decoder: decoder}, nil
}

// builder is a batch being filled.
type builder struct {
	cdc.Batch
	mapping
	bytes int
}

func (m mapping) newBatch() *builder {
	b := &builder{Batch: m.table.Batch(m.name), mapping: m}
	b.Kind, b.Options.Labels, b.Mask = cdc.Collection, m.decoder.Labels(), m.mask
	return b
}

func (b *builder) records() int { return len(b.Changes) + len(b.DeadLetters) }

// add decodes a document, of which a delete needs only the _id, into a change or a dead letter.
func (b *builder) add(op cdc.Op, at cluster.Moment, doc bson.Raw) { b.addTwin(op, at, doc, 0) }

func (b *builder) addTwin(op cdc.Op, at cluster.Moment, doc bson.Raw, index int) {
	b.bytes += len(doc)
	b.decoder.NoteFields(doc, &b.Fields)
	key, fields, err := b.decode(op, doc, index)
	if err != nil {
		if key[0].Text == "" {
			key = nil // the position alone names the record
		}
		record := b.record(op, at, key)
		record.Value = doc
		b.DeadLetters = append(b.DeadLetters, b.Reject(record, key, err))
		return
	}
	if last := len(b.Changes) - 1; last >= 0 {
		shareNames(fields, b.Changes[last].Fields)
	}
	change := b.change(op, at, key, fields)
	change.Record.Value = doc // for the warehouse, should it refuse the row
	b.Changes = append(b.Changes, change)
}

// shareNames spares the steps that follow from looking for each field's name in its document, long after that was read.
func shareNames(fields, previous []value.Field) {
	for i := range min(len(fields), len(previous)) {
		if fields[i].Name == previous[i].Name {
			fields[i].Name = previous[i].Name
		}
	}
}

// decode returns the row of the twin at an index. With an error it has only a key, whose text is empty if there is no identity.
func (m mapping) decode(op cdc.Op, doc bson.Raw, index int) (key, fields []value.Field, err error) {
	if op == cdc.Delete {
		key, fields, err = m.decoder.Deleted(doc)
	} else {
		key, fields, err = m.decoder.Row(doc)
	}
	if err != nil {
		key = document.KeyOf(m.decoder.Identity(doc.Lookup(document.ID)))
	}
	if key[0].Text != "" {
		key[0].Text = twinIdentity(key[0].Text, index)
	}
	return key, fields, err
}

func (b *builder) truncate(at cluster.Moment) {
	b.Changes = append(b.Changes, b.change(cdc.Truncate, at, nil, nil))
}

func (b *builder) change(op cdc.Op, at cluster.Moment, key, fields []value.Field) cdc.Change {
	return cdc.Change{
		Record: b.record(op, at, key), Op: op, Position: token.OplogPosition(at.Position), Time: at.Time,
		Key: key, Fields: fields, Document: true,
	}
}

// twinPrefix matches what twinIdentity adds. No identity or digest starts like it.
const twinPrefix = `^#[0-9]+:`

// twinIdentity returns the identity of the twin at an index, given that of its _id. The first has the same.
func twinIdentity(identity string, index int) string {
	if index == 0 {
		return identity
	}
	return "#" + strconv.Itoa(index+1) + ":" + identity
}

// splitTwin undoes twinIdentity.
func splitTwin(text string) (identity string, index int) {
	if !strings.HasPrefix(text, "#") {
		return text, 0
	}
	digits, identity, _ := strings.Cut(text[1:], ":")
	number, _ := strconv.Atoi(digits)
	return identity, max(number-1, 0)
}

func (b *builder) addAll(op cdc.Op, at cluster.Moment, docs cluster.Twins) {
	for index, doc := range docs {
		b.addTwin(op, at, doc, index)
	}
}
