package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"pintail/internal/audit"
	"pintail/internal/pipeline"
	"pintail/shared/cdc"
	"pintail/shared/warehouse"
)

// Audit returns the function that compares every table with its source.
func Audit(env Environment) (*Function, error) {
	return newFunction("audit", env, func(r *resources) (source, error) {
		a, documents := &auditing{resources: r, sourceSecret: env.Getenv("PINTAIL_SOURCE_SECRET")}, newMongoSource(r, env.Getenv)
		every, badEvery := duration(env, "PINTAIL_AUDIT_EVERY", "24h")
		settle, badSettle := duration(env, "PINTAIL_AUDIT_SETTLE", "45m")
		r.pipeline.Audit = pipeline.Audit{Every: every, Settle: settle, OnEnd: a.ended}
		// DuckDB gets half its usual memory. It would fill any limit by caching rows that are read only once,
		// and each page's result takes memory beyond the limit.
		options := r.pipeline.Settings.Warehouse
		options.MemoryLimit /= 2
		r.pipeline.Warehouse = warehouse.New(options)
		if a.sourceSecret != "" {
			r.pipeline.Audit.URL = a.url
		}
		if documents.isSet() {
			r.pipeline.Mongo = &pipeline.Mongo{URI: documents.uri}
		} else if a.sourceSecret == "" {
			return nil, errors.New("PINTAIL_SOURCE_SECRET and PINTAIL_MONGO_URI_SECRET are empty; set the stack's SourceSecretArn or MongoUriSecretArn")
		}
		return a, errors.Join(badEvery, badSettle, documents.check())
	})
}

func duration(env Environment, name, fallback string) (time.Duration, error) {
	text := cmp.Or(env.Getenv(name), fallback)
	if d, err := time.ParseDuration(text); err == nil && d > 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%s is %q; give a duration above zero, such as %s", name, text, fallback)
}

type auditing struct {
	*resources
	sourceSecret string
	results      []cdc.Result // of the invocation
}

func (a *auditing) handle(ctx context.Context, _ []byte) (Response, error) {
	// Passes are far apart, so a secret may well have been rotated since the last.
	a.forgetSecrets()
	a.results = []cdc.Result{}
	unfinished, err := a.pipeline.RunAudit(ctx)
	if err != nil && !cdc.IsStop(err) && len(a.results) > 0 { // one table's failure must not hide another's finding
		a.reportHealth(ctx, false)
	}
	return Response{Tables: a.results, Behind: unfinished}, err
}

func (*auditing) refused(error) bool { return false }

func (a *auditing) url(ctx context.Context) (string, error) {
	secret, err := a.secret(ctx, a.sourceSecret)
	if err == nil && secret.DatabaseURL() == "" {
		err = cdc.Stop(`the secret %s names no database; store a postgres:// or mysql:// URL as plain text, `+
			`or RDS's JSON with "engine", "host", "username", "password" and "dbname"`, a.sourceSecret)
	}
	return secret.DatabaseURL(), err
}

func (a *auditing) ended(e audit.Ended) {
	result := cdc.Result{Source: e.Source, Table: e.Table, Health: e.Report.Health}
	switch e.Outcome {
	case audit.Differs:
		result.Raised = e.Report.Findings
	case audit.Gone:
		result.Health = cdc.Suspect
	}
	a.results = append(a.results, result)
	a.log.Audited(result, string(e.Outcome), e.Reason, e.Report.SourceRows)
	a.noteHealth(result)
}
