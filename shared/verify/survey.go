package verify

import (
	"cmp"
	"context"
	"hash/maphash"
	"math/rand/v2"

	"golang.org/x/sync/errgroup"

	"pintail/shared/source"
	"pintail/shared/table/checksum"
	"pintail/shared/warehouse/scan"
)

// parts divides the keys, so that matching the two sides holds only some of them in memory.
const parts = 128

// reduced is what is kept of a row of one side. Bucket counts from 1, and is set only for a source's row that was summed here.
type reduced struct {
	Key    source.Key
	Digest uint64
	Stored bool
	Bucket int
}

// surveyor is one pass over both sides.
type surveyor struct {
	*verifier
	summing
	parts [parts]spool[reduced]
	// read counts the rows of the source and of the table that have been reduced, and weight is the memory that the source's took.
	read   map[Stage]int64
	weight int64
}

// survey returns the keys on which the two sides may disagree. It reads only the rows whose checksums do.
func (v *verifier) survey(ctx context.Context) (*spool[suspect], error) {
	s := &surveyor{verifier: v, read: map[Stage]int64{}}
	defer func() {
		for i := range s.parts {
			s.parts[i].discard()
		}
	}()
	v.OnProgress(ReadingSource, 0)
	agreed, err := s.sum(ctx)
	suspects := &spool[suspect]{}
	if err != nil || agreed.Others() == nil {
		return suspects, err
	}
	if s.remote != nil {
		err = s.remote.Outside(agreed).Scan(ctx, func(r source.Row) error { return s.addSource(r, 0) })
	}
	if err == nil {
		err = scan.Pages(ctx, v.Warehouse, v.Table, s.stored(agreed), func(r scan.Row) error {
			return s.keep(reduced{Key: v.keyOf(r.Fields), Digest: digest(v.compared(r.Fields)), Stored: true}, ReadingTable)
		})
	}
	v.rowBytes = max(v.rowBytes, s.weight/max(s.read[ReadingSource], 1))
	for i := 0; i < parts && err == nil; i++ {
		if err = ctx.Err(); err == nil {
			err = s.match(&s.parts[i], agreed, suspects)
		}
	}
	if err != nil {
		suspects.discard()
	}
	return suspects, err
}

// sum has both sides sum their rows at once, and counts those of the buckets that agree.
// Rows that are summed here are kept too, so that the source is read only once.
func (s *surveyor) sum(ctx context.Context) (agreed checksum.Set, err error) {
	if s.summing, err = s.newSumming(ctx, rand.Uint32()); err != nil {
		return nil, err
	}
	var stored *scan.Summary
	inSource := &checksum.Sums{}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		stored, err = s.sumTable(ctx, s.summing)
		return err
	})
	both.Go(func() error {
		if s.remote != nil {
			return s.remote.All(ctx, inSource)
		}
		return s.source.Scan(ctx, func(r source.Row) error { return s.addSource(r, 1+s.add(r, inSource)) })
	})
	if err := both.Wait(); err != nil {
		return nil, err
	}
	agreed, rows := s.agree(inSource, stored)
	s.report.SourceRows, s.report.TableRows = rows, rows
	return agreed, nil
}

func (s *surveyor) addSource(r source.Row, bucket int) error {
	s.noteValues(r)
	s.weight += int64(weight(r))
	return s.keep(reduced{Key: s.keyOf(r.Fields), Digest: digestOf(r), Bucket: bucket}, ReadingSource)
}

func (s *surveyor) keep(e reduced, stage Stage) error {
	s.read[stage]++
	if s.read[stage]%1024 == 0 {
		s.OnProgress(stage, s.read[stage])
	}
	return s.parts[maphash.String(seed, string(e.Key))%parts].add(e)
}

// match suspects every key unless each side has it once, with the same digest.
// In a keyless table it is enough that both have it equally often.
func (s *surveyor) match(part *spool[reduced], agreed checksum.Set, suspects *spool[suspect]) error {
	type tally struct {
		digests          uint64 // XORed
		inSource, stored int32
	}
	tallies := make(map[source.Key]tally, part.count/2)
	err := part.chunks(fewRows, func(rows []reduced) error {
		for _, e := range rows {
			if e.Bucket > 0 && agreed.Has(e.Bucket-1) {
				continue
			}
			t := tallies[e.Key]
			t.digests ^= e.Digest
			if e.Stored {
				t.stored++
			} else {
				t.inSource++
			}
			tallies[e.Key] = t
		}
		return nil
	})
	for k, t := range tallies {
		s.report.SourceRows, s.report.TableRows = s.report.SourceRows+int64(t.inSource), s.report.TableRows+int64(t.stored)
		if err == nil && t != (tally{inSource: 1, stored: 1}) && (!s.keyless || t.inSource != t.stored) {
			err = suspects.add(suspect{Key: k})
		}
	}
	return err
}

func (v *verifier) noteValues(r source.Row) {
	for i := 0; v.db != nil && len(v.valued) < len(r.Fields) && i < len(r.Fields); i++ {
		if !source.IsBlank(r.Fields[i].Value) {
			v.valued[r.Fields[i].Name] = true
		}
	}
}

// recount makes a difference of two counts that disagree although no key does, and neither side has changed.
// A row that a scan brings and a search by its key does not would otherwise pass.
func (v *verifier) recount(ctx context.Context) error {
	r := &v.report
	if !r.Clean() || r.Changing+r.Repaired > 0 || r.SourceRows == r.TableRows {
		return nil
	}
	var again int64
	err := v.source.Scan(ctx, func(source.Row) error {
		again++
		return nil
	})
	now, _, failed := v.Warehouse.Table(ctx, v.Table)
	if err := cmp.Or(err, failed); err != nil || again != r.SourceRows || now.Stamp != v.table.Stamp {
		return err
	}
	d := Difference{Kind: Missing, Rows: r.SourceRows - r.TableRows, Note: "the counts differ, and no key shows where"}
	if d.Rows < 0 {
		d.Kind, d.Rows = Extra, -d.Rows
	}
	return v.confirm(suspect{Key: source.KeyOf(v.schema, nil), Found: d})
}
