package warehouse

import (
	"cmp"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/table"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/retry"
	"pintail/shared/warehouse/sqlgen"
)

// application is one table's batch on its way, across the attempts that it takes.
type application struct {
	batch   *cdc.Batch
	newPlan func(Table) (*table.Plan, error)
	// place is among the caller's batches. slot tells its staged relations from those of the bundle's other tables.
	place, slot int

	// entry is the one that the batch goes on from, and afterwards the one that it left.
	entry Table
	// before is the table's findings as first seen, so that a lost reply does not hide what the batch raised.
	before  []health.Finding
	started bool
	// members are those into which a routed topic's batch has been split, and undivided is that batch. topic is the inverse.
	members   []*application
	undivided *cdc.Batch
	topic     *application
	// reconcile is kept for as long as the connection and the entry are the same.
	reconcile *reconcile
	further   further

	past retry.Table
	// converted says that the declared types have been tried, and alone that it must share no statement with other tables.
	converted, alone    bool
	committed, reviewed bool
	statements          int
	Outcome
}

func newApplication(batch cdc.Batch) *application {
	return &application{batch: &batch, newPlan: func(t Table) (*table.Plan, error) {
		return table.NewPlan(&batch, t.Stored, time.Now())
	}}
}

// count runs a step, and takes the statements that it sends as this table's own.
func (a *application) count(s Session, step func() error) error {
	before := s.Statements
	err := step()
	a.statements += s.Statements - before
	return err
}

// recover does what retry decides about a failure that may be this table's alone.
func (a *application) recover(s Session, err error, in retry.Transaction) retry.Step {
	if s.Expired() {
		return retry.Step{Action: retry.Escalate}
	}
	failure := duck.Classify(err)
	step := retry.Next(retry.History{Table: &a.past, Transaction: in}, failure)
	switch failure {
	case retry.Outdated, retry.Final:
		delete(s.w.cache, sqlgen.TableID(cmp.Or(a.entry.Name, a.batch.Table)))
	case retry.Missing:
		a.past.Misses++
		err = duck.ChangedByHand(err)
	}
	switch step.Action {
	case retry.ReadFirst:
		a.past.ReadsFirst = true
	case retry.FailTable:
		a.Err = err
	case retry.Reread:
		a.past.Cached = false
		if !a.committed { // or its counts are still needed
			a.reconcile = nil
		}
	}
	return step
}

// prepare plans the batch, unless what it has still holds.
func (a *application) prepare(s Session) error {
	if !a.started {
		a.before, a.started = a.entry.State.Findings, true
	}
	r := a.reconcile
	if r == nil || r.Number != s.Number || r.from.version != a.entry.version || r.from.Stamp != a.entry.Stamp {
		if err := a.plan(s); err != nil {
			return err
		}
		r = a.reconcile
	}
	if r.idle() {
		a.committed, r.folded.Counts.Skipped = true, a.batch.Skipped
		return nil
	}
	if err := s.MakeRoom(len(r.to.State.Schema.Columns), a.batch.Options.History); err != nil {
		return err
	}
	return r.stageLetters(a.slot)
}

// plan works out the batch, after whatever must be committed ahead of it.
func (a *application) plan(s Session) (err error) {
	a.reconcile = nil
	if err := s.w.sources.checkStrays(s, a.batch); err != nil {
		return err
	}
	if a.entry.Forgotten, err = s.forgotten(a.entry); err != nil {
		return err
	}
	r, err := a.newReconcile(s)
	if err != nil {
		return err
	}
	if (a.entry.succeeds || a.entry.State.IsAbandoned()) && a.topic == nil && !r.plan.State.IsAbandoned() {
		rejected, err := s.succeed(a.entry)
		if err != nil {
			return err
		}
		if rejected != nil {
			r.plan.State.Findings.Raise(*rejected)
			r.startFrom(a.entry)
		}
		r.to.succeeds = false
	}
	if due := a.conversions(r.plan); due != nil && !a.converted {
		if err := a.reviewFrom(s, a.entry, agenda{conversions: due, replaced: r.plan.Touches}); err != nil {
			return err
		}
		a.past.Cached, a.converted = false, true
		return a.plan(s)
	}
	a.reconcile = r
	return nil
}

// conversions returns those of a plan that are worth trying. One that was refused waits until its first misfit changes.
func (a *application) conversions(plan *table.Plan) (due []schema.Conversion) {
	for _, c := range plan.Conversions {
		refused := a.entry.State.Findings.Find(health.Misfit, c.Field)
		if refused == nil || refused.Basis.Declared != c.To || refused.Basis.Witness == "" ||
			a.batch.CaughtUp || plan.Touches(refused.Basis.Witness) {
			due = append(due, c)
		}
	}
	return due
}

// review follows the commit, if that may have ended a finding or removed a conversion's last misfit.
func (a *application) review(s Session) (err error) {
	plan := a.reconcile.plan
	todo := agenda{outgrown: slices.Concat(plan.Outgrown, a.further.outgrown)}
	if len(plan.Rows) > 0 {
		todo.conversions = a.conversions(plan)
	}
	if todo.conversions == nil && !a.further.reviews && !needsReview(a.batch, plan, a.entry.State) {
		return s.tighten(a.entry.Name)
	}
	entry, cached := s.cached(a.entry.Name)
	if !cached {
		if entry, err = s.Require(a.entry.Name); err != nil {
			return err
		}
	}
	return a.reviewFrom(s, entry, todo)
}

func (a *application) reviewFrom(s Session, entry Table, todo agenda) error {
	reviewed, err := s.review(entry.becoming(entry.State), todo)
	if err == nil {
		a.entry = reviewed
	}
	return err
}

// conclude gives a batch that is done its result.
func (a *application) conclude() {
	a.Counts, a.LastChange = a.reconcile.folded.Counts, a.reconcile.plan.LastChange
	a.Counts.Add(a.further.counts)
	a.Statements = a.statements
	a.entry.describe(&a.Result, a.before)
}

// describe sets what a result says of the table, given its findings from before.
func (t Table) describe(result *cdc.Result, before health.Findings) {
	result.Source, result.Table, result.Stamp = t.Source, t.Name, t.Stamp
	result.Describe(t.State.Origin, t.State.Findings, before)
	result.Unasked = !t.Name.IsTopic() && (!t.State.Watch.Watched() || t.State.Watch.Owes())
}
