package duck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"pintail/shared/warehouse/sqlgen"
)

// Left alone, DuckDB takes most of the machine's memory as a cache for a file that the system caches
// already. So a file starts under a small limit, which rises when an operation needs it to, as far as any MemoryLimit.
const (
	firstFileLimit = 64 << 20
	batchFileLimit = firstFileLimit << 2 // from here on, a batch that runs out of memory is halved if it can be
	lastFileLimit  = firstFileLimit << 6 // past it, DuckDB's own limit applies
)

// memory is how much a file gets. A new connection starts with it.
type memory struct {
	// limit, unless 0, is tighter than most, which is Options.MemoryLimit.
	limit, most int64
	// frugal says that the file's rows have proved so large that memory matters more than speed.
	frugal bool
	// filling says that the latest transaction was of a snapshot's rows, in bulk.
	filling bool
}

func newMemory(o Options) memory {
	m := memory{most: o.MemoryLimit}
	if !IsMotherDuck(o.Target) {
		m.raise(firstFileLimit)
	}
	return m
}

func (m *memory) raise(limit int64) {
	if m.most > 0 && limit >= m.most {
		limit = 0
	}
	m.limit = limit
}

// ranOut notes that an attempt has run out of memory, and says which remedies it has.
// A checkpoint needs memory for a whole row group, however small the batch that set it off.
func (m *memory) ranOut(err error, divisible bool) (grow, divide bool) {
	divide = divisible && m.limit >= batchFileLimit
	m.frugal = m.frugal || divide
	return m.limit > 0, divide && !mentions(err, checkpointFailed)
}

func (m *memory) grow() {
	if m.limit >= lastFileLimit {
		m.limit = 0
	} else {
		m.raise(max(m.limit*3/2, batchFileLimit))
	}
}

// columnBytes is what DuckDB holds for each column that it appends to, however few the rows: two blocks, a third to
// checkpoint it, and a little more. With less, that checkpoint spills, and can take seven times as long.
const columnBytes = 900 << 10

// MakeRoom raises the limit for a write to so many columns, which would otherwise fail until the limit had risen step by step.
// heavy is for a pile, or for a history, which each of its statements would otherwise read from the file again.
func (c Conn) MakeRoom(columns int, heavy bool) error {
	need := firstFileLimit/2 + int64(columns)*columnBytes
	if heavy {
		need = max(2*need, batchFileLimit)
	}
	if m := &c.db.memory; m.limit > 0 && m.limit < need {
		m.raise(need)
		return c.tuneFile()
	}
	return nil
}

// SetFilling says whether the next transaction writes a snapshot's rows in bulk. Reclaiming then waits, since a
// checkpoint that merged row groups would compress the same rows again and again.
func (c Conn) SetFilling(filling bool) error {
	if c.db.memory.filling == filling {
		return nil
	}
	c.db.memory.filling = filling
	return c.tuneFile()
}

// takeAllMemory is for work that gets one try.
func (c Conn) takeAllMemory() error {
	if c.db.memory.limit == 0 {
		return nil
	}
	c.db.memory.limit = 0
	return c.tuneFile()
}

// tuneFile sets up a local file for a stream of small transactions. These are not settings of the
// connection string, which must be the same for every connection to a file.
func (c Conn) tuneFile() (err error) {
	if IsMotherDuck(c.db.options.Target) {
		return nil
	}
	// Each checkpoint rewrites the table's last row group, so fewer are cheaper. Reclaiming
	// deleted rows a few groups at a time bounds a checkpoint's memory and its pause.
	m, merges := c.db.memory, 1
	if m.filling {
		merges = 0
	}
	settings := fmt.Sprint("SET checkpoint_threshold = '64MiB'; SET max_vacuum_tasks = ", merges)
	const flush = "; SET allocator_flush_threshold = '%dMiB'; SET allocator_bulk_deallocation_flush_threshold = '%[1]dMiB'"
	switch {
	case m.frugal: // each thread holds 2,048 rows at a time, outside the limit
		settings += "; SET threads = 1" + fmt.Sprintf(flush, 1)
	case m.limit > firstFileLimit: // the allocator would keep half a gigabyte that DuckDB has freed
		settings += fmt.Sprintf(flush, 16)
	}
	limit := fmt.Sprint(cmp.Or(m.limit, m.most), "B")
	if m.limit == 0 && m.most <= 0 { // RESET would change the setting and leave the limit as it is
		if limit, err = defaultLimit(); err != nil {
			return err
		}
	}
	return c.execLocally(settings + "; SET memory_limit = " + sqlgen.Literal(limit))
}

// defaultLimit is what DuckDB allows itself on this machine.
var defaultLimit = sync.OnceValues(func() (limit string, err error) {
	fresh, err := openInstance(context.Background(), "")
	if err != nil {
		return "", err
	}
	err = fresh.conn.QueryRowContext(context.Background(), "SELECT current_setting('memory_limit')").Scan(&limit)
	return limit, errors.Join(err, fresh.close())
})
