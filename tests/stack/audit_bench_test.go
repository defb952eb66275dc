//go:build stack

package stack_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pintail/shared/pipeline"
	"pintail/shared/source"
	"pintail/shared/verify/audit"
	"pintail/shared/warehouse"
	"pintail/tests/kit"
	"pintail/tests/kit/messages"
	"pintail/tests/kit/warehousetest"
)

// BenchmarkAudit has the built function, told that it has 512 MB, find one extra row, so that it walks both sides to their ends.
// It reports the process's peak memory as Linux counts it. The statements are counted in a second pass, in this process.
func BenchmarkAudit(b *testing.B) {
	for _, c := range []struct {
		name, keyType, key, note string
		first                    any
		rows                     int
	}{
		{"ordered keys", "bigint", "i", "md5((i + 1)::text) || md5((i + 2)::text)", 0, 3_000_000},
		{"random keys", "text", "md5(i::text)", "md5((i + 1)::text) || md5((i + 2)::text)", "extra", 3_000_000},
		{"fewer random keys", "text", "md5(i::text)", "md5((i + 1)::text) || md5((i + 2)::text)", "extra", 300_000},
		{"wide rows", "bigint", "i", "repeat(md5(i::text), 320)", 0, 100_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			server, file := kit.Postgres(b), warehousetest.File(b)
			pintail := func(args ...string) {
				if out, err := kit.Command(b, cli(b), append(args, "--db", file)...).CombinedOutput(); err != nil {
					b.Fatalf("pintail %s: %v\n%s", args[0], err, out)
				}
			}
			first := filepath.Join(b.TempDir(), "event.json")
			extra := messages.Postgres("c", 10, messages.Row("id", c.first, "n", 0, "code", "", "note", "")).WithSource("db", "postgres")
			must(b, os.WriteFile(first, messages.Event(messages.Records("shop.public.orders", 0, extra)), 0o600))
			pintail("apply", first)
			// Both databases give these the same values.
			fill := fmt.Sprintf("orders (id, n, code, note) SELECT %s, i %% 1000, md5(i::text), %s FROM generate_series(1, "+
				"%d) AS series(i)", c.key, c.note, c.rows)
			kit.Exec(b, server.DB, "CREATE UNLOGGED TABLE orders (id "+c.keyType+", n int, code text, note text)", "INSERT INTO "+fill,
				"ALTER TABLE orders ADD PRIMARY KEY (id)", "VACUUM ANALYZE orders")
			pintail("query", "INSERT INTO shop_public."+fill)
			function := newAuditor(b, file, server.URL)
			auditFunction(b)
			for b.Loop() {
				function.pass()
			}
			b.ReportMetric(float64(function.peakKiB)/1024, "peak-MiB")
			b.ReportMetric(function.cpu.Seconds()/float64(function.passes), "cpu-s")
			b.ReportMetric(float64(auditStatements(b, function, server.URL)), "statements")
		})
	}
}

func auditStatements(b *testing.B, a *auditor, url string) int64 {
	a.aws.Setenv(b)
	a.aws.CreateCheckpointTable(b, "counted")
	sources := pipeline.Sources{URLs: func(context.Context) (source.URLs, error) { return source.ParseURLs(url) }}
	p := pipeline.New(pipeline.Settings{
		Warehouse: warehouse.Options{Target: a.file}, CheckpointTable: "counted", Sources: sources, Audit: pipeline.Audit{
			Every: time.Hour, Settle: time.Nanosecond,
			OnEnd: func(e audit.Ended) {
				if e.Report.Total() != 1 || e.Report.Extra != 1 {
					b.Errorf("got %+v, want one extra row", e)
				}
			},
		},
	})
	for unfinished := true; unfinished; {
		var err error
		if unfinished, err = p.RunAudit(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	must(b, p.Close())
	return p.Warehouse.Sent()
}
