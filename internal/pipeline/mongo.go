package pipeline

import (
	"context"
	"errors"

	"pintail/shared/mongo"
)

// DrainMongo connects afresh on each run: after minutes frozen, a pool holds only dead sockets.
func (p *Pipeline) DrainMongo(ctx context.Context) ([]mongo.Outcome, error) {
	options, uriErr := p.mongoOptions(ctx)
	tables, configErr := p.Config(ctx)
	checkpoints, storeErr := p.Checkpoints()
	if err := errors.Join(uriErr, configErr, storeErr); err != nil {
		return nil, err
	}
	options.Config, options.Warehouse, options.Store = tables, p.Warehouse, checkpoints
	options.BatchSize, options.Lease, options.Attended = p.Mongo.BatchSize, p.Mongo.Lease, p.Attended
	options.OnBatch, options.OnSnapshot = p.OnBatch, p.Mongo.OnSnapshot
	drainer, err := mongo.New(options)
	if err != nil {
		return nil, err
	}
	defer func() { _ = drainer.Close() }() // all work is saved by then
	return drainer.Drain(ctx)
}

func (p *Pipeline) mongoOptions(ctx context.Context) (mongo.Options, error) {
	uri, err := p.Mongo.URI(ctx)
	return mongo.Options{URI: uri, Collections: p.Mongo.Collections}, err
}
