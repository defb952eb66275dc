package scan

import (
	"context"
	"fmt"

	"pintail/shared/cdc/value"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/sqlgen"
)

// Summing returns a layout's expressions for the table t.
func Summing(layout checksum.Layout) checksum.SQL {
	cells := make([]checksum.Cell, len(layout.Columns))
	for i, c := range layout.Columns {
		name := "t." + sqlgen.Quote(c.Name)
		cells[i] = checksum.Cell{Name: name, Text: sqlgen.Printed(name, c.Type)}
		if c.Type.Is(value.Blob) {
			cells[i].Text = "lower(hex(" + name + "))"
		}
	}
	return layout.SQL("CAST('0x' || md5($)[:15] AS BIGINT)", cells, nil)
}

// Summary is a table by bucket.
type Summary struct {
	checksum.Sums
	// Rows are all the buckets', and Bytes about the size of their values.
	Rows, Bytes int64
	// valued has a 1 for each of the asked columns in which a bucket has a value that is not blank.
	valued [checksum.Buckets]string
	asked  []schema.Column
}

// Sum sums a table, in one statement that trusts t to be its entry. Summary.Valued answers for the asked columns.
func Sum(
	ctx context.Context, w *warehouse.Warehouse, t warehouse.Table, layout checksum.Layout, asked []schema.Column,
) (*Summary, error) {
	summing, valued := Summing(layout), "concat(''"
	for _, c := range asked { // the pattern is source.IsBlank in SQL
		text := sqlgen.Printed("t."+sqlgen.Quote(c.Name), c.Type)
		valued += fmt.Sprintf(`, coalesce(max(NOT regexp_full_match(%s, '[0.]*|false|\[\]|\{\}')), false)::TINYINT`, text)
	}
	return warehouse.Read(ctx, w, func(s warehouse.Session) (*Summary, error) {
		summary := &Summary{asked: asked}
		var bucket int
		var bytes int64
		var sum checksum.Sum
		var flags string
		query := fmt.Sprintf("SELECT %s, sum(strlen(%s))::BIGINT, %s) FROM %s t GROUP BY 1",
			summing.Sums(), summing.Line(), valued, s.Storage(t).Rows())
		return summary, s.Query(query).Each(func() error {
			summary.Sums[bucket], summary.valued[bucket] = sum, flags
			summary.Rows, summary.Bytes = summary.Rows+sum.Rows, summary.Bytes+bytes
			return nil
		}, &bucket, &sum.Rows, &sum.Digests, &bytes, &flags)
	})
}

// Valued returns the fields that have a value which is not blank in any of some buckets.
func (s *Summary) Valued(among checksum.Set) (fields []string) {
	for i, c := range s.asked {
		for bucket, flags := range s.valued {
			if flags != "" && flags[i] == '1' && among.Has(bucket) {
				fields = append(fields, c.Field)
				break
			}
		}
	}
	return fields
}
