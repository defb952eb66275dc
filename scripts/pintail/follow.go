package main

import (
	"sync"
	"time"

	"pintail/shared/cdc"
)

// gatherFindings is how long a follower holds a finding back, so that tables which share a cause share its remedy too.
const gatherFindings = 2 * time.Second

// follower notes what a drain does as it goes. Batches and errors come from different goroutines.
type follower struct {
	console *console

	mu     sync.Mutex
	done   summary
	untold summary
	timer  *time.Timer
	// stops are those that have been printed. A stopped topic is tried again every few minutes.
	stops map[string]bool
}

func newFollower(c *console) *follower { return &follower{console: c, stops: map[string]bool{}} }

// finish prints the summary of a drain that has ended with err.
func (f *follower) finish(asJSON bool, err error) error {
	f.tell()
	return printLoaded(f.console, f.done, asJSON, err)
}

func (f *follower) batch(r cdc.Result) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.add(r); r.Stamp != (cdc.Stamp{}) { // which heartbeats alone do not have
		f.console.note("%s: %d upserted, %d deleted, %d dead letters", r.Table, r.Upserted, r.Deleted, r.DeadLetters)
	}
}

func (f *follower) mending(r cdc.Result, text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(r)
	f.console.noteMending(r, text)
}

func (f *follower) add(r cdc.Result) {
	f.untold.add(r)
	if f.timer == nil && len(r.Raised) > 0 {
		f.timer = time.AfterFunc(gatherFindings, f.tell)
	}
	r.Raised = nil
	f.done.add(r)
}

// tell prints the findings that have arisen since it last did.
func (f *follower) tell() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil {
		f.timer.Stop()
	}
	tellFindings(f.console.note, f.untold.raised())
	f.untold, f.timer = summary{}, nil
}

func (f *follower) failure(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stops[err.Error()] {
		return
	}
	if cdc.IsStop(err) {
		f.stops[err.Error()] = true
	}
	f.console.note("warning: %s", err)
}
