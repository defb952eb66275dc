package main

import (
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
)

//go:embed dlt_loader.py
var dltLoader string

// contender is a loader to start, on its own copy of a table of so many rows.
type contender struct {
	name, loader string // loader is what -serve takes, dlt, or released
	format       format
	rows         int
	// recent, unless 0, confines the keys to that many of the highest.
	recent int
}

func (b *bench) pintail(name string) contender {
	return contender{name: name, loader: pintailLoader, format: plainJSON, rows: b.rows}
}

func (b *bench) start(ctx context.Context, c contender, n int) (*process, error) {
	if c.loader == released {
		return b.startReleased(ctx, c)
	}
	file, err := b.seeded(ctx, c.rows, fmt.Sprint("loader", n))
	if err != nil {
		return nil, err
	}
	if c.loader != usualLoader && c.loader != "dlt" {
		return start(c.name, file, c.format, b.self, "-cpuprofile", b.profile, "-serve", c.loader)
	}
	// The others start from the same rows, in a file with nothing of Pintail's.
	rows, own := filepath.Join(b.folder, "rows.parquet"), filepath.Join(b.folder, c.loader+".duckdb")
	export := "COPY (SELECT " + columnNames + ", 0::BIGINT AS lsn, false AS deleted FROM " + table + ") TO '" + rows + "'"
	if _, err := runSQL(ctx, file, export); err != nil {
		return nil, err
	}
	if c.loader == "dlt" {
		p, err := start(c.name, own, c.format, ".tools/bin/dlt-python", "-c", dltLoader, rows)
		if err == nil {
			_, err = p.out.ReadString('\n') // it loads its first rows on starting, which must not overlap another's batch
		}
		return p, err
	}
	create := "CREATE SCHEMA shop_public; CREATE TABLE " + table + " AS SELECT " + columnNames + " FROM '" + rows + "'"
	if _, err := runSQL(ctx, own, create); err != nil {
		return nil, err
	}
	return start(c.name, own, c.format, b.self, "-serve", c.loader)
}

// race gives each contender its next batch in turn, so that whatever else the machine does slows all alike.
func (b *bench) race(ctx context.Context, batches int, contenders ...contender) ([]*process, error) {
	processes, streams := make([]*process, len(contenders)), make([]*stream, len(contenders))
	for i, c := range contenders {
		var err error
		if processes[i], err = b.start(ctx, c, i); err != nil {
			return nil, err
		}
		streams[i] = newStream(0, c.rows, 1, int64(c.rows))
		if c.recent > 0 {
			streams[i] = newStream(c.rows-c.recent, c.recent, 1, int64(c.rows))
		}
	}
	for range batches {
		for i, p := range processes {
			if err := p.load(streams[i].next(0)); err != nil {
				return nil, err
			}
		}
	}
	for _, p := range processes {
		if err := p.stop(); err != nil {
			return nil, err
		}
	}
	return processes, nil
}

func filesOf(processes []*process) (files []string) {
	for _, p := range processes {
		files = append(files, p.file)
	}
	return files
}

func (b *bench) reference(ctx context.Context) error {
	fmt.Printf("  %d events of %d records, %.1f MB each, into %d rows\n", b.batches, batchRecords,
		float64(len(payload(newStream(0, b.rows, 1, int64(b.rows)).next(0), plainJSON)))/1e6, b.rows)
	contenders := []contender{b.pintail("Pintail"), b.pintail("usual loader"), b.pintail("commit " + released), b.pintail("dlt")}
	contenders[1].loader, contenders[2].loader, contenders[3].loader = usualLoader, released, "dlt"
	if !b.peers {
		contenders = contenders[:2]
	}
	p, err := b.race(ctx, b.batches, contenders...)
	if err != nil {
		return err
	}
	for i, target := range []float64{9, 1.3, 6}[:len(p)-1] {
		judge("times "+p[i+1].name, p[i+1].batchSeconds()/p[0].batchSeconds(), ">=", target)
	}
	judge("peak memory, MB", p[0].peak, "<=", 256)
	return sameRows(ctx, filesOf(p)...)
}

func (b *bench) formats(ctx context.Context) error {
	contenders := []contender{b.pintail("JSON"), b.pintail("JSON with schemas"), b.pintail("Avro"), b.pintail("Protobuf")}
	contenders[1].format, contenders[2].format, contenders[3].format = jsonWithSchemas, avro, protobuf
	p, err := b.race(ctx, b.batches, contenders...)
	if err != nil {
		return err
	}
	judge("time with schemas, over without", p[1].batchSeconds()/p[0].batchSeconds(), "<=", 1.5)
	judge("time of Avro, over JSON", p[2].batchSeconds()/p[0].batchSeconds(), "<=", 1)
	judge("time of Protobuf, over JSON", p[3].batchSeconds()/p[0].batchSeconds(), "<=", 1.5)
	return sameRows(ctx, filesOf(p)...)
}

func (b *bench) endurance(ctx context.Context) error {
	processes, err := b.race(ctx, 1000, b.pintail("1,000 batches"))
	if err != nil {
		return err
	}
	p, fresh := processes[0], filepath.Join(b.folder, "fresh.duckdb")
	if _, err := runSQL(ctx, p.file, "ATTACH '"+fresh+"' AS fresh; COPY FROM DATABASE loader0 TO fresh"); err != nil {
		return err
	}
	used, err := megabytes(p.file)
	if err != nil {
		return err
	}
	copied, err := megabytes(fresh)
	if err != nil {
		return err
	}
	judge("time of the last hundred, over the second", mean(p.seconds[900:])/mean(p.seconds[100:200]), "<=", 1.3)
	judge("memory in the last hundred, over the second", mean(p.resident[900:])/mean(p.resident[100:200]), "<=", 1.2)
	judge(fmt.Sprintf("file size (%.0f MB), over a fresh copy's", used), used/copied, "<=", 2)
	return nil
}
