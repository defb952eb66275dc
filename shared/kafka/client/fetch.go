package client

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"pintail/shared/cdc"
)

const (
	// MaxFetchBytes and minFetchBytes bound a fetch as it is sent, compressed. A broker still sends a larger record batch, alone.
	MaxFetchBytes = 4 << 20
	minFetchBytes = 32 << 10
	// inflatedBytes bounds a fetch once it is decompressed, apart from the record batch that crosses the bound.
	inflatedBytes = 32 << 20
)

// errPutOff is no failure: the client asks for the partition's records again in its next fetch.
var errPutOff = errors.New("the fetch has been decompressed as far as memory allows")

// Reader is a client that fetches committed records, within a bound on memory.
type Reader struct {
	*Client
	inflater       *inflater
	partitionBytes int32
}

// OpenReader opens another client of the same cluster, which asks for up to partitionBytes of a partition at a time.
func (c *Client) OpenReader(partitionBytes int32, more ...kgo.Opt) (*Reader, error) {
	// A client's own decompressor refuses a record batch that inflates past 1 GB, and there is no other way to get one that does.
	inflater := &inflater{inner: c.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}
	client, err := c.connection.Open(append([]kgo.Opt{
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// A log may end in a transaction marker, and only reading it shows that the end is reached.
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(MaxFetchBytes), kgo.FetchMaxPartitionBytes(partitionBytes),
		kgo.WithDecompressor(inflater), kgo.WithHooks(inflater),
	}, more...)...)
	return &Reader{Client: client, inflater: inflater, partitionBytes: partitionBytes}, err
}

// From is the option that has a reader read some partitions, each from an offset, outside any group.
func From(starts map[PartitionID]int64) kgo.Opt {
	offsets := map[string]map[int32]kgo.Offset{}
	for id, start := range starts {
		if offsets[id.Topic] == nil {
			offsets[id.Topic] = map[int32]kgo.Offset{}
		}
		offsets[id.Topic][id.Number] = kgo.NewOffset().At(start)
	}
	return kgo.ConsumePartitions(offsets)
}

// Poll waits for records, and calls each for every partition that has some or has failed. most bounds them, unless it is 0.
// A member's partitions stay its own meanwhile. A failure that is no topic's comes with no topic.
func (r *Reader) Poll(ctx context.Context, most int, each func(PartitionID, kgo.FetchPartition)) {
	// Fetches are to fill half of inflatedBytes, so that little is sent twice.
	r.UpdateFetchMaxBytes(r.inflater.fetchBytes(), r.partitionBytes)
	defer r.AllowRebalance()
	r.PollRecords(ctx, most).EachPartition(func(fetched kgo.FetchTopicPartition) {
		if errors.Is(fetched.Err, errPutOff) || fetched.Topic == "" && errors.Is(fetched.Err, ctx.Err()) {
			fetched.Err = nil
		}
		each(PartitionID{fetched.Topic, fetched.Partition}, fetched.FetchPartition)
	})
}

// AppendRecord adds a record that shares its bytes with r. Debezium gives all of its records the same headers,
// so it shares those of the record before it if it can.
func AppendRecord(records []cdc.Record, r *kgo.Record) []cdc.Record {
	record := cdc.Record{Source: r.Topic, Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value}
	if r.Timestamp.UnixMilli() >= 0 {
		record.Time = r.Timestamp.UTC()
	}
	if last := len(records) - 1; last >= 0 && slices.EqualFunc(records[last].Headers, r.Headers, sameHeader) {
		record.Headers = records[last].Headers
	} else if len(r.Headers) > 0 {
		record.Headers = make([]cdc.Header, len(r.Headers))
		for i, header := range r.Headers {
			record.Headers[i] = cdc.Header{Name: header.Key, Value: header.Value}
		}
	}
	return append(records, record)
}

func sameHeader(a cdc.Header, b kgo.RecordHeader) bool {
	return a.Name == b.Key && bytes.Equal(a.Value, b.Value) && (a.Value == nil) == (b.Value == nil)
}

// inflater decompresses the start of each fetch, and puts off the rest. The client would decompress
// all of it at once, and at 300 to 1 its 4 MB would become 1,200.
type inflater struct {
	inner kgo.Decompressor

	// spent is what has been decompressed since the latest fetch arrived.
	spent atomic.Int64

	mu sync.Mutex
	// in and out are the bytes of recent record batches, before and after.
	in, out int64
}

// OnBrokerRead implements kgo.HookBrokerRead. A broker is not asked again until its last answer
// has been polled, so there is at most one allowance in memory for each.
func (f *inflater) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		f.spent.Store(0)
	}
}

// Decompress implements kgo.Decompressor. It takes a fetch's first record batch however large, so reading always goes on.
func (f *inflater) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if f.spent.Load() >= inflatedBytes {
		return nil, errPutOff
	}
	plain, err := f.inner.Decompress(compressed, codec)
	f.spent.Add(int64(len(plain)))
	return plain, err
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead. Unlike Decompress, it hears of uncompressed topics too.
func (f *inflater) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords == 0 { // it was put off
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.out > inflatedBytes {
		f.in, f.out = f.in/2, f.out/2
	}
	f.in, f.out = f.in+int64(batch.CompressedBytes), f.out+int64(batch.UncompressedBytes)
}

func (f *inflater) fetchBytes() int32 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return int32(min(max(inflatedBytes/2*(f.in+1)/(f.out+1), minFetchBytes), MaxFetchBytes))
}
