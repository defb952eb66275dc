package main

import (
	"context"
	"errors"

	"pintail/shared/ops"
	"pintail/shared/ops/find"
	"pintail/shared/pipeline"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
)

// intercept is the warehouse's Intercept. Only tests set it.
var intercept func(statement string, run func() error) error

// target is the flags that every command shares.
type target struct {
	DB              string       `name:"db" env:"PINTAIL_DB" placeholder:"FILE|md:NAME" help:"A DuckDB file, or a MotherDuck database with MOTHERDUCK_TOKEN set."`
	Stack           string       `env:"PINTAIL_STACK" placeholder:"NAME" help:"A deployed stack, in place of --db. It gives the database, secrets, checkpoint table and config."`
	Config          string       `env:"PINTAIL_CONFIG" placeholder:"FILE" help:"Table settings. The default is the stack's, or ./pintail.yaml if there is one."`
	Staging         duck.Staging `env:"PINTAIL_STAGING" placeholder:"temp|parquet" help:"How batches reach the warehouse. The default is parquet."`
	CheckpointTable string       `env:"PINTAIL_CHECKPOINT_TABLE" placeholder:"NAME" help:"A DynamoDB table for checkpoints. The default keeps them in the warehouse."`
	JSON            bool         `name:"json" help:"Print JSON."`
}

// Validate is called by the parser, so that its error is one of usage.
func (t target) Validate() error {
	switch {
	case t.Stack == "" && t.DB == "":
		return errors.New("missing flags: --db=FILE|md:NAME or --stack=NAME")
	case t.Stack != "" && t.DB+t.CheckpointTable != "":
		return errors.New("--stack names its own database and checkpoint table; drop --db and --checkpoint-table, and their variables")
	}
	return nil
}

func (t target) where() ops.Target {
	return ops.Target{
		DB: t.DB, Stack: t.Stack, Config: t.Config, Staging: t.Staging, CheckpointTable: t.CheckpointTable, Intercept: intercept,
		Loader: t.loader(),
	}
}

// open runs a command that needs nothing but the warehouse.
func (t target) open(ctx context.Context, use ops.Use, command func(*pipeline.Pipeline) error) error {
	return t.where().Open(ctx, use, pipeline.Settings{}, command)
}

// openTable runs a command on the table that a user has named. registry may be nil.
func (t target) openTable(ctx context.Context, use ops.Use, registry *pipeline.Registry, name string,
	command func(*pipeline.Pipeline, warehouse.Table) error,
) error {
	return t.where().Open(ctx, use, pipeline.Settings{Registry: registry}, func(p *pipeline.Pipeline) error {
		table, err := find.Table(ctx, p, name)
		if err != nil {
			return err
		}
		return command(p, table)
	})
}
