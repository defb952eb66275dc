package function

import (
	"cmp"
	"context"
	"errors"

	"pintail/internal/pipeline"
	"pintail/shared/cdc"
	"pintail/shared/kafka/consumer"
)

// KafkaDrain returns the function that drains topics on a schedule.
func KafkaDrain(env Environment) (*Function, error) {
	return newFunction("kafka-drain", env, func(r *resources) (source, error) {
		k := &kafkaDrain{
			resources:  r,
			brokers:    list(env.Getenv("PINTAIL_KAFKA_BROKERS")),
			auth:       env.Getenv("PINTAIL_KAFKA_AUTH"),
			authSecret: env.Getenv("PINTAIL_KAFKA_SECRET"),
			caSecret:   env.Getenv("PINTAIL_KAFKA_CA_SECRET"),
			oauth: consumer.OAuth{
				Scope: env.Getenv("PINTAIL_KAFKA_OAUTH_SCOPE"), Audience: env.Getenv("PINTAIL_KAFKA_OAUTH_AUDIENCE"),
				LogicalCluster: env.Getenv("PINTAIL_KAFKA_OAUTH_CLUSTER"), IdentityPool: env.Getenv("PINTAIL_KAFKA_OAUTH_POOL"),
			},
		}
		r.addRegistry(env.Getenv)
		r.pipeline.Kafka = &pipeline.Kafka{
			Connection: k.connection, Group: env.Getenv("PINTAIL_KAFKA_GROUP"), Topics: list(env.Getenv("PINTAIL_KAFKA_TOPICS")),
			TransactionTopics: list(env.Getenv("PINTAIL_TRANSACTION_TOPICS")),
			BatchBytes:        r.memory.BatchBytes(), OnSurvey: func(cluster []string) { r.health.sources = cluster },
		}
		if len(k.brokers) == 0 || len(r.pipeline.Kafka.Topics) == 0 && r.signals.Topic == "" {
			return nil, errors.New("PINTAIL_KAFKA_BROKERS or PINTAIL_KAFKA_TOPICS is empty; set the stack's KafkaBrokers and ScheduledTopicsLowestCost")
		}
		r.pipeline.OnMend = r.mended
		return k, r.signals.Check()
	})
}

type kafkaDrain struct {
	*resources
	brokers              []string
	auth                 string // the template's KafkaAuth
	authSecret, caSecret string
	oauth                consumer.OAuth // without what the secret has
}

func (k *kafkaDrain) handle(ctx context.Context, _ []byte) (Response, error) {
	report, err := k.pipeline.DrainKafka(ctx)
	if err != nil {
		return Response{}, err
	}
	k.log.Succeeded(report.Behind == 0)
	return Response{Tables: report.Results, Behind: report.Behind > 0}, nil
}

func (*kafkaDrain) refused(err error) bool { return consumer.IsAuthentication(err) }

func (k *kafkaDrain) connection(ctx context.Context) (consumer.Connection, error) {
	ca, err := k.secret(ctx, k.caSecret)
	if err != nil {
		return consumer.Connection{}, err
	}
	c := consumer.Connection{Brokers: k.brokers, TLS: k.auth != "plaintext", CA: cmp.Or(ca.Certificate, ca.Text)}
	if k.caSecret != "" && c.CA == "" {
		return consumer.Connection{}, cdc.Stop(`the secret %s has no "certificate"; store the authority's PEM text under that name`, k.caSecret)
	}
	err = k.authenticate(ctx, &c)
	return c, err
}

func (k *kafkaDrain) authenticate(ctx context.Context, c *consumer.Connection) error {
	switch mechanism := consumer.Mechanism(k.auth); mechanism {
	case "plaintext", "tls":
		return nil
	case consumer.MSKIAM:
		c.SASL = mechanism
		return nil
	case consumer.Plain, consumer.Scram256, consumer.Scram512:
		secret, err := k.secret(ctx, k.authSecret)
		if err == nil && (secret.Username == "" || secret.Password == "") {
			return k.lacking(`"username" and "password"`)
		}
		c.SASL, c.Username, c.Password = mechanism, secret.Username, secret.Password
		return err
	case consumer.OAuthBearer:
		secret, err := k.secret(ctx, k.authSecret)
		if err == nil && (secret.OAuthURL == "" || secret.OAuthID == "" || secret.OAuthSecret == "") {
			return k.lacking(`"oauthTokenEndpointUrl", "oauthClientId" and "oauthClientSecret"`)
		}
		c.SASL, c.Username, c.Password, c.OAuth = mechanism, secret.OAuthID, secret.OAuthSecret, k.oauth
		c.OAuth.TokenURL, c.OAuth.CA = secret.OAuthURL, secret.OAuthCA
		return err
	case "mtls":
		secret, err := k.secret(ctx, k.authSecret)
		if err == nil && (secret.Certificate == "" || secret.PrivateKey == "" || secret.PrivateKeyPassword != "") {
			return k.lacking(`"certificate" and an unencrypted "privateKey"`)
		}
		c.Certificate, c.PrivateKey = secret.Certificate, secret.PrivateKey
		return err
	default:
		return cdc.Stop("PINTAIL_KAFKA_AUTH is %q; use one of the values of the template's KafkaAuth", k.auth)
	}
}

func (k *kafkaDrain) lacking(fields string) error {
	return cdc.Stop("KafkaAuth %s needs KafkaSecretArn to name a JSON secret with %s", k.auth, fields)
}
