package main

import (
	"context"

	"pintail/internal/pipeline"
	"pintail/shared/ops"
)

type resyncCommand struct {
	target
	Table string `arg:"" help:"The table, or its topic or collection."`
	Yes   bool   `help:"Do not ask first."`
}

func (resyncCommand) Help() string {
	return "For a MongoDB collection, the next drain copies it again and then removes the rows that are gone. " +
		"For a Debezium topic, first take a blocking or an initial snapshot of the whole table and let Pintail read it; " +
		"resync then removes the rows that the snapshot did not bring. The table stays queryable.\n\n" +
		"Example:\n\n\tpintail resync --db md:analytics shop_public.orders"
}

func (r resyncCommand) Run(ctx context.Context, c *console) error {
	if r.Stack == "" {
		if err := r.exists(); err != nil {
			return err
		}
		return r.operate(c, func(*pipeline.Pipeline) {}, func(p ops.Pipeline) error { return r.resync(ctx, c, inProcess(p)) })
	}
	d, err := findStack(ctx, r.Stack)
	if err != nil {
		return err
	}
	// A resync touches only the warehouse and the checkpoints, which every function reaches.
	return r.resync(ctx, c, d.server(d.functions[0]))
}

func (r resyncCommand) resync(ctx context.Context, c *console, ask server) error {
	planned, err := ask(ctx, ops.Request{Action: ops.ActionPlanResync, Table: r.Table})
	if err != nil {
		return err
	}
	if err := r.agree(c, planned.Plan); err != nil {
		return err
	}
	if _, err := ask(ctx, ops.Request{Action: ops.ActionResync, Plan: planned.Plan}); err != nil {
		return err
	}
	return r.print(c, planned.Plan)
}

func (r resyncCommand) agree(c *console, plan ops.Resync) error {
	if plan.Kind == ops.Recopy {
		return c.confirm(r.Yes, "%s will be copied again, and rows of %s that it no longer has will be removed.", plan.Source, plan.Table)
	}
	return c.confirm(r.Yes || plan.Swept == 0, "%d of the %d rows of %s are older than its latest snapshot, and will be removed. "+
		"That is right only if the snapshot had no filter, and `pintail status` shows no lag.", plan.Swept, plan.Rows, plan.Table)
}

func (r resyncCommand) print(c *console, plan ops.Resync) error {
	switch {
	case r.JSON:
		return printJSON(c, plan)
	case plan.Kind == ops.Recopy:
		c.say("%s: the next scheduled run, or `pintail drain mongo`, takes a new snapshot. `pintail status` shows its progress.", plan.Table)
	default:
		c.say("%s: removed %d of %d rows, which the latest snapshot did not bring.", plan.Table, plan.Swept, plan.Rows)
	}
	return nil
}
