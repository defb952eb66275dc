package warehouse

import (
	"context"
	"database/sql"
)

// LoadCheckpoint returns what is stored under a key. Its revision is 0 if there is nothing.
func (w *Warehouse) LoadCheckpoint(ctx context.Context, key string) (data []byte, revision int64, err error) {
	err = w.do(ctx, func(s *session) error {
		data, revision = nil, 0
		return s.query(promptly(ctx), func(rows *sql.Rows) error { return rows.Scan(&data, &revision) },
			"SELECT data, revision FROM "+s.own("checkpoints")+" WHERE key = ?", key)
	})
	return data, revision, err
}

// SwapCheckpoint stores data as revision+1, if the key is still at revision.
func (w *Warehouse) SwapCheckpoint(ctx context.Context, key string, revision int64, data []byte) (swapped bool, err error) {
	data = append([]byte{}, data...)
	tried := false
	err = w.do(ctx, func(s *session) error {
		repeated := tried
		tried = true
		changed, err := s.swapCheckpoint(ctx, key, revision, data)
		if swapped = changed == 1; err != nil || swapped || !repeated {
			return err
		}
		// An earlier attempt may have committed, and only its reply been lost.
		return s.query(promptly(ctx), func(rows *sql.Rows) error { return rows.Scan(&swapped) },
			"SELECT revision = ? + 1 AND data = ? FROM "+s.own("checkpoints")+" WHERE key = ?", revision, data, key)
	})
	return err == nil && swapped, err
}

func (s *session) swapCheckpoint(ctx context.Context, key string, revision int64, data []byte) (changed int64, err error) {
	table := s.own("checkpoints")
	if revision > 0 {
		return s.change(promptly(ctx), "UPDATE "+table+" SET revision = revision + 1, data = ? WHERE key = ? AND revision = ?", data, key, revision)
	}
	err = s.transact(ctx, func() (err error) {
		if err = s.fenceAll(ctx); err == nil {
			changed, err = s.change(ctx, "INSERT INTO "+table+" SELECT $1, 1, $2 WHERE NOT EXISTS (FROM "+table+" WHERE key = $1)", key, data)
		}
		return err
	})
	return changed, err
}
