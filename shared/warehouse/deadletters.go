package warehouse

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/value"
	"pintail/shared/table"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

var deadLetterColumns = slices.Concat(
	sqlgen.Columns(value.Varchar, "id", "source", "table_name", "reason"),
	[]schema.Column{
		sqlgen.Column("kafka_partition", value.Integer), sqlgen.Column("kafka_offset", value.BigInt),
		sqlgen.Column("record_time", value.TimestampTZ), sqlgen.Column("key", value.Blob), sqlgen.Column("value", value.Blob),
		sqlgen.Column("headers", value.JSON), sqlgen.Column("withheld", value.Boolean), sqlgen.Column("stored_at", value.TimestampTZ),
	})

// DeadLetter is a stored dead letter.
type DeadLetter struct {
	cdc.DeadLetter
	ID    string
	Table string
}

// deadLetterID is the same however often a record is delivered. The time tells a re-created topic's
// offsets from the old ones. A change stream has no offsets, so there the content decides.
func deadLetterID(record cdc.Record) string {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %d %d ", record.Source, record.Partition, record.Offset)
	if record.Partition == 0 && record.Offset == 0 {
		_, _ = fmt.Fprintf(hash, "%d %s%s", len(record.Key), record.Key, record.Value)
	} else {
		_, _ = fmt.Fprint(hash, record.Time.UnixMilli())
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:10])
}

func stageDeadLetters(c duck.Conn, name string, table cdc.TableName, letters []cdc.DeadLetter) (string, error) {
	blob := func(raw []byte) duck.Cell {
		if raw == nil {
			return duck.Cell{}
		}
		return duck.Text(raw)
	}
	now, seen := duck.Time(time.Now()), map[string]bool{}
	var rows [][]duck.Cell
	for _, letter := range letters {
		record, id := letter.Record, deadLetterID(letter.Record)
		if !seen[id] {
			rows = append(rows, []duck.Cell{
				duck.Text(id), duck.Text(record.Source), duck.Text(table.String()), duck.Text(strings.ToValidUTF8(letter.Reason, "\ufffd")),
				duck.Number(int64(record.Partition)), duck.Number(record.Offset), duck.Time(record.Time), blob(record.Key),
				blob(record.Value), duck.Text(sqlgen.JSON(append([]cdc.Header{}, record.Headers...))), duck.Flag(letter.Withheld), now,
			})
		}
		seen[id] = true
	}
	return duck.StageAll(c, name, deadLetterColumns, rows)
}

// writeDeadLetters needs no key to keep each record once: its table's fence excludes other writers.
func (r *reconcile) writeDeadLetters() (err error) {
	if len(r.batch.Redriven) > 0 {
		_, err = r.Discard(DeadLetterFilter{IDs: r.batch.Redriven})
	}
	if err != nil || r.dead == "" {
		return err
	}
	const insert = "INSERT INTO %s BY NAME FROM %s s WHERE NOT EXISTS (FROM %[1]s d WHERE d.id = s.id)"
	return r.Exec(fmt.Sprintf(insert, r.Own("dead_letters"), r.dead))
}

// DeadLetterFilter selects dead letters. Its zero value selects all.
type DeadLetterFilter struct {
	Sources, IDs []string
}

const (
	deadLetterCondition = ` WHERE ($1 = 'null' OR source IN (SELECT unnest(from_json($1, '["VARCHAR"]'))))` +
		` AND ($2 = 'null' OR id IN (SELECT unnest(from_json($2, '["VARCHAR"]'))))`
	deadLetterOrder = " ORDER BY source, kafka_partition, kafka_offset, record_time, id"
)

// query returns the query with the filter's dead letters between its two parts.
func (f DeadLetterFilter) query(s Session, before, after string) duck.Query {
	return s.Query(before+s.Own("dead_letters")+deadLetterCondition+after, sqlgen.JSON(f.Sources), sqlgen.JSON(f.IDs))
}

// DeadLetterIDs returns the IDs of dead letters, in order of source, partition and offset.
func (w *Warehouse) DeadLetterIDs(ctx context.Context, filter DeadLetterFilter) ([]string, error) {
	return Read(ctx, w, func(s Session) ([]string, error) {
		return duck.List[string](filter.query(s, "SELECT id FROM ", deadLetterOrder))
	})
}

// DeadLetters returns whole dead letters, in the order of DeadLetterIDs.
func (w *Warehouse) DeadLetters(ctx context.Context, filter DeadLetterFilter) ([]DeadLetter, error) {
	const columns = "SELECT id, source, table_name, reason, kafka_partition, kafka_offset, record_time, key, value, " +
		"headers::VARCHAR, withheld\n\t\t\tFROM "
	return Read(ctx, w, func(s Session) (letters []DeadLetter, err error) {
		var row DeadLetter
		var headers []byte
		record := &row.Record
		err = filter.query(s, columns, deadLetterOrder).Each(func() error {
			letters = append(letters, row)
			return json.Unmarshal(headers, &letters[len(letters)-1].Record.Headers)
		}, &row.ID, &record.Source, &row.Table, &row.Reason, &record.Partition, &record.Offset, duck.OrZero(&record.Time),
			&record.Key, &record.Value, &headers, &row.Withheld)
		return letters, err
	})
}

// DiscardDeadLetters deletes dead letters, and returns how many there were. Their tables lack those changes, and say so.
func (w *Warehouse) DiscardDeadLetters(ctx context.Context, filter DeadLetterFilter) (discarded int64, err error) {
	err = w.Do(ctx, func(s Session) error {
		if err := filter.doubt(s); err != nil { // first, so that a crash leaves no table ok
			return err
		}
		gone, err := s.Discard(filter)
		if err != nil {
			return err
		}
		discarded += gone
		tables, err := s.load("health <> ? AND source NOT IN (SELECT source FROM "+s.Own("dead_letters")+")", string(health.OK))
		for _, t := range tables {
			if err == nil && !t.Dropped() && t.State.Findings.Has(health.DeadLetters) {
				_, err = s.review(t.becoming(t.State), agenda{})
			}
		}
		return err
	})
	return discarded, err
}

// doubt has the tables of the filter's dead letters say that they lack those changes.
func (f DeadLetterFilter) doubt(s Session) error {
	const columns = "SELECT source, kafka_partition, min(kafka_offset), max(kafka_offset), max(record_time), max(stored_at) FROM "
	bySource := map[string][]table.Discards{}
	var source string
	var d table.Discards
	err := f.query(s, columns, " GROUP BY ALL ORDER BY ALL").Each(func() error {
		bySource[source] = append(bySource[source], d)
		return nil
	}, &source, &d.Partition, &d.First, &d.Last, duck.OrZero(&d.Written), &d.Stored)
	if err != nil || len(bySource) == 0 {
		return err
	}
	tables, err := s.load("source IN (SELECT source FROM " + s.Own("dead_letters") + ")")
	for _, t := range tables {
		if err != nil || t.Dropped() || t.State.IsAbandoned() || t.Name.IsTopic() || bySource[t.Source] == nil {
			continue
		}
		state := t.State
		for _, d := range bySource[t.Source] {
			state.Discard(d, t.Progress, time.Now())
		}
		_, err = s.review(t.becoming(state), agenda{})
	}
	return err
}

// Discard deletes dead letters without doubting their tables, and returns how many there were.
func (s Session) Discard(filter DeadLetterFilter) (int64, error) {
	return s.Change("DELETE FROM "+s.Own("dead_letters")+deadLetterCondition, sqlgen.JSON(filter.Sources), sqlgen.JSON(filter.IDs))
}
