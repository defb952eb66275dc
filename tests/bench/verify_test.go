package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pintail/tests/kit"
	"pintail/tests/kit/messages"
	"pintail/tests/kit/warehousetest"
)

// BenchmarkVerify compares a PostgreSQL table with its copy: equal, then with one row changed, then with a tenth.
func BenchmarkVerify(b *testing.B) {
	server, cli := kit.Postgres(b), kit.Build(b, "scripts/pintail")
	for size, rows := range map[string]int{"small": 450_000, "large": 4_500_000} {
		file, first := warehousetest.File(b), filepath.Join(b.TempDir(), "event.json")
		change := messages.Postgres("c", 10, messages.Row("id", 0, "n", 0, "status", "", "note", "")).WithSource("db", "postgres")
		must(b, os.WriteFile(first, messages.Event(messages.Records(topic, 0, change)), 0o600))
		new(best).run(b, kit.Command(b, cli, "apply", "--db", file, first), 0)
		// Both databases give these the same values.
		fill := fmt.Sprintf("orders (id, n, status, note) SELECT i, i %% 9973, 'paid', 'ref ' || md5(i::text) "+
			"FROM generate_series(1, %d) s(i)", rows-1)
		kit.Exec(b, server.DB, "DROP TABLE IF EXISTS orders",
			"CREATE UNLOGGED TABLE orders (id bigint PRIMARY KEY, n int, status text, note text)",
			"INSERT INTO orders VALUES (0, 0, '', '')", "INSERT INTO "+fill, "VACUUM ANALYZE orders")
		new(best).run(b, kit.Command(b, cli, "query", "--db", file, "INSERT INTO shop_public."+fill), 0)

		verify := func(r *best, code int) string {
			return r.run(b, kit.Command(b, cli, "verify", "--db", file, "--source", server.URL, table), code)
		}
		url, _, _ := strings.Cut(strings.Replace(server.URL, "postgres:", "postgresql:", 1), "?")
		reladiff := func(r *best) string {
			return r.run(b, kit.Command(b, kit.Tool(b, "reladiff", "reladiff"), url, "orders", "duckdb:///"+file, table,
				"-k", "id", "-c", "n", "-c", "status", "-c", "note"), 0)
		}
		var ours, theirs, differing best
		for range trials {
			verify(&ours, 0)
			if out := reladiff(&theirs); out != "" {
				b.Fatalf("reladiff finds differences in equal tables: %.500s", out)
			}
		}
		kit.Exec(b, server.DB, "UPDATE orders SET n = -1 WHERE id = 123457")
		if !strings.Contains(verify(new(best), 1), "123457") || !strings.Contains(reladiff(new(best)), "123457") {
			b.Fatal("a changed row was missed")
		}
		kit.Exec(b, server.DB, "UPDATE orders SET n = -1 WHERE id % 10 = 7")
		if out := verify(&differing, 1); !strings.Contains(out, fmt.Sprint(rows/10, " different")) {
			b.Fatalf("want a tenth of the rows to differ: %s", out)
		}
		b.ReportMetric(ours.seconds, size+"-seconds")
		b.ReportMetric(max(ours.peakMB, differing.peakMB), size+"-peak-MB")
		b.ReportMetric(theirs.seconds, size+"-reladiff-seconds")
		b.ReportMetric(differing.seconds, size+"-differing-seconds")
	}
}
