package main

import (
	"context"
	"fmt"
	"path/filepath"

	"pintail/shared/cdc"
	"pintail/tests/kit/messages"
)

func (b *bench) backfill(ctx context.Context) error {
	small, err := b.secondsPerRow(ctx, b.scaled(500_000))
	if err != nil {
		return err
	}
	large, err := b.secondsPerRow(ctx, b.scaled(5_000_000))
	if err != nil {
		return err
	}
	judge("time a row with 10x rows", large/small, "<=", 1.3)
	return nil
}

// secondsPerRow has the function drain a snapshot that is wholly in Kafka. Its keys are UUIDs in no order.
func (b *bench) secondsPerRow(ctx context.Context, rows int) (float64, error) {
	k, err := newBroker(topic)
	if err != nil {
		return 0, err
	}
	defer k.close()
	if err := k.send(ctx, each(rows, func(n int) cdc.Record {
		email := fmt.Sprintf("customer%d@example.com", n)
		row := messages.Row("id", uuidOf(n), "n", n, "status", statuses[n%len(statuses)], "email", email)
		return messages.Postgres("r", snapshotLSN, row).Record(topic, 0, 0)
	})); err != nil {
		return 0, err
	}
	file := filepath.Join(b.folder, fmt.Sprintf("backfill%d.duckdb", rows))
	used, err := b.drainAsFunction(ctx, k, file, "")
	if err != nil {
		return 0, err
	}
	fmt.Printf("  %8d rows: %.1f s, %.1f s of CPU, %.0f rows/s, %.0f MB at most\n",
		rows, used.Seconds, used.CPUSeconds, float64(rows)/used.Seconds, used.PeakMB)
	return used.Seconds / float64(rows), expectRows(ctx, file, table, rows, "replace(id::VARCHAR, '-', '') = md5(n::VARCHAR)")
}
