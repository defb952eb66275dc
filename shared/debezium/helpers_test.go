package debezium_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/config"
	"pintail/shared/debezium"
	"pintail/shared/debezium/wire"
	"pintail/tests/kit/messages"
)

const topic = "shop.public.orders"

var row = messages.Row

func settings(tb testing.TB, yaml string) config.Table {
	tb.Helper()
	c, err := config.Parse([]byte(`{tables: {"*": {` + yaml + `}}}`))
	if err != nil {
		tb.Fatal(err)
	}
	table, err := c.WithHashKey("secret").Topic(topic)
	if err != nil {
		tb.Fatal(err)
	}
	return table
}

func decodeRecords(tb testing.TB, registry wire.Registry, yaml string, records ...cdc.Record) cdc.Batch {
	tb.Helper()
	batch, err := debezium.NewDecoder(registry).Decode(tb.Context(), topic, settings(tb, yaml), records)
	if err != nil {
		tb.Fatal(err)
	}
	return batch
}

func decode(tb testing.TB, yaml string, list ...messages.Message) cdc.Batch {
	tb.Helper()
	return decodeRecords(tb, nil, yaml, messages.Records(topic, 0, list...)...)
}

// show prints a value as its type and its text, NULL or UNAVAILABLE.
func show(v value.Value) string {
	switch v.Presence {
	case value.Null:
		return v.Type.String() + " NULL"
	case value.Unavailable:
		return v.Type.String() + " UNAVAILABLE"
	default:
		return v.Type.String() + " " + v.Printed()
	}
}

func showFields(fields []value.Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		parts[i] = f.Name + "=" +
			map[value.Presence]string{value.Present: f.Printed(), value.Null: "NULL", value.Unavailable: "UNAVAILABLE"}[f.Presence]
	}
	return strings.Join(parts, " ")
}

var opNames = map[cdc.Op]string{cdc.Create: "create", cdc.Update: "update", cdc.Read: "read", cdc.Delete: "delete",
	cdc.Truncate: "truncate", cdc.NullValue: "null"}

// outline prints each change as its op, [key] and row, and then each dead letter.
func outline(batch cdc.Batch) []string {
	var lines []string
	for _, c := range batch.Changes {
		line := strings.TrimSpace(fmt.Sprintf("%s [%s] %s", opNames[c.Op], showFields(c.Key), showFields(c.Fields)))
		if c.OldKey != nil {
			line += " from [" + showFields(c.OldKey) + "]"
		}
		if c.Position.Yields {
			line += " yields"
		}
		lines = append(lines, line)
	}
	for _, letter := range batch.DeadLetters {
		lines = append(lines, "dead: "+letter.Reason)
	}
	return lines
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("(-want +got):\n%s", diff)
	}
}

func wantOutline(tb testing.TB, batch cdc.Batch, want ...string) {
	tb.Helper()
	equal(tb, outline(batch), want)
}

func wantDeadLetter(tb testing.TB, batch cdc.Batch, reason string) {
	tb.Helper()
	if len(batch.Changes) != 0 || len(batch.DeadLetters) != 1 || !strings.Contains(batch.DeadLetters[0].Reason, reason) {
		tb.Errorf("got %q, want one dead letter that says %q", outline(batch), reason)
	}
}

// schemas is a registry held in memory.
type schemas map[wire.SchemaID]wire.Schema

func (s schemas) Schema(_ context.Context, id wire.SchemaID) (wire.Schema, error) {
	if found, ok := s[id]; ok {
		return found, nil
	}
	return wire.Schema{}, wire.ErrUnknownSchema
}

func confluentID(id int) wire.SchemaID {
	return wire.SchemaID{Framing: wire.Confluent, ID: id}
}

func readCaptured(tb testing.TB, name string, into any) {
	tb.Helper()
	file, err := os.Open(filepath.Join("testdata", "captured", name+".json.gz"))
	if err != nil {
		tb.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		tb.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		tb.Fatal(err)
	}
}

// capturedRegistry returns the schemas of the database that a capture came from.
func capturedRegistry(tb testing.TB, capture string) schemas {
	tb.Helper()
	registry := schemas{}
	if !strings.HasSuffix(capture, "_avro") {
		return registry
	}
	var list []struct {
		ID     int
		Schema string
	}
	database, _, _ := strings.Cut(capture, "_")
	readCaptured(tb, database+"_schemas", &list)
	for _, s := range list {
		registry[confluentID(s.ID)] = wire.Schema{Format: wire.Avro, Text: s.Schema}
	}
	return registry
}

// capturedTopics returns a capture's records by the last segment of their topic.
func capturedTopics(tb testing.TB, capture string) map[string][]cdc.Record {
	tb.Helper()
	var event struct {
		Records map[string][]struct {
			Topic      string
			Offset     int64
			Key, Value []byte
			Headers    []map[string][]int
		}
	}
	readCaptured(tb, capture, &event)
	topics := map[string][]cdc.Record{}
	for _, partition := range event.Records {
		for _, r := range partition {
			record := cdc.Record{Source: r.Topic, Offset: r.Offset, Key: r.Key, Value: r.Value}
			for _, header := range r.Headers {
				for name, signed := range header {
					value := make([]byte, len(signed))
					for i, b := range signed {
						value[i] = byte(b)
					}
					record.Headers = append(record.Headers, cdc.Header{Name: name, Value: value})
				}
			}
			table := r.Topic[strings.LastIndexByte(r.Topic, '.')+1:]
			topics[table] = append(topics[table], record)
		}
	}
	return topics
}

func decodeCaptured(tb testing.TB, capture, table, yaml string) cdc.Batch {
	tb.Helper()
	records := capturedTopics(tb, capture)[table]
	if len(records) == 0 {
		tb.Fatalf("%s has no table %s", capture, table)
	}
	return decodeRecords(tb, capturedRegistry(tb, capture), yaml, records...)
}
