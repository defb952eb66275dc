package function

import (
	"context"
	"errors"

	"pintail/shared/debezium"
	"pintail/shared/kafka"
	"pintail/shared/kafka/registry"
)

// warmLoader keeps a loader between invocations, for its cached schemas and checked tables.
type warmLoader struct {
	*resources
	registry       string // a URL, glue, or empty
	registrySecret string
	loader         *kafka.Loader
}

func newWarmLoader(r *resources, getenv func(string) string) warmLoader {
	return warmLoader{resources: r, registry: getenv("PINTAIL_REGISTRY"), registrySecret: getenv("PINTAIL_REGISTRY_SECRET")}
}

func (w *warmLoader) reset() { w.loader = nil }

func (w *warmLoader) get(ctx context.Context) (*kafka.Loader, error) {
	if w.loader != nil {
		return w.loader, nil
	}
	tables, configErr := w.config(ctx)
	schemas, registryErr := w.openRegistry(ctx)
	if err := errors.Join(configErr, registryErr); err != nil {
		return nil, err
	}
	w.loader = &kafka.Loader{Warehouse: w.warehouse, Decoder: debezium.NewDecoder(schemas), Config: tables, OnBatch: w.committed}
	return w.loader, nil
}

func (w *warmLoader) openRegistry(ctx context.Context) (debezium.Registry, error) {
	switch w.registry {
	case "":
		return nil, nil
	case "glue":
		loaded, err := w.aws()
		if err != nil {
			return nil, err
		}
		return registry.NewGlue(loaded)
	}
	secret, err := w.secret(ctx, w.registrySecret)
	if err != nil {
		return nil, err
	}
	return registry.NewConfluent(registry.ConfluentOptions{URL: w.registry, Username: secret.Username, Password: secret.Password, CA: secret.Certificate})
}
