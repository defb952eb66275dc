package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"pintail/shared/kafka"
	"pintail/shared/ops"
)

const sourceVariable = "PINTAIL_SOURCE_URL"

type connectorCommand struct {
	Source            string        `required:"" env:"PINTAIL_SOURCE_URL" placeholder:"postgres://...|mysql://..." help:"The PostgreSQL, MySQL or MariaDB source, which is only read. Its user becomes the connector's."`
	SQL               bool          `name:"sql" help:"Print the SQL that the source still needs, in place of the configuration."`
	Prefix            string        `placeholder:"NAME" help:"The connector's name, and the start of its topics' names. The default is the database's name."`
	Table             []string      `sep:"none" placeholder:"SCHEMA.TABLE" help:"A table, or a glob. Repeat it for more. The default is all of the URL's database."`
	Exclude           []string      `sep:"none" placeholder:"SCHEMA.TABLE" help:"A table to leave out, or a glob. Repeat it for more."`
	Heartbeat         time.Duration `default:"10s" help:"The time between heartbeats."`
	Brokers           []string      `group:"As Kafka Connect sees them" env:"PINTAIL_KAFKA_BROKERS" default:"localhost:9092" placeholder:"HOST:PORT" help:"Bootstrap servers. The default is localhost:9092."`
	SourceAddress     string        `group:"As Kafka Connect sees them" placeholder:"HOST:PORT" help:"The source. The default is the URL's."`
	PasswordFrom      string        `group:"As Kafka Connect sees them" placeholder:"PLACEHOLDER" help:"A config provider's placeholder for the password. The default names a variable of the worker's environment."`
	SignalTopic       string        `group:"Mending" env:"PINTAIL_SIGNAL_TOPIC" placeholder:"NAME" help:"Where Pintail asks for snapshots. The default is pintail-signals."`
	NotificationTopic string        `group:"Mending" env:"PINTAIL_NOTIFICATION_TOPIC" placeholder:"NAME" help:"Where the connector reports on them. The default is pintail-notifications."`
}

func (connectorCommand) Help() string {
	return "Reads the source's catalog, and prints the JSON that Kafka Connect's REST API takes. The next steps go to standard error. " +
		"The password is never printed. Run it again when tables are added.\n\n" +
		"Example:\n\n\tpintail connector --source postgres://debezium@db/shop --sql | psql -h db -U postgres shop\n" +
		"\tpintail connector --source postgres://debezium@db/shop --brokers kafka:9092 |\n" +
		"\t  curl -X PUT -H 'Content-Type: application/json' -d @- http://connect:8083/connectors/shop/config"
}

func (k connectorCommand) Run(ctx context.Context, c *console) error {
	plan, err := ops.PlanConnector(ctx, ops.ConnectorOptions{
		Source: k.Source, Address: k.SourceAddress, Brokers: k.Brokers, Prefix: k.Prefix, Tables: k.Table, Exclude: k.Exclude,
		Channels: ops.Channels{Signals: k.SignalTopic, Notifications: k.NotificationTopic}, Heartbeat: k.Heartbeat, Password: k.PasswordFrom,
	})
	if err != nil {
		return err
	}
	for _, warning := range plan.Warnings {
		c.note("warning: %s.", warning)
	}
	if !k.SQL {
		defer k.tellSteps(c, plan)
		return printJSON(c, plan.Config)
	}
	if len(plan.SQL) == 0 {
		c.note("The source needs no SQL.")
	}
	for _, statement := range plan.SQL {
		c.say("%s;", printable(statement))
	}
	return nil
}

func (k connectorCommand) tellSteps(c *console, plan ops.ConnectorPlan) {
	steps := 0
	step := func(what string, lines ...string) {
		steps++
		c.note("%d. %s\n     %s", steps, what, strings.Join(lines, "\n     "))
	}
	brokers, topics, heartbeats := strings.Join(k.Brokers, ","), strings.Join(plan.Topics, ","), kafka.HeartbeatTopic(plan.Prefix)
	channels := fmt.Sprintf("--signal-topic %s --notification-topic %s", plan.Signals, plan.Notifications)
	c.note("\nTables captured: %d. Next:", plan.Tables)
	if len(plan.SQL) > 0 {
		step("Run the SQL that the source lacks, as an administrator and before the connector starts:", "add --sql to this command to print it")
	}
	if plan.PasswordVariable != "" {
		step("Start the Connect workers with the password in "+plan.PasswordVariable+", and these properties. For another provider, pass --password-from:",
			"config.providers=env", "config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider")
	}
	step("Create the signal topic, which all connectors share. A new connector obeys the signals still in it, so it keeps them for two days:",
		fmt.Sprintf("kafka-topics.sh --bootstrap-server %s --create --if-not-exists --topic %s --partitions 1 --config retention.ms=172800000", brokers, plan.Signals))
	step("Create or update the connector. If Kafka needs TLS or SASL, first add the worker's settings for them under signal.consumer."+historyNote(plan)+":",
		"pipe this command to: curl -X PUT -H 'Content-Type: application/json' -d @- http://CONNECT:8083/connectors/"+plan.Prefix+"/config")
	step("Check it:", "pintail doctor --connect http://CONNECT:8083 --source URL "+channels)
	step("Load its tables:", fmt.Sprintf("pintail drain kafka --db md:NAME --brokers %s --topic '%s' %s", brokers, topics, channels),
		fmt.Sprintf("or deploy, after: pintail init --topic '%s,%s' --parameter HeartbeatTopics=%[2]s %s", topics, heartbeats, channels),
		fmt.Sprintf("to show only whole source transactions, add --transaction-topic %s.transaction, or for init --parameter TransactionTopics=%[1]s.transaction", plan.Prefix))
}

// historyNote names the other Kafka clients of a connector that keeps a schema history.
func historyNote(plan ops.ConnectorPlan) string {
	if plan.Config["schema.history.internal.kafka.topic"] == "" {
		return "*"
	}
	return "*, schema.history.internal.producer.* and schema.history.internal.consumer.*"
}
