{{/*
The fence updates each table's entry, which conflicts with any other writer that does. Without it, two writers could
both insert a new key. It must stay a plain UPDATE that always changes a scalar column: with RETURNING, or a value left
as it was, DuckDB sees no conflict.

The fence column counts a table's transactions. If the writer knows 40 and finds 31, the warehouse was restored. If it
finds 45, others have written since, as Lambda's invocations do for other partitions. A Kafka writer may then go on if
its order.Assumptions hold, which compare points in order.Point's text form. Any other must read the entry again.

synced_at rises with each commit even if this writer's clock is behind, and the transaction's rows take it from here.
*/}}
{{define "fence"}}
UPDATE {{.Own "tables"}} t SET fence = t.fence + 1
{{- if .Moves}},
	progress = json_merge_patch(t.progress, s.moved),
	synced_at = CASE WHEN s.synced_at IS NULL THEN t.synced_at ELSE greatest(s.synced_at, t.synced_at + INTERVAL 1 MICROSECOND) END,
	changed_at = greatest(t.changed_at, s.changed_at)
{{- end}}
{{- if .Cuts}},
  consistent_at = CASE WHEN s.synced_at IS NULL THEN t.consistent_at WHEN s.consistent_at IS NOT NULL THEN greatest(t.consistent_at, s.consistent_at) END
{{- end}}
{{- if .Verifies}},
	verified_at = coalesce(s.verified_at, t.verified_at)
{{- end}}
{{- if .Restates}},
	version = coalesce(s.next.version, t.version),
	state = coalesce(s.next.state, t.state),
	health = coalesce(s.next.health, t.health),
	reason = nullif(coalesce(s.next.reason, t.reason), ''),
  transactions = nullif(coalesce(s.next.transactions, t.transactions), ''),
  sound = coalesce(s.next.sound, t.sound)
{{- end}}
FROM (SELECT unnest(from_json($1, '[{
	"id": "VARCHAR", "version": "VARCHAR", "fence": "BIGINT", "moved": "VARCHAR",
	"synced_at": "TIMESTAMPTZ", "changed_at": "TIMESTAMPTZ", "verified_at": "TIMESTAMPTZ", "consistent_at": "TIMESTAMPTZ",
	"assumptions": [{"key": "VARCHAR", "seen": "VARCHAR", "ahead": "VARCHAR"}],
	"next": {"version": "VARCHAR", "state": "VARCHAR", "health": "VARCHAR", "reason": "VARCHAR", "transactions": "VARCHAR", "sound": "BOOLEAN"}
}]'), max_depth := 2)) s
WHERE t.id = s.id AND t.version = s.version AND CASE WHEN s.assumptions IS NULL THEN t.fence = s.fence ELSE
	t.fence >= s.fence AND list_bool_and(list_transform(
		list_transform(s.assumptions, lambda a: {seen: a.seen, ahead: a.ahead, stored: json_extract_string(t.progress, a.key)}),
		lambda p: p.stored IS NOT DISTINCT FROM p.seen OR coalesce(
			p.stored[1:16] < p.ahead[1:16] AND p.stored[18:33] <= p.ahead[18:33] AND p.stored[35:] <= p.ahead[35:], false)))
	END
{{end}}

{{/*
One statement deletes the stored rows and appends their replacements. Each staged row is given twice: once with its
key to match on, and once without, so that it matches nothing and is inserted. Updating scattered rows in place would
be many times slower, and would make every checkpoint rewrite the table.

Kept values must all be read before the first row is deleted, and only MATERIALIZED makes sure of that.
Tombstones that keep values are written in the same way.
*/}}
{{define "replace rows"}}
MERGE INTO {{.Into}} t USING (
{{- if .Keeps}} WITH whole AS MATERIALIZED ({{end}}
	{{template "staged keys" .}}
	UNION ALL BY NAME
	{{template "new rows" .}}
{{- if .Keeps}}) FROM whole{{end}}
) s
ON {{.Match}}
{{- template "guards" .}}
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED AND s._skippr_blank IS NULL THEN INSERT ({{list "" .Columns}}) VALUES ({{list "s." .Columns}})
{{end}}

{{/* The first half of "replace rows", whose join then holds only keys. */}}
{{define "remove rows"}}
MERGE INTO {{.Into}} t USING ({{template "staged keys" .}}) s
ON {{.Match}}
{{- template "guards" .}}
WHEN MATCHED THEN DELETE
{{end}}

{{define "staged keys" -}}
SELECT {{range $i, $c := .Key}}{{quote $c.Name}} AS _skippr_match{{$i}}, {{end}}_skippr_order_hint, _skippr_meets, false AS _skippr_blank
	FROM {{.Relation}}
{{- end}}

{{define "guards"}}
{{- if .Guarded}}
WHEN MATCHED AND NOT coalesce(s._skippr_meets IS NOT false AND {{.Newer}}, false) THEN ERROR {{outranked}}
WHEN NOT MATCHED AND s._skippr_meets THEN ERROR {{outranked}}
{{- end}}
{{- end}}

{{/* For keys that are known to have no stored row. */}}
{{define "append rows"}}
INSERT INTO {{.Into}} ({{list "" .Columns}})
{{template "new rows" .}}
{{end}}

{{/* A value that the source did not send is taken from the stored row here, and never leaves the warehouse.
So are the times of a row that a snapshot has read again, and found as it was. */}}
{{define "new rows" -}}
SELECT {{list "" .Columns}} FROM {{.Relation}} WHERE {{.Written}}
{{- if .Keeps}} AND _skippr_kept IS NULL
	UNION ALL BY NAME
	SELECT {{range $i, $c := .Columns}}{{$keeps := $.KeepsWhen $c}}{{if $i}}, {{end}}
		{{- if $keeps}}CASE WHEN {{$keeps}} THEN o.{{quote $c.Name}} ELSE n.{{quote $c.Name}} END AS {{quote $c.Name}}
		{{- else}}n.{{quote $c.Name}}{{end}}{{end}}
	FROM {{.Stored}} o JOIN (FROM {{.Relation}} WHERE {{.Written}} AND _skippr_kept IS NOT NULL) n ON {{same "o" "n" .Key}}
{{- end}}
{{- end}}

{{define "replace tombstones"}}
MERGE INTO {{.Tombstones}} t USING (SELECT {{list "" .Columns}}, _skippr_deleted FROM {{.Relation}}) s
ON {{same "t" "s" .Key}}
{{- if .Guarded}}
WHEN MATCHED AND NOT coalesce({{.Newer}}, false) THEN ERROR {{outranked}}
{{- end}}
WHEN MATCHED AND NOT s._skippr_deleted THEN DELETE
WHEN MATCHED THEN UPDATE SET {{range $i, $c := slice .Columns (len .Key)}}{{if $i}}, {{end}}{{quote $c.Name}} = s.{{quote $c.Name}}{{end}}
WHEN NOT MATCHED AND s._skippr_deleted THEN INSERT ({{list "" .Columns}}) VALUES ({{list "s." .Columns}})
{{end}}

{{/* Returns the place in the list of each table that has a tombstone for one of its staged keys. */}}
{{define "find tombstones"}}
{{- range $i, $t := .}}{{if $i}}
UNION ALL {{end -}}
SELECT {{$i}} WHERE EXISTS (FROM {{$t.Tombstones}} t JOIN {{$t.Relation}} s ON {{same "t" "s" $t.Key}})
{{- end}}
{{end}}

{{/* Returns each row's token, whether it is a tombstone, whether its key has moved, its time, fold.Row.Last, its value tokens, its key and its cells.
Cells that are not labels are read only where the key has moved. */}}
{{define "read stored"}}
SELECT t._skippr_order_token, false, s._skippr_moved, t._skippr_changed_at, NULL, {{if .State.Schema.HasPartial}}t._skippr_value_tokens{{else}}NULL{{end}}, {{texts "s" .Key}}
	{{- range .Cells}}, {{if $.State.Schema.Labels | has .Field}}{{textOf "t" .}}{{else}}CASE WHEN s._skippr_moved THEN {{textOf "t" .}} END{{end}}{{end}}
FROM {{.Rows}} t JOIN {{.Wanted}} s ON {{same "t" "s" .Key}}
UNION ALL SELECT t._skippr_order_token, true, false, t._skippr_changed_at, {{if .Soft}}t._skippr_last_token, t._skippr_value_tokens{{else}}NULL, NULL{{end}}, {{texts "s" .Key}}
	{{- range .Cells}}, {{if $.State.Schema.Labels | has .Field}}{{textOf "t" .}}{{else}}NULL{{end}}{{end}}
FROM {{.Tombstones}} t JOIN {{.Wanted}} s ON {{same "t" "s" .Key}}
{{end}}

{{/* Returns the entries of a keyless table that fold.Entries asks for. In a merged table, each id follows its source. */}}
{{define "read entries"}}
{{- $source := ""}}{{if .Merged}}{{$source = "_skippr_source || "}}{{end}}
{{- $ids := printf "%s_skippr_row_id AS id, %[1]ssubstr(_skippr_row_id, 1, %d) AS content" $source .Length}}
WITH wanted AS MATERIALIZED (FROM {{.Wanted}}),
contents AS (SELECT left(id, -{{.Length}}) AS content, min(since) AS since, max(depth) AS depth FROM wanted GROUP BY content),
ledger AS (
  SELECT {{$ids}}, _skippr_order_token AS token, _skippr_changed_at AS changed_at, false AS deleted, NULL AS last, NULL AS began FROM {{.Rows}}
  UNION ALL SELECT {{$ids}}, _skippr_order_token, _skippr_changed_at, true, _skippr_last_token, _skippr_created_at FROM {{.Tombstones}}
)
SELECT id, token, changed_at, deleted, last, began
FROM (
  SELECT l.*, c.depth, coalesce(l.token >= c.since, false) AS later, l.id IN (SELECT id FROM wanted) AS named
  FROM ledger l JOIN contents c USING (content)
)
WHERE later OR named OR depth > 0 AND NOT deleted
QUALIFY later OR named OR row_number() OVER (PARTITION BY content, later, deleted ORDER BY token DESC, id DESC) <= depth
{{end}}

{{/* Gives staged rows their times. */}}
{{define "timed rows"}}
(SELECT *, {{.SyncTime}} AS _skippr_synced_at, make_timestamptz(_skippr_micros) AS _skippr_changed_at, make_timestamptz(_skippr_micros) AS _skippr_deleted_at
{{- if .State.Schema.Key.Keyless}}, make_timestamptz(_skippr_began) AS _skippr_created_at{{end}} FROM {{.Relation}})
{{end}}
