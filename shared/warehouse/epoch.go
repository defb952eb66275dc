package warehouse

import (
	"context"
	"slices"
	"time"

	"pintail/shared/cdc"
)

// NewEpoch makes a table's later changes outrank all that it holds. With a server's name,
// and in a table that several servers feed, it applies to that server's changes alone.
func (w *Warehouse) NewEpoch(ctx context.Context, name cdc.TableName, server string) (cdc.Stamp, error) {
	t, err := w.startEpoch(ctx, name, server, time.Now())
	return t.Stamp, err
}

// NewSourceEpoch starts an epoch in every table of a source: a Debezium server name, a topic or
// a collection. The epoch reaches back to the earliest reset that any of them has stopped at.
func (w *Warehouse) NewSourceEpoch(ctx context.Context, source string) ([]Table, error) {
	tables, err := w.Tables(ctx)
	if err != nil {
		return nil, err
	}
	tables = slices.DeleteFunc(tables, func(t Table) bool { return !t.From(source) || t.State.IsAbandoned() })
	if len(tables) == 0 {
		return nil, cdc.Stop("no table comes from %q; give the connector's topic.prefix, or a topic that `pintail status` lists", source)
	}
	from := time.Now()
	for _, t := range tables {
		if reset := t.State.Finding(cdc.LogReset, ""); reset != nil && reset.Time.Before(from) {
			from = reset.Time
		}
	}
	for i, t := range tables {
		server := ""
		if slices.Contains(t.State.Servers, source) {
			server = source
		}
		if tables[i], err = w.startEpoch(ctx, t.Name, server, from); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// From reports whether a table is fed by a source: a Debezium server name, a topic or a collection.
// A flattened topic may not name its server, and then goes by its prefix.
func (t Table) From(source string) bool {
	prefixed := len(t.Source) > len(source) && t.Source[:len(source)+1] == source+"."
	return t.Source == source || slices.Contains(t.State.Servers, source) ||
		prefixed && len(t.State.Servers) == 0 && t.State.Source != cdc.Collection
}

func (w *Warehouse) startEpoch(ctx context.Context, name cdc.TableName, server string, from time.Time) (Table, error) {
	epochs := -1
	return w.amend(ctx, name, func(_ *session, t *Table) error {
		if epochs < 0 {
			epochs = len(t.State.Epochs)
		}
		// After a lost reply, a writer that was waiting for the epoch may have changed the state again already.
		if slices.ContainsFunc(t.State.Epochs[min(epochs, len(t.State.Epochs)):], func(e cdc.Epoch) bool { return e.From.Equal(from) }) {
			return nil
		}
		return t.State.StartEpoch(server, from)
	}, nil)
}
