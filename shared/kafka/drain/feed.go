package drain

import (
	"context"
	"slices"

	"pintail/shared/kafka/load"
)

// fed is work that is still to be decoded: its cut, or else some backlogs.
type fed struct {
	work
	backlogs []load.Backlog
}

// feed hands on what has been read, apart from what a gate holds back, and reports whether there is time for more.
// late says that the time for reading is over.
func (c *committer) feed(ctx context.Context, late bool) (more bool) {
	backlogs, held := c.claims.takeRead()
	backlogs = c.fillGates(ctx, backlogs)
	unread := c.claims.remaining().own > 0
	for _, from := range c.gates {
		for !c.outOfTime.Load() && c.isGoing(from) {
			cut := from.Release(late)
			if cut == nil {
				break
			}
			c.send(fed{work: work{held: held, from: from, cut: cut, more: unread}})
		}
	}
	if len(backlogs) > 0 {
		c.send(fed{work{held: held, more: unread}, backlogs})
	}
	return !c.outOfTime.Load()
}

// send waits until all before it is decoded, unless it is only a piece.
func (c *committer) send(next fed) {
	if next.cut != nil || !c.inPieces() {
		c.undecoded.Wait()
	}
	c.undecoded.Add(1)
	c.fed <- next
}

// decode queues all that is fed.
func (c *committer) decode(ctx context.Context) {
	defer close(c.queue)
	served := c.survey.served()
	for next := range c.fed {
		if next.cut != nil {
			next.Write = next.cut.Decode(ctx)
			c.queue <- next.work
		}
		backlogs := next.backlogs
		orderCommits(backlogs, served)
		for len(backlogs) > 0 && !c.outOfTime.Load() {
			w := next.work
			w.Parts, backlogs = c.Loader.Take(ctx, backlogs)
			w.more = w.more || len(backlogs) > 0
			c.queue <- w
			// A topic that was split is now last, and need not be decoded further if it has failed.
			if last := len(backlogs) - 1; last >= 0 && c.claims.hasFailed(backlogs[last].Topic) {
				backlogs = slices.Delete(backlogs, last, last+1)
			}
		}
		c.undecoded.Done()
	}
}
