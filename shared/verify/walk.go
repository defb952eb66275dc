package verify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"pintail/shared/cdc/health"
	"pintail/shared/source"
	"pintail/shared/table/checksum"
	"pintail/shared/warehouse"
)

// A Walk must fit a checkpoint of 400 KB, in JSON.
const (
	suspectBytes    = 220 << 10
	suspectOverhead = 56
	mostDoubts      = 48
)

// Walk is a comparison that can be put down, stored as JSON, and taken up by another process. The zero Walk has yet to begin.
//
// The two sides order keys differently, so neither is asked for a range of the other's. The source is summed in its own
// order, a stretch at a time, and then the table at once. Of the buckets that disagree, the source's rows are read, and each
// page looked up in the table, which finds the missing and different rows. Then the table's keys are read in its order,
// and looked up in the source, which finds the extra ones.
type Walk struct {
	// Shape is what the rest depends on. If the table or the source's index no longer has it, the walk starts over.
	Shape string `json:"shape,omitempty"`
	// Doubts are the findings that the table had at the start, which a clean end clears.
	Doubts []health.Finding `json:"doubts,omitempty"`
	Side   side             `json:"side,omitempty"`
	// After is the last row that was read from Side: a sealed bookmark, or a key.
	After    []byte `json:"after,omitempty"`
	Suspects []byte `json:"suspects,omitempty"`
	// Salt is the checksums'. Sums are the source's so far. Once all are in, Agreed are the buckets that need not be read,
	// and AgreedRows their rows, which the counts below leave out.
	Salt       uint32       `json:"salt,omitempty"`
	Sums       []byte       `json:"sums,omitempty"`
	Agreed     checksum.Set `json:"agreed,omitempty"`
	AgreedRows int64        `json:"agreed_rows,omitempty"`
	// Full says that the walk has paused until some of its suspects are settled.
	Full bool `json:"full,omitempty"`

	// Partial says that a keyless table had more suspects than there was room for, so that the walk cannot end clean.
	Partial bool `json:"partial,omitempty"`
	// Eager says that differences are written as they are met, and Unmended that some which may not be have become findings.
	Eager    bool `json:"eager,omitempty"`
	Unmended bool `json:"unmended,omitempty"`
	// Again says that a keyless table is to be compared once more, which it has been Rounds times.
	// Backlog is how many suspects its last eager round had.
	Again   bool  `json:"again,omitempty"`
	Rounds  int   `json:"rounds,omitempty"`
	Backlog int64 `json:"backlog,omitempty"`
	// Valued are the columns in which the source has had a value.
	Valued []string `json:"valued,omitempty"`
	// Commits is the table's as last seen, and Moved when it was last seen to rise.
	Commits int64     `json:"commits,omitempty"`
	Moved   time.Time `json:"moved,omitzero"`

	SourceRows int64 `json:"source_rows,omitempty"`
	// RowBytes and KeyBytes are the memory that those rows, and their keys' texts, took.
	RowBytes int64 `json:"row_bytes,omitempty"`
	KeyBytes int64 `json:"key_bytes,omitempty"`
	// RowSize keeps verifier.rowBytes.
	RowSize int64 `json:"row_size,omitempty"`
	// Matched counts the stored rows that the source's keys have led to.
	Matched   int64 `json:"matched,omitempty"`
	TableRows int64 `json:"table_rows,omitempty"`
	Changing  int64 `json:"changing,omitempty"`
	Repaired  int64 `json:"repaired,omitempty"`
}

// side is what a walk is reading. The names are stored.
type side string

const (
	sumsSide   side = "sums"
	sourceSide side = ""
	tableSide  side = "table"
	neither    side = "done"
)

// Pace is how a walk fits into its caller's time.
type Pace struct {
	// PageRows bounds a page. If it is 0, only memory does.
	PageRows int
	// Passed, if it can be known, reports whether the table has loaded all that its source did before a time.
	Passed func(time.Time) bool
	// Repair has the walk write the differences that it confirms, and go on.
	Repair bool
	// Save is called whenever the Walk is fit to be stored, and returns whether there is time for another page.
	Save func() (more bool, err error)
}

// Pause is why Resume returned. The zero Pause is a comparison that has ended,
// and whose Report is stored in the table's findings.
type Pause struct {
	// Unfinished says to call Resume again, no earlier than Until.
	Unfinished bool
	Until      time.Time
	// Since is when the oldest unsettled row was first seen to differ, if the walk waits for any.
	Since time.Time
}

// walker is one stretch of a walk.
type walker struct {
	*repairer
	*Walk
	Pace
	summing summing
	// stretch is how many rows the source is next asked to sum.
	stretch  int
	suspects []suspect
	used     int
}

// Resume takes a walk further. It never waits: rows that differ are stored, and looked at again by a later call.
// Unless it repairs them, it ends at the first differences that it confirms. t is the table's present entry.
func Resume(ctx context.Context, o Options, t warehouse.Table, walk *Walk, pace Pace) (Report, Pause, error) {
	o.paged, pace.PageRows = true, cmp.Or(pace.PageRows, math.MaxInt)
	v, err := open(ctx, o, t)
	if err != nil {
		return Report{}, Pause{}, err
	}
	defer v.close()
	w := &walker{repairer: &repairer{verifier: v}, Walk: walk, Pace: pace}
	v.behind = w.behind
	if err := w.takeUp(ctx); err != nil {
		return Report{}, Pause{}, err
	}
	v.report.Repaired = w.Repaired
	pause, err := w.advance(ctx)
	v.report.SourceRows, v.report.TableRows, v.report.Changing = w.AgreedRows+w.SourceRows, w.AgreedRows+w.TableRows, w.Changing
	if err == nil && !pause.Unfinished && w.Partial && v.report.Clean() {
		err = cannot("it has no key, and was too far behind its source for the audit to check each row that differed; " +
			"compare it with `pintail verify`")
	}
	if err == nil && !pause.Unfinished && (!w.Unmended || !v.report.Clean()) {
		v.table.State.Findings = w.Doubts
		err = v.conclude(ctx, w.Side == neither && !w.Partial)
	}
	return v.report, pause, err
}

func (w *walker) takeUp(ctx context.Context) (err error) {
	shape := fmt.Sprintf("%v %q %s %s %s",
		w.table.Stamp.Incarnation, w.schema.Key, w.schema.Masks.KeyID, w.source.Name, w.source.OrderedBy)
	if state := w.table.State; state.Watch.Owes() {
		shape += " " + state.Watch.Owed.Format(time.RFC3339Nano)
	}
	for _, c := range w.schema.KeyColumns() {
		shape += " " + c.Type.String()
	}
	salt := cmp.Or(w.Salt, rand.Uint32())
	if !w.keyless {
		if w.summing, err = w.newSumming(ctx, salt); err != nil {
			return err
		}
		shape += " " + w.summing.dividing()
	}
	var suspects []suspect
	if w.Shape != shape || gob.NewDecoder(bytes.NewReader(w.Suspects)).Decode(&suspects) != nil {
		if err := w.checkSize(ctx); err != nil {
			return err
		}
		doubts := slices.DeleteFunc(w.table.State.Findings.Report(), func(f health.Finding) bool { return !f.Kind.DoubtsRows() })
		*w.Walk = Walk{Shape: shape, Salt: salt, Doubts: doubts[:min(len(doubts), mostDoubts)], Commits: w.table.Stamp.Commits}
		suspects = nil
		// A table that was created from its source need not stay empty while the stream passes its missing rows.
		w.Eager = w.Repair && !w.keyless && len(w.table.Offsets()) == 0 && w.table.State.Watch.Owes() && !w.table.State.Watch.Changed()
		if !w.Eager && !w.keyless {
			w.Side = sumsSide
		}
	}
	w.rowBytes = w.RowSize
	for _, s := range suspects {
		w.keep(s)
	}
	for _, column := range w.Valued {
		w.valued[column] = true
	}
	w.observe(w.table)
	return nil
}

func (w *walker) advance(ctx context.Context) (Pause, error) {
	since := w.oldest()
	ripe := !since.IsZero() && time.Since(since) >= w.Settle && (w.Passed == nil || w.Passed(since))
	err := w.settleOnce(ctx, ripe || w.Full && w.Settle > 0)
	for more := true; ; {
		if err == nil && (w.Full || w.Side == neither || !more) {
			err = w.settleOnce(ctx, false)
		}
		if w.Again && w.suspects == nil && w.report.Clean() {
			w.Again, w.Side, w.Partial, w.Rounds, w.Backlog = false, sourceSide, false, w.Rounds+1, 0
		}
		if err != nil || !w.report.Clean() || w.Side == neither && w.suspects == nil {
			return Pause{}, err
		}
		if w.Full || w.Side == neither || !more {
			pause := Pause{Unfinished: true, Since: w.oldest()}
			if w.Full { // whatever has arrived by the next run makes room
				pause.Until = time.Now()
			} else if w.Side == neither {
				pause.Until = pause.Since.Add(w.Settle)
			}
			_, err = w.save()
			return pause, err
		}
		switch {
		case w.keyless:
			err = w.surveyKeyless(ctx)
		case w.Side == sumsSide:
			err = w.sumsPage(ctx)
		case w.Side == sourceSide:
			err = w.sourcePage(ctx)
		default:
			err = w.tablePage(ctx)
		}
		if err == nil {
			more, err = w.save()
		}
	}
}

func (w *walker) save() (more bool, err error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(w.suspects); err != nil {
		return false, err
	}
	w.Suspects, w.Valued, w.Repaired = encoded.Bytes(), slices.Sorted(maps.Keys(w.valued)), w.report.Repaired
	w.RowSize = w.rowBytes
	return w.Save()
}

// suspect adds a key, unless there is no room. The walk then pauses before that row, so none is ever dropped.
func (w *walker) suspect(k source.Key) (added bool) {
	w.Full = w.used > 0 && w.used+len(k)+suspectOverhead > suspectBytes
	if !w.Full {
		w.keep(suspect{Key: k})
	}
	return !w.Full
}

func (w *walker) keep(s suspect) {
	w.suspects, w.used = append(w.suspects, s), w.used+len(s.Key)+suspectOverhead
}

func (w *walker) oldest() (since time.Time) {
	for _, s := range w.suspects {
		if since.IsZero() || !s.Since.IsZero() && s.Since.Before(since) {
			since = s.Since
		}
	}
	return since
}

// settleOnce rechecks the new suspects, or all of them. A page reads the source before the table, which may by then be
// the newer of the two, so a suspect's wait begins only with this look.
func (w *walker) settleOnce(ctx context.Context, all bool) error {
	listed, due := w.suspects, []suspect(nil)
	w.suspects, w.used = nil, 0
	for _, s := range listed {
		if all || s.Since.IsZero() {
			due = append(due, s)
		} else {
			w.keep(s)
		}
	}
	for chunk := range slices.Chunk(due, int(w.chunkRows())) {
		w.report.Changing = 0
		if err := w.recheck(ctx, chunk, func(s suspect) error { w.keep(s); return nil }); err != nil {
			return err
		}
		w.Changing += w.report.Changing
	}
	full := w.Full || w.Partial
	w.Full = w.Full && w.used > suspectBytes*3/4
	return w.repairConfirmed(ctx, len(listed), full)
}

func (w *walker) observe(t warehouse.Table) {
	if t.Stamp.Commits != w.Commits {
		w.Commits, w.Moved = t.Stamp.Commits, time.Now()
	}
}

// behind reports whether the pipeline is known not to have reached a time. Without Passed, only the table can show that.
// It is catching up if it is still being written, with changes from before that time or with a snapshot's rows. If nothing
// has written it for Settle, it does not count as behind, or a connector that has lost its slot would never be found out.
func (w *walker) behind(t warehouse.Table, since time.Time) bool {
	if w.Passed != nil {
		return !w.Passed(since)
	}
	w.observe(t)
	return time.Since(w.Moved) < w.Settle &&
		(t.Progress.LastChange().Before(since) || t.State.Order.Snapshot.Began > t.State.Order.Snapshot.Ended)
}

// errEnough ends a source's walk at the end of a page.
var errEnough = errors.New("the page is full")
