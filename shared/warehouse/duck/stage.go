package duck

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/duckdb/duckdb-go/v2"

	"pintail/shared/table/schema"
	"pintail/shared/warehouse/parquet"
	"pintail/shared/warehouse/sqlgen"
)

// staging is what a connection has staged.
type staging struct {
	// staged has the staged relations by name, each with its Parquet file if it has one.
	staged map[string]string
	// folder is made for the first of those files.
	folder  string
	written int
}

// Stage replaces the staged relation called name, and returns a subquery over it that has the given columns.
// fill sets an item's cells in a row of nulls, and may be called from several goroutines at once.
func Stage[T any](c Conn, name string, columns []schema.Column, items []T, fill func(*T, []Cell)) (string, error) {
	return c.StageEach(name, columns, len(items), func() func(int, []Cell) {
		return func(i int, row []Cell) { fill(&items[i], row) }
	})
}

// StageEach is Stage for so many items that are known by number. Each goroutine asks filler for a fill of its own.
func (c Conn) StageEach(name string, columns []schema.Column, count int, filler func() func(int, []Cell)) (string, error) {
	return c.stage("_skippr_stage_"+name, columns, parquet.Rows{Count: count, Filler: filler})
}

// StageAll is Stage for rows that are ready.
func StageAll(c Conn, name string, columns []schema.Column, all [][]Cell) (string, error) {
	return Stage(c, name, columns, all, func(from *[]Cell, row []Cell) { copy(row, *from) })
}

func (c Conn) stage(name string, columns []schema.Column, all parquet.Rows) (string, error) {
	source := "temp.main." + name
	err := c.bounded(func(ctx context.Context) error {
		if c.db.options.Staging == StageTemp {
			c.staged[name] = ""
			return c.fillTemp(ctx, name, columns, all)
		}
		file, err := c.nextFile(name, c.db.options)
		if err != nil {
			return err
		}
		source = "read_parquet(" + sqlgen.Literal(unglobbed.Replace(file)) + ", hive_partitioning = false)"
		return writeParquet(file, columns, all)
	})
	if err != nil {
		return "", err
	}
	casts := make([]string, len(columns))
	for i, column := range columns {
		casts[i] = sqlgen.FromText("staged."+parquet.ColumnName(i), column.Type) + " AS " + sqlgen.Quote(column.Name)
	}
	return "(SELECT " + strings.Join(casts, ", ") + " FROM " + source + " AS staged)", nil
}

// withFileArguments makes arguments of the staged files in a statement that has no others. DuckDB plans a statement that
// reads a file when it is prepared and again when it runs, unless the file is unknown until then. MotherDuck gets it as it is.
func (c Conn) withFileArguments(statement string, args []any) (string, []any) {
	if args != nil || IsMotherDuck(c.db.options.Target) || !strings.Contains(statement, "read_parquet(") {
		return statement, args
	}
	for _, file := range c.staged {
		pattern := unglobbed.Replace(file)
		if call := "read_parquet(" + sqlgen.Literal(pattern); file != "" && strings.Contains(statement, call) {
			args = append(args, pattern)
			statement = strings.ReplaceAll(statement, call, fmt.Sprint("read_parquet($", len(args)))
		}
	}
	return statement, args
}

// unglobbed keeps DuckDB from taking a path for a pattern.
var unglobbed = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (c Conn) fillTemp(ctx context.Context, name string, columns []schema.Column, all parquet.Rows) error {
	definitions, values := make([]string, len(columns)), make([]driver.Value, len(columns))
	for i, column := range columns {
		definitions[i] = parquet.ColumnName(i) + " " + sqlgen.Type(sqlgen.Carrier(column.Type).Type())
	}
	if err := c.exec(ctx, "CREATE OR REPLACE TEMP TABLE "+name+" ("+strings.Join(definitions, ", ")+")"); err != nil {
		return err
	}
	return c.conn.Raw(func(conn any) error {
		appender, err := duckdb.NewAppender(conn.(driver.Conn), "temp", "main", name)
		if err != nil {
			return err
		}
		fill, row := all.Filler(), make([]Cell, len(columns))
		for n := 0; n < all.Count && err == nil; n++ {
			clear(row)
			fill(n, row)
			for i, cell := range row {
				values[i] = appended(cell)
			}
			err = appender.AppendRow(values...)
		}
		return errors.Join(err, appender.Close())
	})
}

func writeParquet(path string, columns []schema.Column, all parquet.Rows) error {
	kinds := make([]parquet.Kind, len(columns))
	for i, column := range columns {
		kinds[i] = stagedKinds[sqlgen.Carrier(column.Type)]
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(parquet.Write(file, kinds, all), file.Close())
}

// nextFile removes a relation's file, and returns the name for its next. No name is used twice: DuckDB caches
// files, and takes a new one for the old if it has the same name, size, inode and second.
func (s *staging) nextFile(name string, o Options) (_ string, err error) {
	if s.folder == "" {
		if s.folder, err = o.makeStagingFolder(); err != nil {
			return "", err
		}
	}
	_ = os.RemoveAll(s.staged[name]) // it goes with its folder in any case
	s.written++
	s.staged[name] = filepath.Join(s.folder, fmt.Sprintf("%s_%d.parquet", name, s.written))
	return s.staged[name], nil
}

// A file's rows are staged beside it, as DuckDB's own spills are. Each process marks its folders.
const stagingSuffix = ".stage-"

var processMark = rand.Text()[:8]

func (o Options) makeStagingFolder() (string, error) {
	if o.WorkDir != "" || IsMotherDuck(o.Target) {
		return os.MkdirTemp(o.WorkDir, "pintail-stage-")
	}
	file, err := filepath.Abs(o.Target)
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(filepath.Dir(file), filepath.Base(file)+stagingSuffix+processMark)
}

// removeStagedByOthers is for the process that holds a file, so any other that staged rows for it has crashed.
func removeStagedByOthers(file string) {
	folder := filepath.Dir(file)
	entries, _ := os.ReadDir(folder) // what stays is only litter
	for _, entry := range entries {
		mark, staged := strings.CutPrefix(entry.Name(), filepath.Base(file)+stagingSuffix)
		if staged && entry.IsDir() && !strings.HasPrefix(mark, processMark) {
			_ = os.RemoveAll(filepath.Join(folder, entry.Name()))
		}
	}
}

// unstage frees what an operation has staged.
func (d *DB) unstage(ctx context.Context) {
	if d.open == nil {
		return
	}
	drops := ""
	for name, file := range d.open.staged {
		if file == "" {
			drops += "DROP TABLE IF EXISTS temp.main." + name + ";"
		} else {
			_ = os.Remove(file)
		}
	}
	clear(d.open.staged)
	if drops == "" {
		return
	}
	c := Conn{connection: d.open, ctx: context.WithoutCancel(ctx), prompt: true}
	if err := c.execLocally(drops); err != nil {
		_ = d.disconnect() // which frees them too
	}
}
