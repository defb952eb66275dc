package source

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"pintail/shared/cdc/value"
	"pintail/shared/table/order"
)

// dialect is what differs between relational databases.
type dialect interface {
	// setup is the statement that makes a transaction print values as columns expect, and bounds each query unless by 0.
	setup(limit time.Duration) string
	quote(name string) string
	catalog(ctx context.Context, tx *sql.Tx, schema, table string) (Catalog, error)
	survey(ctx context.Context, tx *sql.Tx) (Survey, error)
	reached(ctx context.Context, tx *sql.Tx) (order.Reached, error)
	// place is SQL for a value's text in a bookmark, with $ for the value.
	// operand reads that text back, adding to a query's arguments.
	place(c Column) string
	operand(c Column, text string, args []any) (string, []any)
	// among returns the condition that the key is one of keys, with its arguments.
	among(key []Column, keys [][]value.Value) (string, []any)
	// hash is as checksum.Layout.SQL takes it. spellings are those to try for a column that the copy has in some type.
	hash() string
	spellings(c Column, stored value.Type) []string
	// refusedValue reports whether an error means that an argument is no value of its column.
	refusedValue(err error) bool
}

// visitError is a failure of the caller's, and no fault of the source.
type visitError struct{ error }

// readError keeps only the text of a driver's error, since its chain may hold the password.
type readError struct {
	error
	// refused says that the server answered with an error, and refusedValue that it was about an argument.
	refused, refusedValue bool
}

// A query that nobody asked for is bounded by one of these. A whole scan is only for a table that cannot be read in pages.
const briefQuery, wholeScan = time.Minute, 10 * time.Minute

// read runs body in a read-only transaction. It returns a readError, or what a visitError holds.
func (db *DB) read(ctx context.Context, what string, limit time.Duration, body func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelReadCommitted})
	if err == nil {
		defer func() { _ = tx.Rollback() }() // there is nothing to keep
		_, err = tx.ExecContext(ctx, db.dialect.setup(limit))
	}
	if err == nil {
		err = body(tx)
	}
	if own, ok := errors.AsType[visitError](err); ok || err == nil {
		return own.error
	}
	const advice = "check the URL's host, user and password, and that the user may SELECT from it"
	_, byPostgres := errors.AsType[*pgconn.PgError](err)
	_, byMySQL := errors.AsType[*mysql.MySQLError](err)
	shown := fmt.Errorf("reading %s from the source; %s: %s", what, advice, db.Redact(err))
	return readError{shown, byPostgres || byMySQL, db.dialect.refusedValue(err)}
}

// eachRow calls scan for each row of a query.
func eachRow(ctx context.Context, tx *sql.Tx, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	return cmp.Or(err, rows.Err(), rows.Close())
}
