// Package duck owns the connection to DuckDB or MotherDuck: opening it and opening it again, its deadlines, its errors,
// its memory, the staging of rows, and the file. It runs the attempts that package retry decides on, and knows none of
// Pintail's tables.
package duck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/cdc/fault"
	"pintail/shared/pause"
	"pintail/shared/warehouse/retry"
)

// DB is one connection, opened on first use and again after it breaks.
// It is safe for concurrent use, and runs one operation at a time.
type DB struct {
	options Options
	forget  func()
	turn    chan struct{} // held by the running operation

	open         *connection
	opened       int
	refreshToken bool
	memory       memory
	sent         atomic.Int64
	lending      atomic.Bool
}

// New returns a database, without connecting to it. forget is called, in an operation's turn, when a table turns out not to
// be as its user remembers it.
func New(options Options, forget func()) *DB {
	options.Patience, options.Home = cmp.Or(options.Patience, 2*time.Minute), cmp.Or(options.Home, cdc.Prefix)
	if IsMotherDuck(options.Target) {
		options.PromptTimeout = cmp.Or(options.PromptTimeout, 20*time.Second)
	}
	options.Staging = cmp.Or(options.Staging, StageParquet)
	if options.Intercept == nil {
		options.Intercept = func(_ string, run func() error) error { return run() }
	}
	return &DB{options: options, forget: forget, turn: make(chan struct{}, 1), memory: newMemory(options)}
}

// Options returns the options, with their defaults.
func (d *DB) Options() Options { return d.options }

// Target returns Options.Target.
func (d *DB) Target() string { return d.options.Target }

// Staging returns how batches reach the database.
func (d *DB) Staging() Staging { return d.options.Staging }

// Sent returns how many statements have been sent.
func (d *DB) Sent() int64 { return d.sent.Load() }

// Close ends the connection. A later operation opens another.
func (d *DB) Close() error {
	d.turn <- struct{}{}
	defer d.endTurn()
	return d.disconnect()
}

func (d *DB) takeTurn(ctx context.Context) bool {
	select {
	case d.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (d *DB) endTurn() { <-d.turn }

func (d *DB) disconnect() error {
	open := d.open
	if open == nil {
		return nil
	}
	d.open = nil
	return open.close()
}

// Operation is what the attempts of one call to Try share.
type Operation struct {
	// Divisible may be set by an attempt that is better tried in parts than given more memory.
	Divisible             bool
	Statements, Conflicts int

	past retry.History
	// first is the earliest failure that says anything. Later ones are often only its echoes.
	first error
	// contended is when the first attempt was lost to another writer.
	contended time.Time
}

// Try runs attempt until it succeeds or fails for good. It must be safe to repeat, even after a commit whose reply was lost.
func (d *DB) Try(ctx context.Context, attempt func(Conn) error) error {
	if !d.takeTurn(ctx) {
		return fmt.Errorf("waiting for the warehouse: %w", ctx.Err())
	}
	defer d.endTurn()
	defer d.unstage(ctx)
	op := &Operation{past: retry.History{Patience: d.options.Patience}}
	for {
		err := d.connect(ctx)
		if err == nil {
			err = attempt(Conn{connection: d.open, Operation: op, ctx: ctx})
		}
		step := d.recover(op, err)
		if step.Action == retry.End {
			return op.giveUp(err)
		}
		if !pause.For(ctx, step.Pause+rand.N(step.Jitter+1)) {
			return errors.Join(op.explain(err), ctx.Err())
		}
	}
}

// recover adds an attempt's end to the history, and makes ready for what comes next.
func (d *DB) recover(op *Operation, err error) retry.Step {
	failure := Classify(err)
	op.past.Failures[failure]++
	op.past.Hold = 0
	if d.open != nil && d.open.spoiled != nil {
		_ = d.disconnect()
	} else if d.open != nil {
		op.past.Hold = d.open.lastHold
	}
	switch failure {
	case retry.Conflict:
		op.Conflicts++
		op.first = cmp.Or(op.first, err)
		fallthrough
	case retry.Outdated:
		op.contended = cmp.Or(op.contended, time.Now())
		op.past.Waited = time.Since(op.contended)
	case retry.Broken:
		op.first = cmp.Or(op.first, err)
	case retry.Refused:
		d.refreshToken = true
	case retry.Exhausted:
		op.past.CanGrow, op.past.Divisible = d.memory.ranOut(err, op.Divisible)
	}
	step := retry.Next(op.past, failure)
	switch step.Action {
	case retry.Grow:
		d.memory.grow()
	case retry.Forget:
		d.forget()
	}
	if step.Disconnect {
		_ = d.disconnect()
	}
	return step
}

// giveUp gives an operation's last error its remedy.
func (op *Operation) giveUp(err error) error {
	switch Classify(err) {
	case retry.Exhausted:
		return fmt.Errorf("%w; give Pintail more memory", err)
	case retry.DiskFull:
		return fmt.Errorf("%w; free some space, or raise the limit on a file's size, and run it again", err)
	case retry.Outdated, retry.Conflict:
		return fmt.Errorf("another writer has held the table for %s; if none is running, one that crashed has left its lock, "+
			"and a later run will get through: %w", op.past.Patience, op.explain(err))
	case retry.Missing:
		return ChangedByHand(err)
	case retry.Refused:
		return General(fault.LoginRefused.Stop("MotherDuck refused the token; replace it with a current read/write token: %w", err))
	case retry.Broken:
		if WriteRefusal(err) != nil {
			err = fmt.Errorf("%w; `pintail doctor` checks the rights to the database", err)
		}
		return op.explain(err)
	}
	return err
}

// explain returns the first cause, and then the last failure if that is another.
func (op *Operation) explain(last error) error {
	if op.first == nil || op.first.Error() == last.Error() {
		return last
	}
	return fmt.Errorf("%w; then, on trying again: %w", op.first, last)
}
