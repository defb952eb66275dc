package verify

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"pintail/shared/pause"
	"pintail/shared/source"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse"
)

// busyMoves is how many rewrites by the pipeline show that a row is being kept up, though never seen equal.
const busyMoves = 2

// suspect is a key on which the two sides disagreed when they were last read.
type suspect struct {
	Key source.Key
	// Token is the fingerprint of its stored row's or tombstone's, and Since when that was first seen to differ.
	Token uint64
	Since time.Time
	Moves int
	// Found and Confirmed are set once the difference is confirmed.
	Found     Difference
	Confirmed time.Time
}

// fingerprint is the same in every process. In a keyless table it covers both sides' counts: a repair that counted a change
// which is still on its way would have it applied twice.
func (p *pair) fingerprint() uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %d", p.token, p.wanted, p.held))
	return binary.BigEndian.Uint64(sum[:])
}

// settle rechecks suspects until each is equal, keeps changing, or has stood different for Settle. It consumes suspects.
func (v *verifier) settle(ctx context.Context, suspects *spool[suspect]) error {
	defer func() { suspects.discard() }()
	for suspects.count > 0 {
		v.OnProgress(Settling, suspects.count)
		began, open := time.Now(), &spool[suspect]{}
		err := suspects.chunks(v.chunkRows(), func(chunk []suspect) error { return v.recheck(ctx, chunk, open.add) })
		suspects = open
		if err != nil || open.count == 0 {
			return err
		}
		// Resting as long as a round took keeps a long list from occupying the source.
		if !pause.For(ctx, min(max(v.Settle/20, time.Since(began)), v.Settle)) {
			return ctx.Err()
		}
	}
	return nil
}

// chunkRows is how many rows of both sides fit in memory together. Each chunk takes a pass over the table, so more is better.
func (v *verifier) chunkRows() int64 {
	if v.keyless {
		return keylessChunkRows
	}
	return 1 + pageBytes/3/(1+max(v.rowBytes, 1<<10))
}

// recheck looks at suspects once, and passes those that are still undecided to keep.
func (v *verifier) recheck(ctx context.Context, chunk []suspect, keep func(suspect) error) error {
	began := time.Now()
	seen, err := v.look(ctx, chunk)
	if err != nil {
		return err
	}
	for _, s := range chunk {
		p := seen.pairs[s.Key]
		found, differs := v.compare(seen.State.Schema, s.Key, p)
		if !differs {
			continue
		}
		if token := p.fingerprint(); s.Since.IsZero() || seen.lags && v.behind != nil {
			s.Token, s.Since = token, time.Now()
		} else if s.Token != token {
			s.Token, s.Since, s.Moves = token, time.Now(), s.Moves+1
		}
		switch {
		case (v.Settle <= 0 || began.Sub(s.Since) >= v.Settle) && (v.behind == nil || !v.behind(seen.Table, s.Since)):
			s.Found, s.Confirmed = found, time.Now()
			err = v.confirm(s)
		case s.Moves >= busyMoves && v.keepsWrong(seen.Table, found):
			s.Found = found
			err = v.confirm(s)
		case s.Moves >= busyMoves && !v.keepsCount(seen.Table):
			v.report.Changing++
		default:
			err = keep(s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepsWrong reports whether a table that is known to be wrong differs in a value that updates leave unsent.
// However often the pipeline rewrites that row, it keeps the value.
func (v *verifier) keepsWrong(t warehouse.Table, d Difference) bool {
	return t.State.Findings.WantsSnapshot() &&
		slices.ContainsFunc(t.State.Schema.ColumnsOf(d.Fields), func(c schema.Column) bool { return c.Partial })
}

// keepsCount reports whether a keyless table is being repaired. Its changes add and remove rows, and so never right a count.
func (v *verifier) keepsCount(t warehouse.Table) bool {
	s := t.State
	return v.keyless && v.behind != nil && s.Watch.Watched() && (s.Findings.WantsSnapshot() || s.Watch.Owes() && s.Watch.Changed())
}

func (v *verifier) confirm(s suspect) error {
	v.report.add(s.Found, v.Limit)
	v.tally(s)
	return v.confirmed.add(s)
}
