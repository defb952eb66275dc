package source

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pintail/shared/cdc/value"
	"pintail/shared/table/checksum"
	"pintail/shared/warehouse/duck"
)

// Summer has a source sum its own rows.
type Summer struct {
	checksum.SQL
	table *Table
}

// Summer returns nil if the source cannot spell some column as the copy holds it, as when it is hashed.
// It tries each spelling on a few rows, and takes the first that gives the very texts which reading them does.
func (t *Table) Summer(ctx context.Context, layout checksum.Layout) (*Summer, error) {
	if key, numbered := layout.Numbered(); numbered && !t.columns[t.columns.index(key.Field)].hasRemainders() {
		return nil, nil
	}
	var tried []string
	var of []int // each one's place in t.columns
	for _, stored := range layout.Columns {
		i := t.columns.index(stored.Field)
		if t.settings.Hashes(stored.Field) {
			return nil, nil
		}
		for _, spelling := range t.db.dialect.spellings(t.columns[i], stored.Type) {
			tried, of = append(tried, strings.ReplaceAll(spelling, "$", t.db.dialect.quote(stored.Field))), append(of, i)
		}
	}
	wrong := make([]bool, len(tried))
	hashed := strings.ReplaceAll(t.db.dialect.hash(), "$", "'a'") // a server in FIPS mode has no MD5
	err := t.selectRows(ctx, append(slices.Clip(tried), hashed), func(r Row) error {
		for n, i := range of {
			v := r.Fields[i].Value
			wrong[n] = wrong[n] || v.Presence == value.Present && r.Bookmark[n].String != checksum.Text(v)
		}
		return nil
	}, briefQuery, "true LIMIT "+sampleRows)
	if failure, _ := errors.AsType[readError](err); failure.refused {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for n, i := range slices.Backward(of) {
		if !wrong[n] {
			texts[t.columns[i].Name] = tried[n]
		}
	}
	return t.summer(layout, texts), nil
}

// hasRemainders reports whether the source can divide a column's values as whole numbers.
func (c Column) hasRemainders() bool {
	whole := c.natural.IsInteger() || c.natural.Is(value.Decimal) && c.natural.Scale() == 0 && !c.natural.Varying()
	return whole && c.base != "oid"
}

// summer takes the spelling of each column that has one.
func (t *Table) summer(layout checksum.Layout, texts map[string]string) *Summer {
	if len(texts) < len(layout.Columns) {
		return nil
	}
	var cells []checksum.Cell
	var lacking []string
	for _, c := range layout.Columns {
		cells = append(cells, checksum.Cell{Name: "t." + t.db.dialect.quote(c.Field), Text: texts[c.Field]})
	}
	for _, c := range t.columns {
		if texts[c.Name] == "" {
			lacking = append(lacking, t.qualified(c))
		}
	}
	return &Summer{layout.SQL(t.db.dialect.hash(), cells, lacking), t}
}

// Outside returns a table whose Scan and Walk leave out some buckets.
func (s *Summer) Outside(agreed checksum.Set) *Table {
	filtered := *s.table
	filtered.only = s.SQL.Outside(agreed)
	return &filtered
}

// All adds every row to sums, in one query.
func (s *Summer) All(ctx context.Context, sums *checksum.Sums) error {
	return s.add(ctx, sums, s.table.scanLimit(), "true")
}

// Stretch adds about so many of the rows that follow a bookmark in a walk, and returns the last, or nil at the end.
// It settles on the last first. Counting rows off as it sums would miss or repeat some while the table changes.
func (s *Summer) Stretch(ctx context.Context, after Bookmark, rows int, sums *checksum.Sums) (last Bookmark, err error) {
	t := s.table
	where, args := t.below(after)
	bare := *t
	bare.columns = nil
	err = bare.selectRows(ctx, t.places(), func(r Row) error {
		last = r.Bookmark
		return nil
	}, briefQuery, fmt.Sprintf("%s ORDER BY %s LIMIT 1 OFFSET %d", where, t.descending(), rows-1), args...)
	if err != nil {
		return nil, err
	}
	if last != nil {
		var upTo string
		upTo, args = t.beside(last, false, args)
		where += " AND " + upTo
	}
	return last, s.add(ctx, sums, briefQuery, where, args...)
}

func (s *Summer) add(ctx context.Context, sums *checksum.Sums, limit time.Duration, where string, args ...any) error {
	t := s.table
	from := t.path + " t WHERE " + where
	if t.db.Postgres {
		// The union hides the key's statistics. By those it would expect a bucket for each row,
		// and so use one core, or sort the table on its disk.
		var names []string
		for _, c := range t.columns {
			names = append(names, t.qualified(c))
		}
		from = fmt.Sprintf("(SELECT %[1]s FROM %s UNION ALL SELECT %[1]s FROM %[3]s t WHERE false) t",
			strings.Join(names, ", "), from, t.path)
	}
	query := "SELECT " + s.Sums() + " FROM " + from + " GROUP BY 1"
	return t.db.read(ctx, strconv.Quote(t.Name), limit, func(tx *sql.Tx) error {
		return eachRow(ctx, tx, func(rows *sql.Rows) error {
			var bucket sql.Null[int] // MySQL has no digest for a row past its max_allowed_packet
			var sum checksum.Sum
			err := rows.Scan(&bucket, &sum.Rows, duck.OrZero(&sum.Digests))
			sums.Add(bucket.V, sum)
			return err
		}, query, args...)
	})
}
