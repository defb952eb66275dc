package telemetry

import (
	"log/slog"

	"pintail/shared/cdc"
)

// Audited writes how a table's comparison with its source ended, and how many of the source's rows it read.
func (l *Log) Audited(r cdc.Result, outcome, reason string, rows int64) {
	level, attrs := slog.LevelInfo, []slog.Attr{
		slog.String("source", r.Source), slog.String("table", r.Table.String()), slog.String("outcome", outcome), slog.Int64("rows", rows),
	}
	if reason != "" {
		level, attrs = slog.LevelWarn, append(attrs, slog.String("reason", reason))
	}
	l.write(level, "audited", attrs...)
	l.findings(r)
}
