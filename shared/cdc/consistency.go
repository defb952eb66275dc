package cdc

import "time"

// Consistency says that a batch is its table's part of a cut: all that a connector sent up to the end of one source transaction.
// The zero Consistency is a batch that is not.
type Consistency struct {
	// Topic is the connector's transaction topic, and AsOf the source time of the cut.
	Topic string
	AsOf  time.Time
	// Notice, unless nil, says why the tables may not be whole, or why the cut is held back.
	Notice *Finding
	// Restates has the table store Topic, AsOf and Notice even if the batch is empty.
	Restates bool
	// Continues says that more batches of the table follow in the same transaction.
	Continues bool
}

// IsAboutCuts reports whether the kind is a Consistency's Notice.
func (k FindingKind) IsAboutCuts() bool {
	return k == TransactionsSuspended || k == TransactionsUnavailable || k == TransactionAwaited
}

// adoptConsistency stores a batch's transaction topic and notice. A replay or a redrive knows neither, and must not clear the live reader's.
func (s *State) adoptConsistency(batch *Batch) {
	if batch.Aside() {
		return
	}
	notice := batch.Consistency.Notice
	s.Transactions = batch.Consistency.Topic
	s.Clear(func(f Finding) bool {
		return f.Kind.IsAboutCuts() && (notice == nil || f.Kind != notice.Kind || f.Text != notice.Text)
	})
	if notice != nil && s.Finding(notice.Kind, "") == nil {
		s.Raise(*notice)
	}
}

// IsSound reports whether the table's rows can be part of a state that its source once had. To be waiting for a transaction is no bar.
func (s State) IsSound() bool {
	for _, f := range s.Findings {
		if f.Kind == TransactionsSuspended || f.Kind.Health() != OK && f.Kind != TransactionAwaited {
			return false
		}
	}
	return true
}

// Prepared returns the state with the columns of a later one, so that a transaction need not alter a table that it has written to.
func (s State) Prepared(later State) State {
	prepared := s.Clone()
	prepared.Key, prepared.KeySince, prepared.Labels, prepared.Columns = later.Key, later.KeySince, later.Labels, later.Clone().Columns
	for i := range prepared.Columns {
		known := s.Column(prepared.Columns[i].Field)
		if i < len(s.Columns) { // its spelling changes with the batch that shows that
			prepared.Columns[i].Field, known = s.Columns[i].Field, i
		}
		prepared.Columns[i].Ahead = known < 0 || s.Columns[known].Ahead
	}
	if s.Key != nil {
		prepared.Key = s.Key
	}
	return prepared
}
