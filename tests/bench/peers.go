package main

import (
	"context"
	"fmt"
)

func (*bench) backlog(ctx context.Context) error {
	m, err := goFigures(ctx, "^BenchmarkBacklog$", "seconds", "peak-MB", "dlt-seconds")
	if err != nil {
		return err
	}
	fmt.Printf("  %d records: Pintail %.1f s and %.0f MB, dlt %.1f s\n", fullRows, m["seconds"], m["peak-MB"], m["dlt-seconds"])
	judge("times dlt", m["dlt-seconds"]/m["seconds"], ">=", 4)
	return nil
}

var sizes = []string{"small", "large"}

func bySize(units ...string) (all []string) {
	for _, size := range sizes {
		for _, unit := range units {
			all = append(all, size+"-"+unit)
		}
	}
	return all
}

func (*bench) verify(ctx context.Context) error {
	m, err := goFigures(ctx, "^BenchmarkVerify$", bySize("seconds", "peak-MB", "reladiff-seconds", "differing-seconds")...)
	if err != nil {
		return err
	}
	for _, size := range sizes {
		fmt.Printf("  the %s table: Pintail %.2f s, reladiff %.2f s; with a tenth changed, Pintail %.1f s; %.0f MB at most\n",
			size, m[size+"-seconds"], m[size+"-reladiff-seconds"], m[size+"-differing-seconds"], m[size+"-peak-MB"])
	}
	judge("times reladiff, on the small table", m["small-reladiff-seconds"]/m["small-seconds"], ">=", 1.25)
	judge("time with 10x rows, of which a tenth differ", m["large-differing-seconds"]/m["small-differing-seconds"], "<=", 11)
	return nil
}

func (*bench) mongoSnapshot(ctx context.Context) error {
	m, err := goFigures(ctx, "^BenchmarkMongoSnapshot$", bySize("rate", "peak-MB", "dlt-rate", "cursor-rate")...)
	if err != nil {
		return err
	}
	for _, size := range sizes {
		fmt.Printf("  the %s collection, in documents a second: Pintail %.0f, in %.0f MB; a bare cursor %.0f; dlt %.0f\n",
			size, m[size+"-rate"], m[size+"-peak-MB"], m[size+"-cursor-rate"], m[size+"-dlt-rate"])
	}
	judge("times the bare cursor", m["large-rate"]/m["large-cursor-rate"], ">=", 1.5)
	judge("times dlt", m["large-rate"]/m["large-dlt-rate"], ">=", 4)
	judge("memory with 10x documents", m["large-peak-MB"]/m["small-peak-MB"], "<=", 1.2)
	return nil
}
