package debezium

import (
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"math"
	"strconv"
	"unicode/utf8"
	"unsafe"

	"pintail/shared/cdc"
)

// maxNodes bounds the values in one record, and with them the memory that parsing it takes.
const maxNodes = 1 << 21

var (
	errTooDeep = fmt.Errorf("it nests deeper than %d levels", cdc.MaxDepth)
	errTooMany = fmt.Errorf("it holds more than %d values", maxNodes)
	// A binary format can spell any number of values in next to no bytes.
	errTooManyForSize = errors.New("it holds too many values")
)

type nodeKind uint8

const (
	nullNode   nodeKind = iota
	boolNode            // text
	numberNode          // text, as JSON spells it
	longNode            // bits
	floatNode           // bits, of a float64
	stringNode          // text
	bytesNode           // text
	arrayNode           // from JSON, text is the whole array
	objectNode          // from JSON, text is the whole object
)

// node is one value of a parsed message, whatever its format. Its strings alias the message.
type node struct {
	name    string // of an object's member
	text    string
	bits    uint64
	size    int32 // nodes in the subtree, this one included
	kind    nodeKind
	escaped bool // text still has JSON's escapes
	ascii   bool // text is known to be valid UTF-8
}

// tree is a node followed by its descendants, depth first. The nil tree is an absent value, and reads as null.
type tree []node

func (t tree) kind() nodeKind {
	if len(t) == 0 {
		return nullNode
	}
	return t[0].kind
}

// children yields an array's elements or an object's members.
func (t tree) children() iter.Seq[tree] {
	return func(yield func(tree) bool) {
		for i := 1; i < len(t); {
			next := i + int(t[i].size)
			if !yield(t[i:next]) {
				return
			}
			i = next
		}
	}
}

func (t tree) count() (n int) {
	for range t.children() {
		n++
	}
	return n
}

// get returns an object's member, or nil.
func (t tree) get(name string) tree {
	if t.kind() == objectNode {
		for member := range t.children() {
			if member[0].name == name {
				return member
			}
		}
	}
	return nil
}

// str returns a string, and false for anything else or for text that is not Unicode.
func (t tree) str() (string, bool) {
	if t.kind() != stringNode {
		return "", false
	}
	n := &t[0]
	if n.escaped {
		text, ok := unescape(n.text)
		if !ok {
			return "", false
		}
		n.text, n.escaped = text, false
	}
	return n.text, n.ascii || utf8.ValidString(n.text)
}

// word returns a string, or "" for anything else.
func (t tree) word() string {
	if text, ok := t.str(); ok {
		return text
	}
	return ""
}

// spelling returns a string or an integer as text, by which two formats' values can be compared. It is "" for anything else.
func (t tree) spelling() string {
	switch t.kind() {
	case longNode:
		return strconv.FormatInt(int64(t[0].bits), 10)
	case numberNode:
		return t[0].text
	default:
		return t.word()
	}
}

func (t tree) integer() (int64, bool) {
	switch t.kind() {
	case longNode:
		return int64(t[0].bits), true
	case numberNode:
		return parseInteger(t[0].text)
	default:
		return 0, false
	}
}

// parseInteger reads a number that the JSON parser has accepted.
func parseInteger(text string) (n int64, ok bool) {
	if len(text) > 18 || text[0] == '-' {
		n, err := strconv.ParseInt(text, 10, 64)
		return n, err == nil
	}
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = n*10 + int64(digit)
	}
	return n, true
}

// float reads a number, or the name that JsonConverter gives to one that is not finite.
func (t tree) float(bits int) (float64, bool) {
	switch t.kind() {
	case floatNode:
		return math.Float64frombits(t[0].bits), true
	case numberNode:
		f, err := strconv.ParseFloat(t[0].text, bits)
		return f, err == nil
	}
	switch t.word() {
	case "NaN", "NAN":
		return math.NaN(), true
	case "Infinity", "POSITIVE_INFINITY":
		return math.Inf(1), true
	case "-Infinity", "NEGATIVE_INFINITY":
		return math.Inf(-1), true
	}
	return 0, false
}

// bytes returns Avro's bytes, or those that a JSON string spells in base64.
func (t tree) bytes() (string, bool) {
	if t.kind() == bytesNode {
		return t[0].text, true
	}
	text, ok := t.str()
	raw, err := base64.StdEncoding.DecodeString(text)
	return alias(raw), ok && err == nil
}

// alias returns b as a string without copying it. Nothing may write to b afterwards.
func alias(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// tape holds the trees of the record being decoded, and is reused for the next.
type tape struct {
	nodes    []node
	gathered []wireValue // for protobufReader
}

// add appends a leaf. The pointer is good until the next add.
func (t *tape) add(name string, kind nodeKind) *node {
	if len(t.nodes) == cap(t.nodes) {
		t.nodes = append(t.nodes, node{})[:len(t.nodes)]
	}
	t.nodes = t.nodes[:len(t.nodes)+1]
	n := &t.nodes[len(t.nodes)-1]
	n.name, n.text, n.size, n.kind, n.escaped, n.ascii = name, "", 1, kind, false, false
	return n
}
