// Package cdc owns what a reader hands to a table: records, the changes decoded from them, batches and their results.
// It knows no source and no table's state, and does no I/O.
package cdc

import (
	"time"

	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
)

// Limits on one record. Each is well above what Debezium or MongoDB can usefully send.
const (
	// MaxRecordBytes bounds a key or a value, after decompression too.
	MaxRecordBytes = 64 << 20
	// MaxDepth bounds the nesting of a message or a schema.
	MaxDepth = 256
	// MaxFields bounds the columns of a table, and the fields of a relational row.
	MaxFields = 4096
)

// Record is a message as it was delivered, which is what a dead letter keeps.
// A MongoDB event has no Partition or Offset; its Key tells it from the others.
type Record struct {
	Source     string // a topic, or db.collection
	Partition  int32
	Offset     int64
	Time       time.Time
	Key, Value []byte // nil is null
	Headers    []Header
}

// Header is a Kafka record header.
type Header struct {
	Name  string `json:"name"`
	Value []byte `json:"value"`
}

// Op is what a change does.
type Op uint8

const (
	// Create is an insert.
	Create Op = iota + 1
	// Update replaces the row. It is also the op of a row whose source does not say.
	Update
	// Read is a row from a snapshot.
	Read
	// Delete removes the row.
	Delete
	// Truncate removes every row that ranks below it. It has no key.
	Truncate
	// NullValue is a Kafka record with a key alone. The table's stored shape decides whether it deletes.
	NullValue
)

// SnapshotKind is the type in Debezium's signal.
type SnapshotKind string

const (
	// Incremental reads a table in chunks, between the stream's changes. Only a notification shows its end.
	Incremental SnapshotKind = "incremental"
	// Blocking pauses the connector's stream, and marks its last row.
	Blocking SnapshotKind = "blocking"
)

// SnapshotStep says where a Read stands in its snapshot.
type SnapshotStep uint8

const (
	// SnapshotRow is any row of a whole-table snapshot but its first and last.
	SnapshotRow SnapshotStep = iota
	// SnapshotFirst is the table's first row.
	SnapshotFirst
	// SnapshotLast is the table's last row.
	SnapshotLast
	// SnapshotIncremental is a row read between streamed changes, at the stream's position.
	SnapshotIncremental
)

// Change is one change to one row, or a truncate.
type Change struct {
	Record   *Record // never nil; two changes may share one
	Op       Op
	Snapshot SnapshotStep
	Shape    Shape // empty for a NullValue, and for a change stream
	Origin   Origin
	Position token.Position
	GTID     token.GTID // of a streamed change
	// Repair is the token of a change that no record brought: a row as it was read from the source, or found to be gone.
	Repair token.Token
	Time   time.Time // at the source; zero if unknown

	// Key is the row's identity. Its names are the same, in any order, throughout a table.
	Key []value.Field
	// KeyAlias, unless empty, is another name by which a table may know the key's one field.
	KeyAlias string
	// EnumKey says that the source's key has an ENUM or a SET column.
	EnumKey bool
	// Fields is the row, with or without the key's fields; a column that it lacks is null.
	// For a delete it holds the table's labels, if any; see TableOptions. With a RowKey it holds the row.
	Fields []value.Field
	// OldKey is the key that a Create's row had before, where Unavailable values may still be.
	OldKey []value.Field
	// Layout is the source's columns. It is nil for a delete, and for a row whose fields vary freely.
	Layout *Layout
	// Had says which of Layout's columns were not null before an update, if the source sent the old row.
	Had []bool
	// Nulls and Signs are what the record shows of its connector's faults.
	Nulls Nulls
	Signs []Sign
	// Attested says that the source stated Op, and that all of a key's changes go to one partition.
	// Only then does it show anything if the change meets a row, or meets none.
	Attested bool
	// Document marks a row whose fields vary freely, and whose identity is IdentityField.
	Document bool
	// MaybeDocument marks a NullValue whose key could be a row's or a document's. It never starts a table.
	MaybeDocument bool
}

// When returns the source's time, or failing that Kafka's.
func (c *Change) When() time.Time {
	if c.Time.IsZero() {
		return c.Record.Time
	}
	return c.Time
}

// Micros returns t in microseconds, or 0 for a time that is unknown or before 1970.
func Micros(t time.Time) int64 { return max(t.UnixMicro(), 0) }

// Latest returns the latest of some times.
func Latest(latest time.Time, others ...time.Time) time.Time {
	for _, t := range others {
		if t.After(latest) {
			latest = t
		}
	}
	return latest
}

// Earliest returns the earlier of two times, unless that is zero.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// TimeOf is the inverse of Micros.
func TimeOf(micros int64) time.Time {
	if micros <= 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros).UTC()
}

// DeadLetter is a record that can never apply as it is. Reason names the cause and the remedy.
// Where masks forbid keeping the content, Record has its coordinates alone and Withheld is set.
type DeadLetter struct {
	Record   Record
	Reason   string
	Withheld bool
	// WrongFormat says that the record is nothing that Pintail reads, so that many such mean a wrong topic or converter.
	WrongFormat bool
	// Key is the row's, masked, where it can be read. It is not stored.
	Key []value.Field
	// Layout has the names of a masked table's row, so that a column which may be a masked one renamed is not kept.
	Layout *Layout
	// Fields are as in Batch, for a record that was rejected before they were read.
	Fields FieldNames
}

// Withhold leaves a dead letter its coordinates alone. A change stream's are its key, which holds no masked value.
func (l *DeadLetter) Withhold(source SourceKind) {
	l.Record.Value, l.Record.Headers, l.Withheld = nil, nil, true
	if source != Collection {
		l.Record.Key = nil
	}
}

// Rejection is a change that its table cannot take, and which is to become a dead letter.
type Rejection struct {
	*Change
	Reason error
}
