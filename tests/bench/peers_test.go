package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"pintail/tests/kit"
	"pintail/tests/kit/warehousetest"
)

// trials is how often each contender runs. They take turns, and the fastest run of each counts.
const trials = 3

// best is the shortest of some whole processes' runs, and the most memory that any took.
type best struct{ seconds, peakMB float64 }

func (r *best) note(began time.Time) {
	if took := time.Since(began).Seconds(); r.seconds == 0 || took < r.seconds {
		r.seconds = took
	}
}

// run returns what a command prints, and fails unless it exits with a code.
func (r *best) run(b *testing.B, command *exec.Cmd, code int) string {
	b.Helper()
	began := time.Now()
	out, err := command.CombinedOutput()
	if command.ProcessState == nil || command.ProcessState.ExitCode() != code {
		b.Fatalf("%s: %v\n%s", command.Path, err, out)
	}
	r.note(began)
	r.peakMB = max(r.peakMB, float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6) // as Linux counts it
	return string(out)
}

func dltCommand(b *testing.B, script string, args ...string) *exec.Cmd {
	script = filepath.Join(kit.Root(b), "tests", "bench", script)
	command := kit.Command(b, kit.Tool(b, "dlt", "dlt-python"), append([]string{script}, args...)...)
	command.Env = append(command.Env, "RUNTIME__DLTHUB_TELEMETRY=false", "RUNTIME__LOG_LEVEL=ERROR", "DLT_DATA_DIR="+b.TempDir())
	return command
}

// BenchmarkBacklog drains a snapshot of 500,000 rows and as many changes from a real Kafka, into an empty file.
func BenchmarkBacklog(b *testing.B) {
	const rows = fullRows / 2
	server, cli := kit.Kafka(b), kit.Build(b, "scripts/pintail")
	server.CreateTopics(b, 1, topic)
	producer, err := kgo.NewClient(kgo.SeedBrokers(server.Addr), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(b, err)
	defer producer.Close()
	first, s := kgo.AbortingFirstErrPromise(producer), newStream(0, rows, 1, rows)
	send := func(batch []change) {
		for _, c := range batch {
			key, value := plainJSON(c)
			producer.Produce(b.Context(), &kgo.Record{Topic: topic, Key: key, Value: value}, first.Promise())
		}
	}
	for batch := range snapshot(rows) {
		send(batch)
	}
	for left := rows; left > 0; left -= batchRecords {
		send(s.next(0)[:min(left, batchRecords)])
	}
	must(b, first.Err())

	var ours, theirs best
	for trial := range trials {
		file, other := warehousetest.File(b), filepath.Join(b.TempDir(), "dlt.duckdb")
		ours.run(b, kit.Command(b, cli, "drain", "kafka", "--db", file, "--brokers", server.Addr, "--topic", topic,
			"--group", fmt.Sprint("trial", trial)), 0)
		theirs.run(b, dltCommand(b, "dlt_backlog.py", server.Addr, topic, other), 0)
		if trial == 0 {
			must(b, sameRows(b.Context(), file, other))
		}
	}
	b.ReportMetric(ours.seconds, "seconds")
	b.ReportMetric(ours.peakMB, "peak-MB")
	b.ReportMetric(theirs.seconds, "dlt-seconds")
}
