package checksum

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Cell is a column in one database's SQL: its name, and an expression for its Text.
type Cell struct{ Name, Text string }

// SQL is Layout.Of as one database's expressions.
type SQL struct{ line, bucket, digest string }

// mostArguments keeps a call within PostgreSQL's limit of 100.
const mostArguments = 96

// SQL takes a cell for each of Columns, and the names of any columns that the table lacks. hash is an expression for
// the first 15 hex digits of the MD5 of $, as an integer.
func (l Layout) SQL(hash string, cells []Cell, lacking []string) SQL {
	texts := make([]string, len(cells))
	for i, c := range cells {
		texts[i] = fmt.Sprintf("CASE WHEN %s IS NULL THEN '%s' ELSE %s END", c.Name, l.null, c.Text)
	}
	key := l.keyOf(texts)
	if lacking != nil { // concat_ws passes over a null
		texts = append(texts, "CASE WHEN "+strings.Join(lacking, " IS NOT NULL OR ")+" IS NOT NULL THEN '' END")
	}
	s := SQL{line: l.line(texts)}
	s.digest = strings.ReplaceAll(hash, "$", s.line)
	switch _, numbered := l.Numbered(); {
	case numbered:
		s.bucket = fmt.Sprintf("coalesce(abs(%s %% %d), 0)", cells[l.key[0]].Name, Buckets)
	case l.key == nil:
		s.bucket = fmt.Sprintf("%s %% %d", s.digest, Buckets)
	default:
		s.bucket = fmt.Sprintf("%s %% %d", strings.ReplaceAll(hash, "$", l.line(key)), Buckets)
	}
	return s
}

func (l Layout) line(texts []string) string {
	if len(texts) > mostArguments {
		texts = slices.Concat([]string{l.line(texts[:mostArguments])}, texts[mostArguments:])
		return l.line(texts)
	}
	return "concat_ws('" + l.between + "', " + strings.Join(texts, ", ") + ")"
}

// Sums returns what to select, grouped by the first, for a bucket and its Sum. The total comes as text, whatever its type.
func (s SQL) Sums() string {
	return fmt.Sprintf("%s, count(*), concat(sum(%s) %% %d)", s.bucket, s.digest, 1<<digestBits)
}

// Line returns the expression for the text that is digested.
func (s SQL) Line() string { return s.line }

// Bucket returns the expression for a row's.
func (s SQL) Bucket() string { return s.bucket }

// Filter is a condition on rows. The zero Filter passes them all.
type Filter struct {
	condition string
	buckets   int
}

// Outside returns the filter for the rows that are in none of some buckets. There must be another.
func (s SQL) Outside(agreed Set) Filter {
	if agreed == nil {
		return Filter{}
	}
	var numbers []string
	for _, bucket := range agreed.Others() {
		numbers = append(numbers, strconv.Itoa(bucket))
	}
	return Filter{s.bucket + " IN (" + strings.Join(numbers, ", ") + ")", len(numbers)}
}

// And returns what to put after another condition.
func (f Filter) And() string {
	if f.buckets == 0 {
		return ""
	}
	return " AND " + f.condition
}

// OneIn returns about how many rows there are for each that passes.
func (f Filter) OneIn() int {
	if f.buckets == 0 {
		return 1
	}
	return Buckets / f.buckets
}
