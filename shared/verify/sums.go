package verify

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"pintail/shared/source"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/scan"
)

// summing is how one comparison takes its checksums.
type summing struct {
	checksum.Layout
	// remote is nil if the source cannot sum its rows, so that they are read and summed here.
	remote *source.Summer
}

func (v *verifier) newSumming(ctx context.Context, salt uint32) (s summing, err error) {
	s.Layout = checksum.NewLayout(v.schema, v.source.Reads, salt)
	if t, relational := v.source.reader.(*source.Table); relational {
		s.remote, err = t.Summer(ctx, s.Layout)
	}
	return s, err
}

// add sums a row that has been read, and returns its bucket.
func (s summing) add(r source.Row, sums *checksum.Sums) int {
	bucket, digest := s.Of(r.Fields, r.Rejected != "")
	sums.Add(bucket, checksum.Sum{Rows: 1, Digests: digest})
	return bucket
}

// dividing changes when a source's row may fall into another bucket, as one whose key is spelt differently here and there does.
func (s summing) dividing() string {
	if s.remote == nil {
		return "summed here"
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.remote.Bucket())))
}

// stored returns the filter for the table's rows outside some buckets.
func (s summing) stored(agreed checksum.Set) checksum.Filter {
	return scan.Summing(s.Layout).Outside(agreed)
}

// sumTable also asks about the columns of which it is still to be learnt whether the connector sends them.
func (v *verifier) sumTable(ctx context.Context, s summing) (*scan.Summary, error) {
	var asked []schema.Column
	if watched := v.table.State.Watch; v.db != nil && watched.Watched() {
		asked = slices.DeleteFunc(slices.Clone(s.Columns), func(c schema.Column) bool { return watched.Seen.Find(c.Field).Agreed })
	}
	return scan.Sum(ctx, v.Warehouse, v.table, s.Layout, asked)
}

// agree returns the buckets that need not be read, and how many rows they have.
func (v *verifier) agree(inSource *checksum.Sums, stored *scan.Summary) (agreed checksum.Set, rows int64) {
	agreed, rows = inSource.Compare(&stored.Sums)
	v.rowBytes = int64(rowOverhead+fieldOverhead*len(v.schema.Columns)) + 2*stored.Bytes/max(stored.Rows, 1)
	for _, field := range stored.Valued(agreed) {
		v.valued[field] = true
	}
	return agreed, rows
}
