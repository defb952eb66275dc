package storage

import (
	"cmp"
	"slices"
	"time"

	"pintail/shared/table"
	"pintail/shared/table/fold"
	"pintail/shared/table/order"
	"pintail/shared/warehouse/sqlgen"
)

// StartHistory starts or resumes a history from what the table holds, if its state has just turned that on.
func (t Table) StartHistory(from table.Stored) error {
	if from.State.Schema.Key == nil && from.State.Order.Floor != "" {
		return t.Seated().WriteHistory(nil, earlyTruncates(from), false)
	}
	if t.History != table.On || from.State.History == table.On || from.State.Schema.Key == nil {
		return nil
	}
	t = t.Seated()
	resumes := from.State.History == table.Paused
	seeds, rest := t.SeedHistory(resumes)
	if !resumes {
		return t.ExecAll(append(seeds, t.Relink(rest))...)
	}
	// Those rows were gone by the table's last change, and whatever brings their keys back comes after it.
	gone := sqlgen.Time(cmp.Or(from.Progress.LastChange(), time.Now()))
	return cmp.Or(t.ExecAll(seeds...), t.Exec(t.EndVersions(rest, "true"), gone), t.Exec(t.Relink("")))
}

// earlyTruncates returns those that came before any row, when there was no history to hold them.
// Older rows may yet come from another partition.
func earlyTruncates(from table.Stored) (truncates []fold.Row) {
	floors := from.State.Order.Floors
	if floors == nil { // formats 1 and 2 kept only the latest, and not its time
		floors = []order.DatedFloor{{Rank: from.State.Order.Floor, Time: from.Progress.LastChange()}}
	}
	for _, floor := range floors {
		truncates = append(truncates, fold.Row{Token: floor.Rank, Deleted: true, Time: floor.Time})
	}
	return truncates
}

// MovesEchoes reports whether some changes can alter which of the snapshots' rows are echoes.
func (t Table) MovesEchoes(versions, truncates []fold.Row) bool {
	return slices.ContainsFunc(versions, func(v fold.Row) bool { return t.Reads.Covers(v.Token) }) ||
		slices.ContainsFunc(truncates, func(v fold.Row) bool { return v.Token < t.Reads.Highest() })
}

// WriteHistory adds each change once, under the lowest token that it has arrived with. The table must be Seated.
// A snapshot's row that equals the version before it becomes an echo instead, but only if it is told that echoes may change.
func (t Table) WriteHistory(versions, truncates []fold.Row, echoes bool) (err error) {
	if t.History != table.On || t.Schema.Key == nil || len(versions)+len(truncates) == 0 {
		return nil
	}
	var staged sqlgen.Staged
	if len(versions) > 0 {
		staged, err = t.stageVersions(fold.FirstOfEach(versions))
	}
	additions, touched := staged.AddHistory()
	if err == nil && echoes && len(versions) > 0 {
		err = t.execIfAny(t.RestoreEchoes(touched))
	}
	for _, truncate := range truncates {
		at, happened := truncate.Token, sqlgen.Time(truncate.Time)
		if err == nil && echoes {
			err = t.execIfAny(t.RestoreTruncatedEchoes(), []byte(at), happened)
		}
		add := sqlgen.Render("history truncate", t.Table)
		err = cmp.Or(err, t.Exec(add, []byte(at), happened, []byte(at.Event())))
		for _, statement := range t.LinkTruncate() {
			err = cmp.Or(err, t.Exec(statement, []byte(at)))
		}
	}
	if len(versions) > 0 {
		err = cmp.Or(err, t.ExecAll(append(additions, t.Relink(touched))...))
	}
	if err != nil || !echoes {
		return err
	}
	if len(truncates) > 0 {
		touched = ""
	}
	return t.execIfAny(t.RemoveEchoes(touched))
}

// execIfAny runs statements up to the first that changes no row.
func (t Table) execIfAny(statements []string, args ...any) error {
	for _, statement := range statements {
		if changed, err := t.Change(statement, args...); err != nil || changed == 0 {
			return err
		}
	}
	return nil
}
