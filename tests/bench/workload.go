package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"pintail/shared/cdc"
	"pintail/tests/kit/messages"
)

const (
	topic        = "shop.public.orders"
	batchRecords = 6000
	// transactionChanges is the size of each source transaction.
	transactionChanges = 10
	// snapshotLSN is where the table's first rows were read, and the stream starts.
	snapshotLSN = 30_000_000
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// order is a row of the benchmark's table.
type order struct {
	id, customer, quantity int64
	status, email, note    string
	total                  float64
	paid                   bool
}

var (
	statuses = []string{"new", "paid", "packed", "shipped", "returned"}
	requests = []string{"Leave it with the neighbour", "Ring twice", "Gift wrap, no receipt", "Deliver after six"}
)

func randomOrder(random *rand.Rand, id int64) order {
	customer := random.Int64N(200_000)
	return order{
		id: id, customer: customer, quantity: 1 + random.Int64N(9), status: statuses[random.IntN(len(statuses))],
		email: fmt.Sprintf("customer%d@example.com", customer), total: float64(random.IntN(100_000)) / 100, paid: random.IntN(2) == 0,
		note: fmt.Sprintf("%s (ref %08x)", requests[random.IntN(len(requests))], random.Uint32()),
	}
}

// change is a snapshot's row or a streamed change; op is r, c, u or d.
type change struct {
	order
	op          string
	commit, lsn int64
	at          time.Time
	partition   int32
	offset      int64
}

// stream makes the same changes for the same arguments: a tenth are deletes, in transactions of ten.
type stream struct {
	random *rand.Rand
	// Keys are uniform over [low, low+span). Those of one partition are congruent modulo partitions.
	low, span   int64
	partitions  int32
	deleteShare float64
	deleted     map[int64]bool
	offsets     []int64
	count       int64
}

func newStream(low, span int, partitions int32, firstOffset int64) *stream {
	s := &stream{random: rand.New(rand.NewPCG(1, 2)), low: int64(low), span: int64(span), partitions: partitions, deleteShare: 0.1,
		deleted: map[int64]bool{}}
	s.offsets = make([]int64, partitions)
	s.offsets[0] = firstOffset
	return s
}

// next returns a batch of one partition.
func (s *stream) next(partition int32) []change {
	batch := make([]change, batchRecords)
	for i := range batch {
		id := s.low + s.random.Int64N(s.span/int64(s.partitions))*int64(s.partitions) + int64(partition)
		c := change{order: randomOrder(s.random, id), op: "u", partition: partition, offset: s.offsets[partition]}
		c.commit, c.lsn = snapshotLSN+2000*(s.count/transactionChanges), snapshotLSN+200*s.count+8
		c.at = epoch.Add(time.Duration(1+s.count/transactionChanges) * time.Millisecond)
		switch {
		case s.deleted[id]:
			c.op = "c"
			delete(s.deleted, id)
		case s.random.Float64()*(1-float64(len(s.deleted))/float64(s.span)) < s.deleteShare: // of all changes, not of live keys
			c.op, c.order, s.deleted[id] = "d", order{id: id}, true
		}
		batch[i] = c
		s.count++
		s.offsets[partition]++
	}
	return batch
}

// snapshot yields the table's first rows, in large batches. It is the same for the same number.
func snapshot(rows int) iter.Seq[[]change] {
	const size = 50_000
	return func(yield func([]change) bool) {
		random := rand.New(rand.NewPCG(3, 4))
		for from := 0; from < rows; from += size {
			batch := make([]change, min(size, rows-from))
			for i := range batch {
				id := int64(from + i)
				batch[i] = change{order: randomOrder(random, id), op: "r", lsn: snapshotLSN, at: epoch, offset: id}
			}
			if !yield(batch) {
				return
			}
		}
	}
}

func records(batch []change, f format) []cdc.Record {
	all := make([]cdc.Record, len(batch))
	for i, c := range batch {
		all[i] = cdc.Record{Source: topic, Partition: c.partition, Offset: c.offset, Time: c.at}
		all[i].Key, all[i].Value = f(c)
	}
	return all
}

// payload returns a batch as a Lambda event.
func payload(batch []change, f format) []byte { return messages.Event(records(batch, f)) }
