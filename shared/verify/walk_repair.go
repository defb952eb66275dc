package verify

import (
	"context"
	"slices"
)

// mostRounds is how often a keyless table is put right and compared again, before what still differs is left.
const mostRounds = 3

// repairConfirmed writes the differences that a walk has confirmed among some suspects, and makes findings of the rest.
//
// A row is written only once the stream has passed it, so one that merely lags gets no second version in the history.
// But where a migration has changed most rows, that wait would come every few thousand of them. The walk then turns eager,
// and writes each difference as it meets it. That is safe, since any later change outranks a repair.
func (w *walker) repairConfirmed(ctx context.Context, among int, full bool) error {
	if !w.Repair || w.report.Clean() || w.Rounds == mostRounds {
		return nil
	}
	w.Eager = w.Eager || full && 2*w.confirmed.count >= int64(among)
	if w.source.KeyInDoubt && w.report.Extra > 0 {
		sizes, err := w.Warehouse.Count(ctx, w.Table)
		if err == nil {
			err = w.checkKeyForm(w.report.Extra, min(sizes.Rows, int64(among)))
		}
		if err != nil {
			return err
		}
	}
	return w.takeConfirmed().chunks(w.chunkRows(), func(chunk []suspect) error {
		left, err := w.rewrite(ctx, chunk)
		if err != nil {
			return err
		}
		w.Again = w.Again || w.keyless && len(left) < len(chunk) // a row that the stream also brings is then there twice
		return w.giveUp(ctx, left)
	})
}

// giveUp makes findings of differences that no repair may write. The walk goes on, for the sake of those that it may.
func (w *walker) giveUp(ctx context.Context, left []suspect) error {
	if len(left) == 0 {
		return nil
	}
	for _, s := range left {
		w.tally(s)
	}
	_, err := w.raise(ctx, false)
	w.tallies, w.Unmended = nil, true
	return err
}

// repairEagerly writes what differs of some suspects at once. What it may not write could be lag, and so must first settle.
func (w *walker) repairEagerly(ctx context.Context, suspects []suspect) error {
	for chunk := range slices.Chunk(suspects, int(w.chunkRows())) {
		left, err := w.rewrite(ctx, chunk)
		if err == nil && !w.Unmended {
			err = w.giveUp(ctx, slices.DeleteFunc(left, func(s suspect) bool { return w.suspect(s.Key) }))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
