package load

import (
	"context"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/warehouse"
)

// Pile is a warehouse.Pile of writes.
type Pile struct {
	*warehouse.Pile
	loader *Loader
	// skipped has the results of the parts that had nothing for the warehouse.
	skipped []cdc.Result
	// A write that is refused has been planned in vain. So after refusals in a row, the next passes are not even tried.
	refusals, passes int
}

// unpiledFor is how long after a pile was lost the loader takes no other, so that its records go through batch by batch.
const unpiledFor = 5 * time.Minute

// NewPile returns an empty pile.
func (l *Loader) NewPile() *Pile { return &Pile{Pile: l.Warehouse.NewPile(), loader: l} }

// Add takes a write, or leaves it as it is for Loader.Commit, which must wait for the pile's.
// Its spans' checkpoints are advanced, but must not be stored until then.
func (p *Pile) Add(ctx context.Context, w Write) (taken bool) {
	l := p.loader
	l.mu.Lock()
	resting := time.Since(l.lostPile) < unpiledFor
	l.mu.Unlock()
	if p.passes--; resting || p.passes >= 0 || w.Later != nil {
		return false
	}
	var all attempts
	var batches []cdc.Batch
	for _, part := range w.Parts {
		a := &attempt{batch: part.Batch, spans: part.Spans, written: extents{}}
		if l.prepare(a); a.checked || part.Undecodable != nil {
			return false
		}
		if all = append(all, a); !a.batch.Empty() {
			batches = append(batches, a.batch)
		}
	}
	stamps, taken := p.Pile.Add(ctx, batches)
	if !taken {
		p.refusals, p.passes = p.refusals+1, p.refusals
		return false
	}
	p.refusals = 0
	for _, a := range all {
		var stamp cdc.Stamp
		if !a.batch.Empty() {
			stamp, stamps = stamps[0], stamps[1:]
		} else if a.batch.Skipped > 0 {
			p.skipped = append(p.skipped,
				cdc.Result{Source: a.batch.Source, Table: a.batch.Table, Counts: cdc.Counts{Skipped: a.batch.Skipped}})
		}
		a.advance(stamp)
	}
	return true
}

// Commit is warehouse.Pile's.
func (p *Pile) Commit(ctx context.Context) ([]cdc.Result, error) {
	results, err := p.Pile.Commit(ctx)
	results, p.skipped = slices.Concat(p.skipped, results), nil
	if err != nil {
		p.loader.mu.Lock()
		defer p.loader.mu.Unlock()
		p.loader.lostPile = time.Now()
		return nil, err
	}
	for _, result := range results {
		p.loader.note(result)
	}
	return results, nil
}
