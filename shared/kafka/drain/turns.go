package drain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/kafka/load"
	"pintail/shared/warehouse"
)

// served returns when each topic was last loaded, or found to be idle. That is zero for a new one.
func (s survey) served() map[string]time.Time {
	served := map[string]time.Time{}
	for id := range s.Logs {
		served[id.Topic] = cdc.Latest(served[id.Topic], s.commits[id].Checked)
	}
	return served
}

// orderFetch orders a fetch request, which a broker fills from the front. The topic that has waited
// longest comes first, and within a topic the partition that is furthest behind in time.
func (cs *claims) orderFetch(_ map[string]map[int32]int64, topics []string, partitions byTopic) ([]string, byTopic) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	slices.SortFunc(topics, func(a, b string) int { return cmp.Or(cs.fetched[a].Compare(cs.fetched[b]), cmp.Compare(a, b)) })
	for topic, numbers := range partitions {
		reached := func(number int32) (at time.Time) {
			if c := cs.owned.of(topic, number); c != nil {
				at = c.reached
			}
			return at
		}
		slices.SortStableFunc(numbers, func(a, b int32) int { return reached(a).Compare(reached(b)) })
	}
	return topics, partitions
}

// orderCommits puts the topic that has waited longest first, and those that are only to be checked last.
// It notes in served that they have had their turn.
func orderCommits(queue []load.Backlog, served map[string]time.Time) {
	slices.SortFunc(queue, func(a, b load.Backlog) int {
		return cmp.Or(min(len(b.Records), 1)-min(len(a.Records), 1), served[a.Topic].Compare(served[b.Topic]),
			cmp.Compare(a.Topic, b.Topic))
	})
	for _, b := range queue {
		served[b.Topic] = time.Now()
	}
}

// firstGuess is the time allowed for a table until one has been timed: a few statements to a distant warehouse.
const firstGuess = 250 * time.Millisecond

// pace sizes a run's transactions so that they end before its deadline. One that is cut off loses all its work.
type pace struct {
	perTable time.Duration // zero until a transaction has ended
}

// tables returns how many tables the next transaction may have, which is what should take half the time left.
// A run's first has at least one, so that a deadline which is too short for any is an error.
func (p pace) tables(left time.Duration) int {
	if p.perTable == 0 {
		return min(max(int(left/2/firstGuess), 1), warehouse.TablesPerRun)
	}
	return min(max(int(left/2/p.perTable), 0), warehouse.TablesPerRun)
}

// allows reports whether so many tables should take no more than half the time left.
func (p pace) allows(tables int, left time.Duration) bool {
	return p.perTable*time.Duration(tables) <= left/2
}

// note takes the time of a transaction. A slow one raises the estimate at once. A fast one
// at most halves it, since the next tables may be new or large.
func (p *pace) note(tables int, took time.Duration) {
	p.perTable = max(took/time.Duration(tables), cmp.Or(p.perTable, firstGuess)/2, time.Microsecond)
}

// beforeDeadline returns a context that ends early by a share of the time that ctx has left, and by no more than most.
func beforeDeadline(ctx context.Context, share int, most time.Duration) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(time.Until(deadline)/time.Duration(share), most)))
}
