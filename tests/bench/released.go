package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// released is the commit of format 2, whose benchmark serves a loader as this one does. The ratio to it depends on
// the machine much less than those to other programs.
const released = "fe28dce"

// startReleased builds that commit, and has it load the table's first rows into a file of its own format.
func (b *bench) startReleased(ctx context.Context, c contender) (*process, error) {
	folder := filepath.Join(b.folder, released)
	const script = `mkdir "$1" && git archive "$2" | tar -x -C "$1" && go build -C "$1" -o bench ./scripts/bench`
	build := exec.CommandContext(ctx, "sh", "-c", script, "sh", folder, released)
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("building commit %s, which needs the project's whole history; -peers=false leaves it out: %w",
			released, err)
	}
	open := func() (*process, error) {
		return start(c.name, folder+".duckdb", c.format, filepath.Join(folder, "bench"), "-serve", "temp")
	}
	p, err := open()
	if err != nil {
		return nil, err
	}
	for batch := range snapshot(c.rows) {
		if err == nil {
			err = p.load(batch)
		}
	}
	if err := errors.Join(err, p.close()); err != nil {
		return nil, err
	}
	return open()
}
