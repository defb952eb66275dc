package health

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Findings is all that is known to be amiss with one table. A change to it never shows in a copy.
type Findings []Finding

// Raise adds findings, each in place of any that is the Same. Each call copies the list, so give it many at once.
func (all *Findings) Raise(found ...Finding) {
	*all = slices.Clone(*all)
	for _, f := range found {
		f.Remedy, f.Time = cmp.Or(f.Remedy, rules[f.Kind].remedy), f.Time.UTC()
		if i := slices.IndexFunc(*all, f.Same); i >= 0 {
			(*all)[i] = f
		} else {
			*all = append(*all, f)
		}
	}
}

// RaiseOnce is Raise, unless there is a finding that is the Same.
func (all *Findings) RaiseOnce(f Finding) {
	if !slices.ContainsFunc(*all, f.Same) {
		all.Raise(f)
	}
}

// RaiseNews is Raise, unless there is a finding that f Repeats.
func (all *Findings) RaiseNews(f Finding) {
	if !slices.ContainsFunc(*all, f.Repeats) {
		all.Raise(f)
	}
}

// Keep has a finding stand for as long as its cause does.
func (all *Findings) Keep(f Finding, stands bool) {
	if stands {
		all.RaiseNews(f)
	} else if all.Has(f.Kind) {
		all.Drop(f.Kind)
	}
}

// Clear removes the findings that proven accepts.
func (all *Findings) Clear(proven func(Finding) bool) {
	*all = slices.DeleteFunc(slices.Clone(*all), proven)
}

// Drop removes the findings of some kinds.
func (all *Findings) Drop(kinds ...Kind) {
	all.Clear(func(f Finding) bool { return slices.Contains(kinds, f.Kind) })
}

// Edit calls change for each finding, which must replace a map or a slice, and not modify it.
func (all *Findings) Edit(change func(*Finding)) {
	*all = slices.Clone(*all)
	for i := range *all {
		change(&(*all)[i])
	}
}

// ForgetWitnesses has the next review look at the table. A finding is otherwise checked only when a batch changes
// its Witness, which may never happen once a truncate has removed that row, or a new type has respelt its key.
func (all *Findings) ForgetWitnesses() { all.Edit(func(f *Finding) { f.Basis.Witness = "" }) }

// Find returns a copy of the finding of a kind, about a column or about none, or nil.
func (all Findings) Find(kind Kind, column string) *Finding {
	for i := range all {
		if all[i].Kind == kind && all[i].Column == column {
			return new(all[i])
		}
	}
	return nil
}

// Has reports whether there is a finding of any of some kinds.
func (all Findings) Has(kinds ...Kind) bool {
	return slices.ContainsFunc(all, func(f Finding) bool { return slices.Contains(kinds, f.Kind) })
}

// Health returns the worst of the findings.
func (all Findings) Health() Health {
	worst := OK
	for _, f := range all {
		worst = worst.Worse(f.Kind.Health())
	}
	return worst
}

// Sound reports whether the table's rows can be part of a state that its source once had. Standing still is no bar.
func (all Findings) Sound() bool {
	return !slices.ContainsFunc(all, func(f Finding) bool {
		return f.Kind == TransactionsSuspended || f.Kind.Health() != OK && f.Kind != TransactionAwaited && f.Kind != ConnectorSilent
	})
}

// WantsSnapshot reports whether any finding does.
func (all Findings) WantsSnapshot() bool { return slices.ContainsFunc(all, Finding.WantsSnapshot) }

// HasNewCause reports whether a finding wants a snapshot, and is new or has been raised again since some earlier ones.
func (all Findings) HasNewCause(earlier Findings) bool {
	return slices.ContainsFunc(all, func(f Finding) bool {
		return f.WantsSnapshot() && !slices.ContainsFunc(earlier, func(then Finding) bool {
			return then.Same(f) && then.Time.Equal(f.Time)
		})
	})
}

// Report returns the findings for people. Where Pintail takes the snapshots, it does not advise one.
func (all Findings) Report() Findings {
	mended := all.Has(Snapshotting, MendHeld, Repairing)
	all.Edit(func(f *Finding) {
		f.Basis = Basis{}
		if mended && f.WantsSnapshot() {
			f.Remedy = ""
		}
	})
	return all
}

// Reason says why the table is not OK, the worst first, or nothing.
func (all Findings) Reason() string {
	var reasons []string
	for _, health := range []Health{Paused, Stopped, Suspect} {
		for _, f := range all.Report() {
			if f.Kind.Health() == health {
				reasons = append(reasons, f.Text)
			}
		}
	}
	if f := all.Find(Snapshotting, ""); f != nil && reasons != nil {
		reasons = append(reasons, f.Text)
	} else if reasons != nil && slices.ContainsFunc(all, func(f Finding) bool { return f.Remedy != "" }) {
		reasons = append(reasons, seeStatus)
	}
	return strings.Join(reasons, ". ")
}

// Incomplete gives the first finding that LacksRows, or nothing.
func (all Findings) Incomplete() string {
	if i := slices.IndexFunc(all, func(f Finding) bool { return f.Kind.LacksRows() }); i >= 0 {
		return all[i].String()
	}
	return ""
}

// Verified clears the doubts that a clean comparison with the source has disproved: those that the table
// had when it began, unless they have been raised again since, or are about a column that it left out.
func (all *Findings) Verified(began Findings, compared func(field string) bool) {
	all.Clear(func(f Finding) bool {
		unchanged := func(then Finding) bool { return then.Repeats(f) && !then.Time.Before(f.Time) }
		return f.Kind.DoubtsRows() && (f.Column == "" || compared(f.Column)) && slices.ContainsFunc(began, unchanged)
	})
}

// Dismiss clears what a person who saw the findings shown can vouch for: the rows, and that the connector has restarted.
func (all *Findings) Dismiss(shown Findings) {
	all.Verified(shown, func(string) bool { return true })
	if shown.Has(ScanFailed) {
		all.Drop(ScanFailed)
	}
}

// UnnameRows takes out every row that the findings give as an example, given all the names of the table's columns.
// It cannot go by one key, whose spelling depends on its column's type at the time, and on what named it.
func (all *Findings) UnnameRows(columns []string) { all.unname(columns, "[erased]") }

// Public returns the findings with no row's key or value in their texts, given the same names.
func (all Findings) Public(columns []string) Findings {
	all.Edit(func(f *Finding) { f.Text = cmp.Or(f.Basis.Public, f.Text) })
	all.unname(columns, "...")
	return all
}

func (all *Findings) unname(columns []string, with string) {
	if len(*all) == 0 {
		return
	}
	const quoted = `"(?:\\.|[^"\\])*"`
	names := make([]string, len(columns))
	for i, name := range columns {
		names[i] = regexp.QuoteMeta(name)
	}
	pair := `([ (](?i:` + strings.Join(names, "|") + `)=)(?:` + quoted + `|[^ ,;)]*[^ ,;).])`
	example := regexp.MustCompile(`(such as )` + quoted + `|` + pair)
	all.Edit(func(f *Finding) { f.Text = example.ReplaceAllString(f.Text, "${1}${2}"+with) })
}
