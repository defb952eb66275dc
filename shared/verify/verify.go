// Package verify compares a table with its source while both go on changing, and repairs what it finds.
//
// A first pass reduces each side to keys and digests on disk. The keys whose digests disagree are only
// suspects: each is read again from both sides, and compared value by value, until it settles.
package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/config"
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
	// Approve, if set, is asked before a repair of what was found, and its error ends the run.
	// If it is nil, nothing is repaired.
	Approve func(Report) error
	// OnProgress, if set, is called often, with a stage and how many rows it has reached.
	OnProgress func(stage Stage, rows int64)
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

// verifier is one run.
type verifier struct {
	Options
	table  warehouse.Table // as it was at the start
	source source
	report Report
	// confirmed holds every difference that report counts.
	confirmed *spool[suspect]
}

// Run compares a table with its source, and repairs it if asked. A table that ends clean loses the findings that doubt its rows.
// Differences are in the report, and are not an error.
func Run(ctx context.Context, o Options) (report Report, err error) {
	v := &verifier{Options: o}
	if v.OnProgress == nil {
		v.OnProgress = func(Stage, int64) {}
	}
	var found bool
	if v.table, found, err = o.Warehouse.Table(ctx, o.Table); err != nil {
		return Report{}, err
	} else if !found || !v.table.Created() {
		return Report{}, cdc.Stop("no row has reached %q, so there is no table to compare; see `pintail status` and `pintail dead-letters`", o.Table)
	}
	if v.source, err = openSource(ctx, o, v.table); err != nil {
		return Report{}, err
	}
	defer v.source.close()
	about := v.source.describe()
	v.report = Report{
		Table: v.table.Name, Source: about.name, NotCompared: append([]Uncompared{}, about.skipped...), Differences: []Difference{},
		Debezium: v.table.State.Source != cdc.Collection, Origin: v.table.State.Origin,
		Health: v.table.State.Health(), Findings: v.table.State.Report(),
	}
	v.confirmed = &spool[suspect]{}
	defer func() { v.confirmed.discard() }()

	suspects, err := v.survey(ctx)
	if err == nil {
		err = v.settle(ctx, suspects)
	}
	if err == nil && v.Approve != nil && v.report.Repairable() > 0 {
		err = v.repair(ctx)
	}
	if err == nil && v.report.Clean() {
		err = v.markVerified(ctx)
	}
	v.report.sort()
	return v.report, err
}

// markVerified leaves alone a finding that arose after the comparison began, or is about a column that it left out.
func (v *verifier) markVerified(ctx context.Context) error {
	now, err := v.Warehouse.Verified(ctx, v.table, v.source.compares)
	v.report.MarkedComplete = err == nil && v.table.State.Incomplete() != "" && now.State.Incomplete() == ""
	v.report.Health, v.report.Findings = now.State.Health(), now.State.Report()
	return err
}

var errReshaped = errors.New("the table was replaced, or its key changed type, during the comparison; run the command again")

// sameKeys reports whether the keys spooled so far still name the rows of t.
func (v *verifier) sameKeys(t warehouse.Table) bool {
	return t.Stamp.Incarnation == v.table.Stamp.Incarnation &&
		slices.EqualFunc(keyColumns(t.State), keyColumns(v.table.State), func(a, b cdc.Column) bool { return a.Type == b.Type })
}

func keyColumns(state cdc.State) []cdc.Column { return state.ColumnsOf(state.Key) }
