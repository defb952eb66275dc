// Package warehouse keeps tables in DuckDB or MotherDuck. It holds all of Pintail's SQL, and knows no source.
package warehouse

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"pintail/shared/cdc"
)

// Options say where a warehouse is and how to use it. Only Target is required.
type Options struct {
	// Target is a DuckDB file, or md:NAME.
	Target string
	// Token returns the MotherDuck token. refresh is set after the last one was refused.
	Token func(ctx context.Context, refresh bool) (string, error)
	// Staging defaults to StageParquet for MotherDuck and StageTemp for a file.
	Staging Staging
	// WorkDir, if set, holds DuckDB's home, extension and temporary folders.
	WorkDir     string
	MemoryLimit int64 // bytes
	Threads     int
	// Timeout bounds each statement, besides the context. The default is 15 minutes.
	Timeout time.Duration
	// Intercept, if set, is called in place of every statement sent to the warehouse, and sends it
	// by calling run. An error of its own counts as a broken connection.
	Intercept func(statement string, run func() error) error
}

// IsMotherDuck reports whether a target names a MotherDuck database.
func IsMotherDuck(target string) bool { return strings.HasPrefix(target, "md:") }

// Warehouse is one connection, opened on first use and again after it breaks.
// It is safe for concurrent use, and runs one operation at a time.
type Warehouse struct {
	options Options
	turn    chan struct{} // held by the running operation

	session      *session
	refreshToken bool
	fileLimit    int64 // 0 for none
	// cache holds what this writer last knew of each table, by id. The fence checks it.
	cache map[string]Table
	// statements and conflicts count since the running operation began.
	statements, conflicts int
	sent                  atomic.Int64
}

// New returns a warehouse, without connecting to it.
func New(options Options) *Warehouse {
	if options.Timeout == 0 {
		options.Timeout = 15 * time.Minute
	}
	if options.Staging == "" {
		options.Staging = StageTemp
		if IsMotherDuck(options.Target) {
			options.Staging = StageParquet
		}
	}
	return &Warehouse{options: options, fileLimit: options.fileLimit(), turn: make(chan struct{}, 1), cache: map[string]Table{}}
}

// Init connects, and creates Pintail's own schema if it is missing.
func (w *Warehouse) Init(ctx context.Context) error {
	return w.do(ctx, func(*session) error { return nil })
}

// Sent returns how many statements have been sent to the warehouse.
func (w *Warehouse) Sent() int64 { return w.sent.Load() }

// Close ends the connection. A later operation opens another.
func (w *Warehouse) Close() error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	return w.disconnect()
}

func (w *Warehouse) disconnect() error {
	s := w.session
	if w.session = nil; s == nil {
		return nil
	}
	return s.close()
}

// reconnects is how often one operation reopens a broken connection. A longer outage is
// for the caller to wait out, which on Lambda costs nothing.
const reconnects = 3

// do runs attempt, with Pintail's schema in place, until it succeeds or fails for good.
// attempt must be safe to repeat, even after a commit whose reply was lost.
func (w *Warehouse) do(ctx context.Context, attempt func(*session) error) error {
	return w.retry(ctx, func(s *session) error {
		if err := s.prepare(ctx); err != nil {
			return err
		}
		return attempt(s)
	})
}

func (w *Warehouse) retry(ctx context.Context, attempt func(*session) error) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return fmt.Errorf("waiting for the warehouse: %w", ctx.Err())
	}
	w.statements, w.conflicts = 0, 0
	for failures := map[failure]int{}; ; {
		err := w.connect(ctx)
		if err == nil {
			err = attempt(w.session)
		}
		if mentions(err, outOfMemory...) && w.raiseFileLimit() {
			continue
		}
		kind := classify(err)
		failures[kind]++
		var pause time.Duration
		switch kind {
		case succeeded, final:
			return err
		case outdated:
		case conflict:
			w.conflicts++
			pause = w.conflictPause()
		case missing:
			if failures[missing] > 2 {
				return cdc.Stop("%w. If one of Pintail's tables was changed by hand, undo that, or drop the table and load it again", err)
			}
			clear(w.cache)
			w.session.prepared = false
		case refused:
			_ = w.disconnect()
			if w.refreshToken = true; failures[refused] > 1 {
				return cdc.Stop("MotherDuck refused the token; replace it with a current read/write token: %w", err)
			}
		case broken:
			_ = w.disconnect()
			if failures[broken] > reconnects {
				return err
			}
			pause = time.Duration(failures[broken]-1) * 100 * time.Millisecond
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// conflictPause is random, and about as long as the holder's transaction takes. It shrinks as
// a writer keeps losing, so that the longest waiter is the likeliest to go next.
func (w *Warehouse) conflictPause() time.Duration {
	hold := 50 * time.Millisecond
	if w.session != nil && w.session.lastHold > 0 {
		hold = w.session.lastHold
	}
	return time.Millisecond + rand.N(4*hold/time.Duration(min(w.conflicts, 8))+1)
}
