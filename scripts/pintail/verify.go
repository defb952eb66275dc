package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"pintail/shared/cdc"
	"pintail/shared/kafka"
	"pintail/shared/ops"
	"pintail/shared/verify"
	"pintail/shared/warehouse"
)

// defaultSettle outlasts the stack's default schedule.
const defaultSettle = 20 * time.Minute

type verifyCommand struct {
	target
	Tables      []string       `arg:"" name:"table" help:"Tables, or their topics or collections."`
	URI         string         `name:"uri" env:"PINTAIL_MONGO_URI" placeholder:"mongodb://..." help:"The MongoDB source. The variable keeps a password off the command line."`
	Source      string         `env:"PINTAIL_SOURCE_URL" placeholder:"postgres://...|mysql://..." help:"The PostgreSQL, MySQL or MariaDB source, which is only read."`
	SourceTable string         `placeholder:"SCHEMA.TABLE" help:"The table there. The default is the one that the changes came from."`
	Settle      *time.Duration `placeholder:"DURATION" help:"How long a change may take to arrive. The default is 20m, or 0 for a DuckDB file, which nothing else can write meanwhile."`
	Limit       uint16         `default:"100" placeholder:"N" help:"How many differences to list. The default is 100; all are counted and repaired."`
	Repair      bool           `help:"Mend a MongoDB table. For a Debezium table, remove the extra rows."`
	Yes         bool           `help:"Repair without asking first."`
}

func (verifyCommand) Help() string {
	return "Lists the keys that are missing, extra or different, and exits with 1 if there are any. " +
		"The source and the pipeline may keep running: a row is reported only once it has stood different for --settle.\n\n" +
		"Example:\n\n\tpintail verify --db md:analytics --source postgres://reader@localhost/shop shop_public.orders\n" +
		"\tpintail verify --db local.duckdb --uri mongodb://localhost --repair app.docs"
}

type verified struct {
	Tables []verify.Report `json:"tables"`
}

func (v verifyCommand) Run(ctx context.Context, c *console) error {
	switch {
	case v.SourceTable != "" && len(v.Tables) > 1:
		return errors.New("--source-table is the source of one table; name only that one")
	case strings.Contains(strings.Join(v.Tables, " "), "://"): // an error that quoted it would show its password
		return errors.New("a URL is not a table; put --source or --uri before it")
	}
	return v.useExisting(ctx, func(o opened) error {
		var done verified
		var failures []error
		for _, name := range v.Tables {
			report, err := v.verify(ctx, c, o, name)
			if err == nil && !report.Clean() {
				err = fmt.Errorf("%s differs from its source on %d of its keys", report.Table, report.Total())
			}
			failures = append(failures, err)
			if report.Source == "" {
				continue
			}
			if done.Tables = append(done.Tables, report); !v.JSON {
				failures = append(failures, printReport(c, report))
			}
			v.advise(c, report)
		}
		if v.JSON && done.Tables != nil {
			failures = append(failures, printJSON(c, done))
		}
		return errors.Join(failures...)
	})
}

// verify returns the zero report with any error, since a comparison that broke off proves nothing.
func (v verifyCommand) verify(ctx context.Context, c *console, o opened, name string) (verify.Report, error) {
	t, err := ops.FindTable(ctx, o.Warehouse, name)
	if err != nil {
		return verify.Report{}, err
	}
	options := verify.Options{
		Warehouse: o.Warehouse, Config: o.Config, Table: t.Name, URL: v.Source, SourceTable: v.SourceTable,
		Limit: int(v.Limit), OnProgress: stagePrinter(c, t.Name),
	}
	if t.State.Column(cdc.IdentityField) >= 0 {
		options.URL = cmp.Or(v.URI, v.Source)
	}
	if v.Settle != nil {
		options.Settle = *v.Settle
	} else if v.Stack != "" || warehouse.IsMotherDuck(v.DB) {
		options.Settle = defaultSettle
	}
	if v.Repair {
		options.Approve = func(found verify.Report) error { return v.approve(c, found) }
	}
	report, err := verify.Run(ctx, options)
	if err != nil {
		return verify.Report{}, err
	}
	return report, nil
}

func (v verifyCommand) approve(c *console, found verify.Report) error {
	if !v.Yes {
		if err := printReport(&console{out: c.err, err: c.err}, found); err != nil {
			return err
		}
	}
	if found.Debezium {
		return c.confirm(v.Yes, "%d of the %d rows of %s will be removed.", found.Extra, found.TableRows, found.Table)
	}
	return c.confirm(v.Yes, "%d of the %d rows of %s will be removed, and %d copied again.", found.Extra, found.TableRows, found.Table, found.Missing+found.Different)
}

// stagePrinter notes the progress every few seconds, and seldom while there is nothing to do but wait.
func stagePrinter(c *console, table cdc.TableName) func(verify.Stage, int64) {
	printed, last := time.Now(), ""
	return func(stage verify.Stage, rows int64) {
		line, quiet := fmt.Sprintf("%s: %s: %d rows", table, stage, rows), time.Since(printed)
		if quiet > 2*time.Second && line != last || quiet > 30*time.Second {
			c.note("%s", line)
			printed, last = time.Now(), line
		}
	}
}

func printReport(c *console, r verify.Report) error {
	if len(r.Differences) > 0 {
		rows := make([][]string, len(r.Differences))
		for i, d := range r.Differences {
			rows[i] = []string{string(d.Kind), d.KeyText(), cmp.Or(d.Note, strings.Join(d.Columns, ", "))}
		}
		if err := c.table([]string{"ROW", "KEY", "COLUMNS"}, rows); err != nil {
			return err
		}
	}
	if unlisted := r.Total() - int64(len(r.Differences)); unlisted > 0 {
		c.say("and %d more; --limit lists them", unlisted)
	}
	outcome := "no differences"
	if !r.Clean() {
		outcome = fmt.Sprintf("%d missing, %d extra, %d different", r.Missing, r.Extra, r.Different)
	}
	if r.Repaired > 0 {
		outcome = strconv.FormatInt(r.Repaired, 10) + " repaired, which leaves " + outcome
	}
	c.say("%s (%d rows) against %s (%d rows): %s", r.Table, r.TableRows, r.Source, r.SourceRows, outcome)
	if r.Changing > 0 {
		c.say("not compared: %d rows that the pipeline kept rewriting", r.Changing)
	}
	for _, column := range r.NotCompared {
		c.say("not compared: column %q: %s", column.Column, column.Reason)
	}
	if r.Clean() {
		c.say("%s is %s.", r.Table, r.Health)
		tellFindings(c.say, []ops.Troubled{{Name: r.Table.String(), Origin: r.Origin, Findings: r.Findings}})
	}
	return nil
}

// advise says what to do about the differences that remain.
func (v verifyCommand) advise(c *console, r verify.Report) {
	if r.Clean() {
		return
	}
	if !v.Repair {
		c.note("If `pintail status` shows lag or dead letters, deal with those first.")
	}
	if !v.Repair && r.Repairable() > 0 {
		c.note("--repair mends %d of the %d.", r.Repairable(), r.Total())
	}
	if r.Repairable() < r.Total() {
		c.note("%s needs its missing and different rows sent again.\n%s", r.Table, strings.TrimSpace(kafka.BackfillSteps(r.Origin)))
	}
}
