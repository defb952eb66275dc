package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"

	"pintail/shared/warehouse"
	"pintail/tests/kit/messages"
	"pintail/tests/kit/warehousetest"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

// story records what commands print, send to the warehouse and leave stored.
type story struct {
	*testing.T
	dir, db, config string
	offset          int64
	text            strings.Builder
	stored          []string
}

// TestGolden is not parallel, since it sets intercept.
func TestGolden(t *testing.T) {
	t.Setenv("PINTAIL_HASH_KEY", "a key that is long enough to hash with")
	t.Cleanup(func() { intercept = nil })
	for name, tell := range stories {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := &story{T: t, dir: dir, db: filepath.Join(dir, "shop.duckdb"), config: filepath.Join(dir, "pintail.yaml")}
			s.configure("")
			tell(s)
			expectGolden(t, name, steady(strings.ReplaceAll(s.text.String(), dir+"/", "")))
		})
	}
}

func TestGoldenHelp(t *testing.T) {
	t.Setenv("COLUMNS", "100")
	var text strings.Builder
	for _, command := range kong.Must(&commands{}, kong.Vars{"version": ""}).Model.Leaves(true) {
		run(t.Context(), append(strings.Fields(command.Path()), "--help"), strings.NewReader(""), &text, &text)
		text.WriteString("\n")
	}
	expectGolden(t, "help", text.String())
}

func expectGolden(t *testing.T, name, got string) {
	file := filepath.Join("testdata", "golden", name+".txt")
	if *update {
		if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Fatalf("rewrote %s; read its diff, and run again without -update", file)
	}
	want, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("%s (-want +got):\n%s", file, diff)
	}
}

// configure sets the entry of the orders topic.
func (s *story) configure(entry string) {
	if err := os.WriteFile(s.config, fmt.Appendf(nil, "tables: {%s: {%s}}", ordersTopic, entry), 0o600); err != nil {
		s.Fatal(err)
	}
}

// send applies messages as the topic's next records. If the table stops, it returns the file to apply again.
func (s *story) send(all ...messages.Message) string {
	file := filepath.Join(s.dir, fmt.Sprint(s.offset, ".json"))
	if err := os.WriteFile(file, messages.Event(messages.Records(ordersTopic, s.offset, all...)), 0o600); err != nil {
		s.Fatal(err)
	}
	s.offset += int64(len(all))
	s.run("apply", file)
	return file
}

func (s *story) run(args ...string) {
	var sent []string
	intercept = func(statement string, run func() error) error {
		sent = append(sent, outline(strings.ReplaceAll(statement, s.dir, "")))
		return run()
	}
	var printed strings.Builder
	status := run(s.Context(), append(args, "--db", s.db, "--config", s.config), strings.NewReader(""), &printed, &printed)
	fmt.Fprintf(&s.text, "$ pintail %s\n%s-- exit %d, %d statements\n%s", strings.Join(args, " "), &printed, status, len(sent),
		strings.Join(sent, ""))
	stored := s.readStored()
	s.listBeyond("-", s.stored, stored)
	s.listBeyond("+", stored, s.stored)
	s.stored = stored
	s.text.WriteString("\n")
}

// outline gives a statement's start and a checksum of it all. The warehouse's own golden files have the long ones in full.
func outline(statement string) string {
	statement = steady(strings.Join(strings.Fields(statement), " "))
	statement = staged.ReplaceAllString(statement, "read_parquet('")
	return fmt.Sprintf("  %08x %.60s\n", crc32.ChecksumIEEE([]byte(statement)), statement)
}

func (s *story) listBeyond(sign string, lines, others []string) {
	for _, line := range lines {
		name, _, _ := strings.Cut(line, ":")
		replaced := sign == "-" && slices.ContainsFunc(others, func(other string) bool { return strings.HasPrefix(other, name+":") })
		if !replaced && !slices.Contains(others, line) {
			fmt.Fprintln(&s.text, sign, line)
		}
	}
}

// readStored returns the table's record, with a line for each member of its state and its progress.
func (s *story) readStored() []string {
	w := warehouse.New(warehouse.Options{Target: s.db})
	defer func() { _ = w.Close() }()
	lines := warehousetest.Rows(s, w, "SELECT 'record: ' || table_name, fence, health, reason FROM _skippr.tables")
	const members = "SELECT key, value FROM _skippr.tables, json_each(json_merge_patch(state::JSON, progress::JSON))"
	for _, row := range warehousetest.Rows(s, w, members) {
		name, value, _ := strings.Cut(row, "|")
		var parsed any
		if err := json.Unmarshal([]byte(value), &parsed); err != nil {
			s.Fatal(err)
		}
		sorted, _ := json.Marshal(parsed) // what was parsed can be written
		lines = append(lines, fmt.Sprintf("%s: %s", name, sorted))
	}
	return lines
}

var (
	instants = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00)?`)
	// unsteady is random names, the times of holes and of trimming, and durations.
	unsteady = regexp.MustCompile(`\b[A-Z2-7]{26}\b|\bh\d+: "[0-9a-f:]+"|\d+::BIGINT AS trimmed|\b\d[\d.dhms]*(ms|s|m|h|d| days?)\b`)
	staged   = regexp.MustCompile(`read_parquet\('[^']*/`)
	padding  = regexp.MustCompile(`(\S)  +`)
)

// steady takes out what differs from run to run. Records' times stay, since they are long past.
func steady(text string) string {
	text = instants.ReplaceAllStringFunc(text, func(instant string) string {
		if day, _ := time.Parse(time.DateOnly, instant[:10]); time.Since(day) < 48*time.Hour {
			return "NOW"
		}
		return instant
	})
	return padding.ReplaceAllString(unsteady.ReplaceAllString(text, "_"), "$1  ")
}
