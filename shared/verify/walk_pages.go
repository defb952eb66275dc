package verify

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"time"

	"pintail/shared/cdc/value"
	"pintail/shared/source"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/scan"
)

// A page takes one statement on the warehouse, so it is as large as a function of 512 MB can hold.
// The overheads are what a row, a field and a key take in memory besides their text.
const (
	pageBytes                               = 64 << 20
	rowOverhead, fieldOverhead, keyOverhead = 360, 80, 200
)

// pageTime ends a page whose rows are slow to come, as when few buckets are read.
const pageTime = 5 * time.Second

// page is the room that is left in one.
type page struct {
	rows int
	ends time.Time
}

func (w *walker) newPage() *page { return &page{w.PageRows, time.Now().Add(pageTime)} }

// add returns errEnough once the page is full.
func (p *page) add(rows int) error {
	p.rows -= rows
	if p.rows <= 0 || time.Now().After(p.ends) {
		return errEnough
	}
	return nil
}

// Where the source cannot look keys up, each page of them takes a pass over it. So such a table may have only so many pages.
const mostUnsearchablePages, unsearchablePageRows = 25, 200_000

func (w *walker) checkSize(ctx context.Context) error {
	if !w.source.Unsearchable {
		return nil
	}
	sizes, err := w.Warehouse.CountAll(ctx, []warehouse.Table{w.table})
	if most := mostUnsearchablePages * int64(min(w.PageRows, unsearchablePageRows)); err == nil && sizes[0].Rows > most {
		return cannot("it has no key, or one that is hashed or stored in another form than the source's, and it has over %d rows; "+
			"compare it with `pintail verify`", most)
	}
	return err
}

func weight(r source.Row) int { return rowOverhead + fieldOverhead*len(r.Fields) + 2*r.Size }

// sighting is what the table has for a key of a page.
type sighting struct {
	row, stored int32
	equal       bool
}

// sourcePage compares the source's next rows with the table's. The source is read downwards, so that
// the walk leaves behind it the rows that are being appended, and does not chase them.
func (w *walker) sourcePage(ctx context.Context) error {
	after, err := w.unseal(w.After)
	if err != nil {
		return err
	}
	rows, last, err := w.disagreeing(ctx, after)
	ended, only := err == nil, after == nil && err == nil
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	keys, seen, err := w.lookUp(ctx, rows)
	if err != nil {
		return err
	}
	var wrong []suspect
	for i, k := range keys {
		s := seen[k]
		if differs := s.stored != 1 || !s.equal || s.row != int32(i); differs && w.Eager {
			wrong = append(wrong, suspect{Key: k})
		} else if differs && !w.suspect(k) {
			ended, last = false, after
			break
		}
		w.noteValues(rows[i])
		after, w.SourceRows, w.Matched = rows[i].Bookmark, w.SourceRows+1, w.Matched+int64(s.stored)
		w.RowBytes, w.KeyBytes = w.RowBytes+int64(weight(rows[i])), w.KeyBytes+int64(len(k))
	}
	w.rowBytes = max(w.rowBytes, w.RowBytes/max(w.SourceRows, 1))
	if err := w.repairEagerly(ctx, wrong); err != nil {
		return err
	}
	if ended {
		return w.turnToTable(ctx, only)
	}
	w.After, err = w.seal(last)
	return err
}

// disagreeing returns a page of the source's rows from outside the agreed buckets, and the last row that it came to.
func (w *walker) disagreeing(ctx context.Context, after source.Bookmark) (rows []source.Row, last source.Bookmark, err error) {
	page, size, from := w.newPage(), 0, w.source.reader
	if w.summing.remote != nil {
		from = w.summing.remote.Outside(w.Agreed)
	}
	err = from.Walk(ctx, after, func(r source.Row) error {
		last = r.Bookmark
		if w.summing.remote == nil && w.Agreed != nil {
			if bucket, _ := w.summing.Of(r.Fields, false); w.Agreed.Has(bucket) {
				return page.add(0)
			}
		}
		rows, size = append(rows, r), size+weight(r)
		if size >= pageBytes {
			return errEnough
		}
		return page.add(1)
	})
	return rows, last, err
}

// lookUp returns the rows' keys, and what the table has for each.
func (w *walker) lookUp(ctx context.Context, rows []source.Row) ([]source.Key, map[source.Key]sighting, error) {
	keys, seen := make([]source.Key, len(rows)), make(map[source.Key]sighting, len(rows))
	wanted := make([][]value.Value, 0, len(rows))
	for i, r := range rows {
		keys[i] = source.KeyOf(w.schema, r.Fields)
		if values := keys[i].Values(w.schema); !source.Unstorable(values) {
			wanted = append(wanted, values)
		}
	}
	begin := func() {
		for i, k := range keys {
			seen[k] = sighting{row: int32(i)}
		}
	}
	if len(wanted) == 0 {
		return keys, seen, nil
	}
	return keys, seen, scan.Keyed(ctx, w.Warehouse, w.table, wanted, begin, func(stored scan.Row) error {
		k := source.KeyOf(w.schema, stored.Fields)
		if s, listed := seen[k]; listed {
			s.stored, s.equal = s.stored+1, w.equal(rows[s.row], stored)
			seen[k] = s
		}
		return nil
	})
}

// turnToTable begins the second half of the walk, which finds extra rows. There can be none if nothing has written the table
// and the first half met all its rows, so it is then skipped.
// For a source of one page, that test costs more statements than it saves.
func (w *walker) turnToTable(ctx context.Context, onePage bool) error {
	w.Side, w.After = tableSide, nil
	if onePage || !w.Moved.IsZero() {
		return nil
	}
	sizes, err := w.Warehouse.CountAll(ctx, []warehouse.Table{w.table})
	if err != nil {
		return err
	}
	now, _, err := w.Warehouse.Table(ctx, w.Table)
	w.observe(now)
	if err == nil && w.Moved.IsZero() && sizes[0].Rows == w.AgreedRows+w.Matched {
		w.Side, w.TableRows = neither, w.Matched
	}
	return err
}

// tablePage looks for the table's next keys in the source.
func (w *walker) tablePage(ctx context.Context) error {
	var after []value.Value
	if w.After != nil {
		after = source.Key(w.After).Values(w.schema)
	}
	limit := min(w.PageRows, 1+pageBytes/(keyOverhead+fieldOverhead*len(w.schema.Key)+3*int(w.KeyBytes/max(w.SourceRows, 1))))
	listed, err := scan.KeysAfter(ctx, w.Warehouse, w.table, w.summing.stored(w.Agreed), after, limit)
	if err != nil {
		return err
	}
	keys, lacking := make([]source.Key, len(listed)), make(map[source.Key]bool, len(listed))
	for i, values := range listed {
		keys[i] = source.KeyFrom(values...)
		lacking[keys[i]] = true
	}
	if len(listed) > 0 {
		if err := w.source.Present(ctx, listed, func(k source.Key) { delete(lacking, k) }); err != nil {
			return err
		}
	}
	var extra []suspect
	for _, k := range keys {
		if lacking[k] && w.Eager && !w.source.KeyInDoubt {
			extra = append(extra, suspect{Key: k})
		} else if lacking[k] && !w.suspect(k) {
			return nil
		}
		delete(lacking, k)
		w.After, w.TableRows = []byte(k), w.TableRows+1
	}
	if len(listed) < limit {
		w.Side, w.After = neither, nil
	}
	return w.repairEagerly(ctx, extra)
}

// seal encrypts a bookmark, which holds the source's own value of a key that the table may have hashed.
func (w *walker) seal(b source.Bookmark) ([]byte, error) {
	var plain bytes.Buffer
	aead, err := w.settings.Cipher()
	if b == nil || err != nil {
		return nil, err
	}
	if err := gob.NewEncoder(&plain).Encode(b); err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, plain.Bytes(), nil), nil
}

// unseal returns nil for a bookmark that was sealed under another hash key. The source is then read again from its start.
func (w *walker) unseal(sealed []byte) (b source.Bookmark, err error) {
	aead, err := w.settings.Cipher()
	if sealed == nil || err != nil {
		return nil, err
	}
	if plain, err := aead.Open(nil, nil, sealed, nil); err == nil && gob.NewDecoder(bytes.NewReader(plain)).Decode(&b) == nil {
		return b, nil
	}
	w.SourceRows, w.RowBytes, w.KeyBytes, w.Matched = 0, 0, 0, 0
	return nil, nil
}
