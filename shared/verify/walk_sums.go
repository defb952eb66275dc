package verify

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"time"

	"pintail/shared/source"
	"pintail/shared/table/checksum"
)

// Rows may be wide, so a stretch starts small, and grows only while the source answers quickly.
const (
	firstStretch, longestStretch = 1 << 10, 1 << 18
	quickStretch                 = time.Second
)

// sumsPage adds the source's next rows to its sums. After the last, it compares those with the table's.
func (w *walker) sumsPage(ctx context.Context) error {
	after, err := w.unseal(w.After)
	sums := &checksum.Sums{}
	if err == nil && after != nil {
		err = gob.NewDecoder(bytes.NewReader(w.Sums)).Decode(sums)
	}
	if err == nil {
		after, err = w.sumSource(ctx, after, sums)
	}
	if err != nil {
		return err
	}
	if after != nil {
		var encoded bytes.Buffer
		if err := gob.NewEncoder(&encoded).Encode(sums); err != nil {
			return err
		}
		w.Sums = encoded.Bytes()
		w.After, err = w.seal(after)
		return err
	}
	stored, err := w.sumTable(ctx, w.summing)
	if err != nil {
		return err
	}
	w.Agreed, w.AgreedRows = w.agree(sums, stored)
	w.Side, w.After, w.Sums = sourceSide, nil, nil
	if w.Agreed.Others() == nil {
		w.Side = neither
	}
	return nil
}

// sumSource sums a page of the rows after a bookmark. It returns the last, or nil if no more follow.
func (w *walker) sumSource(ctx context.Context, after source.Bookmark, sums *checksum.Sums) (_ source.Bookmark, err error) {
	page := w.newPage()
	if w.summing.remote == nil {
		err := w.source.Walk(ctx, after, func(r source.Row) error {
			w.summing.add(r, sums)
			after = r.Bookmark
			return page.add(1)
		})
		if errors.Is(err, errEnough) {
			return after, nil
		}
		return nil, err
	}
	for {
		w.stretch = max(w.stretch, firstStretch)
		began, rows := time.Now(), min(w.stretch, page.rows)
		after, err = w.summing.remote.Stretch(ctx, after, rows, sums)
		if time.Since(began) < quickStretch {
			w.stretch = min(4*w.stretch, longestStretch)
		}
		if err != nil || after == nil || page.add(rows) != nil {
			return after, err
		}
	}
}
