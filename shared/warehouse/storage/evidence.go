package storage

import (
	"fmt"

	"pintail/shared/cdc"
	"pintail/shared/cdc/health"
	"pintail/shared/cdc/token"
	"pintail/shared/cdc/value"
	"pintail/shared/table/merge"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

// HasUnmatched reports whether any delete from a token on has found no row, apart from those that a snapshot may already show.
func (t Table) HasUnmatched(from token.Token) (bool, error) {
	statement := "SELECT EXISTS (FROM " + t.Tombstones() +
		" WHERE _skippr_last_token = ? AND _skippr_order_token >= ? AND coalesce(epoch_us(_skippr_changed_at) > ?, true))"
	return duck.One[bool](t.Query(statement, []byte(token.Unranked), []byte(from), t.Order.Overlap))
}

// Predating returns the condition that a row predates a finding's cause.
// A row that was rewritten without its unsent value in the finding's column still holds the old one.
func (t Table) Predating(f health.Finding) string {
	s := t.Schema
	old := sqlgen.BelowCutoff("", f.Basis.Old)
	if i := s.Column(f.Column); i >= 0 && s.Columns[i].Partial {
		shared := t.Seated().Schema.Columns
		if t.Head != nil {
			i = merge.ColumnIn(shared, s.Columns[i])
		}
		old += fmt.Sprintf(` OR unhex(from_json(_skippr_value_tokens, '"MAP(VARCHAR, VARCHAR)"')[%s]) < %s`,
			sqlgen.Literal(shared[i].Name), sqlgen.Bound("", f.Basis.Old))
	}
	return old
}

// AnyRow returns the cdc.Witness of a row that meets a condition, or nothing if there is none.
func (t Table) AnyRow(where string) (witness string, err error) {
	if t.Schema.Key == nil {
		return "", nil
	}
	err = t.Select(t.Key(), t.Rows()+" t WHERE "+where+" LIMIT 1", func(key []value.Value) error {
		witness = cdc.Witness(key)
		return nil
	})
	return witness, err
}

// Select calls each with the values of some columns, given what follows FROM. That must call its relation t.
func (t Table) Select(columns []schema.Column, from string, each func([]value.Value) error) error {
	return t.Query("SELECT "+sqlgen.Texts("t", columns)+" FROM "+from).Values(columns, each)
}
