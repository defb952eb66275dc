package table

import (
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/token"
	"pintail/shared/table/fold"
	"pintail/shared/table/order"
)

// awaitRow is how long a keyless delete that has found no row may be waiting for its insert in another partition.
const awaitRow = 15 * time.Minute

// raiseFloors removes what a batch's truncates precede, and in a keyless table what its snapshots do.
func raiseFloors(s State, from Stored, batch *cdc.Batch, truncates, changes []order.Placed, now time.Time) State {
	if s.Schema.Key.Keyless() {
		var found []health.Finding
		s.Order, found = s.Order.Replacing(changes, from.State.Order.Snapshot.Rank != "" || from.Progress.Streamed())
		for _, f := range found {
			s.Findings.Raise(f)
		}
		if f := s.Findings.Find(health.RowAwaited, ""); f != nil && (batch.CaughtUp || now.Sub(f.Time) > awaitRow) {
			s.Findings.NoteUnmatched(f.Basis.Met, false, now)
		}
	}
	for _, c := range truncates {
		s.Order.RaiseFloor(c.Token.Rank(), c.When(), s.SoftDeletes == On || s.Schema.Key == nil)
	}
	return s
}

// checkTruncates stops at a truncate that would remove rows which it does not precede.
func checkTruncates(s State, batch *cdc.Batch, placed order.Placement) error {
	const remedy = ". Set `on_truncate: ignore` to pass it, then remove the truncated rows with `pintail verify --repair`"
	for _, c := range placed.Truncates {
		several := c.Record.Partition != 0 || len(placed.Progress.Partitions()) > 1
		switch {
		case s.Shared(s.Schema.Key):
			return fault.TruncateUnordered.Stop("%q offset %d truncates one of several source tables that share the topic, "+
				"and their rows cannot be told apart; docs/guides/tenants.md says how to load it so that they can"+remedy,
				batch.Source, c.Record.Offset)
		case c.Token.Log() == token.Offsets && several:
			return fault.TruncateUnordered.Stop(
				"%q offset %d is a truncate, which offsets cannot order against the topic's other partitions"+remedy,
				batch.Source, c.Record.Offset)
		}
	}
	return nil
}

// reconsider returns the findings once a batch's late changes have been weighed against them. floor is the table's before it.
//
// Say a row is updated at noon, `pintail verify` runs at one, and the next drain at two. The finding remembers that row.
// When the change from noon arrives, it shows that the difference was only lag, and no snapshot is needed.
// If other rows were really wrong, the next comparison finds them.
func reconsider(
	s State, floor token.Token, batch *cdc.Batch, truncates []order.Placed, rows *fold.Pending, partitioned bool,
) health.Findings {
	truncates = slices.DeleteFunc(slices.Clone(truncates), func(c order.Placed) bool { return c.Token.Rank() <= floor })
	if partitioned && slices.ContainsFunc(truncates, s.Order.Disproves) {
		s.Findings.Raise(s.Order.EpochDoubt())
	}
	s.Findings.Clear(func(f health.Finding) bool {
		compared := f.Basis.Compared
		preceded := func(c order.Placed) bool { return !c.When().IsZero() && c.When().Before(compared) }
		return batch.Mode == cdc.Live && !compared.IsZero() &&
			(slices.ContainsFunc(truncates, preceded) || rows.BringsEarlier(f.Basis.Witness, compared))
	})
	return s.Findings
}
