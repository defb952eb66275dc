package duck_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pintail/shared/cdc/value"
	"pintail/shared/table/schema"
	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/sqlgen"
)

func try(t *testing.T, folder string, staging duck.Staging, work func(duck.Conn) error) {
	t.Helper()
	db := duck.New(duck.Options{Target: filepath.Join(folder, "shop.duckdb"), Staging: staging}, func() {})
	if err := db.Try(t.Context(), work); err != nil {
		t.Error(err)
	}
	if err := db.Close(); err != nil {
		t.Error(err)
	}
}

// oddFolder has a name that DuckDB could take for a pattern, or for a column's value.
func oddFolder(t *testing.T) string {
	folder := filepath.Join(t.TempDir(), "it's [a]*", "c0=1")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestStagedRowsComeBackAsTheyWent(t *testing.T) {
	kinds := []value.Kind{value.BigInt, value.Boolean, value.Varchar, value.Blob}
	for _, size := range []struct{ rows, columns, bytes int }{{0, 4, 1}, {1, 4, 0}, {13, 40, 3}, {250_000, 4, 1}, {30, 4, 1 << 19}} {
		var columns []schema.Column
		for i := range size.columns {
			columns = append(columns, sqlgen.Column(fmt.Sprint("v", i), kinds[i%4]))
		}
		cell := func(row, i int) value.Value {
			text := []string{fmt.Sprint(int64(row-5) << 40), fmt.Sprint(row%3 == 0), strings.Repeat("é", size.bytes), "\x00\xff"}[i%4]
			if i > 0 && (row+i)%7 == 0 || i == 5 {
				return value.Value{Type: columns[i].Type}
			}
			return columns[i].Type.Of(text)
		}
		numbers := make([]int, size.rows)
		for n := range numbers {
			numbers[n] = n
		}
		for _, staging := range []duck.Staging{duck.StageParquet, duck.StageTemp} {
			try(t, oddFolder(t), staging, func(c duck.Conn) error {
				staged, err := duck.Stage(c, "rows", columns, numbers, func(row *int, cells []duck.Cell) {
					for i := range cells {
						cells[i] = duck.CellOf(cell(*row, i))
					}
				})
				if err != nil {
					return err
				}
				row := 0
				err = c.Query("SELECT "+sqlgen.Texts("t", columns)+" FROM "+staged+" t").Values(columns, func(got []value.Value) error {
					for i := range got {
						if got[i] != cell(row, i) {
							return fmt.Errorf("%s, %+v: row %d has %.40q in column %d", staging, size, row, got[i].Text, i)
						}
					}
					row++
					return nil
				})
				if err == nil && row != size.rows {
					t.Errorf("%s: %d of %d rows came back", staging, row, size.rows)
				}
				return err
			})
		}
	}
}

func TestNothingStagedOutlivesItsProcess(t *testing.T) {
	folder := oddFolder(t)
	for _, name := range []string{"shop.duckdb.stage-CRASHED1", "other.duckdb.stage-RUNNING1"} {
		if err := os.Mkdir(filepath.Join(folder, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	try(t, folder, duck.StageParquet, func(c duck.Conn) error {
		_, err := duck.StageAll(c, "rows", sqlgen.Columns(value.Varchar, "v"), [][]duck.Cell{{duck.Text("a")}})
		return err
	})
	var left []string
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() {
			left = append(left, entry.Name())
		}
	}
	if err != nil || !slices.Equal(left, []string{"other.duckdb.stage-RUNNING1"}) {
		t.Errorf("got %q and %v", left, err)
	}
}
