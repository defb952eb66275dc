package debezium

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"pintail/shared/cdc"
)

var errBadAvro = errors.New("it does not match the Avro schema that it names")

// avroReader lays an Avro datum on a tape, copying nothing. After an error it reads zeros.
type avroReader struct {
	*tape
	data  []byte
	limit int // on the tape's length, since Avro can spell any number of values in no bytes
	err   error
}

// parseAvro appends the one datum in data to the tape.
func (t *tape) parseAvro(data []byte, s *schema) (tree, error) {
	start := len(t.nodes)
	r := avroReader{tape: t, data: data, limit: min(maxNodes, start+8*len(data)+cdc.MaxFields)}
	if r.value("", s, 0); len(r.data) > 0 {
		r.fail(errBadAvro)
	}
	if r.err != nil {
		return nil, r.err
	}
	return t.nodes[start:], nil
}

func (r *avroReader) fail(err error) {
	if r.data = nil; r.err == nil {
		r.err = err
	}
}

func (r *avroReader) long() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.fail(errBadAvro)
		return 0
	}
	r.data = r.data[size:]
	return n
}

func (r *avroReader) take(size int64) []byte {
	if size < 0 || size > int64(len(r.data)) {
		r.fail(errBadAvro)
		return make([]byte, 8)
	}
	taken := r.data[:size]
	r.data = r.data[size:]
	return taken
}

// index reads a choice among n, or fails and returns -1.
func (r *avroReader) index(n int) int {
	i := r.long()
	if i < 0 || i >= int64(n) {
		r.fail(errBadAvro)
		return -1
	}
	return int(i)
}

func (r *avroReader) value(name string, s *schema, depth int) {
	for s.base == unionBase {
		i := r.index(len(s.branches))
		if i < 0 {
			return
		}
		s = s.branches[i]
	}
	switch s.base {
	case nullBase:
		r.add(name, nullNode)
	case boolBase:
		r.add(name, boolNode).text = strconv.FormatBool(r.take(1)[0] != 0)
	case int8Base, int16Base, int32Base, int64Base:
		r.add(name, longNode).bits = uint64(r.long())
	case floatBase:
		r.add(name, floatNode).bits = math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))))
	case doubleBase:
		r.add(name, floatNode).bits = binary.LittleEndian.Uint64(r.take(8))
	case stringBase:
		r.add(name, stringNode).text = alias(r.take(r.long()))
	case bytesBase:
		r.add(name, bytesNode).text = alias(r.take(r.long()))
	case fixedBase:
		r.add(name, bytesNode).text = alias(r.take(int64(s.length)))
	case enumBase:
		if i := r.index(len(s.symbols)); i >= 0 {
			r.add(name, stringNode).text = s.symbols[i]
		}
	default:
		r.container(name, s, depth)
	}
}

func (r *avroReader) container(name string, s *schema, depth int) {
	if depth >= cdc.MaxDepth {
		r.fail(errTooDeep)
		return
	}
	self := len(r.nodes)
	if n := r.add(name, objectNode); s.base == arrayBase {
		n.kind = arrayNode
	}
	for i := 0; i < len(s.fields) && r.hasRoom(); i++ {
		r.value(s.fields[i].name, s.fields[i].schema, depth+1)
	}
	for s.base != structBase && r.err == nil {
		count := r.long()
		if count == 0 {
			break
		}
		if count < 0 { // the block's size in bytes follows
			count = -count
			r.long()
		}
		for ; count != 0 && r.hasRoom(); count-- {
			var member string
			if s.base == mapBase {
				member = alias(r.take(r.long()))
			}
			r.value(member, s.items, depth+1)
		}
	}
	r.nodes[self].size = int32(len(r.nodes) - self)
}

func (r *avroReader) hasRoom() bool {
	if len(r.nodes) > r.limit {
		r.fail(errTooManyForSize)
	}
	return r.err == nil
}
