package connector

import (
	"strings"
	"testing"
)

// These are servers that the tests cannot start.
func TestPlansForOtherServers(t *testing.T) {
	for name, c := range map[string]struct {
		source source
		// An empty value is a setting that must be absent.
		settings     Config
		sql, warning string
	}{
		"MySQL with GTIDs": {
			source:   source{kind: mySQL, tls: "true", variables: map[string]string{"gtid_mode": "ON"}},
			settings: Config{"connector.class": "io.debezium.connector.mysql.MySqlConnector", "database.ssl.mode": "verify_identity", "read.only": "", "database.include.list": "app,pintail"},
			sql:      "CREATE TABLE IF NOT EXISTS `pintail`.`debezium_signal`",
		},
		"its replica": {
			source:   source{kind: mySQL, standby: true, variables: map[string]string{"gtid_mode": "ON"}},
			settings: Config{"read.only": "true", "signal.data.collection": "", "database.include.list": "app"},
			warning:  "a replica cannot use a signal table",
		},
		"MySQL without them": {
			source:   source{kind: mySQL, variables: map[string]string{"gtid_mode": "OFF", "binlog_row_value_options": "PARTIAL_JSON"}},
			settings: Config{"read.only": "", "signal.data.collection": "pintail.debezium_signal", "signal.enabled.channels": "source,kafka"},
			sql:      "CREATE SCHEMA IF NOT EXISTS `pintail`", warning: "set binlog_row_value_options=''",
		},
		"a PostgreSQL standby that logs too little": {
			source:   source{kind: postgres, standby: true, freeSlots: 1, variables: map[string]string{"wal_level": "replica"}},
			settings: Config{"heartbeat.interval.ms": "10000", "heartbeat.action.query": "", "read.only": "true"},
			sql:      `FOR TABLE ONLY "app"."orders" WITH`, warning: "set wal_level=logical",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tables := []*table{{schema: "app", name: "orders", identity: keyIdentity}}
			plan := Plan{Config: c.source.bareConfig(Options{Brokers: []string{"kafka:9092"}}, "shop", tables)}
			plan.cure(subject{name: "shop", config: plan.Config, kind: c.source.kind, source: &c.source, captured: tables})
			for key, want := range c.settings {
				if plan.Config[key] != want {
					t.Errorf("%s is %q, want %q", key, plan.Config[key], want)
				}
			}
			for _, pair := range [][2]string{{strings.Join(plan.SQL, "\n"), c.sql}, {strings.Join(plan.Warnings, "\n"), c.warning}} {
				if got, want := pair[0], pair[1]; !strings.Contains(got, want) || want == "" && got != "" {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		})
	}
}
