package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"pintail/shared/cdc"
	"pintail/shared/mongo"
)

// MongoDrain returns the function that drains collections on a schedule.
func MongoDrain(env Environment) (*Function, error) {
	return newFunction("mongo-drain", env, func(r *resources) (source, error) {
		m := &mongoDrain{
			resources:   r,
			collections: list(env.Getenv("PINTAIL_MONGO_COLLECTIONS")),
			uriSecret:   env.Getenv("PINTAIL_MONGO_URI_SECRET"),
			host:        env.Getenv("PINTAIL_MONGO_HOST"),
		}
		switch {
		case len(m.collections) == 0 || m.uriSecret == "" && m.host == "":
			return nil, errors.New("PINTAIL_MONGO_COLLECTIONS or PINTAIL_MONGO_URI_SECRET is empty; set the stack's MongoCollections and MongoUriSecretArn")
		case strings.ContainsAny(m.host, "@/?"):
			return nil, errors.New("PINTAIL_MONGO_HOST takes only host:port; a connection string goes in the secret PINTAIL_MONGO_URI_SECRET")
		}
		return m, nil
	})
}

type mongoDrain struct {
	*resources
	collections []string
	uriSecret   string
	host        string // a server with no login, for sam local invoke
}

// handle connects afresh on each run: after minutes frozen, a pool holds only dead sockets.
func (m *mongoDrain) handle(ctx context.Context, _ []byte) (Response, error) {
	drainer, err := m.open(ctx)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = drainer.Close() }() // all work is saved by then
	outcomes, err := drainer.Drain(ctx)
	var response Response
	m.health.sources = nil
	for _, outcome := range outcomes {
		m.health.sources = append(m.health.sources, outcome.Source)
		if outcome.Warning != "" {
			m.log.Warn(outcome.Source, outcome.Warning)
		}
		if outcome.Resnapshot != "" {
			m.log.Warn(outcome.Source, "copying the collection again: "+outcome.Resnapshot)
		}
		response.Tables = append(response.Tables, outcome.Result)
		response.Behind = response.Behind || outcome.Standing == mongo.Behind || outcome.Standing == mongo.Busy
	}
	if err != nil {
		return Response{}, err
	}
	m.log.Succeeded(!response.Behind)
	return response, nil
}

func (*mongoDrain) refused(err error) bool { return errors.Is(err, mongo.ErrAuthentication) }

func (*mongoDrain) reset() {}

func (m *mongoDrain) open(ctx context.Context) (*mongo.Drainer, error) {
	uri, uriErr := m.uri(ctx)
	tables, configErr := m.config(ctx)
	checkpoints, storeErr := m.checkpoints()
	if err := errors.Join(uriErr, configErr, storeErr); err != nil {
		return nil, err
	}
	return mongo.New(mongo.Options{
		URI: uri, Collections: m.collections, Config: tables,
		Warehouse: m.warehouse, Store: checkpoints, OnBatch: m.committed,
	})
}

func (m *mongoDrain) uri(ctx context.Context) (string, error) {
	if m.uriSecret == "" {
		return "mongodb://" + m.host + "/?directConnection=true", nil
	}
	secret, err := m.secret(ctx, m.uriSecret)
	if err != nil {
		return "", err
	}
	uri := cmp.Or(secret.URI, secret.Text)
	if !strings.HasPrefix(uri, "mongodb") {
		return "", cdc.Stop(`the secret %s holds no connection string; store mongodb://... as plain text, or as JSON under "uri"`, m.uriSecret)
	}
	if secret.Certificate == "" {
		return uri, nil
	}
	// A connection string can name an authority only by file.
	file := filepath.Join(m.workDir, "mongo-ca.pem")
	if err := errors.Join(os.MkdirAll(m.workDir, 0o700), os.WriteFile(file, []byte(secret.Certificate), 0o600)); err != nil {
		return "", fmt.Errorf("saving MongoDB's certificate authority: %w", err)
	}
	return withOption(uri, "tlsCAFile="+url.QueryEscape(file)), nil
}

func withOption(uri, option string) string {
	switch {
	case strings.Contains(uri, "?"):
		return uri + "&" + option
	case strings.Count(uri, "/") > len("//"):
		return uri + "?" + option
	default:
		return uri + "/?" + option
	}
}
