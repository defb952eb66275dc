package warehouse

import (
	"context"

	"pintail/shared/cdc"
)

// TablesPerRun is how many batches a caller should give ApplyAll at once, so that a transaction stays short.
const TablesPerRun = 100

// Outcome is what became of one batch. Result is valid if Err is nil.
type Outcome struct {
	cdc.Result
	Err error
}

// ApplyAll is Apply for several tables, and returns an outcome for each batch. One that fails holds up no other.
// The results' Statements and Conflicts add up to those of the whole call.
func (w *Warehouse) ApplyAll(ctx context.Context, batches []cdc.Batch) []Outcome {
	outcomes := make([]Outcome, len(batches))
	for i, batch := range batches {
		outcomes[i].Result, outcomes[i].Err = w.Apply(ctx, batch)
	}
	return outcomes
}

// LookUp is Table for several tables. An entry is nil where there is no record, or the table was dropped.
// ApplyAll goes on from what it has read.
func (w *Warehouse) LookUp(ctx context.Context, names []cdc.TableName) ([]*Table, error) {
	tables := make([]*Table, len(names))
	for i, name := range names {
		t, found, err := w.Table(ctx, name)
		if err != nil {
			return nil, err
		}
		if found {
			tables[i] = &t
		}
	}
	return tables, nil
}

// CountAll is Count for tables whose records have been read.
func (w *Warehouse) CountAll(ctx context.Context, tables []Table) ([]Size, error) {
	sizes := make([]Size, len(tables))
	for i, t := range tables {
		var err error
		if sizes[i], err = w.Count(ctx, t.Name); err != nil {
			return nil, err
		}
	}
	return sizes, nil
}
