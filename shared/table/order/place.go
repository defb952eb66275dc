package order

import (
	"errors"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/token"
)

// Table is what placing goes by.
type Table struct {
	Feed     cdc.Feed
	Order    State
	Findings health.Findings
	Progress Progress
	// Key is nil for a new table. TakesKeyless says that it had none before a rekey, or may go on without.
	Key          cdc.Key
	TakesKeyless bool
}

// Placed is a change with its place in the source's order.
type Placed struct {
	*cdc.Change
	Token token.Token
	// Fresh says that its offset is the highest so far, and Ahead that it is no repeat from a restarted connector either.
	Fresh, Ahead bool
	// Outdated says that its layout is older than the table's latest.
	Outdated bool
}

// Moment orders a change against those of any partition. That is its rank where there is a source position.
// Offsets of two partitions do not compare, so there it is the epoch and the time.
func (c Placed) Moment() token.Token {
	if c.Position.Log != token.Offsets {
		return c.Token.Rank()
	}
	return c.Token.Head() + token.Of(uint64(cdc.Micros(c.When())), uint64(cdc.Micros(c.Record.Time)))
}

// Follows returns a finding whose cause is known to precede the change. If that is a snapshot's first row,
// the snapshot is whole. If it is a later row, a gap may have swallowed the earlier ones.
func (c Placed) Follows(f health.Finding) health.Finding {
	at := c.Record.Time
	f.Position = c.Token.Rank()
	if c.Op != cdc.Read || c.Snapshot != cdc.SnapshotFirst {
		f.Position, at = f.Position.Next(), at.Add(time.Microsecond)
	}
	if f.Time.IsZero() || cdc.Micros(c.Record.Time) > 0 && at.Before(f.Time) {
		f.Time = at.UTC()
	}
	return f.Over(token.Cutoff{Partitions: token.ByPartition{c.Token.Partition(): c.Token}})
}

// Placement is a batch in order, and its Table afterwards.
type Placement struct {
	Table
	// Changes are in delivery order, without the Truncates.
	Changes, Truncates []Placed
	// Orphans are the null values whose deletes may have gone unread. Skipped counts them, and whatever else does nothing.
	Orphans  []*cdc.Change
	Skipped  int
	Rejected []cdc.Rejection
	// These are the earliest and the latest source time among the streamed changes.
	FirstChange, LastChange time.Time

	Moved       Progress
	Assumptions []Assumption
	// Entered has the batch's lowest offset in each partition that it moves.
	Entered map[int32]Entry
	// Advanced has the partitions in which the batch has a record that is new. Replayed is set if any was reached before.
	Advanced map[int32]bool
	Replayed bool
	// Interrupted says that offsets or positions have started over.
	Interrupted bool
	// Hole is Silences.Hole without what only the dead letters have shown.
	Hole int64
}

// Entry is where a batch enters a partition. First says that the table had nothing from it.
type Entry struct {
	Offset int64
	First  bool
}

var (
	// ErrKeyless rejects a change with no key in a table that has one.
	ErrKeyless = errors.New("the record has no key, and the table's other records have one; check what wrote it, " +
		"or if the source table has lost its primary key, drop the table and take a snapshot")
	errShared = errors.New("the record has no key, and several source tables share its topic; " +
		"set the connector's message.key.columns, or give each table a topic of its own")
)

// Place gives a batch's changes their tokens. It modifies no argument.
func Place(batch *cdc.Batch, t Table, now time.Time) (Placement, error) {
	t.Order = t.Order.clone()
	if i := slices.IndexFunc(batch.Changes, func(c cdc.Change) bool { return c.Shape != "" }); t.Feed.Shape == "" && i >= 0 {
		t.Feed.Shape, t.Order.Log = batch.Changes[i].Shape, batch.Changes[i].Position.Log
	}
	p := placer{
		Placement: Placement{Table: t, Changes: make([]Placed, 0, len(batch.Changes)), Advanced: map[int32]bool{}},
		batch:     batch, now: now, points: newTracks(t.Progress),
	}
	// A new table takes a key if any change has one.
	keyed := func(c cdc.Change) bool { return c.Op <= cdc.Delete && !c.Keyless() }
	if t.Key != nil && !t.Key.Keyless() && !t.TakesKeyless || t.Key == nil && slices.ContainsFunc(batch.Changes, keyed) {
		p.refusal = ErrKeyless
	}
	for i := range batch.Changes {
		if err := p.take(&batch.Changes[i]); err != nil {
			return Placement{}, err
		}
	}
	if r := batch.Routing; r != nil {
		p.route(r)
	}
	p.Hole = p.points.reached().latest(holePoint)
	for i := range batch.DeadLetters {
		p.pass(&batch.DeadLetters[i].Record)
	}
	p.Moved, p.Progress, p.Assumptions, p.Entered = p.points.moved(), p.points.reached(), p.points.assumptions(), map[int32]Entry{}
	for id := range p.Moved.Partitions() {
		partition := p.points.partition(id)
		p.Entered[id] = Entry{Offset: partition.ahead.Offset, First: partition.start == nowhere}
	}
	return p.Placement, nil
}

// take adds a change to the placement.
func (p *placer) take(c *cdc.Change) error {
	if c.Repair != "" {
		p.points.silence(repairPoint, 0, c.Time)
		p.Changes = append(p.Changes, Placed{Change: c, Token: c.Repair})
		return nil
	}
	if c.Op == cdc.NullValue && !p.deletesBy(c) || c.Op == cdc.Truncate && p.batch.KeepsTruncated() {
		if c.Op == cdc.NullValue && p.followsHole(c.Record) {
			p.Orphans = append(p.Orphans, c)
		}
		p.pass(c.Record)
		p.Skipped++
		return nil
	}
	if c.Keyless() && p.refusal == nil {
		p.noteOrigin(c.Origin)
		if p.Feed.Routed { // one table's snapshot would remove the others' rows
			p.refusal = errShared
		}
	}
	if c.Keyless() && p.refusal != nil {
		p.pass(c.Record)
		p.Rejected = append(p.Rejected, cdc.Rejection{Change: c, Reason: p.refusal})
		return nil
	}
	placed, err := p.place(c)
	if err != nil {
		return err
	}
	if placed.Fresh && c.Shape != "" {
		p.Feed.Shape = c.Shape
	}
	p.noteOrigin(c.Origin)
	if c.Op == cdc.Read {
		p.noteRead(placed)
	} else {
		p.FirstChange, p.LastChange = cdc.Earliest(p.FirstChange, c.Time), cdc.Latest(p.LastChange, c.Time)
	}
	if c.Op == cdc.Truncate {
		p.Truncates = append(p.Truncates, placed)
	} else {
		p.Changes = append(p.Changes, placed)
	}
	return nil
}

// deletesBy reports whether a null value is a delete. On a flattened topic it may be all that a delete leaves; after an envelope
// it only repeats the delete, for compaction. While the shape is unknown it is taken as one: it loses to any source position.
func (p *placer) deletesBy(null *cdc.Change) bool {
	return p.Feed.Shape != cdc.Envelope && p.Order.Log == token.Offsets && (p.Feed.Shape != "" || !null.MaybeDocument)
}

func (p *placer) noteOrigin(origin cdc.Origin) {
	feed := &p.Feed
	if origin == feed.Origin || origin == (cdc.Origin{}) {
		return
	}
	// A table that was made from its source's catalog has a server that no record has named.
	foreseen := feed.Origin.Server != "" && feed.Origin.Connector == "" && feed.Servers == nil
	if feed.Origin.Table == "" || foreseen && origin.Table != "" {
		feed.Origin = origin
	} else if origin.Table != "" {
		feed.Routed = true
	}
	if origin.Server != "" && !slices.Contains(feed.Servers, origin.Server) {
		feed.Servers = append(slices.Clip(feed.Servers), origin.Server)
	}
}

func (p *placer) noteRead(c Placed) {
	if p.Feed.Source == cdc.Collection {
		return
	}
	snapshot, endsAfresh := p.Order.Snapshot.with(c.Change, c.Token.Rank())
	p.Order.Snapshot = snapshot
	if endsAfresh && !p.Feed.Shared(p.Key) {
		p.Findings.Raise(snapshot.RowsLeft(token.Cutoff{Otherwise: snapshot.Rank}))
	}
}
