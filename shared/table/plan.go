package table

import (
	"reflect"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/value"
	"pintail/shared/table/fold"
	"pintail/shared/table/mending"
	"pintail/shared/table/order"
	"pintail/shared/table/schema"
)

// Stored is all that a plan goes on from.
type Stored struct {
	State     State
	Progress  order.Progress
	Forgotten Forgotten
}

// Plan is a batch worked out against what is stored. It is valid only while that state
// and its Assumptions hold, which the warehouse checks in the transaction that applies it.
type Plan struct {
	// State is the state to commit, and Moved the points.
	State       State
	Moved       order.Progress
	Assumptions []order.Assumption
	fold.Pending
	// Truncates have ranks for tokens, and no keys.
	Truncates   []fold.Row
	DeadLetters []cdc.DeadLetter
	FirstChange time.Time
	LastChange  time.Time
	// Conversions and Outgrown are as in schema.Evolution.
	Conversions []schema.Conversion
	Outgrown    []string

	// counts are those that are known before the fold.
	counts cdc.Counts
	// partitioned says that the topic is known to have several partitions.
	partitioned bool
	now         time.Time
}

// NewPlan orders a batch's changes and grows the schema to hold them. It modifies no argument.
func NewPlan(batch *cdc.Batch, from Stored, now time.Time) (*Plan, error) {
	used := len(from.Progress) > 0
	s, err := adopt(from.State, batch, used, now)
	if err != nil {
		return nil, err
	}
	batch = s.Schema.Resolve(batch)

	placed, err := order.Place(batch, order.Table{
		Feed: s.Feed, Order: s.Order, Findings: s.Findings, Progress: from.Progress, Key: s.Schema.Key,
		TakesKeyless: s.Schema.WasKeyless || s.mayLoseKey(),
	}, now)
	if err != nil {
		return nil, err
	}
	s.Feed, s.Order, s.Findings, s.Schema = placed.Feed, placed.Order, placed.Findings, s.Schema.Keyed(placed.Changes)
	s = adoptKeeping(s, batch, now)

	remembered := from.Forgotten.dropChanges(batch, s.Schema.Key, placed.Changes)
	evolved, err := schema.Evolve(batch, remembered, schema.Table{
		Schema: s.Schema, Findings: s.Findings, Feed: s.Feed, Used: used, OwnKey: s.Mending.OwnKey, Hole: placed.Hole,
		Vouched: s.Watch.Vouched(), Dropped: s.Watch.SurelyDropped(), MayLoseKey: s.mayLoseKey(),
	}, now)
	if err != nil {
		return nil, err
	}
	s.Schema, s.Findings = evolved.Schema, evolved.Findings
	if !batch.Consistency.Follows { // its table has been written to, and so cannot be altered
		s = s.withoutDropped(evolved.Changes, !batch.Consistency.Continues)
	}

	partitioned := max(len(placed.Progress.Partitions()), len(batch.Readings)) > 1
	s = raiseFloors(s, from, batch, placed.Truncates, evolved.Changes, now)
	s = followWatch(s, placed, now)
	s = cover(s, batch, placed, evolved.Changes, now)
	if s.History == On {
		s.Reads = s.Reads.With(evolved.Changes)
	}
	pending, unfit := fold.Build(s.forFolding(placed.Progress, batch), evolved.Changes, placed.Orphans)
	if len(unfit) > 0 && unfit[0].Repair != "" {
		return nil, fault.Misfit.Stop("a row of the source does not fit %q: %w", batch.Table, unfit[0].Reason)
	}
	s.Findings = reconsider(s, from.State.Order.Floor, batch, placed.Truncates, &pending, partitioned)

	rejected := deadLetters(batch, slices.Concat(placed.Rejected, evolved.Rejected, unfit), &evolved.Table)
	letters := from.Forgotten.dropLetters(batch, s.Schema.Key, rejected)
	if len(letters) > 0 {
		s.Findings.RaiseOnce(health.Rejections(now))
	}
	if s.Findings, err = checkFormat(s.Findings, batch, placed.Changes, from.Progress); err != nil {
		return nil, err
	}
	if err := checkTruncates(s, batch, placed); err != nil {
		return nil, err
	}
	if placed.Interrupted {
		s.Mending.Spoil(mending.Interrupted)
	}
	s.Mending = s.Mending.Observing(evolved.Changes, letters)
	if s.Order.Floor != from.State.Order.Floor || !sameKeyTypes(from.State.Schema, s.Schema) {
		s.Findings.ForgetWitnesses()
	}

	pending.NeedsStored = pending.NeedsStored || placed.Replayed
	pending.Whole = !slices.ContainsFunc(s.Findings, func(f health.Finding) bool {
		return f.Kind.AwaitsSnapshot() || f.Kind == health.DeadLetters
	})
	p := &Plan{
		State: s.Settled(), Moved: placed.Moved, Assumptions: placed.Assumptions, Pending: pending, DeadLetters: letters,
		FirstChange: placed.FirstChange, LastChange: placed.LastChange,
		Conversions: evolved.Conversions, Outgrown: evolved.Outgrown, partitioned: partitioned, now: now,
		counts: cdc.Counts{
			Skipped: batch.Skipped + placed.Skipped,
			Stale:   len(placed.Changes) - len(remembered) + evolved.Stale + len(rejected) - len(letters),
		},
	}
	for _, c := range placed.Truncates {
		p.Truncates = append(p.Truncates, fold.Row{Token: c.Token.Rank(), Deleted: true, Time: c.When()})
	}
	return p, nil
}

// NewEmptyPlan returns the plan that gives a table these columns and no rows, if it has none yet.
func NewEmptyPlan(batch *cdc.Batch, from Stored, key, fields []value.Field, now time.Time) (*Plan, error) {
	p, err := NewPlan(batch, from, now)
	if err != nil || from.State.Schema.Key != nil {
		return p, err
	}
	founded := schema.Table{Schema: p.State.Schema, Findings: p.State.Findings}.Founded(batch.Options, key, fields)
	p.State.Schema, p.State.Findings, p.Conversions = founded.Schema, founded.Findings, founded.Conversions
	return p, nil
}

// OnlyReplacesRows reports whether the plan, which was made from a state, needs nothing of the stored rows but their keys.
func (p *Plan) OnlyReplacesRows(from State) bool {
	to := p.State
	same := reflect.DeepEqual(to.Settings, from.Settings) && slices.Equal(to.Schema.Columns, from.Schema.Columns) &&
		slices.Equal(to.Schema.Key, from.Schema.Key) && slices.Equal(to.Schema.Labels, from.Schema.Labels)
	return same && to.Order.Floor == from.Order.Floor && !p.NeedsStored && !to.IsAbandoned() &&
		len(p.Truncates)+len(p.DeadLetters)+len(p.Conversions) == 0
}

// Fold is fold.Pending.Fold, with all of the batch counted.
func (p *Plan) Fold(stored []fold.Row, read bool) (fold.Folded, error) {
	folded, err := p.Pending.Fold(stored, read)
	folded.Counts.Add(p.counts)
	folded.Counts.Truncates, folded.Counts.DeadLetters = len(p.Truncates), len(p.DeadLetters)
	return folded, err
}

// Conclude returns the plan's state with what the folded rows have shown, and whether that is anything.
func (p *Plan) Conclude(folded fold.Folded) (State, bool) {
	s := p.State
	s.Findings = p.Shown(folded, s.Findings, p.partitioned, p.now)
	s.Findings = schema.Table{Schema: s.Schema, Findings: s.Findings, Feed: s.Feed}.Doubting(folded.Outdated())
	return s.Settled(), !reflect.DeepEqual(s.Findings, p.State.Findings)
}

func (s State) forFolding(progress order.Progress, batch *cdc.Batch) fold.Table {
	return fold.Table{
		Schema: s.Schema, Order: s.Order, Silences: progress.Silences(), Buries: s.SoftDeletes == On,
		KeepsTruncated: batch.KeepsTruncated(),
	}
}

func sameKeyTypes(before, after schema.State) bool {
	return slices.EqualFunc(after.ColumnsOf(before.Key), before.KeyColumns(), func(a, b schema.Column) bool {
		return a.Type == b.Type
	})
}
