package cdc

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// adoptKeeping takes the options that keep a key's past, once it is known whether the table has a key.
func (s *State) adoptKeeping(batch *Batch) {
	options := batch.Options
	unmet := s.Keyless() && (options.History || options.SoftDeletes)
	if !unmet {
		s.Clear(func(f Finding) bool { return f.Kind == NeedsKey })
	} else if s.Finding(NeedsKey, "") == nil {
		s.Raise(Finding{Kind: NeedsKey, Time: time.Now(), Text: "`history` and `soft_deletes` do nothing for a table that has no key; give the source table a primary key"})
	}
	if s.Keyless() {
		s.History, s.SoftDeletes = "", ""
		return
	}
	if options.History {
		s.History = HistoryOn
	} else if s.History == HistoryOn {
		s.History = HistoryPaused
	}
	if options.SoftDeletes {
		s.SoftDeletes = SoftDeletesOn
	} else if s.SoftDeletes == SoftDeletesOn {
		s.SoftDeletes = SoftDeletesPaused
	}
}

// adoptPaths asks for a snapshot when a topic's documents are to give other columns than their stored rows have.
// A collection's drainer copies it again by itself.
func (s *State) adoptPaths(batch *Batch) {
	if s.Paths != batch.Options.Paths && s.Source == Topic && s.HoldsDocuments() {
		s.Raise(Finding{Kind: PathsChanged, Time: time.Now(), Text: "`flatten` or the paths under `columns` have changed, and older rows have the columns of the earlier settings"})
	}
	s.Paths = batch.Options.Paths
}

// notePaths keeps a finding for each declared path that reaches inside a relational column.
func (s *State) notePaths(declared map[string]Type) {
	unused := func(path string) bool {
		head, _, dotted := strings.Cut(path, ".")
		_, set := declared[path]
		return set && dotted && s.Layout.index(head) >= 0 && s.Layout.index(path) < 0
	}
	s.Clear(func(f Finding) bool { return f.Kind == PathUnused && !unused(f.Column) })
	for _, path := range slices.Sorted(maps.Keys(declared)) {
		if unused(path) && s.Finding(PathUnused, path) == nil {
			s.Raise(Finding{Kind: PathUnused, Column: path, Time: time.Now(), Text: fmt.Sprintf(
				"%q under `columns` reaches inside a column, which only a MongoDB document allows; remove it, and use ->> in a query", path)})
		}
	}
}
