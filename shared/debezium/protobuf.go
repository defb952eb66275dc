package debezium

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"pintail/shared/cdc"
)

var errBadProtobuf = errors.New("it does not match the Protobuf schema that it names")

// wireValue is one value as Protobuf sends it. The zero wireValue is that of an absent field that cannot be null.
type wireValue struct {
	field int // in its message
	bits  uint64
	data  []byte
}

// protobufReader lays a message on a tape, copying nothing. Protobuf may send fields in any order and leaves out
// the empty ones, while a tree has them all in the schema's order, so each message's values are first gathered.
type protobufReader struct {
	*tape
	limit int // on the tape's length, since an empty message takes two bytes and may have thousands of fields
}

// parseProtobuf appends the message in data to the tape.
func (t *tape) parseProtobuf(data []byte, m *protoMessage) (tree, error) {
	start := len(t.nodes)
	t.gathered = t.gathered[:0]
	r := protobufReader{tape: t, limit: min(maxNodes, start+32*len(data)+4*cdc.MaxFields)}
	if err := r.message("", m, data, 0); err != nil {
		return nil, err
	}
	return t.nodes[start:], nil
}

func (r *protobufReader) message(name string, m *protoMessage, data []byte, depth int) error {
	if depth >= cdc.MaxDepth {
		return errTooDeep
	}
	first, self := len(r.gathered), len(r.nodes)
	if err := r.gather(m, data); err != nil {
		return err
	}
	r.add(name, objectNode)
	next, end := first, len(r.gathered)
	for i := range m.fields {
		from := next
		for next < end && r.gathered[next].field == i {
			next++
		}
		if err := r.field(&m.fields[i], r.gathered[from:next], depth); err != nil {
			return err
		}
	}
	r.gathered, r.nodes[self].size = r.gathered[:first], int32(len(r.nodes)-self)
	if len(r.nodes) > r.limit {
		return errTooManyForSize
	}
	return nil
}

// gather appends a message's values, in the order of its fields.
func (r *protobufReader) gather(m *protoMessage, data []byte) error {
	first, i, sorted := len(r.gathered), -1, true
	for len(data) > 0 {
		number, wire, size := protowire.ConsumeTag(data)
		if size < 0 {
			return errBadProtobuf
		}
		previous, known := i, true
		if i++; i == len(m.fields) || m.fields[i].number != number {
			i, known = m.byNumber[number]
		}
		if !known { // passing over it would lose a column in silence
			return fmt.Errorf("it has a field %d, which the Protobuf schema that it names lacks", number)
		}
		f, rest := &m.fields[i], data[size:]
		if sorted = sorted && i >= previous; wire == f.wire {
			size = r.take(i, wire, rest)
		} else if size = failed; wire == protowire.BytesType && f.repeated {
			size = r.takePacked(i, f.wire, rest)
		}
		if len(r.gathered) > maxNodes {
			return errTooMany
		} else if size < 0 {
			return errBadProtobuf
		}
		data = rest[size:]
	}
	if !sorted {
		slices.SortStableFunc(r.gathered[first:], func(a, b wireValue) int { return cmp.Compare(a.field, b.field) })
	}
	return nil
}

// take gathers one value, and returns its size or a negative number.
func (r *protobufReader) take(field int, wire protowire.Type, data []byte) (size int) {
	v := wireValue{field: field}
	switch wire {
	case protowire.VarintType:
		v.bits, size = protowire.ConsumeVarint(data)
	case protowire.Fixed64Type:
		v.bits, size = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, size = protowire.ConsumeFixed32(data)
		v.bits = uint64(bits)
	default:
		v.data, size = protowire.ConsumeBytes(data)
	}
	r.gathered = append(r.gathered, v)
	return size
}

func (r *protobufReader) takePacked(field int, wire protowire.Type, data []byte) int {
	packed, size := protowire.ConsumeBytes(data)
	for len(packed) > 0 && len(r.gathered) <= maxNodes {
		n := r.take(field, wire, packed)
		if n < 0 {
			return failed
		}
		packed = packed[n:]
	}
	return size
}

func (r *protobufReader) field(f *protoField, values []wireValue, depth int) error {
	switch {
	case f.repeated:
		self := len(r.nodes)
		r.add(f.name, arrayNode)
		for _, v := range values {
			if err := r.value("", f, v, depth+1); err != nil {
				return err
			}
		}
		r.nodes[self].size = int32(len(r.nodes) - self)
		return nil
	case len(values) == 0 && f.nullable:
		r.add(f.name, nullNode)
		return nil
	case len(values) == 0:
		return r.value(f.name, f, wireValue{}, depth)
	case len(values) > 1 && f.message != nil: // Protobuf would merge them, but no serializer writes that
		return fmt.Errorf("its field %q comes twice", f.name)
	default:
		return r.value(f.name, f, values[len(values)-1], depth)
	}
}

func (r *protobufReader) value(name string, f *protoField, v wireValue, depth int) error {
	switch f.kind {
	case protoreflect.MessageKind:
		self := len(r.nodes)
		if err := r.message(name, f.message, v.data, depth+1); err != nil || f.message.stands == itself {
			return err
		}
		leaf, err := f.message.stands.collapse(r.nodes[self:], f.scale)
		leaf.name, leaf.size = name, 1
		r.nodes = append(r.nodes[:self], leaf)
		return err
	case protoreflect.StringKind:
		r.add(name, stringNode).text = alias(v.data)
	case protoreflect.BytesKind:
		r.add(name, bytesNode).text = alias(v.data)
	case protoreflect.BoolKind:
		r.add(name, boolNode).text = strconv.FormatBool(v.bits != 0)
	case protoreflect.EnumKind:
		symbol, known := f.symbols[int32(v.bits)]
		if !known {
			symbol = strconv.Itoa(int(int32(v.bits)))
		}
		r.add(name, stringNode).text = symbol
	case protoreflect.FloatKind:
		r.add(name, floatNode).bits = math.Float64bits(float64(math.Float32frombits(uint32(v.bits))))
	case protoreflect.DoubleKind:
		r.add(name, floatNode).bits = v.bits
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		r.add(name, numberNode).text = strconv.FormatUint(v.bits, 10)
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		r.add(name, longNode).bits = uint64(protowire.DecodeZigZag(v.bits))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		r.add(name, longNode).bits = uint64(int32(v.bits))
	default:
		r.add(name, longNode).bits = v.bits
	}
	return nil
}
