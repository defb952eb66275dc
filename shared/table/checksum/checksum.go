// Package checksum lets two databases compare a table without sending its rows. Each divides its rows into buckets by key,
// and adds up their digests. Only the buckets whose sums disagree are then read.
//
// A row's digest is of its values as DuckDB prints them. Where one side spells an equal value in another way, its bucket
// is read for nothing. That costs time, and never hides a difference.
package checksum

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"

	"pintail/shared/cdc/value"
	"pintail/shared/table/schema"
)

// Buckets is prime, so that integer keys which rise in steps still fill them all.
const Buckets = 8191

// A digest is the first bits of an MD5, which is the one hash that every database has.
const digestBits = 60

// Layout says how rows are summed.
type Layout struct {
	// Columns are those compared, and key has the places of the key's among them. A keyless table has none.
	Columns []schema.Column
	key     []int
	places  map[string]int
	// between follows each value but the last, and null stands for one. Both hold the salt, so no value can imitate them.
	between, null string
}

// NewLayout returns that for the fields of a table which its source reads. The salt is to be random for each comparison.
func NewLayout(held schema.State, reads func(field string) bool, salt uint32) Layout {
	mark := strconv.FormatUint(uint64(salt>>8), 36)
	l := Layout{places: map[string]int{}, between: "|" + mark, null: "~" + mark}
	for _, c := range held.Columns {
		if reads(c.Field) {
			l.places[c.Field], l.Columns = len(l.Columns), append(l.Columns, c)
		}
	}
	for _, field := range held.Key {
		if place, read := l.places[field]; read {
			l.key = append(l.key, place)
		}
	}
	return l
}

// Numbered returns the key's column if that is one integer, which picks a bucket by its remainder, and saves a hash.
func (l Layout) Numbered() (schema.Column, bool) {
	if len(l.key) != 1 {
		return schema.Column{}, false
	}
	return l.Columns[l.key[0]], l.Columns[l.key[0]].Type.IsInteger()
}

// Text returns a present value as it is summed.
func Text(v value.Value) string {
	if v.Type.Is(value.Blob) {
		return hex.EncodeToString([]byte(v.Text))
	}
	return v.Text
}

// Of returns what SQL would for a row. One that the table cannot hold as it is gets a digest which no stored row has.
func (l Layout) Of(fields []value.Field, rejected bool) (bucket int, digest uint64) {
	texts := slices.Repeat([]string{l.null}, len(l.Columns))
	for _, field := range fields {
		place, stored := l.places[field.Name]
		if field.Presence != value.Present {
			continue
		}
		if stored {
			texts[place] = Text(field.Value)
		}
		rejected = rejected || !stored || field.Type != l.Columns[place].Type
	}
	if rejected {
		texts = append(texts, "")
	}
	digest = l.hash(texts)
	if _, numbered := l.Numbered(); numbered {
		n, _ := strconv.ParseInt(texts[l.key[0]], 10, 64) // a null is in bucket 0
		return int(max(n%Buckets, -(n % Buckets))), digest
	}
	if l.key == nil {
		return int(digest % Buckets), digest
	}
	return int(l.hash(l.keyOf(texts)) % Buckets), digest
}

func (l Layout) keyOf(row []string) []string {
	key := make([]string, len(l.key))
	for i, place := range l.key {
		key[i] = row[place]
	}
	return key
}

func (l Layout) hash(texts []string) uint64 {
	line := make([]byte, 0, 512)
	for i, text := range texts {
		if i > 0 {
			line = append(line, l.between...)
		}
		line = append(line, text...)
	}
	sum := md5.Sum(line)
	return binary.BigEndian.Uint64(sum[:]) >> (64 - digestBits)
}
