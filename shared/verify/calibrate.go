package verify

import (
	"context"
	"errors"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/warehouse"
)

// A sample is small, since each of its rows is looked up under every combination of its key's forms.
const (
	sampleRows        = "64"
	maxCombinations   = 64
	keylessSampleRows = 256
)

// calibrate finds out which form the connector gives each column, from a few rows that both sides have. For a key column
// a wrong form would make every row look missing. For any other it would only cost rechecks, which try every form.
func (r *relation) calibrate(ctx context.Context, w *warehouse.Warehouse, t warehouse.Table) error {
	var sample []row
	var keys [][]cdc.Value
	err := r.selectRows(ctx, t.State, nil, func(found row) error {
		sample, keys = append(sample, found), append(keys, possibleKeys(t.State, found)...)
		return nil
	}, "true LIMIT "+sampleRows)
	if err != nil {
		return r.explain(err)
	}
	stored, err := storedSample(ctx, w, t, keys)
	if err != nil {
		return err
	}
	for i := range r.columns {
		c, held := &r.columns[i], map[string]bool{}
		for _, s := range stored {
			if v := valueOf(s.Fields, c.name); v.Presence == cdc.Present {
				held[spelling(v)] = true
			}
		}
		votes := make([]int, len(c.forms))
		for _, found := range sample {
			for form, v := range found.forms(i) {
				if v.Presence == cdc.Present && held[spelling(v)] {
					votes[form]++
				}
			}
		}
		c.usual = slices.Index(votes, slices.Max(votes))
	}
	return nil
}

// storedSample returns the rows with some keys. A keyless table gives its first rows, which a snapshot took from its source's first.
func storedSample(ctx context.Context, w *warehouse.Warehouse, t warehouse.Table, keys [][]cdc.Value) (stored []warehouse.StoredRow, err error) {
	keep := func(s warehouse.StoredRow) error {
		if stored = append(stored, s); t.State.Keyless() && len(stored) == keylessSampleRows {
			return errEnough
		}
		return nil
	}
	if !t.State.Keyless() {
		err = w.ScanKeyed(ctx, t, keys, func() { stored = nil }, keep)
	} else if err = w.ScanPages(ctx, t.Name, keep); errors.Is(err, errEnough) {
		err = nil
	}
	return stored, err
}

func possibleKeys(state cdc.State, r row) [][]cdc.Value {
	if state.Keyless() {
		return nil
	}
	keys := [][]cdc.Value{nil}
	for _, field := range state.Key {
		var longer [][]cdc.Value
		var seen []cdc.Value
		for _, v := range r.forms(slices.IndexFunc(r.fields, func(f cdc.Field) bool { return f.Name == field })) {
			if slices.Contains(seen, v) {
				continue
			}
			seen = append(seen, v)
			for _, start := range keys {
				longer = append(longer, append(slices.Clone(start), v))
			}
		}
		keys = longer[:min(len(longer), maxCombinations)]
	}
	return keys
}
