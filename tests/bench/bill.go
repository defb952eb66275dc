package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"pintail/shared/kafka/drain"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
)

// kafkaBill counts the statements of scheduled drains. A cold one has a new loader and connection.
func (b *bench) kafkaBill(ctx context.Context) (err error) {
	f, err := newFleet(ctx, usualTables)
	if err != nil {
		return err
	}
	defer f.close()
	options := warehouse.Options{Target: filepath.Join(b.folder, "bill.duckdb"), Staging: duck.StageParquet}
	d := drain.Drainer{Loader: newLoader(options)}
	d.Brokers, d.Topics = f.ListenAddrs(), []string{fleetTopics}
	defer func() { err = errors.Join(err, d.Loader.Warehouse.Close()) }()
	if _, err := d.Drain(ctx); err != nil {
		return err
	}
	for _, run := range []struct {
		name          string
		cold, changed bool
		target        float64
	}{{"warm", false, true, 45}, {"cold", true, true, 45}, {"idle", true, false, 0}} {
		if run.cold {
			err = d.Loader.Warehouse.Close()
			d.Loader = newLoader(options)
		}
		if run.changed {
			err = errors.Join(err, f.advance(ctx))
		}
		before := d.Loader.Warehouse.Sent()
		if _, failed := d.Drain(ctx); failed != nil || err != nil {
			return errors.Join(err, failed)
		}
		judge(fmt.Sprintf("statements for %d topics, %s", usualTables, run.name), float64(d.Loader.Warehouse.Sent()-before), "<=",
			run.target)
	}
	return errors.Join(d.Loader.Warehouse.Close(), f.check(ctx, options.Target))
}

// mongoBill counts the statements of scheduled drains of collections.
func (*bench) mongoBill(ctx context.Context) error {
	m, err := goFigures(ctx, "^BenchmarkMongoBill$", "warm-statements", "cold-statements", "idle-statements")
	if err != nil {
		return err
	}
	for _, run := range []struct {
		name   string
		target float64
	}{{"warm", 50}, {"cold", 50}, {"idle", 0}} {
		judge(fmt.Sprintf("statements for %d collections, %s", usualTables, run.name), m[run.name+"-statements"], "<=", run.target)
	}
	return nil
}
