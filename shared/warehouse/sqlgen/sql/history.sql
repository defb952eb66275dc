{{/*
A join that keeps unmatched rows, as a MERGE's does, must have nothing but comparisons of one side with the other.
Anything else makes DuckDB try every pair of rows. Stored rows are found once by key, and then addressed by
rowid, since each further scan of their tokens would decompress all of them.
*/}}

{{/* Copies the rows or tombstones that the history lacks. A tombstone's token stands in for its change.
A history that resumes has earlier versions, so its rows begin at their last change. */}}
{{define "history seed"}}
INSERT INTO {{.Into}} BY NAME
SELECT {{list "s." .Columns}}, s._skippr_order_token
	{{- if .Deleted}}, s._skippr_deleted_at AS _skippr_valid_from, s._skippr_order_token AS _skippr_change
	{{- else if .Resumes}}, s._skippr_changed_at AS _skippr_valid_from{{end}}
FROM {{.From}} s
ANTI JOIN {{.Into}} t ON {{same "t" "s" .Key}} AND {{rank "t"}} = {{rank "s"}}
{{- with .Mine "s."}} WHERE true{{.}}{{end}}
{{end}}

{{/* The open versions whose rows a truncate, a sweep or a prune has removed without trace while the history was off. */}}
{{define "history vanished"}}
(SELECT t.* FROM {{.Versions}} t
ANTI JOIN (SELECT {{list "" .Key}} FROM {{.From}} UNION ALL SELECT {{list "" .Key}} FROM {{asHistory .Tombstones .Table.Key}}) s ON {{same "t" "s" .Key}}
WHERE t._skippr_valid_to IS NULL{{.Mine "t."}})
{{end}}

{{/* In a new history nothing follows a version, unless rows share a key. Linking only those spares a sort of the whole table. */}}
{{define "history shared keys"}}
(SELECT {{list "" .Key}} FROM {{.Into}}{{with .Mine ""}} WHERE true{{.}}{{end}} GROUP BY ALL HAVING count(*) > 1)
{{end}}

{{/* Adds the staged versions or deletes that are new, and lowers the token of any that is not.
A seeded version has no change, and is known by its rank. If a replay brings its change after earlier ones, it learns when it began. */}}
{{define "history add"}}
MERGE INTO {{.Into}} t USING (
	WITH _skippr_events AS (FROM {{.From}} WHERE _skippr_deleted = {{.Deleted}})
	SELECT s.*, known._skippr_row, known._skippr_known_token, known._skippr_seeded AND (known._skippr_dated
		OR s._skippr_order_token > min(s._skippr_order_token) OVER (PARTITION BY {{list "s." .Key}})) AS _skippr_dates
	FROM _skippr_events s
	LEFT JOIN (
		SELECT {{list "s." .Key}}, s._skippr_change, t.{{.Row}} AS _skippr_row, t._skippr_order_token AS _skippr_known_token,
			t._skippr_change IS NULL AS _skippr_seeded, t._skippr_valid_from IS NOT NULL AS _skippr_dated
		FROM {{.Into}} t JOIN _skippr_events s ON {{same "t" "s" .Key}}
		WHERE coalesce(t._skippr_change = s._skippr_change, {{rank "t"}} = {{rank "s"}})
	) known ON {{same "known" "s" .Key}} AND known._skippr_change = s._skippr_change
) s ON {{template "history same row" .}}
WHEN MATCHED AND s._skippr_dates THEN UPDATE SET _skippr_valid_from = s._skippr_valid_from,
	_skippr_order_token = least(s._skippr_order_token, s._skippr_known_token)
WHEN MATCHED AND s._skippr_order_token < s._skippr_known_token THEN UPDATE SET _skippr_order_token = s._skippr_order_token
WHEN NOT MATCHED THEN INSERT ({{list "" .Columns}}) VALUES ({{list "s." .Columns}})
{{end}}

{{/* Like a version, a truncate is kept once, at its lowest rank. Its repeats have its epoch, and end in $3. */}}
{{define "history truncate"}}
MERGE INTO {{.Ends}} t USING (
	SELECT $1::BLOB AS token, $2::TIMESTAMPTZ AS happened, (
		SELECT min(_skippr_order_token) FROM {{.Ends}}
		WHERE _skippr_change IS NULL AND _skippr_order_token[:4] = ($1::BLOB)[:4] AND _skippr_order_token[-octet_length($3::BLOB):] = $3::BLOB{{.Mine ""}}
	) AS known
) s ON t._skippr_order_token = s.known{{.Mine "t."}}
WHEN MATCHED AND s.token < s.known THEN UPDATE SET _skippr_order_token = s.token
WHEN NOT MATCHED THEN INSERT (_skippr_order_token, _skippr_valid_from{{if .Merged}}, _skippr_source{{end}})
{{- ""}} VALUES (s.token, s.happened{{if .Merged}}, {{literal .Name.Member}}{{end}})
{{end}}

{{/* What "history relink" would do to the versions that nothing follows but the truncate at $1, without a sort. */}}
{{define "history close"}}
UPDATE {{.Versions}} t SET _skippr_valid_to = greatest(e._skippr_valid_from, t._skippr_valid_from)
FROM {{.Ends}} e WHERE e._skippr_change IS NULL AND e._skippr_order_token = $1::BLOB{{.Mine "e."}}
	AND t._skippr_valid_to IS NULL AND t._skippr_order_token < $1::BLOB{{.Mine "t."}}
{{end}}

{{/* The keys to relink after that: those with anything above the truncate, and all if another truncate is. */}}
{{define "history past"}}
(SELECT {{list "" .Key}} FROM {{.Versions}} WHERE _skippr_order_token > CASE
		WHEN EXISTS (FROM {{.Ends}} WHERE _skippr_change IS NULL AND _skippr_order_token > $1::BLOB{{.Mine ""}}) THEN ''::BLOB ELSE $1::BLOB
	END{{.Mine ""}}
UNION ALL SELECT {{list "" .Key}} FROM {{.Ends}} WHERE _skippr_change IS NOT NULL AND _skippr_order_token > $1::BLOB{{.Mine ""}})
{{end}}

{{/* Closes each version at whatever follows it, and fills in its inherited values. Only those that differ are written.
Columns are those in which it may inherit one, and From, unless empty, has the keys to cover.
A version whose start is unknown would cover all earlier time, so if others precede it, it starts with the last of those.
A sweep is dated after its snapshot's rows, so a version that one of those follows ends there instead. */}}
{{define "history relink"}}
UPDATE {{.Versions}} t
SET _skippr_valid_from = s._skippr_valid_from, _skippr_valid_to = s._skippr_valid_to{{range .Columns}}, {{quote .Name}} = s.{{quote .Name}}{{end}}
FROM (
	SELECT {{list "e." .Key}}, e._skippr_row, last_value(e._skippr_valid_from IGNORE NULLS) OVER w AS _skippr_valid_from, CASE
			WHEN e._skippr_truncate.token < lead(e._skippr_order_token) OVER w OR e._skippr_truncate IS NOT NULL AND lead(e._skippr_order_token) OVER w IS NULL
				THEN greatest(least(e._skippr_truncate.happened, lead(e._skippr_valid_from) OVER w), e._skippr_valid_from)
			WHEN lead(e._skippr_order_token) OVER w IS NOT NULL
				THEN coalesce(greatest(lead(e._skippr_valid_from) OVER w, e._skippr_valid_from), '-infinity')
		END AS _skippr_valid_to
		{{- range .Columns}}, (last_value(e.{{quote .Name}} IGNORE NULLS) OVER w).v AS {{quote .Name}}{{end}}
	FROM (
		{{- /* Gives each event the first truncate after it. An ASOF JOIN would, but DuckDB may plan one as a nested loop. */}}
		SELECT * REPLACE (lead(e._skippr_truncate IGNORE NULLS) OVER ({{if .Merged}}PARTITION BY e._skippr_source {{end}}ORDER BY e._skippr_order_token) AS _skippr_truncate)
		FROM ({{template "history events" .}}) e
		QUALIFY e._skippr_truncate IS NULL
	) e
	WINDOW w AS (PARTITION BY {{list "e." .Key}} ORDER BY e._skippr_order_token)
) s
WHERE {{template "history same row" .}} AND (t._skippr_valid_from IS DISTINCT FROM s._skippr_valid_from
	OR t._skippr_valid_to IS DISTINCT FROM s._skippr_valid_to{{range .Columns}} OR {{keyOf "t" .}} IS DISTINCT FROM {{keyOf "s" .}}{{end}})
{{end}}

{{/* The versions, deletes and truncates to link. A value that its change carried is wrapped, so that a null is told from one to inherit. */}}
{{define "history events"}}
			SELECT {{list "t." .Key}}, t.{{.Row}} AS _skippr_row, t._skippr_order_token, t._skippr_valid_from
			{{- range .Columns}},
				CASE WHEN NOT coalesce(list_contains(from_json(t._skippr_inherited, '["VARCHAR"]'), {{literal .Name}}), false)
					THEN {v: t.{{quote .Name}}} END AS {{quote .Name}}
			{{- end}}
			FROM {{template "history linked" .}}
			UNION ALL BY NAME
			SELECT {{list "t." .Key}}, t._skippr_order_token, t._skippr_valid_from
			FROM {{.Ends}} t{{template "history touched" .}}
			WHERE t._skippr_change IS NOT NULL
			UNION ALL BY NAME
			SELECT {{if .Merged}}_skippr_source, {{end}}_skippr_order_token, {token: _skippr_order_token, happened: _skippr_valid_from} AS _skippr_truncate
			FROM {{.Ends}} WHERE _skippr_change IS NULL
{{- end}}

{{define "history linked"}}{{.Versions}} t{{template "history touched" .}}
{{- if .Sealed}} WHERE t._skippr_valid_to IS NULL OR NOT {{.Sealed}}{{end}}
{{- end}}

{{define "history touched"}}
{{- if .From}} SEMI JOIN {{.From}} s ON {{same "t" "s" .Key}}
{{- else if .Name.IsMember}} SEMI JOIN (SELECT {{literal .Name.Member}} AS _skippr_source) s USING (_skippr_source)
{{- end}}
{{- end}}

{{define "history same row"}}t.{{.Row}} = s._skippr_row{{if ne .Row "rowid"}} AND {{same "t" "s" .Key}}{{end}}{{end}}

{{/* Ends the version of each row that a sweep removes, at a token just above its own. The condition follows. */}}
{{define "history sweep"}}
INSERT INTO {{.Ends}} BY NAME
SELECT {{list "s." .Key}}, s._skippr_order_token || '\x00'::BLOB AS _skippr_order_token, s._skippr_order_token AS _skippr_change, $1::TIMESTAMPTZ AS _skippr_valid_from
FROM {{.From}} s WHERE s._skippr_order_token IS NOT NULL{{.Mine "s."}} AND
{{end}}
