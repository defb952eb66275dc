package duck_test

import (
	"path/filepath"
	"slices"
	"testing"

	"pintail/shared/warehouse/duck"
	"pintail/shared/warehouse/retry"
)

func TestATransactionSendsNothingAfterItsFirstError(t *testing.T) {
	var sent []string
	db := duck.New(
		duck.Options{Target: filepath.Join(t.TempDir(), "shop.duckdb"), Intercept: func(s string, run func() error) error {
			sent = append(sent, s)
			return run()
		}}, func() {})
	defer func() { _ = db.Close() }()
	err := db.Try(t.Context(), func(c duck.Conn) error {
		return c.Transact(func() error {
			_, _ = c.Exec("SELECT 'x'::INTEGER"), c.Exec("SELECT 2")
			return nil
		})
	})
	want := []string{"BEGIN", "SELECT 'x'::INTEGER", "ROLLBACK"}
	if duck.Classify(err) != retry.Final || !slices.Equal(sent, want) || db.Sent() != 3 {
		t.Errorf("got %v after %q, counted as %d; want a final error after %q", err, sent, db.Sent(), want)
	}
}

func TestAQueryIsRightWhileAnotherConnectionCommits(t *testing.T) {
	options := duck.Options{Target: filepath.Join(t.TempDir(), "shop.duckdb")}
	reader, writer := duck.New(options, func() {}), duck.New(options, func() {})
	defer func() { _, _ = reader.Close(), writer.Close() }()
	write := func(statement string) {
		if err := writer.Try(t.Context(), func(c duck.Conn) error { return c.Exec(statement) }); err != nil {
			t.Fatal(err)
		}
	}
	for range 40 {
		// While the table is empty, its statistics say that a text fits one byte.
		write("CREATE OR REPLACE TABLE names (id VARCHAR, name VARCHAR)")
		var got []string
		read := make(chan error, 1)
		go func() {
			read <- reader.Try(t.Context(), func(c duck.Conn) (err error) {
				for err == nil && len(got) == 0 {
					got, err = duck.List[string](c.Query("SELECT name FROM names ORDER BY id"))
				}
				return err
			})
		}()
		write("INSERT INTO names VALUES ('a', 'shop'), ('b', 'orders')")
		if err := <-read; err != nil || !slices.Equal(got, []string{"shop", "orders"}) {
			t.Fatalf("got %q and %v", got, err)
		}
	}
}
