package main

import (
	"bytes"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
)

func (b *bench) scaleIntegers(ctx context.Context) error {
	contenders := []contender{
		b.pintail("random keys"), b.pintail("random keys, 10x rows"), b.pintail("recent keys"), b.pintail("recent keys, 10x rows"),
	}
	contenders[1].rows, contenders[3].rows = 10*b.rows, 10*b.rows
	contenders[2].recent, contenders[3].recent = b.rows/10, b.rows/10
	p, err := b.race(ctx, b.batches, contenders...)
	if err != nil {
		return err
	}
	judge("time with 10x rows, random keys", p[1].batchSeconds()/p[0].batchSeconds(), "<=", 2)
	judge("time with 10x rows, recent keys", p[3].batchSeconds()/p[2].batchSeconds(), "<=", 1.5)
	return nil
}

func uuidOf(n int) string {
	sum := md5.Sum([]byte(strconv.Itoa(n)))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

// uuidJSON is plainJSON with a UUID for each id.
func uuidJSON(c change) (key, value []byte) {
	key, value = plainJSON(c)
	number, uuid := fmt.Appendf(nil, `{"id":%d`, c.id), fmt.Appendf(nil, `{"id":%q`, uuidOf(int(c.id)))
	return bytes.Replace(key, number, uuid, 1), bytes.Replace(value, number, uuid, 1)
}

// keylessJSON is plainJSON with no key. A row's values follow from its id, so that a delete can name them.
// An update stands for the insert of a further copy.
func keylessJSON(c change) (key, value []byte) {
	c.order = order{id: c.id, customer: c.id % 200_000, status: statuses[c.id%5], email: fmt.Sprintf("customer%d@example.com", c.id)}
	if c.op == "u" {
		c.op = "c"
	}
	_, value = plainJSON(c)
	return nil, value
}

// scale gives the same kind of batch to a table, and to one ten times as large.
func scale(loader string, f format) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		var processes [2]*process
		var streams [2]*stream
		want := [2]int{b.rows, 10 * b.rows}
		for i, rows := range want {
			file := filepath.Join(b.folder, fmt.Sprintf("scale%d.duckdb", i))
			err := seed(ctx, loader, file, rows, f)
			if err == nil {
				processes[i], err = start(fmt.Sprint(rows, " rows"), file, f, b.self, "-cpuprofile", b.profile, "-serve", loader)
			}
			if err != nil {
				return err
			}
			streams[i] = newStream(0, rows, 1, int64(rows))
		}
		for range b.batches {
			for i, p := range processes {
				batch := streams[i].next(0)
				if err := p.load(batch); err != nil {
					return err
				}
				want[i] += gain(batch, f)
			}
		}
		if err := errors.Join(processes[0].stop(), processes[1].stop()); err != nil {
			return err
		}
		judge("time with 10x rows", processes[1].batchSeconds()/processes[0].batchSeconds(), "<=", 2)
		for i, p := range processes {
			if got, err := runSQL(ctx, p.file, "SELECT count(*) FROM "+table); err != nil || got != strconv.Itoa(want[i]) {
				return errors.Join(err, fmt.Errorf("the table of %s now has %s; want %d", p.name, got, want[i]))
			}
		}
		return nil
	}
}

// gain returns how many rows a batch adds to the table.
func gain(batch []change, f format) (rows int) {
	key, _ := f(batch[0])
	for _, c := range batch {
		if c.op == "d" {
			rows--
		} else if c.op == "c" || key == nil {
			rows++
		}
	}
	return rows
}
