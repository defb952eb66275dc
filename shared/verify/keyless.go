package verify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"pintail/shared/cdc"
	"pintail/shared/cdc/value"
	"pintail/shared/source"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/scan"
)

// A table with no key is compared by how often each side has a row's values. Those stand in for its key,
// and neither side can look them up, so each look is a pass over both.
const (
	keylessChunkRows = 25_000
	// mostPaired bounds the search for rows that are equal although their values are spelt differently.
	mostPaired = 1000
)

// keyOf returns a row's key, or in a keyless table a digest of its values that is the same in every process.
func (v *verifier) keyOf(fields []value.Field) source.Key {
	if !v.keyless {
		return source.KeyOf(v.schema, fields)
	}
	present := slices.DeleteFunc(slices.Clone(v.compared(fields)), func(f value.Field) bool { return f.Presence != value.Present })
	slices.SortFunc(present, func(a, b value.Field) int { return cmp.Compare(a.Name, b.Name) })
	var parts []value.Value
	for _, f := range present {
		parts = append(parts, value.Varchar.Of(f.Name), value.Varchar.Of(source.Spelling(f.Value)))
	}
	sum := sha256.Sum256([]byte(source.KeyFrom(parts...)))
	return source.KeyFrom(value.Varchar.Of(string(sum[:12])))
}

// countStored counts each suspect's rows in a keyless table, and keeps one of them.
func (v *verifier) countStored(ctx context.Context, pairs map[source.Key]*pair) (warehouse.Table, error) {
	err := scan.Pages(ctx, v.Warehouse, v.Table, checksum.Filter{}, func(r scan.Row) error {
		if p := pairs[v.keyOf(r.Fields)]; p != nil {
			p.stored, p.ids = []scan.Row{r}, append(p.ids, value.Of(r.Fields, cdc.RowField).Text)
			p.held, p.token = p.held+1, max(p.token, r.Token)
		}
		return nil
	})
	if err != nil {
		return warehouse.Table{}, err
	}
	t, _, err := v.Warehouse.Table(ctx, v.Table)
	return t, err
}

// countSource does the same in the source. A missing row and an extra one then cancel out if they differ only in spelling.
func (v *verifier) countSource(ctx context.Context, pairs map[source.Key]*pair) error {
	err := v.source.Scan(ctx, func(r source.Row) error {
		if p := pairs[v.keyOf(r.Fields)]; p != nil {
			p.source, p.wanted = &r, p.wanted+1
		}
		return nil
	})
	var stored, inSource []source.Key
	for k, p := range pairs {
		if p.held > p.wanted && len(stored) < mostPaired {
			stored = append(stored, k)
		} else if p.wanted > p.held && len(inSource) < mostPaired {
			inSource = append(inSource, k)
		}
	}
	for _, missing := range inSource {
		for _, extra := range stored {
			m, e := pairs[missing], pairs[extra]
			if same := min(m.wanted-m.held, e.held-e.wanted); same > 0 && v.equal(*m.source, e.stored[0]) {
				m.held, e.held = m.held+same, e.held-same
			}
		}
	}
	return err
}

// compareCounts is compare for a keyless table.
func compareCounts(held schema.State, p *pair) (Difference, bool) {
	d := Difference{Kind: Missing, Rows: p.wanted - p.held, Key: []KeyPart{{Column: columnName(held, cdc.RowField)}}}
	if d.Rows < 0 {
		d.Kind, d.Rows = Extra, -d.Rows
	}
	if p.stored != nil {
		d.Key[0].Value = new(value.Of(p.stored[0].Fields, cdc.RowField).Text)
	}
	d.Note = fmt.Sprintf("rows with these values: %d in the source, %d in the table", p.wanted, p.held)
	return d, d.Rows > 0
}

// surveyKeyless reads both sides in one go, since nothing marks a place in either. It keeps the suspects that there is room for.
func (w *walker) surveyKeyless(ctx context.Context) error {
	suspects, err := w.survey(ctx)
	if err != nil {
		return err
	}
	// An eager round leaves the rows that were in flight wrong, so the rounds go on only while they gain.
	gains := suspects.count > fewRows && (w.Backlog == 0 || suspects.count < w.Backlog-fewRows/2)
	w.Eager = w.Eager && gains
	if w.Eager {
		w.Backlog = suspects.count
		err := suspects.chunks(keylessChunkRows, func(chunk []suspect) error {
			_, err := w.rewrite(ctx, chunk)
			return cmp.Or(err, errEnough)
		})
		if errors.Is(err, errEnough) {
			return nil
		}
		return err
	}
	w.Side, w.SourceRows, w.TableRows = neither, w.report.SourceRows, w.report.TableRows
	err = suspects.chunks(fewRows, func(chunk []suspect) error {
		for _, s := range chunk {
			w.Partial = w.Partial || !w.suspect(s.Key)
		}
		return nil
	})
	w.Full = false
	return err
}
