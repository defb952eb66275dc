// Package debezium turns Kafka records from Debezium into changes. It knows no SQL and no network.
//
// It owns what a record means: envelopes and flattened rows, keys, positions, transactions and masks.
// Package wire makes a tree of a record's bytes, whatever their format, and package datatype a value of each leaf.
package debezium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/debezium/datatype"
	"pintail/shared/debezium/tree"
	"pintail/shared/debezium/wire"
)

// Decoder decodes records, and caches their schemas. It is safe for concurrent use.
type Decoder struct{ schemas *wire.Schemas }

// NewDecoder returns a decoder. registry may be nil if no record is framed.
func NewDecoder(registry wire.Registry) *Decoder { return &Decoder{wire.NewSchemas(registry)} }

// Decode turns one topic's records into a batch, in which each is changes, a dead letter or skipped.
// The batch points into records and their bytes, which must not change while it is in use.
// An error is a registry's outage, to be retried, or a stop.
func (d *Decoder) Decode(ctx context.Context, topic string, settings config.Table, records []cdc.Record) (cdc.Batch, error) {
	return d.DecodeInto(ctx, topic, settings, records, nil)
}

// DecodeInto is Decode that puts the changes in room, if they fit its capacity.
func (d *Decoder) DecodeInto(
	ctx context.Context, topic string, settings config.Table, records []cdc.Record, room []cdc.Change,
) (cdc.Batch, error) {
	run := d.newDecoding(ctx, topic, settings)
	run.batch.Changes = slices.Grow(room[:0], len(records))
	for i := range records {
		record := &records[i]
		run.rows.done, run.rows.left = i, len(records)-i
		run.nextRecord()
		switch err := run.decode(record); {
		case err == nil:
		case wire.IsFatal(err):
			return cdc.Batch{}, fmt.Errorf("%q, partition %d, offset %d: %w", topic, record.Partition, record.Offset, err)
		default:
			run.reject(record, err)
		}
	}
	run.finishDocuments()
	return run.batch, nil
}

func (d *Decoder) newDecoding(ctx context.Context, topic string, settings config.Table) *decoding {
	run := &decoding{settings: settings, batch: settings.Batch(topic), parser: d.schemas.Parser(ctx)}
	run.rows = rowReader{
		settings: &run.settings, placeholder: datatype.NewPlaceholder(settings.UnavailableValue),
		converter: datatype.Converter{DecimalHandling: settings.DecimalHandling},
	}
	run.keys = keyReader{settings: &run.settings, parser: &run.parser, rows: &run.rows}
	run.batch.Kind = cdc.Topic
	if run.batch.Options.Masks.Any() { // a masked field's declared type says how to read it, not what is stored
		run.rows.names = &run.batch.Fields
		run.batch.Options.Declared = maps.Clone(settings.Columns)
		maps.DeleteFunc(run.batch.Options.Declared, func(name string, _ value.Type) bool {
			return settings.Hashes(name) || settings.ExcludesKey(name)
		})
		// The warehouse may call it long after this decoding has gone on to other records.
		run.batch.Mask = func(record *cdc.Record) cdc.DeadLetter { return d.newDecoding(ctx, topic, settings).mask(record) }
	}
	return run
}

// decoding is the state of one call of Decode. An error from its methods
// is the reason for a dead letter, unless wire.IsFatal says otherwise.
type decoding struct {
	settings  config.Table
	batch     cdc.Batch
	parser    wire.Parser
	rows      rowReader
	keys      keyReader
	documents documents
}

// nextRecord lets go of the trees of the last.
func (d *decoding) nextRecord() {
	d.parser.Tape.Reset()
	d.rows.converter.NextRecord()
}

func (d *decoding) decode(record *cdc.Record) error {
	d.rows.context = rowContext{}
	value, err := d.parser.Value(record)
	if err != nil {
		return unreadable("value", err)
	}
	switch value.Kind() {
	case tree.Null:
		return d.decodeNull(record)
	case tree.Object:
	default:
		return cmp.Or(d.refuseForeign(record, value.Tree), unreadable("value", errors.New("it is not an object")))
	}
	switch e := readEnvelope(value.Tree); {
	case e.isChange():
		return d.decodeEnvelope(record, value, &e)
	case d.carriesNoRow(record, value, &e):
		d.batch.Skipped++
		return nil
	}
	if err := d.refuseForeign(record, value.Tree); err != nil {
		return err
	}
	return d.decodeFlattened(record, value)
}

func unreadable(part string, err error) error {
	if wire.IsFatal(err) {
		return err
	}
	return wrongFormatf("the record's %s is unreadable: %w; "+
		"check what wrote it, and that the connector's %s.converter writes JSON, Avro or Protobuf", part, err, part)
}

func (d *decoding) reject(record *cdc.Record, reason error) {
	d.nextRecord()
	letter := d.batch.Reject(record, d.keyOfLetter(record), reason)
	_, letter.WrongFormat = errors.AsType[wrongFormat](reason)
	d.batch.DeadLetters = append(d.batch.DeadLetters, letter)
}

// wrongFormat is the reason for a dead letter whose record is nothing that Pintail reads.
type wrongFormat struct{ error }

func wrongFormatf(format string, args ...any) error {
	return wrongFormat{fmt.Errorf(format, args...)}
}
