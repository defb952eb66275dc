package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"pintail/shared/config"
	"pintail/shared/heap"
	"pintail/shared/kafka/client"
	"pintail/shared/kafka/drain"
	"pintail/shared/ops/find"
	"pintail/shared/ops/status"
	"pintail/shared/pipeline"
	"pintail/shared/warehouse"
	"pintail/shared/warehouse/duck"
)

// task is something that no trigger makes a function do.
type task string

const (
	replayTask task = "replay"
	drainTask  task = "drain"
	// checkTask is a drain that looks for the tables of idle topics too.
	checkTask  task = "check"
	statusTask task = "status"
	// timedTask answers with the times of its statements, and has no limits.
	timedTask task = "timed"
)

// job is a task for a cold process that has a function's limits.
type job struct {
	Task         task
	File, Broker string
	// Topic is a name or a glob.
	Topic string
	// These may be empty.
	Group, TransactionTopic, Config string
}

type jobResult struct {
	usage
	Error string
}

// spawn does a job in a process of its own. The usage is valid even if the task failed.
func (b *bench) spawn(ctx context.Context, j job) (usage, error) {
	var result jobResult
	err := b.ask(ctx, j, &result)
	if err == nil && result.Error != "" {
		err = fmt.Errorf("%s: %.500s", j.Task, result.Error)
	}
	return result.usage, err
}

// ask starts the process for a job, and decodes its answer.
func (b *bench) ask(ctx context.Context, j job, answer any) error {
	text, err := json.Marshal(j)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, b.self, "-cpuprofile", b.profile, "-job", string(text))
	command.Env, command.Stderr = append(os.Environ(), "TMPDIR="+b.folder), os.Stderr
	out, err := command.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", j.Task, err)
	}
	return json.Unmarshal(out, answer)
}

// work is the other end of spawn. It measures from before the warehouse is opened until the task ends.
func work(ctx context.Context, text, profile string) error {
	var j job
	if err := json.Unmarshal([]byte(text), &j); err != nil {
		return err
	}
	if j.Task == timedTask {
		statements, err := j.timeStatements(ctx)
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(statements))
	}
	heap.Pace()
	debug.SetMemoryLimit(pipeline.Memory(memoryMB).GoBytes())
	stop, err := startProfile(profile, j.File)
	if err != nil {
		return err
	}
	defer stop()
	var result jobResult
	if result.usage, err = j.do(ctx); err != nil {
		result.Error = err.Error()
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func (j job) do(ctx context.Context) (usage, error) {
	limits := pipeline.Memory(memoryMB)
	connection := func(context.Context) (client.Connection, error) {
		return client.Connection{Brokers: []string{j.Broker}}, nil
	}
	p := pipeline.New(pipeline.Settings{
		Warehouse: warehouse.Options{
			Target: j.File, Staging: duck.StageParquet, MemoryLimit: limits.DuckDBBytes(), WorkDir: os.TempDir(),
		},
		Kafka: &pipeline.Kafka{
			Connection: connection, Group: cmp.Or(j.Group, drain.DefaultGroup), Topics: []string{j.Topic},
			TransactionTopics: strings.Fields(j.TransactionTopic), BatchBytes: limits.BatchBytes(),
		},
		Config:   func(context.Context) (config.Config, error) { return config.Parse([]byte(j.Config)) },
		Attended: j.Task == checkTask,
	})
	began, cpu := time.Now(), cpuSeconds()
	var report drain.Report
	var err error
	switch j.Task {
	case replayTask:
		report, err = p.Replay(ctx, j.Topic)
	case drainTask, checkTask:
		report, err = p.DrainKafka(ctx)
	case statusTask:
		err = checkStatus(ctx, p)
	default:
		err = fmt.Errorf("there is no task %q", j.Task)
	}
	used := usage{Seconds: time.Since(began).Seconds(), CPUSeconds: cpuSeconds() - cpu, PeakMB: memory(os.Getpid(), "VmHWM")}
	used.Statements = p.Warehouse.Sent()
	if err == nil && report.Behind+report.Held > 0 {
		err = fmt.Errorf("%d offsets are left", report.Behind+report.Held)
	}
	return used, errors.Join(err, p.Close())
}

// checkStatus fails unless it could ask everything, and each table has rows and nothing unread.
func checkStatus(ctx context.Context, p *pipeline.Pipeline) error {
	report, err := status.Read(ctx, p, find.Scope{})
	if err != nil {
		return err
	}
	if len(report.Errors) > 0 || len(report.Tables) == 0 {
		return fmt.Errorf("it lists %d tables, and the errors %q", len(report.Tables), report.Errors)
	}
	for _, t := range report.Tables {
		if t.Rows == 0 || t.Unread == nil || *t.Unread > 0 {
			return fmt.Errorf("%s is not shown as loaded: %+v", t.Name(), t)
		}
	}
	return nil
}

// cpuSeconds is what this process has used, DuckDB's threads included.
func cpuSeconds() float64 {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // fails only for a bad argument
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()).Seconds()
}
