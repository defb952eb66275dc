package connector

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pintail/shared/kafka"
)

// requirement is a server's variable that must have a value, if the server has it at all.
type requirement struct{ variable, want, harm string }

var requirements = []requirement{
	{"wal_level", "logical", "no change can be read"},
	{"log_bin", "ON", "no change can be read"},
	{"binlog_format", "ROW", "the log has statements in place of rows"},
	{"binlog_row_image", "FULL", "an update lacks the columns that it left alone"},
	{"binlog_row_value_options", "", "an update has only part of a JSON value"},
	{"log_bin_compress", "OFF", "Debezium cannot read the log"},
}

const (
	oldestPostgres = 130000 // the first that publishes a partitioned table as one
	// A binlog that is kept for less than shortRetention would lose changes if the connector were down over a long weekend.
	shortRetention = 3 * 24 * time.Hour
)

func checkServer(s subject, p *problems) {
	variables := s.source.variables
	for _, r := range requirements {
		if got, known := variables[r.variable]; known && !strings.EqualFold(got, r.want) {
			p.tell(Failure, "%s is %s, so %s; set %[1]s=%[4]s in the server's configuration or parameter group, and restart it", r.variable, got, r.harm, cmp.Or(r.want, "''"))
		}
	}
	if seconds, _ := strconv.ParseInt(variables["binlog_expire_logs_seconds"], 10, 64); seconds > 0 && seconds < int64(shortRetention.Seconds()) {
		p.tell(Warning, "an outage longer than %s would lose changes; raise binlog_expire_logs_seconds to at least %.0f (3 days)", time.Duration(seconds)*time.Second, shortRetention.Seconds())
	}
	if s.kind != postgres {
		return
	}
	if _, has := s.source.slots[s.config.slot()]; !has && s.config != nil && s.source.freeSlots <= 0 {
		p.tell(Failure, "the server has no free replication slot; drop one that is unused, or raise max_replication_slots and restart it")
	}
	if plugin := s.config["plugin.name"]; plugin == "" && s.config != nil {
		p.set(Warning, "it uses decoderbufs, which is not part of PostgreSQL and sends no truncates", Config{"plugin.name": "pgoutput"})
	}
}

func checkGrants(s subject, p *problems) {
	if len(s.source.grants) > 0 {
		p.run(Failure, "its user lacks a right that Debezium needs", s.source.grants...)
	}
	if unreadable := where(s.captured, func(t *table) bool { return t.unreadable }); len(unreadable) > 0 {
		schemas := map[string]bool{}
		for _, t := range unreadable {
			schemas[s.source.quote(t.schema)] = true
		}
		p.run(Failure, "its user may not read "+named(unreadable),
			"GRANT USAGE ON SCHEMA "+strings.Join(slices.Sorted(maps.Keys(schemas)), ", ")+" TO "+s.source.grantee,
			"GRANT SELECT ON "+s.source.paths("", unreadable)+" TO "+s.source.grantee)
	}
	if hidden := where(s.captured, func(t *table) bool { return t.rowSecurity }); len(hidden) > 0 {
		p.tell(Warning, "row security may hide rows of %s from a snapshot; give its user BYPASSRLS, or a policy that shows it every row", named(hidden))
	}
}

func checkTables(s subject, p *problems) {
	if len(s.captured) == 0 {
		p.tell(Failure, "it captures none of the tables that the source's user can see; check table.include.list, and that --source is the database that it reads")
	}
	for _, flaw := range flaws {
		if flawed := where(s.captured, func(t *table) bool { return t.flaw == flaw }); len(flawed) > 0 {
			p.tell(Warning, "%s: %s, or leave it out of table.include.list", named(flawed), flaw)
		}
	}
	if cascading := where(s.captured, func(t *table) bool { return t.cascades }); len(cascading) > 0 {
		p.tell(Warning, "what a foreign key's CASCADE or SET NULL does to %s is not in the binlog; make those changes by statements of their own, or let `pintail verify` find them", named(cascading))
	}
	byTopic := map[string]*table{}
	for _, t := range s.captured {
		topic := kafka.InTopicName(t.id())
		if other := byTopic[topic]; other != nil && s.config["topic.naming.strategy"] == "" {
			p.tell(Failure, "%s share the topic %s, where their rows mix; rename one, or capture it with another connector", named([]*table{other, t}), s.config.prefix()+"."+topic)
		}
		byTopic[topic] = t
	}
}

// flaw is why a table cannot be mirrored, and what would change that.
type flaw string

const (
	deferrable flaw = "with a DEFERRABLE primary key, changes arrive in an order that deletes live rows; make it immediate"
	unlogged   flaw = "an unlogged table's changes are not in the log; run ALTER TABLE ... SET LOGGED"
	inherited  flaw = "a parent's snapshot has its children's rows, and its changes do not; partition it instead"
	versioned  flaw = "a system-versioned table logs its old versions as rows; drop its versioning"
)

var flaws = []flaw{deferrable, unlogged, inherited, versioned}

func byteSize(n int64) string {
	if n < 1<<30 {
		return fmt.Sprintf("%d MB", n>>20)
	}
	return fmt.Sprintf("%.1f GB", float64(n)/(1<<30))
}
