// Package verify compares a table with its source while both go on changing, and repairs what it finds.
//
// Package source reads a relational table, and package mongo a collection.
// Both sides first take checksums. Where those disagree, rows are reduced to keys and digests on disk.
// The keys whose digests disagree are only suspects: each is read again, and compared value by value, until it settles.
package verify

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/config"
	"pintail/shared/source"
	"pintail/shared/table/schema"
	"pintail/shared/table/watch"
	"pintail/shared/warehouse"
)

// Options say what to compare, and how patiently.
type Options struct {
	Warehouse *warehouse.Warehouse
	Config    config.Config
	Table     cdc.TableName
	// URL is a mongodb://, mongodb+srv://, postgres:// or mysql:// URL. No error holds its password.
	URL string
	// SourceTable is schema.table or db.collection. The default is where the table's changes came from.
	SourceTable string
	// Settle is the longest that a change may take to arrive. A row that differs, and that the pipeline
	// does not touch for this long, is a difference.
	Settle time.Duration
	// Limit is how many differences the report lists. It counts them all.
	Limit int
	// Approve, if set, is asked before a repair of what was found, and its error ends the comparison.
	// If it is nil, nothing is repaired.
	Approve func(Report) error
	// OnProgress, if set, is called often, with a stage and how many rows it has reached.
	OnProgress func(stage Stage, rows int64)
	// Among is set where nobody named the table, and has all of the warehouse's. A table that is not meant to equal
	// its source, or may come from another database, is then refused with an error that IsIncomparable.
	Among []warehouse.Table

	// Seen, unless nil, is what the catalog and the connector say of the source table, in place of what the table remembers.
	Seen *watch.Description
	// OnWrite, if set, is told of each batch of a repair.
	OnWrite func(cdc.Result)

	// paged rules out long queries.
	paged bool
}

// Stage is a step of the work, worded to precede a number of rows.
type Stage string

// The stages, in order.
const (
	ReadingSource Stage = "read from the source"
	ReadingTable  Stage = "read from the table"
	Settling      Stage = "waiting for changes in flight"
	Repairing     Stage = "repairing"
)

// verifier is one comparison.
type verifier struct {
	Options
	table      warehouse.Table // as it was at the start, like schema and keyless
	schema     schema.State
	keyless    bool
	settings   config.Table
	source     original
	connection io.Closer
	// db is nil for documents.
	db   *source.DB
	seen watch.Description
	// valued has the columns in which the source has been seen to have a value that is not blank.
	valued map[string]bool
	// rowBytes is about the memory that a row takes, on the side where that is more.
	rowBytes int64
	// unlike, if set, is why a difference from this source says nothing against the table.
	unlike string
	// behind, if set, reports whether the pipeline is known not to have reached a time.
	behind func(warehouse.Table, time.Time) bool
	report Report
	// confirmed holds every difference that report counts, and tallies sum them up.
	confirmed *spool[suspect]
	tallies   []tally
}

// Run compares a table with its source, and repairs it if asked. A table that ends clean loses the findings that doubt its rows,
// and differences that remain become findings. They are in the report, and are not an error.
func Run(ctx context.Context, o Options) (report Report, err error) {
	t, _, err := o.Warehouse.Table(ctx, o.Table)
	if err != nil {
		return Report{}, err
	}
	v, err := open(ctx, o, t)
	if err != nil {
		return Report{}, err
	}
	defer v.close()
	suspects, err := v.survey(ctx)
	if err == nil {
		err = v.settle(ctx, suspects)
	}
	if err == nil && v.Approve != nil && v.report.Repairable() > 0 {
		err = (&repairer{verifier: v}).repair(ctx)
	}
	if err == nil {
		err = v.recount(ctx)
	}
	if err == nil {
		err = v.concludeIfWritable(ctx)
	}
	v.report.sort()
	return v.report, err
}

// concludeIfWritable concludes, unless the warehouse's format can only be read.
func (v *verifier) concludeIfWritable(ctx context.Context) error {
	err := v.conclude(ctx, true)
	if !errors.Is(err, warehouse.ErrNotUpgraded) {
		return err
	}
	v.report.show(v.table.State.Findings)
	v.report.Unrecorded = "the warehouse has an older format, which `pintail upgrade` migrates"
	return nil
}

func open(ctx context.Context, o Options, t warehouse.Table) (v *verifier, err error) {
	v = &verifier{Options: o, table: t, schema: t.State.Schema, keyless: t.State.Schema.Key.Keyless(), confirmed: &spool[suspect]{}}
	v.seen, v.valued = *cmp.Or(o.Seen, &t.State.Watch.Seen), map[string]bool{}
	if v.OnProgress == nil {
		v.OnProgress = func(Stage, int64) {}
	}
	if !t.Created() {
		return nil, cannot("no row has reached %q, so there is no table to compare; see `pintail status` and `pintail dead-letters`",
			o.Table)
	}
	if v.settings, err = o.Config.Stored(t.Source, t.Name); err != nil {
		return nil, err
	}
	v.unlike = Unlike(t, v.settings, o.Among)
	if v.unlike != "" && o.Among != nil {
		return nil, cannot("%s", v.unlike)
	}
	if err := v.noteSource(ctx, (opener{v}).openSource(ctx)); err != nil {
		v.close()
		return nil, err
	}
	v.report = Report{
		Table: t.Name, Source: v.source.Name, NotCompared: append([]source.Unread{}, v.source.Unread...), Differences: []Difference{},
		Debezium: t.State.Source != cdc.Collection,
	}
	v.report.onlyRemoves = v.report.Debezium &&
		(v.db == nil || v.unlike != "" || v.seen.Rows == watch.Withheld || len(t.State.Servers) > 1)
	v.report.show(t.State.Findings)
	return v, nil
}

func (v *verifier) close() {
	if v.connection != nil {
		_ = v.connection.Close() // it only read
	}
	v.confirmed.discard()
}

// sameKeys reports whether the keys spooled so far still name the rows of t.
func (v *verifier) sameKeys(t warehouse.Table) bool {
	return t.Stamp.Incarnation == v.table.Stamp.Incarnation &&
		slices.EqualFunc(t.State.Schema.KeyColumns(), v.schema.KeyColumns(), func(a, b schema.Column) bool { return a.Type == b.Type })
}
