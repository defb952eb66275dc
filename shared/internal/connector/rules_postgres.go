package connector

import (
	"fmt"
	"slices"
)

func (s subject) usesPublication() bool { return s.config.is("plugin.name", "pgoutput") }

// checkIdentity cures a partitioned table and its partitions together. A partition's replica identity decides which
// old values are logged, but the table's decides whether Debezium is told that they are the whole row or only its key.
func checkIdentity(s subject, p *problems) {
	cured := map[*table]bool{}
	makeFull := func(severity Severity, harm string, tables []*table, lacks func(*table) bool) {
		var affected []*table
		var sql []string
		for _, t := range tables {
			if !slices.ContainsFunc(t.family(), func(t *table) bool { return !cured[t] && t.identity != fullIdentity && lacks(t) }) {
				continue
			}
			affected = append(affected, t)
			for _, member := range t.family() {
				if !cured[member] && member.identity != fullIdentity {
					cured[member] = true
					sql = append(sql, "ALTER TABLE "+s.source.path(member)+" REPLICA IDENTITY FULL")
				}
			}
		}
		if affected != nil {
			p.run(severity, fmt.Sprintf(harm, named(affected)), sql...)
		}
	}
	published := s.source.publications[s.config.publication()].tables
	makeFull(Failure, "PostgreSQL refuses each UPDATE and DELETE on %s, since it is published with no replica identity",
		where(s.source.tables, func(t *table) bool { return published[t] }), func(t *table) bool { return t.identity == noIdentity && !t.partitioned })
	makeFull(Failure, "with no primary key, only the whole old row says what an update or a delete has changed in %s", s.captured, func(t *table) bool { return t.flaw == "" && t.keyless })
	makeFull(Failure, "a delete from %s does not carry its primary key", s.captured,
		func(t *table) bool { return t.flaw == "" && (t.identity == noIdentity || t.identity == otherIdentity) })
	const lost = "an update that leaves a large (TOASTed) value of %s unchanged sends it as null"
	makeFull(Failure, lost, s.captured, func(t *table) bool { return t.toastIsLost && t.toasted })
	makeFull(Warning, lost+", once the table has such a value", s.captured, func(t *table) bool { return t.toastIsLost })
	const omitted = "an update that leaves a large (TOASTed) value of %s unchanged omits it, so a row that the warehouse lacks or has wrong stays without it"
	makeFull(Warning, omitted, s.captured, func(t *table) bool { return t.toasted })
	makeFull(Fine, omitted, s.captured, func(t *table) bool { return t.toastable })
}

func checkPublication(s subject, p *problems) {
	if !s.usesPublication() || len(s.captured) == 0 {
		return
	}
	name := s.config.publication()
	publication, found := s.source.publications[name]
	// A publication that goes through the root need not list partitions; checkPartitions warns of those that are captured.
	// The SQL says ONLY, or it would also publish the tables that inherit from one, which may have no replica identity.
	wanted := where(s.captured, func(t *table) bool { return t.flaw != unlogged && (t.root == nil || !publication.viaRoot) })
	// The connector must see its own marks in the log, or a snapshot never ends.
	if marks, _ := s.signalTable(); marks != nil && !publication.everyTable && !slices.Contains(wanted, marks) {
		wanted = append(wanted, marks)
	}
	if !found {
		tables := ""
		if safe := where(wanted, func(t *table) bool { return t.flaw == "" }); len(safe) > 0 {
			tables = " FOR TABLE " + s.source.paths("ONLY ", safe)
		}
		p.run(Failure, fmt.Sprintf("there is no publication %q", name),
			"CREATE PUBLICATION "+s.source.quote(name)+tables+" WITH (publish_via_partition_root = true)")
		return
	}
	alter := "ALTER PUBLICATION " + s.source.quote(name)
	missing := where(wanted, func(t *table) bool {
		return !publication.tables[t] && (publication.viaRoot || !publication.hasPartitionOf(t))
	})
	missing = where(missing, func(t *table) bool { return !t.partitioned || len(t.partitions) > 0 || publication.viaRoot })
	// Publishing a table that has no replica identity would make the source refuse its updates.
	if missing = where(missing, func(t *table) bool { return t.flaw == "" || t.identity != noIdentity }); len(missing) > 0 {
		p.run(Failure, fmt.Sprintf("%q lacks %s, whose rows stay as the snapshot left them until it is added and copied again", name, named(missing)),
			alter+" ADD TABLE "+s.source.paths("ONLY ", missing))
	}
	if !publication.everyOperation {
		p.run(Failure, fmt.Sprintf("%q leaves out inserts, updates, deletes or truncates", name), alter+" SET (publish = 'insert, update, delete, truncate')")
	}
	if filtered := where(s.captured, func(t *table) bool { return publication.filtered[t] }); len(filtered) > 0 {
		p.tell(Warning, "%q filters the rows of %s and a snapshot does not, so the other rows never change; add the table again without its WHERE", name, named(filtered))
	}
}

func checkPartitions(s subject, p *problems) {
	const viaRoot = "publish.via.partition.root"
	name := s.config.publication()
	publication, found := s.source.publications[name]
	roots := where(s.captured, func(t *table) bool { return t.partitioned && t.root == nil })
	switch {
	case len(roots) > 0 && !s.usesPublication():
		p.set(Failure, "the changes of "+named(roots)+" go to its partitions' topics", Config{"plugin.name": "pgoutput", viaRoot: "true"})
	case len(roots) > 0 && found && !publication.viaRoot:
		cure := problem{
			severity: Failure, sql: []string{"ALTER PUBLICATION " + s.source.quote(name) + " SET (publish_via_partition_root = true)"},
			text: "the changes of " + named(roots) + " go to its partitions' topics, so its own rows stay as the snapshot left them until this is cured and it is copied again",
		}
		if s.name != "" && !s.config.is(viaRoot, "true") {
			cure.set = Config{viaRoot: "true"}
		}
		*p = append(*p, cure)
	case !s.config.is(viaRoot, "true"): // Debezium reads it when it creates a publication
		p.set(Fine, "a new publication would send each partition to its own topic", Config{viaRoot: "true"})
	}
	if frozen := where(s.captured, func(t *table) bool { return t.root != nil && publication.viaRoot && publication.tables[t.root] }); len(frozen) > 0 {
		p.tell(Warning, "the partitions %s are copied to topics of their own, which then get no changes; have table.include.list name their table and not them", named(frozen))
	}
}

// muchWAL is more than a connector that keeps up leaves behind: a server recycles its log at 1 GB by default.
const muchWAL = 2 << 30

func checkSlot(s subject, p *problems) {
	const recovery = "follow docs/recovery.md, which has the connector forget its offset and take a new snapshot"
	name := s.config.slot()
	slot, found := s.source.slots[name]
	drop := "SELECT pg_drop_replication_slot('" + name + "')" // a slot's name is letters, digits and underscores
	switch {
	case isPlaceholder(name):
		p.tell(Warning, "slot.name is a placeholder, so the slot was not checked; doctor with --source alone checks every slot")
	case !found:
		p.tell(Failure, "this database has no slot %q. Unless the connector has yet to start, the changes since it was dropped are lost: %s", name, recovery)
	case slot.lost:
		p.tell(Failure, "the server invalidated %q, and the changes since are lost; raise max_slot_wal_keep_size, run %s, and %s", name, drop, recovery)
	case slot.endangered:
		p.tell(Failure, "%q is past max_slot_wal_keep_size, and the next checkpoint will invalidate it; raise that at once, and keep the connector running", name)
	case !slot.active && s.status == nil:
		p.tell(Warning, "nothing reads %q, which holds %s of WAL; start its connector, or if it has none run %s", name, byteSize(slot.retained), drop)
	case !slot.active && s.status.running():
		p.tell(Warning, "nothing reads %q, which holds %s of WAL. That is usual during the first snapshot; otherwise read the worker's log, and restart the task", name, byteSize(slot.retained))
	case !slot.active:
		p.tell(Failure, "nothing reads %q, which holds %s of WAL and will fill the server's disk; start the connector", name, byteSize(slot.retained))
	case slot.retained > muchWAL:
		p.tell(Warning, "%q holds %s of WAL; look for a long transaction, and check that the connector keeps up and has a heartbeat.action.query", name, byteSize(slot.retained))
	}
}
