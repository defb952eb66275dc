package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"pintail/internal/glob"
	"pintail/shared/kafka"
)

// Options say what connector to write. Only Source and Brokers are needed.
type Options struct {
	Source string // the URL. Its user becomes the connector's.
	// Address is the source's host:port as Kafka Connect reaches it, if that is not the URL's. Brokers are as it reaches them.
	Address string
	Brokers []string
	// Prefix starts each topic's name, and names the connector. The default is the database's name.
	Prefix string
	// Tables and Exclude are names or globs, with or without their schema.
	Tables, Exclude []string
	Channels
	Heartbeat time.Duration
	// Password is a config provider's placeholder. The default names a variable of the worker's environment.
	Password string
}

// Plan is a connector that is ready to create.
type Plan struct {
	Config Config
	// SQL is what the source still lacks. An administrator runs it first.
	SQL []string
	// Warnings are the problems that neither Config nor SQL cures, and the tables that were left out.
	Warnings []string

	Prefix string
	Tables int
	// Topics has a glob for each schema that is captured. They leave out the signal table's topic.
	Topics []string
	Channels
	// PasswordVariable is the environment variable that the worker reads the password from. It is empty if Options.Password was given.
	PasswordVariable string
}

var (
	topicName     = regexp.MustCompile(`^[A-Za-z0-9._-]{1,200}$`)
	brokerAddress = regexp.MustCompile(`^[\w.:\[\]-]+:\d+$`)
	onePlace      = regexp.MustCompile(`^` + placeholder.String() + `$`)
	notInNames    = regexp.MustCompile(`\W`)
)

func (o Options) validate() error {
	for _, name := range []string{o.Prefix, o.Signals, o.Notifications} {
		if name != "" && !topicName.MatchString(name) {
			return errors.New("a prefix or a topic takes up to 200 letters, digits, dots, hyphens and underscores; check --prefix, --signal-topic and --notification-topic")
		}
	}
	switch _, _, err := net.SplitHostPort(o.Address); {
	case len(o.Brokers) == 0 || slices.ContainsFunc(o.Brokers, func(b string) bool { return !brokerAddress.MatchString(b) }):
		return errors.New("--brokers takes HOST:PORT, as Kafka Connect reaches each broker")
	case o.Address != "" && (err != nil || !brokerAddress.MatchString(o.Address)):
		return errors.New("--source-address takes HOST:PORT, as Kafka Connect reaches the source")
	case o.Password != "" && !onePlace.MatchString(o.Password):
		return errors.New("--password-from takes a config provider's placeholder, such as '${file:/etc/kafka/source.properties:password}', and not the password")
	case o.Heartbeat != 0 && o.Heartbeat < time.Millisecond:
		return errors.New("--heartbeat must be positive, such as 10s")
	case cmp.Or(o.Signals, defaultSignals) == cmp.Or(o.Notifications, defaultNotifications):
		return errors.New("signals and notifications need a topic each; change --signal-topic or --notification-topic")
	}
	return nil
}

// Write reads a source's catalog, and returns the connector that mirrors it. It changes nothing.
func Write(ctx context.Context, o Options) (Plan, error) {
	if err := o.validate(); err != nil {
		return Plan{}, err
	}
	src, err := readSource(ctx, o.Source)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Channels: Channels{cmp.Or(o.Signals, defaultSignals), cmp.Or(o.Notifications, defaultNotifications)}}
	chosen, err := src.choose(o.Tables, o.Exclude)
	if err != nil {
		return Plan{}, err
	}
	for _, flaw := range flaws {
		if left := where(chosen, func(t *table) bool { return t.flaw == flaw }); len(left) > 0 {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("left out %s: %s", named(left), flaw))
		}
	}
	if chosen = where(chosen, func(t *table) bool { return t.flaw == "" }); len(chosen) == 0 {
		return Plan{}, errors.New(strings.Join(append(plan.Warnings, "there is no table to capture; check the URL's database, its user's grants, and --table"), "\n"))
	}
	plan.Prefix, plan.Tables = cmp.Or(o.Prefix, notInNames.ReplaceAllString(cmp.Or(src.database, chosen[0].schema), "_")), len(chosen)
	for _, t := range chosen {
		plan.Topics = slices.Compact(append(plan.Topics, plan.Prefix+"."+kafka.InTopicName(t.schema)+".*"))
	}
	if o.Password == "" {
		plan.PasswordVariable = "DEBEZIUM_" + strings.ToUpper(notInNames.ReplaceAllString(plan.Prefix, "_")) + "_PASSWORD"
		o.Password = "${env:" + plan.PasswordVariable + "}"
	}
	plan.Config = src.bareConfig(o, plan.Prefix, chosen)
	plan.cure(subject{name: plan.Prefix, config: plan.Config, kind: src.kind, channels: plan.Channels, source: src, captured: chosen})
	return plan, nil
}

// cure runs the rules twice. The first pass applies the settings that they ask for. The second gathers the SQL and
// the warnings, which depend on those settings: the publication is checked only once plugin.name is pgoutput.
func (plan *Plan) cure(s subject) {
	for _, r := range rules {
		for _, p := range r.find(s) {
			maps.Copy(plan.Config, p.set)
		}
	}
	for _, r := range rules {
		for _, p := range r.find(s) {
			if plan.SQL = append(plan.SQL, p.sql...); len(p.sql) == 0 {
				plan.Warnings = append(plan.Warnings, p.String())
			}
		}
	}
}

// choose returns the tables that the patterns name. A partition goes with its table.
func (s *source) choose(include, exclude []string) ([]*table, error) {
	candidates := where(s.tables, func(t *table) bool { return t.root == nil && t.name != signalTable })
	inScope := func(t *table) bool { return s.kind == postgres || s.database == "" || t.schema == s.database }
	matching := func(patterns []string) (map[*table]bool, error) {
		matched := map[*table]bool{}
		for _, pattern := range patterns {
			if strings.Contains(pattern, "://") { // an error that quoted it would show its password
				return nil, errors.New("a URL is not a table; put --source before it")
			}
			fits := func(name string) bool { return pattern == name || glob.Match(pattern, name) }
			found := where(candidates, func(t *table) bool {
				return strings.Contains(pattern, ".") && fits(t.id()) || inScope(t) && fits(t.name)
			})
			if len(found) == 0 {
				return nil, fmt.Errorf("%q matches no table that this user can see; give TABLE or SCHEMA.TABLE, and for a partition its table. In a glob, %s", pattern, glob.Syntax)
			}
			for _, t := range found {
				matched[t] = true
			}
		}
		return matched, nil
	}
	included, includeErr := matching(include)
	excluded, excludeErr := matching(exclude)
	return where(candidates, func(t *table) bool { return (included[t] || len(include) == 0 && inScope(t)) && !excluded[t] }), cmp.Or(includeErr, excludeErr)
}

// tlsModes are the connectors' names for the tls option of a mysql:// URL.
var tlsModes = map[kind]map[string]string{
	mySQL:   {"true": "verify_identity", "skip-verify": "required", "false": "disabled"},
	mariaDB: {"true": "verify-full", "skip-verify": "trust", "false": "disable"},
}

// bareConfig says what to read and how to reach it. The rules add the rest.
func (s *source) bareConfig(o Options, prefix string, tables []*table) Config {
	host, port, err := net.SplitHostPort(o.Address)
	if err != nil {
		host, port = s.host, s.port
	}
	brokers := strings.Join(o.Brokers, ",")
	c := Config{
		"name": prefix, "connector.class": s.kind.class(), "topic.prefix": prefix, "table.include.list": s.includeList(tables),
		"database.hostname": host, "database.port": port, "database.user": s.user, "database.password": o.Password,
		"key.converter": jsonConverter, "key.converter.schemas.enable": "true", "signal.kafka.bootstrap.servers": brokers,
		// With these, Connect creates the topics even if the brokers' auto-creation is off. -1 takes the brokers' default.
		"topic.creation.default.partitions": "-1", "topic.creation.default.replication.factor": "-1",
		// The transaction topic gets a single partition, since Kafka keeps order only within one.
		"topic.creation.groups": "transactions", "topic.creation.transactions.include": `.*\.transaction`, "topic.creation.transactions.partitions": "1",
	}
	if o.Heartbeat > 0 {
		c["heartbeat.interval.ms"] = strconv.FormatInt(o.Heartbeat.Milliseconds(), 10)
	}
	if s.kind == postgres {
		name := "pintail_" + strings.ToLower(notInNames.ReplaceAllString(prefix, "_"))
		name = name[:min(len(name), 63)]
		// A publication that Debezium made would be for all tables, and the source would refuse updates of the keyless ones.
		maps.Copy(c, Config{"database.dbname": s.database, "slot.name": name, "publication.name": name, "publication.autocreate.mode": "disabled", "database.sslmode": s.tls})
	} else {
		var databases []string
		for _, t := range tables {
			databases = append(databases, literal(t.schema))
		}
		maps.Copy(c, Config{
			"database.include.list": strings.Join(slices.Compact(databases), ","), "database.ssl.mode": tlsModes[s.kind][s.tls], "include.schema.changes": "false",
			// The server drops a replica whose ID another takes, so each prefix has its own, far above those that people choose.
			"database.server.id": strconv.Itoa(1<<30 + int(crc32.ChecksumIEEE([]byte(prefix))>>2)),

			"schema.history.internal.kafka.bootstrap.servers": brokers, "schema.history.internal.kafka.topic": "schema-history-" + prefix,
		})
	}
	maps.DeleteFunc(c, func(_, value string) bool { return value == "" })
	return c
}

// includeList names each table. Debezium matches the list in any case, so orders would also capture "Orders".
// Where two tables differ only in case, (?-i) makes the match exact.
func (s *source) includeList(tables []*table) string {
	twins := map[string]int{}
	for _, t := range s.tables {
		twins[strings.ToLower(t.id())]++
	}
	items := make([]string, len(tables))
	for i, t := range tables {
		if items[i] = literal(t.id()); twins[strings.ToLower(t.id())] > 1 {
			items[i] = "(?-i)" + items[i]
		}
	}
	return strings.Join(items, ",")
}
