package cdc

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Masks says which fields never reach the warehouse as they are. Sources apply them;
// the warehouse only checks that it stores nothing from before they were set.
type Masks struct {
	Exclude []string `json:"exclude,omitempty"`
	Hash    []string `json:"hash,omitempty"`
	KeyID   string   `json:"key_id,omitempty"` // tells hash keys apart, and reveals none
}

// Any reports whether any field is masked.
func (m Masks) Any() bool { return len(m.Exclude)+len(m.Hash) > 0 }

// Equal reports whether data written under m is what other would have written.
func (m Masks) Equal(other Masks) bool {
	return slices.Equal(m.Exclude, other.Exclude) && slices.Equal(m.Hash, other.Hash) && m.KeyID == other.KeyID
}

// Excludes reports whether a field is dropped.
// Masks match in any case, so that a slip in the config errs toward hiding.
func (m Masks) Excludes(field string) bool { return containsFold(m.Exclude, field) }

// Hashes reports whether a field is replaced by its digest.
func (m Masks) Hashes(field string) bool { return containsFold(m.Hash, field) }

func (m Masks) hides(field string) bool { return m.Excludes(field) || m.Hashes(field) }

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// MeetMask notes that a record of the batch has a field which a mask names.
func (b *Batch) MeetMask(field string) {
	if !containsFold(b.MasksMet, field) {
		b.MasksMet = append(b.MasksMet, field)
	}
}

// exposed returns a masked column that a layout has lost, and a column in clear text that may be the same one
// under another name. In a layout that is not newer, a column which the table stores already exposes nothing more.
func (s *State) exposed(layout Layout, newer bool, unmasked []string) (masked, plain string) {
	if !s.Masks.Any() {
		return "", ""
	}
	d := s.diff(s.Layout.Layout, layout)
	lost := slices.Concat(d.gone, d.moved)
	i := slices.IndexFunc(lost, func(c SourceColumn) bool { return s.Masks.hides(c.Name) })
	n := slices.IndexFunc(d.added, func(c SourceColumn) bool {
		return !s.Masks.hides(c.Name) && !containsFold(unmasked, c.Name) && (newer || s.Column(c.Name) < 0)
	})
	if i < 0 || n < 0 {
		return "", ""
	}
	return lost[i].Name, d.added[n].Name
}

// checkMasks stops before a renamed column is stored in clear text.
func (m *migrations) checkMasks(c *Change, newer bool) error {
	masked, plain := m.state.exposed(*c.Layout, newer && !m.state.isRouted(), m.batch.Options.Unmasked)
	if masked == "" {
		return nil
	}
	setting := "exclude"
	if m.state.Masks.Hashes(masked) {
		setting = "hash"
	}
	return Stop("%[1]q partition %[2]d offset %[3]d has the column %[4]q in place of the masked %[5]q, and nothing was written. "+
		"If it is the same data under another name, add %[4]q to `%[6]s`, beside %[5]q, and run `pintail purge %[7]q`. If it may be stored as it is, add %[4]q to `unmasked`",
		m.batch.Source, c.Record.Partition, c.Record.Offset, plain, masked, setting, m.batch.Table)
}

// withholdExposed strips the dead letters that checkMasks would have stopped at, had they been changes.
func (p *Plan) withholdExposed(unmasked []string) {
	for i := range p.DeadLetters {
		letter := &p.DeadLetters[i]
		if letter.Layout == nil {
			continue
		}
		if masked, _ := p.State.exposed(*letter.Layout, false, unmasked); masked != "" {
			letter.Record.Key, letter.Record.Value, letter.Record.Headers, letter.Withheld = nil, nil, nil, true
		}
	}
}

// noteMasks keeps a finding for each of the source's own masks that no row has ever had a field for.
func (s *State) noteMasks(batch *Batch) {
	for _, field := range batch.MasksMet {
		s.meetMask(field)
	}
	named := batch.Options.NamedMasks
	s.Clear(func(f Finding) bool {
		return f.Kind == MaskUnused && (containsFold(s.MasksMet, f.Column) || !slices.Contains(named, f.Column))
	})
	for _, mask := range named {
		if !containsFold(s.MasksMet, mask) && s.Finding(MaskUnused, mask) == nil && slices.ContainsFunc(batch.Changes, func(c Change) bool { return c.Op <= Read }) {
			s.Raise(Finding{Kind: MaskUnused, Column: mask, Time: time.Now(), Text: fmt.Sprintf(
				"the mask %q matches no field that %q has sent, so it hides nothing; if it is misspelt, correct it and run `pintail purge`", mask, batch.Source)})
		}
	}
}

func (s *State) meetMask(field string) {
	if !containsFold(s.MasksMet, field) {
		s.MasksMet = append(slices.Clip(s.MasksMet), field)
	}
}
