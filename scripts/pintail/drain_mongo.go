package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pintail/shared/mongo"
)

type drainMongoCommand struct {
	target
	URI        string        `name:"uri" env:"PINTAIL_MONGO_URI" required:"" placeholder:"mongodb://..." help:"A replica set or a sharded cluster. The variable keeps a password off the command line."`
	Collection []string      `required:"" sep:"none" placeholder:"DB.COLL" help:"A collection, or a glob such as 'app.*'. Repeat it for more."`
	Follow     bool          `help:"Keep running until interrupted."`
	Interval   time.Duration `default:"2s" placeholder:"TIME" help:"With --follow, the pause between runs. Each stores a checkpoint for each collection. The default is 2s."`
}

func (drainMongoCommand) Help() string {
	return "Copies each collection the first time, applies its changes up to the present, and exits. " +
		"An interrupted run resumes where it stopped.\n\n" +
		"Example:\n\n\tpintail drain mongo --db local.duckdb --uri mongodb://localhost --collection app.docs"
}

func (d drainMongoCommand) Run(ctx context.Context, c *console) error {
	d.exclusive = true
	return d.use(ctx, func(o opened) error {
		o.Mongo = mongoAt(d.URI, d.Collection)
		progress := newCopyProgress(c)
		o.Mongo.OnSnapshot, o.OnBatch = progress.snapshot, progress.batch
		if d.Follow {
			return follow(ctx, c, o, d.JSON, func(onError func(error)) error { return o.FollowMongo(ctx, d.Interval, onError) })
		}
		outcomes, err := o.DrainMongo(ctx)
		errs := []error{err}
		var done summary
		var collections []string
		for _, outcome := range outcomes {
			collections = append(collections, outcome.Source)
			if outcome.Warning != "" {
				c.note("warning: %s", outcome.Warning)
			}
			if outcome.Standing == mongo.Busy {
				errs = append(errs, fmt.Errorf("another run took over %q before it caught up; let that one finish, or run this again", outcome.Source))
			}
			if !outcome.Position.IsZero() {
				done.Tables = append(done.Tables, outcome.Result)
			}
		}
		if outcomes != nil {
			warnOfUnused(ctx, c, o, collections)
		}
		return printLoaded(c, done, d.JSON, errors.Join(errs...))
	})
}
