// Package mend has Debezium take a snapshot of each table that needs one, follows it, and sweeps the table afterwards.
package mend

import (
	"context"
	"encoding/json"
	"time"

	"pintail/shared/checkpoint"
)

// dueKey is the checkpoint that says when the tables must next be looked at. It spares an idle run from waking the warehouse.
const dueKey = "mend"

type due struct {
	Time time.Time `json:"due,omitzero"`
}

// Wake makes a look due now. It always writes, so that a look that is under way cannot put the next one off.
func Wake(ctx context.Context, store checkpoint.Store) error {
	return checkpoint.Update(ctx, store, dueKey, func([]byte) ([]byte, error) { return json.Marshal(due{}) })
}
