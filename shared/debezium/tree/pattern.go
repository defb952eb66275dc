package tree

import (
	"encoding/binary"
	"math/bits"
)

// Pattern parses JSON by comparing it with the text before it. Most of a Debezium envelope is as in the last one,
// and where only leaves differ, only those are read again. The result is the same as ParseJSON's.
type Pattern struct {
	tape Tape
	// last is the text that the tape holds, and marks its leaves and brackets, in order. It has none after an error.
	last  []byte
	marks []mark
}

// mark is a leaf, or an end of an array or an object. gap counts the bytes from the end of the mark before it.
type mark struct {
	node, gap int32
	// size is a leaf's. For the end of an array or an object, it is the index of the mark of its start.
	size int32
	// start is where it is in the text.
	start int32
	kind  markKind
}

type markKind uint8

const (
	plainLeaf markKind = iota
	// escapedLeaf is always read again, since Str changes its node.
	escapedLeaf
	opening
	closing
)

// Parse returns the one value in data. That may point into earlier texts too, and is valid until the next call.
func (pt *Pattern) Parse(data []byte) (Tree, error) {
	if !pt.follow(data) {
		pt.tape.Reset()
		p := jsonParser{Tape: &pt.tape, data: data, marks: pt.marks[:0], marking: true}
		if _, err := p.parse(); err != nil {
			pt.marks = pt.marks[:0]
			return nil, err
		}
		pt.marks = p.marks
	}
	pt.last = data
	return pt.tape.Nodes, nil
}

// follow brings the tape up to date, and reports whether it could. If not, it leaves the tape in no state to be used.
func (pt *Pattern) follow(data []byte) bool {
	p, last, nodes := jsonParser{data: data, text: Alias(data)}, pt.last, pt.tape.Nodes
	// Reading has reached i in data, which is j in last. From there, the next same bytes are equal.
	i, j, same := 0, 0, commonPrefix(data, last)
	for n := range pt.marks {
		m := &pt.marks[n]
		gap, size := int(m.gap), int(m.size)
		if same -= gap; same < 0 {
			return false
		}
		i, j = i+gap, j+gap
		switch {
		case m.kind == plainLeaf && same > size: // the byte after it is the same too, so it ends where it did
			i, j, same = i+size, j+size, same-size
		case m.kind == opening:
			m.start = int32(i)
		case m.kind == closing:
			nodes[m.node].Text = p.text[pt.marks[size].start:i]
		default:
			end := p.leaf(&nodes[m.node], i)
			if end == failed {
				return false
			}
			m.size, m.kind = int32(end-i), leafKind(&nodes[m.node])
			i, j = end, j+size
			same = commonPrefix(data[i:], last[j:])
		}
	}
	return len(pt.marks) > 0 && same == len(data)-i && same == len(last)-j
}

func leafKind(n *Node) markKind {
	if n.Escaped {
		return escapedLeaf
	}
	return plainLeaf
}

func commonPrefix(a, b []byte) (n int) {
	most := min(len(a), len(b))
	for ; n+16 <= most; n += 16 {
		x, y := (*[16]byte)(a[n:n+16]), (*[16]byte)(b[n:n+16])
		if differs := binary.LittleEndian.Uint64(x[:]) ^ binary.LittleEndian.Uint64(y[:]); differs != 0 {
			return n + bits.TrailingZeros64(differs)/8
		}
		if differs := binary.LittleEndian.Uint64(x[8:]) ^ binary.LittleEndian.Uint64(y[8:]); differs != 0 {
			return n + 8 + bits.TrailingZeros64(differs)/8
		}
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return n
}

// mark notes, for a Pattern, something of a node's that lies between two indices.
func (p *jsonParser) mark(kind markKind, node, start, end, size int) {
	if p.marking {
		p.marks = append(p.marks, mark{int32(node), int32(start - p.marked), int32(size), int32(start), kind})
		p.marked = end
	}
}
