// Command pintail loads, inspects and repairs the tables that Pintail keeps.
// It runs the same code as the Lambda functions.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

// commands has one field for each command. Each has a Run(context.Context, *console) method,
// and a Help method that gives an example.
type commands struct {
	Apply applyCommand `cmd:"" help:"Apply Lambda Kafka events from files."`
	Drain struct {
		Kafka drainKafkaCommand `cmd:"" help:"Bring tables up to date with Kafka topics."`
		Mongo drainMongoCommand `cmd:"" help:"Bring tables up to date with MongoDB collections."`
	} `cmd:"" help:"Catch up with a source, then exit."`
	Replay      replayCommand      `cmd:"" help:"Refill one table from its Kafka topic."`
	Query       queryCommand       `cmd:"" help:"Run SQL on the warehouse."`
	Dbt         dbtCommand         `cmd:"" help:"Print a sources.yml for dbt."`
	Connector   connectorCommand   `cmd:"" help:"Print a Debezium connector for a source, and the SQL that it needs."`
	Doctor      doctorCommand      `cmd:"" help:"Check the config, the warehouse and the sources."`
	Status      statusCommand      `cmd:"" help:"Show each table's health, size and lag."`
	Verify      verifyCommand      `cmd:"" help:"Compare tables with their sources, and repair them."`
	Resync      resyncCommand      `cmd:"" help:"Copy a collection again, or sweep a table after a new Debezium snapshot."`
	Explain     explainCommand     `cmd:"" help:"Say whether a row is live or deleted, and by which change."`
	DeadLetters deadLettersCommand `cmd:"" help:"List or discard rejected records."`
	Redrive     redriveCommand     `cmd:"" help:"Try rejected records again under today's config."`
	Prune       pruneCommand       `cmd:"" help:"Remove old tombstones."`
	Purge       purgeCommand       `cmd:"" help:"Make stored data obey changed exclude, include and hash settings."`
	Forget      forgetCommand      `cmd:"" help:"Erase a deleted row from history, tombstones and dead letters."`
	Rekey       rekeyCommand       `cmd:"" help:"Continue after a source table's key changed."`
	Dismiss     dismissCommand     `cmd:"" help:"Clear a table's doubts on your word that it is right."`
	NewEpoch    newEpochCommand    `cmd:"" help:"Continue after a source's log was reset, or its topics were re-created."`
}

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50) // the heap is mostly a batch or two, and memory matters more here than the extra collections
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run executes one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &console{in: stdin, out: stdout, err: stderr}
	helped := false
	parser := kong.Must(&commands{}, kong.Name("pintail"),
		kong.Description("Keeps MotherDuck and DuckDB tables equal to Debezium topics and MongoDB collections."),
		kong.Writers(stdout, stderr), kong.Exit(func(int) { helped = true }), kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(c))
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	switch {
	case helped:
		return 0
	case err != nil:
		c.fail(fmt.Errorf("%w; see pintail --help", err))
		return exitUsage
	}
	if err := command.Run(); err != nil {
		c.fail(err)
		return exitFailure
	}
	return 0
}
