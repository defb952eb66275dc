package cdc

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// format1 is what format 1 stored of a table's troubles. The rest of its state reads as it is.
type format1 struct {
	Gap     string          `json:"gap"`
	Unread  map[int32]int64 `json:"unread"`
	Reset   *Reset          `json:"reset"`
	Columns []struct {
		Vanished bool `json:"vanished"`
	} `json:"columns"`
}

// FromFormat1 returns a table's state and progress in today's format, given its state in format 1.
func FromFormat1(source string, text []byte, progress Progress, now time.Time) (State, Progress, error) {
	var s State
	var old format1
	if err := errors.Join(json.Unmarshal(text, &s), json.Unmarshal(text, &old)); err != nil {
		return State{}, nil, err
	}
	documents := s.HoldsDocuments()
	if s.Source = Topic; s.Log == Oplog || documents && s.Shape == "" && s.Origin == (Origin{}) {
		s.Source = Collection
	}
	all := Cutoff{Partitions: map[int32]Token{}}
	for partition, point := range progress.Partitions() {
		all.Partitions[partition] = point.Commit + top
	}
	s.upgradeGaps(old, all, now)
	if old.Reset != nil {
		if len(s.Servers) == 1 && s.Log != Offsets {
			source = s.Servers[0]
		}
		s.Halt(&ResetError{Reset: *old.Reset, Source: source}, slices.Sorted(maps.Keys(all.Partitions)), now)
	}
	if documents { // a field that documents seldom have must not be reported as never seen
		s.MasksMet = slices.Concat(s.Masks.Exclude, s.Masks.Hash)
	} else if s.Key != nil {
		s.upgradeColumns(old, all, now)
	}
	return s, progress.withReads(s), nil
}

// upgradeGaps reads format 1's sentences. Those are fixed for good, so here they can be matched.
func (s *State) upgradeGaps(old format1, all Cutoff, now time.Time) {
	for _, partition := range slices.Sorted(maps.Keys(old.Unread)) {
		s.Raise(Gap(StartMissed, partition, 0, old.Unread[partition], startMissed(partition, old.Unread[partition])))
	}
	var from, to int64
	var partition int32
	var name string
	if _, err := fmt.Sscanf(old.Gap, "offsets %d to %d of partition %d", &from, &to, &partition); err == nil {
		text, _, _ := strings.Cut(old.Gap, "; ")
		s.Raise(Gap(RecordsSkipped, partition, from, to+1, text))
	} else if _, err := fmt.Sscanf(old.Gap, "column %q was emptied", &name); err == nil {
		if i := slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
			s.Raise(Finding{Kind: ColumnEmptied, Column: s.Columns[i].Field, Time: now, Text: old.Gap, Basis: Basis{Old: all}})
		}
	} else if old.Gap != "" {
		s.Raise(Finding{Kind: RecordsLost, Time: now, Text: old.Gap})
	}
}

// upgradeColumns works out the source's layout from the table's. Format 1 noted that columns came and went,
// but not how or at which position, so those notes become findings that only inform.
func (s *State) upgradeColumns(old format1, all Cutoff, now time.Time) {
	for i, column := range s.Columns {
		note := Finding{Column: column.Field, Time: now, Basis: Basis{Old: all}}
		switch {
		case column.Field == OverflowField: // the fields in it are unknown, and must not be taken for new ones
			s.Layout = LatestLayout{}
			return
		case old.Columns[i].Vanished:
			note.Kind, note.Text = ColumnDropped, fmt.Sprintf("the column %q vanished from the source; if it was renamed, take a snapshot to fill the new one", column.Field)
			s.Raise(note)
			continue
		case !column.Appeared.IsZero():
			note.Kind, note.Time, note.Text = ColumnAdded, column.Appeared, fmt.Sprintf(
				"the column %q appeared at %s, and is null in rows not sent since; if the source gave those a value, take a snapshot", column.Field, column.Appeared.Format(time.RFC3339))
			s.Raise(note)
		}
		if column.Field != RouterField {
			s.Layout.Columns = append(s.Layout.Columns, SourceColumn{Name: column.Field})
		}
	}
	// An excluded column may be there too. If it is not, the worst result is a stop that was not needed.
	for _, name := range s.Masks.Exclude {
		s.Layout.Columns = append(s.Layout.Columns, SourceColumn{Name: name})
	}
}

// withReads gives a partition that has brought only snapshot rows the point that format 1 did not keep for them.
func (p Progress) withReads(s State) Progress {
	upgraded := maps.Clone(p)
	if s.Source == Collection || s.Log == Offsets || len(s.Servers) != 1 {
		return upgraded
	}
	for partition, point := range p.Partitions() {
		if _, streamed := p[pointKey(streamPoint, partition, s.Servers[0])]; !streamed && point.Commit != "" {
			upgraded[pointKey(readPoint, partition, s.Servers[0])] = point
		}
	}
	return upgraded
}
