package cdc

import "slices"

// Streamed reports whether the table has had any change besides a snapshot's rows, as far as source positions can tell.
func (p Progress) Streamed() bool { return p.latest(streamPoint) > 0 }

// Beyond returns a bound above all that a table has loaded.
func (p Progress) Beyond(floor Token) Token {
	for _, point := range p.Partitions() {
		floor = max(floor, point.Commit)
	}
	return floor + top
}

// withdrawEarly clears the differences that were only lag. floor is the table's before the batch.
//
// Say a row is updated at noon, `pintail verify` runs at one, and the next drain at two. The finding remembers that row.
// When the change from noon arrives, it shows that the pipeline had not had its chance, and no snapshot is needed.
// If other rows were really wrong, the next comparison finds them.
func (p *Plan) withdrawEarly(batch *Batch, places []place, floor Token) {
	compared := func(f Finding) bool { return !f.Basis.Compared.IsZero() }
	if batch.Aside() || !slices.ContainsFunc(p.State.Findings, compared) {
		return
	}
	news := make(map[*Change]bool, len(places))
	for i, at := range places {
		news[&batch.Changes[i]] = at.ahead
	}
	p.State.Clear(func(f Finding) bool {
		preceded := func(r Row) bool { return !r.Time.IsZero() && r.Time.Before(f.Basis.Compared) }
		return slices.ContainsFunc(p.Truncates, func(r Row) bool { return preceded(r) && r.Token > floor }) ||
			slices.ContainsFunc(p.Rows, func(r Row) bool { return preceded(r) && news[r.change] && KeyMark(r.Key) == f.Basis.Witness })
	})
}
