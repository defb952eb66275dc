package duck_test

import (
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"

	"pintail/shared/warehouse/duck"
)

func TestStatementsShareOneSystemThreadAcrossConnections(t *testing.T) {
	threads := map[int]int{}
	db := duck.New(
		duck.Options{Target: filepath.Join(t.TempDir(), "shop.duckdb"), Intercept: func(_ string, run func() error) error {
			threads[syscall.Gettid()]++
			return run()
		}}, func() {})
	for range 5 {
		if err := db.Try(t.Context(), func(c duck.Conn) error { return c.ExecAll("SELECT 1", "SELECT 2") }); err != nil {
			t.Fatal(err)
		}
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
		// A goroutine that ends while it is locked takes its thread with it, so Go cannot go on using that one by chance.
		var spending sync.WaitGroup
		for range 20 {
			spending.Go(runtime.LockOSThread)
		}
		spending.Wait()
	}
	if len(threads) != 1 {
		t.Errorf("statements by thread: %v; want one thread", threads)
	}
}
