package cdc

import "slices"

// ChangeID is the same for a change and its repeats, and differs between changes to one key.
func (r *Row) ChangeID() string {
	position := r.change.Position
	if position.Log == Postgres && r.change.Op != Read {
		// A restarted connector may report another previous commit for the same LSN.
		return string(r.Token[:headBytes]) + position.event()
	}
	return string(r.Token.Rank()) + position.Step
}

// FirstOfEach returns a plan's rows with each change once, under the lowest token that it has.
func FirstOfEach(rows []Row) []Row {
	type identity struct {
		key, change string
		deleted     bool
	}
	index, firsts := make(map[identity]int, len(rows)), make([]Row, 0, len(rows))
	for _, row := range rows {
		id := identity{keyText(row.Key), row.ChangeID(), row.Deleted}
		if i, seen := index[id]; !seen {
			index[id], firsts = len(firsts), append(firsts, row)
		} else if row.Token < firsts[i].Token {
			firsts[i] = row
		}
	}
	return firsts
}

// Inherited lists the columns whose value is that of the key's previous version.
func (r *Row) Inherited() []int {
	var columns []int
	for column, supplier := range r.Supplied {
		if supplier == "" && !r.Deleted {
			columns = append(columns, column)
		}
	}
	slices.Sort(columns)
	return columns
}
