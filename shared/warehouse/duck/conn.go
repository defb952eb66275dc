package duck

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// Conn is the connection as one attempt has it, under its operation's context. It is not to be kept beyond the operation.
type Conn struct {
	*connection
	*Operation
	ctx    context.Context
	prompt bool
}

// Promptly returns a Conn for statements that do no real work, and so get Options.PromptTimeout.
func (c Conn) Promptly() Conn {
	c.prompt = true
	return c
}

// Expired reports whether the operation's context has ended.
func (c Conn) Expired() bool { return c.ctx.Err() != nil }

const (
	// statementTimeout bounds each statement. On MotherDuck, where one can hang, it also gets only half of the time
	// that its context has left, so that there is time to connect and try again.
	statementTimeout = 15 * time.Minute
	// interruptGrace is how long a call may outlive its deadline before it is abandoned.
	interruptGrace = time.Second
)

func (c Conn) timeout() time.Duration {
	prompt := c.db.options.PromptTimeout
	deadline, limited := c.ctx.Deadline()
	switch {
	case prompt > 0 && c.prompt:
		return prompt
	case prompt > 0 && limited:
		return min(statementTimeout, max(time.Until(deadline)/2, 3*prompt))
	}
	return statementTimeout
}

// bounded runs a call under a deadline that holds even if the driver cannot interrupt it.
func (c Conn) bounded(call func(context.Context) error) error {
	if err := cmp.Or(c.spoiled, c.failed); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, c.timeout())
	defer cancel()
	var err error
	done := onThread(func() { err = call(ctx) })
	select {
	case <-done:
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(interruptGrace):
			c.hung, c.spoiled = done, redacted(fmt.Errorf("no answer: %w", ctx.Err()), "")
			return c.spoiled
		}
	}
	return c.fail(redacted(err, c.token))
}

// fail returns err, which ends any open transaction unless it is nil.
func (c Conn) fail(err error) error {
	if c.schemas != nil {
		c.failed = cmp.Or(c.failed, err)
	}
	return err
}

// execLocally runs statements that concern only this machine, and so are not counted.
func (c Conn) execLocally(statements string) error {
	return c.bounded(func(ctx context.Context) error { return c.exec(ctx, statements) })
}

// send runs one statement on the warehouse, and counts it.
func (c Conn) send(statement string, run func(context.Context) error) error {
	if c.spoiled == nil && c.failed == nil {
		c.Statements++
		c.db.sent.Add(1)
	}
	return c.bounded(func(ctx context.Context) error {
		return c.db.options.Intercept(statement, func() error { return run(ctx) })
	})
}

// Change runs a statement and returns how many rows it changed.
func (c Conn) Change(statement string, args ...any) (int64, error) {
	var changed int64
	err := c.send(statement, func(ctx context.Context) error {
		statement, args := c.withFileArguments(statement, args)
		result, err := c.conn.ExecContext(ctx, statement, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	if err != nil {
		return 0, err // an abandoned call may yet set changed
	}
	return changed, nil
}

// MustChange returns ErrOutdated if a statement changes fewer rows than it should.
func (c Conn) MustChange(rows int, statement string, args ...any) error {
	changed, err := c.Change(statement, args...)
	if err == nil && changed < int64(rows) {
		return c.fail(ErrOutdated)
	}
	return err
}

// Exec runs a statement.
func (c Conn) Exec(statement string, args ...any) error {
	_, err := c.Change(statement, args...)
	return err
}

// ExecAll runs statements in order, until one fails.
func (c Conn) ExecAll(statements ...string) (err error) {
	for i := 0; i < len(statements) && err == nil; i++ {
		err = c.Exec(statements[i])
	}
	return err
}

// Transact commits what body does, or none of it. DuckDB answers COMMIT with success even in a transaction that has
// failed, so once a statement fails, no other is sent: each returns the same error. Steps can therefore be joined by cmp.Or.
func (c Conn) Transact(body func() error) error {
	start := time.Now()
	if err := c.Promptly().Exec("BEGIN"); err != nil {
		return err
	}
	c.schemas = map[string]bool{}
	err := body()
	err, c.schemas, c.failed = cmp.Or(err, c.failed), nil, nil
	if err != nil {
		c.rollBack()
	} else if err = c.Exec("COMMIT"); err == nil {
		c.lastHold = time.Since(start)
	}
	return err
}

// rollBack frees the table for other writers, so it outlives the caller's deadline. If it fails, closing the connection
// does the same.
func (c Conn) rollBack() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), 2*time.Second)
	defer cancel()
	c.ctx = ctx
	if err := c.Exec("ROLLBACK"); err != nil && c.spoiled == nil {
		c.spoiled = redacted(fmt.Errorf("rolling back: %s", err.Error()), "")
	}
}

// Rehearse returns what body does in a transaction, and rolls that back in any case. One that is open cannot commit afterwards.
func (c Conn) Rehearse(body func() error) error {
	undone := func() error { return c.fail(cmp.Or(body(), ErrEnough)) }
	if c.schemas != nil {
		return unlessEnough(undone())
	}
	return unlessEnough(c.Transact(undone))
}

// CreateIn runs a statement that creates something in a schema, after making sure of the schema once in each transaction.
func (c Conn) CreateIn(schema, statement string) error {
	if c.schemas[schema] {
		return c.Exec(statement)
	}
	c.schemas[schema] = true
	return c.ExecAll("CREATE SCHEMA IF NOT EXISTS "+c.SchemaPath(schema), statement)
}
