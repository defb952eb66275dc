package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"pintail/shared/config"
)

// history gives the same updates in turn to a table with a version of each row and to one with no history.
func (b *bench) history(ctx context.Context) error {
	var processes []*process
	s := newStream(0, b.rows, 1, int64(b.rows))
	s.deleteShare = 0
	// The first batch seeds the history, so it is left out of the measurement.
	first := payload(s.next(0), plainJSON)
	for i, loader := range []string{pintailLoader, historyLoader} {
		file, err := b.seeded(ctx, b.rows, "versions-"+loader)
		if err != nil {
			return err
		}
		began := time.Now()
		load, finish, err := openLoader(ctx, loader, file)
		if err == nil {
			err = errors.Join(load(ctx, first), finish())
		}
		if err != nil {
			return err
		}
		name := []string{"without history", "with history"}[i]
		fmt.Printf("  the first batch %s took %.1f s\n", name, time.Since(began).Seconds())
		p, err := start(name, file, plainJSON, b.self, "-cpuprofile", b.profile, "-serve", loader)
		if err != nil {
			return err
		}
		processes = append(processes, p)
	}
	for range b.batches {
		batch := s.next(0)
		if err := errors.Join(processes[0].load(batch), processes[1].load(batch)); err != nil {
			return err
		}
	}
	if err := errors.Join(processes[0].stop(), processes[1].stop()); err != nil {
		return err
	}
	judge("time with history, over without", processes[1].batchSeconds()/processes[0].batchSeconds(), "<=", 3)
	return errors.Join(sameRows(ctx, filesOf(processes)...),
		expectVersions(ctx, processes[1].file, b.rows, b.rows+(b.batches+1)*batchRecords))
}

func withHistory() (config.Config, error) {
	return config.Parse([]byte("tables:\n  " + topic + ":\n    history: true\n"))
}

// expectVersions fails unless each version ends where the next begins, and the open ones are the table's rows.
func expectVersions(ctx context.Context, file string, rows, versions int) error {
	got, err := runSQL(ctx, file, `SELECT count(*) FROM (FROM `+table+`_history
		QUALIFY _skippr_valid_to IS NOT DISTINCT FROM lead(_skippr_valid_from) OVER (PARTITION BY id ORDER BY _skippr_order_token))`)
	if err == nil && got != fmt.Sprint(versions) {
		err = fmt.Errorf("%s has %s well linked versions, want %d", filepath.Base(file), got, versions)
	}
	open := "(FROM " + table + "_history SEMI JOIN " + table + " USING (" + columnNames + ") WHERE _skippr_valid_to IS NULL)"
	return errors.Join(err, expectRows(ctx, file, open, rows, "true"))
}
