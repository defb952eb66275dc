package function

import (
	"context"
	"errors"

	"pintail/shared/cdc"
	"pintail/shared/kafka/event"
	"pintail/shared/kafka/registry"
)

// KafkaBatch returns the function behind the Kafka event-source mappings.
func KafkaBatch(env Environment) (*Function, error) {
	return newFunction("kafka-batch", env, func(r *resources) (source, error) {
		return &kafkaBatch{newWarmLoader(r, env.Getenv)}, nil
	})
}

type kafkaBatch struct{ warmLoader }

// handle fails the batch whole. Retrying only some records would reorder a partition.
func (k *kafkaBatch) handle(ctx context.Context, payload []byte) (Response, error) {
	records, err := event.Parse(payload)
	if err != nil {
		return Response{}, &cdc.StopError{Err: err}
	}
	loader, err := k.get(ctx)
	if err != nil {
		return Response{}, err
	}
	if loader.Checkpoints == nil {
		if loader.Checkpoints, err = k.checkpoints(); err != nil {
			return Response{}, err
		}
	}
	results, err := loader.Load(ctx, records)
	return Response{Tables: results}, err
}

func (*kafkaBatch) refused(err error) bool { return errors.Is(err, registry.ErrCredentials) }
