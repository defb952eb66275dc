package warehouse

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"time"

	"pintail/shared/cdc"
)

// transition is a table's record before and after a transaction.
type transition struct {
	from, to Table
	// state is to.State as JSON, or empty if it is unchanged.
	state       string
	moved       cdc.Progress
	assumptions []cdc.Assumption
	// verified is set for the transition that ends a clean comparison with the source.
	verified bool
}

func newTransition(from Table, state cdc.State, moved cdc.Progress, assumptions []cdc.Assumption) transition {
	t := transition{from: from, to: from, moved: cdc.Progress{}, assumptions: assumptions}
	maps.Copy(t.moved, moved)
	t.to.State, t.to.Progress, t.to.present = state, maps.Clone(from.Progress), state.Key != nil
	maps.Copy(t.to.Progress, moved)
	t.to.Stamp.Commits++
	t.to.Stamp.Epoch = len(state.Epochs)
	if text := jsonText(state); text != jsonText(from.State) {
		t.state, t.to.version = text, rand.Text()
	}
	return t
}

// assumptionsHold checks each cdc.Assumption in $4 against the stored point, in cdc.Point's text form.
const assumptionsHold = `list_bool_and(list_transform(
	list_transform(from_json($4, '[{"key":"VARCHAR","seen":"VARCHAR","ahead":"VARCHAR"}]'),
		lambda a: {seen: a.seen, ahead: a.ahead, stored: json_extract_string(progress, a.key)}),
	lambda p: p.stored IS NOT DISTINCT FROM p.seen OR coalesce(
		p.stored[1:16] < p.ahead[1:16] AND p.stored[18:33] <= p.ahead[18:33] AND p.stored[35:] <= p.ahead[35:], false)))`

// commit runs body, if any, in a transaction that no other writer of the table overlaps,
// provided that the table's record is still what the transition was worked out from.
func (s *session) commit(ctx context.Context, t *transition, body func() error) error {
	id, planned := tableID(t.from.Name), *t
	err := s.transact(ctx, func() error {
		if err := s.fence(ctx, *t); err != nil || body == nil {
			return err
		}
		return body()
	})
	if err != nil {
		*t = planned // the body may have restated it
	}
	switch {
	case err == nil:
		s.owner.cache[id] = t.to
	case classify(err) == outdated:
		delete(s.owner.cache, id)
	}
	return err
}

// fence updates the table's record, which conflicts with any other writer that does.
// Without it, two writers could both insert a new key. It must stay a plain UPDATE that always
// changes a scalar column: with RETURNING, or a value left as it was, DuckDB sees no conflict.
func (s *session) fence(ctx context.Context, t transition) error {
	set := "fence = fence + 1"
	args := []any{tableID(t.from.Name), t.from.version, t.from.Stamp.Commits}
	// A lower count means a restored warehouse. Only Kafka's writers, whose assumptions cover
	// each other, may go on from a higher one.
	where := "id = $1 AND version = $2 AND fence = $3"
	if len(t.assumptions) > 0 && t.to.State.Source != cdc.Collection {
		where = "id = $1 AND version = $2 AND fence >= $3 AND " + assumptionsHold
		args = append(args, jsonText(t.assumptions))
	}
	if len(t.moved) > 0 {
		args = append(args, jsonText(t.moved), stagedTime(time.Now()), stagedTime(t.to.Progress.LastChange()))
		set += fmt.Sprintf(", progress = json_merge_patch(progress, $%d), synced_at = $%d::TIMESTAMPTZ, changed_at = greatest(changed_at, $%d::TIMESTAMPTZ)",
			len(args)-2, len(args)-1, len(args))
	}
	if t.verified {
		args = append(args, stagedTime(time.Now()))
		set += fmt.Sprintf(", verified_at = $%d::TIMESTAMPTZ", len(args))
	}
	if t.state != "" {
		set, args = set+", "+setState(len(args)), append(args, t.stateArguments()...)
	}
	changed, err := s.change(ctx, "UPDATE "+s.own("tables")+" SET "+set+" WHERE "+where, args...)
	switch {
	case err != nil || changed == 1:
		return err
	case changed == 0:
		return errOutdated
	default:
		return cdc.Stop("%s.tables has %d rows for %q; delete the copies", cdc.Prefix, changed, t.from.Name)
	}
}

// setState returns the assignments that take stateArguments, after a statement's earlier arguments.
func setState(earlier int) string {
	return fmt.Sprintf("version = $%d, state = $%d, health = $%d, reason = nullif($%d, '')", earlier+1, earlier+2, earlier+3, earlier+4)
}

func (t transition) stateArguments() []any {
	return []any{t.to.version, t.state, string(t.to.State.Health()), reasonOf(t.to.State)}
}

// restate stores what a transaction has learnt since its fence, if that changes the state.
func (s *session) restate(ctx context.Context, t *transition, state cdc.State) error {
	text := jsonText(state)
	if text == jsonText(t.to.State) {
		return nil
	}
	t.state, t.to.State, t.to.version = text, state, rand.Text()
	return s.exec(ctx, "UPDATE "+s.own("tables")+" SET "+setState(1)+" WHERE id = $1", append([]any{tableID(t.to.Name)}, t.stateArguments()...)...)
}

// amend changes a table's state, and runs body, if any, in the same fenced transaction.
func (w *Warehouse) amend(ctx context.Context, name cdc.TableName, edit func(*session, *Table) error, body func(*session, transition) error) (Table, error) {
	var amended Table
	err := w.do(ctx, func(s *session) error {
		stored, err := s.require(ctx, name)
		if err != nil {
			return err
		}
		draft := stored
		draft.State = stored.State.Clone()
		if err := edit(s, &draft); err != nil {
			return err
		}
		t := newTransition(stored, draft.State, nil, nil)
		amended = t.to
		return s.commit(ctx, &t, func() error {
			if body == nil {
				return nil
			}
			return body(s, t)
		})
	})
	return amended, err
}

// require reads the record of a table that must exist.
func (s *session) require(ctx context.Context, name cdc.TableName) (Table, error) {
	t, found, err := s.loadOne(ctx, name)
	if err == nil && (!found || t.dropped()) {
		err = cdc.Stop("Pintail keeps no table %q; `pintail status` lists those it does", name)
	}
	return t, err
}
