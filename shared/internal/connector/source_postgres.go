package connector

import (
	"context"
	"database/sql"
	"errors"
	"slices"
)

type publication struct {
	viaRoot, everyOperation, everyTable bool
	// tables are those that changes are published under: with viaRoot a partitioned table, and otherwise its partitions.
	// filtered are those of them that have a row filter.
	tables, filtered map[*table]bool
}

func (p publication) hasPartitionOf(t *table) bool {
	if t.root != nil && t.partitioned { // a middle level, which holds no rows itself
		t = t.root
	}
	return slices.ContainsFunc(t.partitions, func(partition *table) bool { return p.tables[partition] })
}

type slot struct {
	active, lost, endangered bool
	retained                 int64 // bytes of WAL
}

var errOldPostgres = errors.New("the source is older than PostgreSQL 13, which partitioned tables need; upgrade it, or configure the connector by hand")

// On Amazon RDS no user is a superuser, and a role stands in for the REPLICATION attribute.
const postgresServer = `SELECT current_setting('server_version_num')::int, pg_is_in_recovery(),
	current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots),
	rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'member')),
	EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication')
	FROM pg_roles WHERE rolname = current_user`

// When an update leaves a TOASTed value unchanged, Debezium sends a placeholder for the types in the last list, and a null
// for others. has_no_placeholder finds those others, except addresses, ranges and a numeric with a precision, which are too small to be TOASTed.
const postgresTables = `SELECT c.oid, CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid ELSE 0 END, n.nspname, c.relname,
		c.relkind = 'p', c.relpersistence = 'u', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
		c.relreplident::text, i.has_key, i.defers_key, i.identifies_by_key, i.identifies_by_other,
		NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')),
		NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'INSERT')), row_security_active(c.oid), a.has_interval,
		c.reltoastrelid <> 0, coalesce(pg_relation_size(nullif(c.reltoastrelid, 0)), 0) > 0, c.reltoastrelid <> 0 AND a.has_no_placeholder
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
	LATERAL (SELECT count(*) FILTER (WHERE indisprimary) > 0 AS has_key, count(*) FILTER (WHERE indisprimary AND NOT indimmediate) > 0 AS defers_key,
			count(*) FILTER (WHERE indisreplident AND indisprimary) > 0 AS identifies_by_key,
			count(*) FILTER (WHERE indisreplident AND NOT indisprimary) > 0 AS identifies_by_other
		FROM pg_index WHERE indrelid = c.oid) i,
	LATERAL (SELECT count(*) FILTER (WHERE base.typname IN ('interval', '_interval')) > 0 AS has_interval,
			count(*) FILTER (WHERE attstorage <> 'p' AND base.typcategory NOT IN ('I', 'R') AND (base.typname <> 'numeric' OR greatest(atttypmod, t.typtypmod) < 0)
				AND base.typname NOT IN ('text', 'varchar', 'bpchar', 'citext', 'json', 'jsonb', 'xml', 'bytea', 'hstore',
					'_text', '_varchar', '_bpchar', '_json', '_jsonb', '_bytea', '_int4', '_int8', '_date', '_uuid')) > 0 AS has_no_placeholder
		FROM pg_attribute JOIN pg_type t ON t.oid = atttypid JOIN pg_type base ON base.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
		WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) a
	WHERE c.relkind IN ('r', 'p') AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
	ORDER BY n.nspname, c.relname`

// The rowfilter column came with PostgreSQL 15. Read through to_jsonb, it is null on an older server rather than an error.
const postgresPublications = `SELECT p.pubname, pubviaroot, pubinsert AND pubupdate AND pubdelete AND pubtruncate, puballtables,
		coalesce(c.oid, 0), to_jsonb(t)->>'rowfilter' IS NOT NULL
	FROM pg_publication p LEFT JOIN pg_publication_tables t ON t.pubname = p.pubname
	LEFT JOIN pg_namespace n ON n.nspname = t.schemaname LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename`

const postgresSlots = `SELECT slot_name, active, coalesce(wal_status = 'lost', false) OR to_jsonb(s)->>'invalidation_reason' IS NOT NULL,
		coalesce(wal_status = 'unreserved', false),
		coalesce(CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn, 0)::bigint
	FROM pg_replication_slots s WHERE database = current_database()`

func (s *source) readPostgres(ctx context.Context, db *sql.DB) error {
	s.kind, s.publications, s.slots = postgres, map[string]publication{}, map[string]slot{}
	s.grantee = s.quote(s.user)
	var version int
	var replicates, onRDS bool
	switch err := db.QueryRowContext(ctx, postgresServer).Scan(&version, &s.standby, &s.freeSlots, &replicates, &onRDS); {
	case err != nil:
		return err
	case version < oldestPostgres:
		return errOldPostgres
	case !replicates && onRDS:
		s.grants = []string{"GRANT rds_replication TO " + s.grantee}
	case !replicates:
		s.grants = []string{"ALTER ROLE " + s.grantee + " REPLICATION"}
	}
	byOID, err := s.readPostgresTables(ctx, db)
	if err != nil {
		return err
	}
	return errors.Join(
		s.readVariables(ctx, db, "SELECT name, setting FROM pg_settings WHERE name = 'wal_level'"),
		eachRow(ctx, db, postgresPublications, func(rows *sql.Rows) error {
			var name string
			var p publication
			var oid uint32
			var filtered bool
			err := rows.Scan(&name, &p.viaRoot, &p.everyOperation, &p.everyTable, &oid, &filtered)
			if _, seen := s.publications[name]; !seen {
				p.tables, p.filtered = map[*table]bool{}, map[*table]bool{}
				s.publications[name] = p
			}
			if t := byOID[oid]; t != nil {
				s.publications[name].tables[t], s.publications[name].filtered[t] = true, filtered
			}
			return err
		}),
		eachRow(ctx, db, postgresSlots, func(rows *sql.Rows) error {
			var name string
			var found slot
			err := rows.Scan(&name, &found.active, &found.lost, &found.endangered, &found.retained)
			s.slots[name] = found
			return err
		}))
}

func (s *source) readPostgresTables(ctx context.Context, db *sql.DB) (map[uint32]*table, error) {
	byOID, roots := map[uint32]*table{}, map[*table]uint32{}
	err := eachRow(ctx, db, postgresTables, func(rows *sql.Rows) error {
		t := &table{}
		var oid, root uint32
		var setting string
		var isUnlogged, hasHeirs, hasKey, defersKey, byKey, byOther bool
		err := rows.Scan(&oid, &root, &t.schema, &t.name, &t.partitioned, &isUnlogged, &hasHeirs, &setting, &hasKey, &defersKey, &byKey, &byOther,
			&t.unreadable, &t.unwritable, &t.rowSecurity, &t.inexact, &t.toastable, &t.toasted, &t.toastIsLost)
		switch t.keyless = !hasKey; {
		case isUnlogged:
			t.flaw = unlogged
		case defersKey:
			t.flaw = deferrable
		case hasHeirs:
			t.flaw = inherited
		}
		switch {
		case setting == "f":
			t.identity = fullIdentity
		case setting == "d" && hasKey && !defersKey, setting == "i" && byKey:
			t.identity = keyIdentity
		case setting == "i" && byOther:
			t.identity = otherIdentity
		default:
			t.identity = noIdentity
		}
		s.tables, byOID[oid], roots[t] = append(s.tables, t), t, root
		return err
	})
	for _, t := range s.tables {
		if t.root = byOID[roots[t]]; t.root != nil {
			t.root.partitions = append(t.root.partitions, t)
		}
	}
	return byOID, err
}
