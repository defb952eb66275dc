package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"

	"pintail/shared/debezium"
	"pintail/shared/heap"
	"pintail/shared/kafka/event"
	"pintail/shared/kafka/load"
	"pintail/shared/warehouse"
)

// process is a loader in a process of its own, so that its memory is its own. It reads events, each
// after its length, and answers each with the seconds that it took. An empty one asks it to close.
type process struct {
	name, file string
	format     format
	command    *exec.Cmd
	in         io.WriteCloser
	out        *bufio.Reader

	seconds []float64 // for each batch
	closing float64   // the last checkpoint
	// resident is the megabytes in use after each batch, and peak the most ever.
	resident []float64
	peak     float64
}

func start(name, file string, f format, program string, args ...string) (*process, error) {
	p := &process{name: name, file: file, format: f, command: exec.Command(program, append(args, file)...)}
	p.command.Stderr = os.Stderr
	in, inErr := p.command.StdinPipe()
	out, outErr := p.command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.in, p.out = in, bufio.NewReader(out)
	return p, p.command.Start()
}

func (p *process) send(event []byte) (seconds float64, err error) {
	if _, err = p.in.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)); err == nil {
		_, err = fmt.Fscanln(p.out, &seconds)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", p.name, err)
	}
	return seconds, nil
}

func (p *process) load(batch []change) error { return p.loadEvent(payload(batch, p.format)) }

func (p *process) loadEvent(event []byte) error {
	seconds, err := p.send(event)
	pid := p.command.Process.Pid
	p.seconds, p.resident, p.peak = append(p.seconds, seconds), append(p.resident, memory(pid, "VmRSS")), memory(pid, "VmHWM")
	return err
}

// memory returns one of Linux's figures for a process, in megabytes, or 0 elsewhere.
func memory(pid int, figure string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(figure + `:\s*(\d+)`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024 / 1e6
}

func (p *process) close() (err error) {
	p.closing, err = p.send(nil)
	return errors.Join(err, p.in.Close(), p.command.Wait())
}

// stop is close, and prints the loader's figures.
func (p *process) stop() (err error) {
	if err = p.close(); err == nil {
		fmt.Printf("  %-28s %8.0f events/s %7.1f ms a batch %5.0f MB at most\n",
			p.name, batchRecords/p.batchSeconds(), 1e3*p.batchSeconds(), p.peak)
	}
	return err
}

// batchSeconds is the mean time of a batch, with every checkpoint included.
func (p *process) batchSeconds() float64 { return mean(p.seconds) + p.closing/float64(len(p.seconds)) }

func mean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

// startProfile profiles the process that loads a file, unless prefix is empty.
func startProfile(prefix, file string) (stop func(), err error) {
	if prefix == "" {
		return func() {}, nil
	}
	out, err := os.Create(prefix + "." + strings.TrimSuffix(filepath.Base(file), ".duckdb"))
	if err != nil {
		return nil, err
	}
	return pprof.StopCPUProfile, pprof.StartCPUProfile(out)
}

// What -serve takes, besides drainFunction.
const (
	pintailLoader = "pintail"
	historyLoader = "history"
	usualLoader   = "usual"
)

// serve is the other end of a process.
func serve(ctx context.Context, name, file, profile string) error {
	if name != usualLoader {
		heap.Pace()
	}
	load, finish, err := openLoader(ctx, name, file)
	if err != nil {
		return err
	}
	stop, err := startProfile(profile, file)
	if err != nil {
		return err
	}
	defer stop()
	for size := uint32(1); size > 0; {
		if err := binary.Read(os.Stdin, binary.BigEndian, &size); err != nil {
			return err
		}
		event := make([]byte, size)
		if _, err := io.ReadFull(os.Stdin, event); err != nil {
			return err
		}
		began := time.Now()
		if size > 0 {
			err = load(ctx, event)
		} else {
			err = finish()
		}
		if err != nil {
			return err
		}
		fmt.Println(time.Since(began).Seconds())
	}
	return nil
}

func openLoader(
	ctx context.Context, name, file string,
) (load func(context.Context, []byte) error, finish func() error, err error) {
	if name == usualLoader {
		usual, err := openUsual(ctx, file)
		return usual.load, usual.close, err
	}
	loader, err := namedLoader(name, file)
	load = func(ctx context.Context, payload []byte) error { return handle(ctx, loader, payload) }
	return load, loader.Warehouse.Close, errors.Join(err, loader.Warehouse.Init(ctx))
}

func namedLoader(name, file string) (loader *load.Loader, err error) {
	loader = newLoader(warehouse.Options{Target: file})
	if name == historyLoader {
		loader.Config, err = withHistory()
	}
	return loader, err
}

// handle loads one Lambda event.
func handle(ctx context.Context, loader *load.Loader, payload []byte) error {
	records, err := event.Parse(payload)
	if err == nil {
		_, err = loader.Load(ctx, records)
	}
	return err
}

func newLoader(options warehouse.Options) *load.Loader {
	return &load.Loader{Warehouse: warehouse.New(options), Decoder: debezium.NewDecoder(schemas{})}
}
