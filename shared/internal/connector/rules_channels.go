package connector

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// needed is the severity of a channel's fault: a failure if Pintail is known to use the channel.
func needed(topic string) Severity {
	if topic == "" {
		return Warning
	}
	return Failure
}

func (c Config) signalTopic() string { return cmp.Or(c["signal.kafka.topic"], c.prefix()+"-signal") }

func (c Config) signalGroup() string {
	return cmp.Or(c["signal.consumer.group.id"], c["signal.kafka.groupId"], "kafka-signal")
}

func checkSignals(s subject, p *problems) {
	c, wanted := s.config, s.channels.Signals
	ownGroup := Config{"signal.kafka.groupId": c.prefix() + "-signals"}
	if !c.has("signal.enabled.channels", "kafka") {
		cure := Config{
			"signal.enabled.channels":        cmp.Or(c["signal.enabled.channels"], "source") + ",kafka",
			"signal.kafka.topic":             cmp.Or(wanted, defaultSignals),
			"signal.kafka.bootstrap.servers": "BROKERS",
		}
		if c["signal.kafka.bootstrap.servers"] != "" {
			delete(cure, "signal.kafka.bootstrap.servers")
		}
		maps.Copy(cure, ownGroup)
		p.set(needed(wanted), "it takes no signals from Kafka, so Pintail cannot ask it for a snapshot", cure)
		return
	}
	if topic := c.signalTopic(); wanted != "" && topic != wanted && !isPlaceholder(topic) {
		p.set(Failure, fmt.Sprintf("it takes signals from %q, and Pintail sends them elsewhere", topic), Config{"signal.kafka.topic": wanted})
	}
	// Suppose that two connectors share a consumer group, and one is down. The other commits past the signals
	// sent meanwhile, so the first never sees them when it restarts.
	for _, name := range slices.Sorted(maps.Keys(s.neighbours)) {
		if other := s.neighbours[name]; other.has("signal.enabled.channels", "kafka") && other.signalTopic() == c.signalTopic() && other.signalGroup() == c.signalGroup() {
			p.set(needed(wanted), fmt.Sprintf("it shares a consumer group with %q, so it misses the signals sent while it is down", name), ownGroup)
			return
		}
	}
}

func checkNotifications(s subject, p *problems) {
	c, wanted := s.config, s.channels.Notifications
	cure := Config{"notification.sink.topic.name": cmp.Or(wanted, defaultNotifications)}
	switch topic := c["notification.sink.topic.name"]; {
	case !c.has("notification.enabled.channels", "sink"):
		cure["notification.enabled.channels"] = c.plus("notification.enabled.channels", "sink")
		p.set(needed(wanted), "it sends none to Kafka, so nothing marks the end of an incremental snapshot", cure)
	case wanted != "" && topic != wanted && !isPlaceholder(topic):
		p.set(Failure, fmt.Sprintf("it sends them to %q, and Pintail reads them elsewhere", topic), cure)
	}
}

// signalTable is the name that Pintail proposes for the table where Debezium writes a row before and after each chunk of an incremental snapshot.
const signalTable = "debezium_signal"

// checkIncremental checks that the connector can tell which changes overlap a chunk of a snapshot. It either asks the
// server which transactions have committed, which is read.only, or writes marks to a table and waits to see them in the log.
func checkIncremental(s subject, p *problems) {
	const harm = "it ignores a request for one"
	severity, marks := needed(s.channels.Notifications), s.config["signal.data.collection"]
	canAsk := s.kind == postgres || s.kind == mySQL && (s.source == nil || s.source.tracksTransactions())
	switch {
	case s.kind == mariaDB && s.config.is("read.only", "true"):
		p.set(Warning, "under writes, a read-only snapshot of MariaDB can fail and send one table's rows as another's", Config{"read.only": "false"})
	case s.kind == mariaDB && marks == "": // Pintail asks it only for blocking snapshots
	case s.config.is("read.only", "true") && canAsk:
	case marks == "" && canAsk:
		p.set(severity, "with neither read.only nor a signal table, "+harm, Config{"read.only": "true"})
	case s.config.is("read.only", "true") && s.kind.readsBinlog():
		p.set(Failure, "read.only needs gtid_mode=ON, which the server lacks", Config{"read.only": "false"})
	case marks == "" && len(s.captured) > 0:
		p.set(severity, "with no signal table, "+harm, Config{"signal.data.collection": s.captured[0].schema + "." + signalTable})
	case marks == "":
		p.tell(severity, "with no signal table, %s; create one, and name it in signal.data.collection", harm)
	case s.config["signal.enabled.channels"] != "" && !s.config.has("signal.enabled.channels", "source"):
		p.set(severity, "it does not read its signal table, so a snapshot never ends", Config{"signal.enabled.channels": s.config.plus("signal.enabled.channels", "source")})
	case s.source != nil && !isPlaceholder(marks) && s.source.find(marks) == nil:
		schema, name, _ := strings.Cut(marks, ".")
		path := s.source.path(&table{schema: schema, name: name})
		sql := []string{"CREATE TABLE " + path + " (id varchar(64) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048))"}
		if s.config["database.user"] == s.source.user {
			sql = append(sql, "GRANT SELECT, INSERT, DELETE ON "+path+" TO "+s.source.grantee)
		}
		p.run(severity, "its signal table does not exist", sql...)
	}
}
