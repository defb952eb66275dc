package duck

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"pintail/shared/cdc/value"
	"pintail/shared/table/schema"
)

// Query is a statement that returns rows. It is sent when they are asked for.
type Query struct {
	conn Conn
	text string
	args []any
}

// Query returns a query, without sending it.
func (c Conn) Query(statement string, args ...any) Query {
	return Query{c, statement, args}
}

// ErrEnough ends a query early, with no error.
var ErrEnough = errors.New("no more rows are needed")

func unlessEnough(err error) error {
	if errors.Is(err, ErrEnough) {
		return nil
	}
	return err
}

// Each scans every row into targets, and then calls each.
func (q Query) Each(each func() error, targets ...any) error {
	scan := func(rows *sql.Rows) (err error) {
		for err == nil && rows.Next() {
			if err = rows.Scan(targets...); err == nil {
				err = each()
			}
		}
		return err
	}
	return q.conn.inOneSnapshot(func() error { return q.read(scan) })
}

// inOneSnapshot has a local file plan and run a query in one transaction. The driver would use two, and DuckDB trusts the
// statistics that it planned by: rows that another connection committed in between would be left out, or garbled.
func (c Conn) inOneSnapshot(query func() error) error {
	if c.schemas != nil || IsMotherDuck(c.db.options.Target) {
		return query()
	}
	c.ctx = context.WithoutCancel(c.ctx) // or the transaction could be left open
	if err := c.execLocally("BEGIN"); err != nil {
		return err
	}
	err := query()
	return cmp.Or(err, c.execLocally("COMMIT"))
}

func (q Query) read(all func(*sql.Rows) error) error {
	var rejected error // by all, and so no fault of the connection
	err := q.conn.send(q.text, func(ctx context.Context) error {
		rows, err := q.conn.conn.QueryContext(ctx, q.text, q.args...)
		if err != nil {
			return err
		}
		rejected = all(rows)
		return errors.Join(rows.Err(), rows.Close())
	})
	if err != nil {
		return err
	}
	return q.conn.fail(unlessEnough(rejected))
}

// Scan scans the only row into targets. If there is none, they stay as they are.
func (q Query) Scan(targets ...any) error { return q.Each(func() error { return nil }, targets...) }

// Values is Each for rows that go on with sqlgen.Texts of some columns. The values are reused for the next row.
func (q Query) Values(columns []schema.Column, each func([]value.Value) error, targets ...any) error {
	texts, values := make([]sql.NullString, len(columns)), make([]value.Value, len(columns))
	for i := range texts {
		targets = append(targets, &texts[i])
	}
	return q.Each(func() error {
		for i, column := range columns {
			values[i] = value.Value{Type: column.Type}
			if texts[i].Valid {
				values[i] = column.Type.Of(texts[i].String)
			}
		}
		return each(values)
	}, targets...)
}

// List returns a query's only column.
func List[T any](q Query) (all []T, err error) {
	var one T
	err = q.Each(func() error {
		all = append(all, one)
		return nil
	}, &one)
	return all, err
}

// One returns a query's only value.
func One[T any](q Query) (one T, err error) {
	err = q.Scan(&one)
	return one, err
}

// OrZero returns a target that takes a null for the zero value.
func OrZero[T any](into *T) sql.Scanner { return &orZero[T]{into: into} }

type orZero[T any] struct {
	sql.Null[T]
	into *T
}

func (o *orZero[T]) Scan(from any) error {
	err := o.Null.Scan(from)
	*o.into = o.V
	return err
}
