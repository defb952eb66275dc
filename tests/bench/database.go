package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"pintail/shared/warehouse"
)

const table = "shop_public.orders"

// seeded returns a copy, called name, of a file in which Pintail has loaded a snapshot of so many rows.
func (b *bench) seeded(ctx context.Context, rows int, name string) (string, error) {
	original := filepath.Join(b.folder, fmt.Sprintf("seed%d.duckdb", rows))
	if _, err := os.Stat(original); err != nil {
		if err := seed(ctx, pintailLoader, original, rows, plainJSON); err != nil {
			return "", err
		}
	}
	from, err := os.Open(original)
	if err != nil {
		return "", err
	}
	defer func() { _ = from.Close() }()
	to, err := os.Create(filepath.Join(b.folder, name+".duckdb"))
	if err != nil {
		return "", err
	}
	_, err = io.Copy(to, from)
	return to.Name(), errors.Join(err, to.Sync(), to.Close())
}

// seed has one of Pintail's loaders make a new file from a snapshot.
func seed(ctx context.Context, name, file string, rows int, f format) (err error) {
	if err := os.RemoveAll(file); err != nil {
		return err
	}
	loader, err := namedLoader(name, file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, loader.Warehouse.Close()) }()
	for batch := range snapshot(rows) {
		if _, err := loader.Load(ctx, records(batch, f)); err != nil {
			return err
		}
	}
	return nil
}

// runSQL opens a file for one statement, and returns its first value, if any.
func runSQL(ctx context.Context, file, statement string) (string, error) {
	w := warehouse.New(warehouse.Options{Target: file, MemoryLimit: 4 << 30})
	result, err := w.Query(ctx, statement)
	if err = errors.Join(err, w.Close()); err != nil || len(result.Values) == 0 {
		return "", err
	}
	return *result.Values[0][0], nil
}

var columnNames = members(rowFields, func(f field) string { return f.name })

// sameRows fails unless every file's table has the same rows.
func sameRows(ctx context.Context, files ...string) error {
	return sameIn(ctx, table, columnNames, files...)
}

func sameIn(ctx context.Context, relation, columns string, files ...string) error {
	var first string
	for i, file := range files {
		sum, err := runSQL(ctx, file, "SELECT count(*) || ' rows, checksum ' || sum(hash("+columns+")) FROM "+relation)
		if err != nil {
			return err
		}
		if i == 0 {
			first = sum
		} else if sum != first {
			return fmt.Errorf("%s has %s, but %s has %s", filepath.Base(files[0]), first, filepath.Base(file), sum)
		}
	}
	fmt.Printf("  all %d tables have %s\n", len(files), first)
	return nil
}

func megabytes(file string) (float64, error) {
	info, err := os.Stat(file)
	if err != nil {
		return 0, err
	}
	return float64(info.Size()) / 1e6, nil
}

// expectRows fails unless a relation has so many rows, each with an id of its own, and a condition is true of them all.
func expectRows(ctx context.Context, file, relation string, rows int, condition string) error {
	const counts = "%d rows, %d ids, %d right"
	got, err := runSQL(ctx, file, fmt.Sprintf("SELECT printf('%s', count(*), count(DISTINCT id), count(*) FILTER (%s)) FROM %s",
		counts, condition, relation))
	if want := fmt.Sprintf(counts, rows, rows, rows); err == nil && got != want {
		return fmt.Errorf("%s has %s; want %s", filepath.Base(file), got, want)
	}
	return err
}
