package token

import "encoding/binary"

// A hint is a token's start, packed into an integer: epoch 8 bits | log 3 | commit 52.
// For offset order the commit is partition 10 | offset 42.
const (
	// HintCommitBits is how many of a hint's bits lie below its epoch and log.
	HintCommitBits = 52
	// HintOffsetBits is how many lie below its partition, in offset order.
	HintOffsetBits = 42
)

// Hint returns an integer that is far cheaper to scan than the token. Of two tokens, the one with
// the lower hint is the lower, unless they are offsets of two partitions; equal hints say nothing.
// ok is false for a position that is too large to have one.
func (t Token) Hint() (hint int64, ok bool) {
	commit := t[headBytes:]
	wide := func(at Token) uint64 { return binary.BigEndian.Uint64([]byte(at[:8])) }
	narrow := func(at Token) uint64 { return uint64(binary.BigEndian.Uint32([]byte(at[:4]))) }
	high, low, lowBits := uint64(0), wide(commit), HintCommitBits
	switch t.Log() {
	case Offsets:
		high, lowBits = uint64(max(t.Partition(), 0)), HintOffsetBits
	case Binlog:
		high, low, lowBits = wide(commit), wide(commit[8:]), 32
	case SQLServer:
		high, low, lowBits = narrow(commit), narrow(commit[4:]), 32
	case Oplog:
		high, low, lowBits = narrow(commit[1:]), narrow(commit[5:]), 20
	}
	ok = t[1] == 0 && low>>lowBits == 0 && high>>(HintCommitBits-lowBits) == 0
	return int64((uint64(t[2])<<3|uint64(t.Log()))<<HintCommitBits | high<<lowBits | low), ok
}
