// Command bench measures Pintail beside other programs and its own targets, as docs/internals/performance.md describes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"pintail/shared/function"
)

type scenario struct {
	name string
	run  func(*bench, context.Context) error
}

// is reports whether a name selects the scenario: shapes selects shapes/wide and its siblings.
func (s scenario) is(name string) bool { return s.name == name || strings.HasPrefix(s.name, name+"/") }

// fullRows is the default of -rows.
const fullRows = 1_000_000

var scenarios = []scenario{
	{"reference", (*bench).reference},
	{"peers/backlog", (*bench).backlog},
	{"peers/verify", (*bench).verify},
	{"peers/mongo", (*bench).mongoSnapshot},
	{"formats", (*bench).formats},
	{"contention", (*bench).contention},
	{"endurance", (*bench).endurance},
	{"scale/integers", (*bench).scaleIntegers},
	{"scale/uuids", scale(pintailLoader, uuidJSON)},
	{"scale/history", scale(historyLoader, uuidJSON)},
	{"scale/keyless", scale(pintailLoader, keylessJSON)},
	{"growth/truncate", (*bench).truncate},
	{"growth/columns", (*bench).columns},
	{"bill/kafka", (*bench).kafkaBill},
	{"bill/mongo", (*bench).mongoBill},
	{"bill/latency", (*bench).latency},
	{"tables", (*bench).tables},
	{"tenants", (*bench).tenants},
	{"source", (*bench).source},
	{"history", (*bench).history},
	{"transactions", (*bench).transactions},
	{"backfill", (*bench).backfill},
	{"shapes/toast", (*bench).toast},
	{"shapes/wide", (*bench).wide},
	{"shapes/compressed", (*bench).compressed},
}

// bench is one run, and the folder that holds its databases.
type bench struct {
	folder        string
	self          string // this program
	rows, batches int
	peers         bool
	profile       string
}

func main() {
	log.SetFlags(0)
	var b bench
	flag.IntVar(&b.rows, "rows", fullRows, "rows in the table; the scenarios that have other sizes scale them by this")
	flag.IntVar(&b.batches, "batches", 60, "batches in a measurement")
	flag.BoolVar(&b.peers, "peers", true, "race dlt and commit "+released+" on the reference batches")
	flag.StringVar(&b.profile, "cpuprofile", "", "write each loader's CPU profile to a file whose name starts with this")
	loader := flag.String("serve", "", "run as this loader, on the database that is the argument")
	job := flag.String("job", "", "do this job, given as JSON, and print what it took")
	flag.Parse()
	var err error
	switch {
	case *job != "":
		err = work(context.Background(), *job, b.profile)
	case *loader == drainFunction:
		function.Start(function.KafkaDrain)
	case *loader != "":
		err = serve(context.Background(), *loader, flag.Arg(0), b.profile)
	default:
		err = b.run(context.Background(), flag.Args())
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

// run measures the named scenarios, or all. One that fails does not keep the rest from running.
func (b *bench) run(ctx context.Context, names []string) (err error) {
	var known []string
	for _, s := range scenarios {
		known = append(known, s.name)
	}
	for _, name := range names {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.is(name) }) {
			return fmt.Errorf("there is no scenario %q; choose among %s", name, strings.Join(known, ", "))
		}
	}
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	if b.folder, err = os.MkdirTemp("", "pintail-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.folder)) }()
	for _, s := range scenarios {
		if len(names) > 0 && !slices.ContainsFunc(names, s.is) {
			continue
		}
		fmt.Printf("\n%s\n", s.name)
		if failed := s.run(b, ctx); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failed))
		}
	}
	return err
}

// scaled returns a scenario's size, which is full at the default -rows.
func (b *bench) scaled(full int) int { return max(1, full*b.rows/fullRows) }

// judge prints a figure against its target.
func judge(measure string, got float64, comparison string, target float64) {
	verdict := "MISSED"
	if comparison == ">=" && got >= target || comparison == "<=" && got <= target {
		verdict = "met"
	}
	fmt.Printf("  %-52s %8.2f  target %s %-5g %s\n", measure, got, comparison, target, verdict)
}
