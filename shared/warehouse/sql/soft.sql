{{/* Gives the rows that a truncate or a sweep removes their tombstones. The token is cdc.Token.Closing. */}}
{{define "bury rows"}}
INSERT INTO {{.Tombstones}} BY NAME
SELECT {{list "s." .Columns}}, {{.Now}} AS _skippr_synced_at, $1::TIMESTAMPTZ AS _skippr_changed_at, $1::TIMESTAMPTZ AS _skippr_deleted_at,
  s._skippr_order_token[:-13] || unhex('7fffffffffffffff') || s._skippr_order_token[-4:] AS _skippr_order_token,
  s._skippr_order_hint, s._skippr_order_token AS _skippr_last_token{{if .Partial}}, s._skippr_value_tokens{{end}}
FROM {{.Rows}} s WHERE s._skippr_order_token IS NOT NULL AND {{.Condition}}
{{end}}

{{define "redate tombstones"}}
UPDATE {{.Tombstones}} SET _skippr_deleted_at = $2::TIMESTAMPTZ, _skippr_changed_at = $2::TIMESTAMPTZ, _skippr_synced_at = {{.Now}}
WHERE _skippr_order_token < $1 AND _skippr_deleted_at > $2::TIMESTAMPTZ
{{end}}

{{define "view"}}
CREATE {{if .Replace}}OR REPLACE {{end}}VIEW {{.View}} AS
{{- if .Tombstones}}
SELECT {{list "" .Columns}}, NULL::TIMESTAMPTZ AS _skippr_deleted_at, _skippr_synced_at, _skippr_changed_at FROM {{.Rows}}
UNION ALL SELECT {{list "" .Columns}}, _skippr_deleted_at, _skippr_synced_at, _skippr_changed_at FROM {{.Tombstones}}
{{- else}}
SELECT {{list "" .Columns}} FROM {{.Rows}}
{{- end}}
{{end}}
