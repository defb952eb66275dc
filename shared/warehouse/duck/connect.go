package duck

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	"github.com/gofrs/flock"

	"pintail/shared/cdc/fault"
	"pintail/shared/warehouse/retry"
	"pintail/shared/warehouse/sqlgen"
)

// instance is one pinned connection to a DuckDB instance.
type instance struct {
	pool *sql.DB
	conn *sql.Conn
}

func openInstance(ctx context.Context, dsn string) (instance, error) {
	connector, err := duckdb.NewConnector(dsn, nil)
	if err != nil {
		return instance{}, err
	}
	pool := sql.OpenDB(connector)
	conn, err := pool.Conn(ctx)
	if err != nil {
		return instance{}, errors.Join(err, pool.Close())
	}
	return instance{pool, conn}, nil
}

// openRecovered is openInstance for a file that a crash may have left with a log. DuckDB replays that before it has any
// functions, and so fails at an ALTER that calls one. An instance that is already up can replay it.
func openRecovered(ctx context.Context, dsn string) (instance, error) {
	opened, err := openInstance(ctx, dsn)
	if !mentions(err, replayFailed) {
		return opened, err
	}
	file, settings, _ := strings.Cut(dsn, "?")
	helper, err := openInstance(ctx, "?"+settings)
	if err == nil {
		err = helper.exec(ctx, "SET TimeZone = 'UTC'; ATTACH "+sqlgen.Literal(file)+" AS crashed; CHECKPOINT crashed")
	}
	if err = errors.Join(err, helper.close()); err != nil {
		return instance{}, err
	}
	return openInstance(ctx, dsn)
}

func (i instance) exec(ctx context.Context, statements string) error {
	_, err := i.conn.ExecContext(ctx, statements)
	return err
}

func (i instance) close() error {
	if i.pool == nil {
		return nil
	}
	return errors.Join(i.conn.Close(), i.pool.Close())
}

// connection is an open connection, with what belongs to it.
type connection struct {
	sqlgen.Catalog
	// Number tells it from the database's earlier connections, counting from 1. What was staged on those is gone.
	Number int

	instance
	db    *DB
	token string
	// request is the lock that has another process lend the file.
	request *flock.Flock
	// lastHold is how long the last transaction that committed was open.
	lastHold time.Duration
	// hung, if set, closes when a call that ignored its deadline returns.
	hung <-chan struct{}
	// spoiled, if set, is why no further statement may be sent: a transaction may still be open.
	spoiled error
	// schemas, unless nil, are those that the open transaction has made sure of, and failed is its first error.
	schemas map[string]bool
	failed  error
	staging
}

func (c *connection) close() (err error) {
	release := func() error { // the request goes last, so that the lender finds the file free
		return redacted(errors.Join(os.RemoveAll(c.folder), c.instance.close(), c.request.Unlock()), c.token)
	}
	if c.hung == nil {
		<-onThread(func() { err = release() }) // closing a file checkpoints it
		return err
	}
	go func() {
		<-c.hung
		_ = release()
	}()
	return nil
}

// connectionTimeout bounds the opening of a MotherDuck connection, which nothing can interrupt.
// The driver would pass it from the connection string as an option of DuckDB's, which has none by that name.
const connectionTimeout = "MOTHERDUCK_CONNECTION_TIMEOUT"

func (d *DB) connect(ctx context.Context) error {
	if d.open != nil {
		return nil
	}
	o := d.options
	if o.Staging != StageTemp && o.Staging != StageParquet {
		return fault.BadSetting.Stop("staging is %q; use %q or %q", o.Staging, StageTemp, StageParquet)
	}
	d.opened++
	next := &connection{Number: d.opened, db: d, request: flock.New(o.lendFile(), flock.SetFlag(os.O_RDONLY))}
	next.Home, next.staged = o.Home, map[string]string{}
	if IsMotherDuck(o.Target) && o.Token != nil {
		token, err := o.Token(ctx, d.refreshToken)
		if err != nil {
			return fmt.Errorf("reading the MotherDuck token: %w", err)
		}
		next.token, d.refreshToken = strings.TrimSpace(token), false
	}
	if IsMotherDuck(o.Target) && os.Getenv(connectionTimeout) == "" {
		seconds := max(int(2*o.PromptTimeout.Seconds()), 1)
		_ = os.Setenv(connectionTimeout, fmt.Sprint(seconds, " seconds")) // fails only for a malformed name
	}
	dsn, err := o.dsn(next.token)
	if err != nil {
		return err
	}
	// A first connection downloads MotherDuck's extension, so it gets longer than a prompt statement.
	opening, cancel := context.WithTimeout(ctx, cmp.Or(3*o.PromptTimeout, statementTimeout))
	defer cancel()
	err = Conn{connection: next, ctx: opening}.bounded(func(ctx context.Context) error {
		if err := next.openInTurn(ctx, dsn); err != nil {
			return err
		}
		// Timestamps are read back as text, which must not depend on the host.
		return next.conn.QueryRowContext(ctx, "SET TimeZone = 'UTC'; SELECT current_database()").Scan(&next.Database)
	})
	if err == nil {
		err = Conn{connection: next, ctx: ctx}.tuneFile()
	}
	if err != nil {
		_ = next.close()
		return o.explainOpen(err)
	}
	if !IsMotherDuck(o.Target) {
		removeStagedByOthers(o.Target)
	}
	d.open = next
	return nil
}

func (o Options) explainOpen(err error) error {
	switch failure := Classify(err); {
	case mentions(err, fileLocked):
		return General(fault.FileInUse.Stop(
			"%q is open in another process, and a DuckDB file takes one at a time; close it there first", o.Target))
	case mentions(err, noDatabase):
		return General(fault.WarehouseUnusable.Stop(
			"MotherDuck has no database %q; create it with CREATE DATABASE", strings.TrimPrefix(o.Target, "md:")))
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return err
	case failure == retry.Exhausted, failure == retry.DiskFull:
		return err
	case mentions(err, stillClosing):
		return Failed(retry.Broken, err.Error())
	case !IsMotherDuck(o.Target):
		return General(fault.WarehouseUnusable.Stop(
			"cannot open %q; give a DuckDB file, or a new name in a folder that exists: %w", o.Target, err))
	case failure == retry.Missing: // which here is not about a table
		return Failed(retry.Broken, strings.Replace(err.Error(), ": ", ": connecting to MotherDuck: ", 1))
	}
	return err
}
