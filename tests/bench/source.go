package main

import (
	"context"
	"fmt"
)

// source measures what asking PostgreSQL costs it, and how long a repair takes.
func (*bench) source(ctx context.Context) error {
	all := []struct{ unit, measure string }{
		{"second-queries", "the source's statements in the run after the first"},
		{"idle-queries", "in an idle run"},
		{"steady-queries", "in a steady run"},
		{"rewritten-queries", "in a run after one small table's VACUUM FULL"},
		{"repair-queries", "in a repair of 1,000 rows among 1,000,000"},
		{"repair-seconds", "that repair's seconds"},
		{"repair-cpu", "its seconds of CPU, apart from the source's"},
	}
	var units []string
	for _, figure := range all {
		units = append(units, figure.unit)
	}
	m, err := goFigures(ctx, "^BenchmarkSource", units...)
	if err != nil {
		return err
	}
	for _, figure := range all {
		fmt.Printf("  %-52s %8.1f\n", figure.measure, m[figure.unit])
	}
	return nil
}
