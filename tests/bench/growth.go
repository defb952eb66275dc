package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"pintail/tests/kit/messages"
)

// timeOne returns the seconds that a cold loader takes to load one message onto a snapshot of so many rows, and to close.
// It fails unless a query then gives what is wanted.
func (b *bench) timeOne(
	ctx context.Context, loader string, rows int, m messages.Message, query string, want int,
) (float64, error) {
	file := filepath.Join(b.folder, "growth.duckdb")
	if err := seed(ctx, loader, file, rows, plainJSON); err != nil {
		return 0, err
	}
	p, err := start(loader, file, nil, b.self, "-cpuprofile", b.profile, "-serve", loader)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(p.loadEvent(messages.Event(messages.Records(topic, int64(rows), m))), p.close()); err != nil {
		return 0, err
	}
	fmt.Printf("  %8d: %.2f s, %.0f MB at most\n", want, p.batchSeconds(), p.peak)
	if got, err := runSQL(ctx, file, query); err != nil || got != fmt.Sprint(want) {
		return 0, errors.Join(err, fmt.Errorf("%s gives %s; want %d", query, got, want))
	}
	return p.batchSeconds(), nil
}

// later returns a change that follows the snapshot.
func later(op string, row messages.Object) messages.Message {
	return messages.Postgres(op, snapshotLSN+1000, row).WithSource("ts_ms", epoch.UnixMilli()+1)
}

func (b *bench) truncate(ctx context.Context) (err error) {
	var seconds [2]float64
	for i, rows := range []int{b.rows / 10, b.rows} {
		const closed = "SELECT count(_skippr_valid_to) FROM " + table + "_history"
		if seconds[i], err = b.timeOne(ctx, historyLoader, rows, later("t", nil), closed, rows); err != nil {
			return err
		}
	}
	judge("time of a truncate with history, with 10x rows", seconds[1]/seconds[0], "<=", 11)
	return nil
}

func (b *bench) columns(ctx context.Context) (err error) {
	var seconds [2]float64
	for i, count := range []int{100, 1000} {
		row := messages.Row("id", 1)
		for _, f := range rowFields[1:] {
			row = append(row, messages.Member{Name: f.name})
		}
		for n := range count {
			row = append(row, messages.Member{Name: fmt.Sprint("c", n), Value: n})
		}
		const added = "SELECT count(*) FROM duckdb_columns() WHERE table_name = 'orders' AND column_name SIMILAR TO 'c[0-9]+'"
		if seconds[i], err = b.timeOne(ctx, pintailLoader, 1, later("c", row), added, count); err != nil {
			return err
		}
	}
	judge("time to add 10x columns", seconds[1]/seconds[0], "<=", 12)
	return nil
}
