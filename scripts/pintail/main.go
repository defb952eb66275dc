// Command pintail loads, inspects and repairs the tables that Pintail keeps.
// It owns their flags, prompts and printing. What they do is in shared/ops and infra/setup, and is the code
// that the Lambda functions run.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"pintail/infra/version"
	"pintail/shared/heap"
	"pintail/shared/secrets/private"
	"pintail/shared/warehouse"
)

// commands has one field for each command. Each has a Run(context.Context, *console) method,
// and a Help method that gives an example.
type commands struct {
	Version kong.VersionFlag `help:"Print the commit of this build, and its storage format."`

	Init      initCommand      `cmd:"" group:"Set up" help:"Ask a few questions, and make a stack ready for sam deploy."`
	Connector connectorCommand `cmd:"" group:"Set up" help:"Print a Debezium connector for a source, and the SQL that it needs."`
	Doctor    doctorCommand    `cmd:"" group:"Set up" help:"Check the config, the warehouse and the sources."`
	Upgrade   upgradeCommand   `cmd:"" group:"Set up" help:"Migrate a warehouse to this build's storage format."`

	Drain struct {
		Kafka drainKafkaCommand `cmd:"" help:"Bring tables up to date with Kafka topics."`
		Mongo drainMongoCommand `cmd:"" help:"Bring tables up to date with MongoDB collections."`
	} `cmd:"" group:"Load" help:"Catch up with a source, then exit."`
	Apply applyCommand `cmd:"" group:"Load" help:"Apply Lambda Kafka events from files."`

	Query queryCommand `cmd:"" group:"Use the tables" help:"Run SQL on the warehouse."`
	Dbt   dbtCommand   `cmd:"" group:"Use the tables" help:"Print a sources.yml for dbt."`

	Status      statusCommand      `cmd:"" group:"Check" help:"Show each table's health, size and lag."`
	Report      reportCommand      `cmd:"" group:"Check" help:"Write one HTML page of health, changes, lag, events and cost."`
	Verify      verifyCommand      `cmd:"" group:"Check" help:"Compare tables with their sources, and repair them."`
	Explain     explainCommand     `cmd:"" group:"Check" help:"Say whether a row is live or deleted, and by which change."`
	DeadLetters deadLettersCommand `cmd:"" group:"Check" help:"List or discard rejected records."`

	Redrive  redriveCommand  `cmd:"" group:"Repair" help:"Try rejected records again under today's config."`
	Replay   replayCommand   `cmd:"" group:"Repair" help:"Refill one table from its Kafka topic."`
	Resync   resyncCommand   `cmd:"" group:"Repair" help:"Copy a collection again, or sweep a table after a new Debezium snapshot."`
	Rekey    rekeyCommand    `cmd:"" group:"Repair" help:"Continue after a source table's key changed."`
	NewEpoch newEpochCommand `cmd:"" group:"Repair" help:"Continue after a source's log was reset, or its topics were re-created."`
	Dismiss  dismissCommand  `cmd:"" group:"Repair" help:"Clear a table's doubts on your word that it is right."`

	Pause  pauseCommand  `cmd:"" group:"Steer" help:"Stop loading some tables for a while."`
	Resume resumeCommand `cmd:"" group:"Steer" help:"Load paused or removed tables again."`
	Remove removeCommand `cmd:"" group:"Steer" help:"Drop some tables, and load them no more."`

	Prune  pruneCommand  `cmd:"" group:"Remove data" help:"Remove old tombstones."`
	Purge  purgeCommand  `cmd:"" group:"Remove data" help:"Make stored data obey changed exclude, include and hash settings."`
	Forget forgetCommand `cmd:"" group:"Remove data" help:"Erase a deleted row from history, tombstones and dead letters."`
}

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	private.ByDefault()
	heap.Pace()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// runOf names a command in the journal. Its arguments are left out, since they may be a row's key.
func runOf(command *kong.Node) warehouse.Run {
	name := command.Path()
	return warehouse.Run{Name: name, Started: time.Now(), ByHand: name != "apply" && !strings.HasPrefix(name, "drain")}
}

// run executes one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := newConsole(stdin, stdout, stderr)
	defer c.bar.clear()
	helped := false
	parser := kong.Must(&commands{}, kong.Name("pintail"),
		kong.Description("Keeps MotherDuck and DuckDB tables equal to Debezium topics and MongoDB collections.\n\n"+
			"A code in brackets after an error is explained in docs/reference/stops.md."),
		kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Vars{"version": fmt.Sprintf("pintail %s, storage format %d", version.Commit(), warehouse.FormatVersion)},
		kong.Bind(c))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	switch {
	case helped:
		return 0
	case err != nil:
		c.note("pintail: %s; see pintail --help", err)
		return exitUsage
	}
	command.BindTo(warehouse.During(ctx, runOf(command.Selected())), (*context.Context)(nil))
	err = command.Run()
	if err := errors.Join(err, c.lost); err != nil {
		if _, told := errors.AsType[interruption](err); !told && ctx.Err() != nil {
			err = interruption("interrupted; whatever was committed stays, and the command can be run again").in(err)
		}
		c.note("pintail: %s", describe(err))
		return exitFailure
	}
	return 0
}
