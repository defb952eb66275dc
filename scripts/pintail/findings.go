package main

import (
	"context"
	"fmt"
	"strings"

	"pintail/shared/cdc"
	"pintail/shared/config"
	"pintail/shared/ops"
)

// tellFindings prints each finding on a line, and then each remedy once.
func tellFindings(print func(format string, args ...any), tables []ops.Troubled) {
	told := map[string]bool{}
	for _, t := range tables {
		for _, f := range t.Findings {
			if !f.Kind.IsAboutCuts() {
				print("%s", findingLine(t.Name, f))
			} else if !told[f.Text] { // all of a connector's tables have it
				told[f.Text] = true
				print("%s", findingLine("Debezium", cdc.Finding{Kind: cdc.TransactionsSuspended, Text: f.Text}))
			}
		}
	}
	for _, remedy := range ops.Remedies(tables) {
		print("%s", remedy)
	}
}

// mostRaised is how many findings a load prints. One cause, such as a restored database, gives every partition one.
const mostRaised = 12

// tellRaised is tellFindings for those that have just arisen, cut short if they would bury the summary.
func tellRaised(c *console, tables []ops.Troubled) {
	var lines []string
	for _, t := range tables {
		for _, f := range t.Findings {
			lines = append(lines, findingLine(t.Name, f))
		}
	}
	if len(lines) <= mostRaised {
		tellFindings(c.note, tables)
		return
	}
	c.note("%s\nThere are %d more findings. `pintail status` lists them, and says what to do.", strings.Join(lines[:3], "\n"), len(lines)-3)
}

func findingLine(table string, f cdc.Finding) string {
	if health := f.Kind.Health(); health != cdc.OK {
		table += " is " + string(health)
	}
	return printable(fmt.Sprintf("%s: %s.", table, f.Text))
}

// warnOfUnused names the config entries that match neither a source that the command has seen nor one in the warehouse.
func warnOfUnused(ctx context.Context, c *console, o opened, seen []string) {
	if len(o.Config.Unused(seen)) == 0 {
		return
	}
	tables, err := o.Warehouse.Health(ctx)
	if err != nil {
		return // the command has the same trouble, and reports it
	}
	for _, t := range tables {
		seen = append(seen, t.Source)
	}
	for _, entry := range o.Config.Unused(seen) {
		c.note("warning: %s.", config.UnusedAdvice(entry))
	}
}

func (c *console) noteMending(r cdc.Result, text string) {
	if text != "" {
		c.note("%s", printable(fmt.Sprintf("%s: %s.", r.Table, text)))
	}
}
