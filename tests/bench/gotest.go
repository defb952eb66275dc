package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
)

// figures are what Go benchmarks have reported, by unit.
type figures map[string]float64

// goFigures runs the benchmarks of this package that match a pattern, since only a test can start a server.
// It fails unless they report each of some units.
func goFigures(ctx context.Context, pattern string, units ...string) (figures, error) {
	command := exec.CommandContext(ctx, "go", "test", "-tags", "servers", "-run", "^$", "-bench", pattern,
		"-benchtime", "1x", "-timeout", "1h", "./tests/bench")
	command.Stderr = os.Stderr
	out, err := command.Output()
	found := figures{}
	for _, unit := range units {
		if match := regexp.MustCompile(`([\d.]+) ` + unit).FindSubmatch(out); err == nil && match == nil {
			err = fmt.Errorf("the benchmark did not report %s", unit)
		} else if err == nil {
			found[unit], err = strconv.ParseFloat(string(match[1]), 64)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w:\n%s", err, out)
	}
	return found, nil
}
