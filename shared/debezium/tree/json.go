package tree

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"

	"pintail/shared/cdc"
)

// jsonParser checks JSON's grammar and lays its values on a tape in one pass, copying nothing.
// BenchmarkParse in package debezium compares it with go-faster/jx, which is slower at this.
// Its methods take an index into data and return the next, or failed.
type jsonParser struct {
	*Tape
	data      []byte
	text      string // data, aliased
	nonFinite bool   // take a bare NaN or Infinity as a number
	err       error
	// If it is marking for a Pattern, marked is where the latest of its marks ends.
	marking bool
	marks   []mark
	marked  int
}

const failed = -1

// ParseJSON appends the one value in data to the tape.
func (t *Tape) ParseJSON(data []byte) (Tree, error) {
	p := jsonParser{Tape: t, data: data}
	return p.parse()
}

// ParseLegacyJSON is ParseJSON for MongoDB's legacy dialect, in which NaN and Infinity are bare numbers.
func (t *Tape) ParseLegacyJSON(data []byte) (Tree, error) {
	p := jsonParser{Tape: t, data: data, nonFinite: true}
	return p.parse()
}

func (p *jsonParser) parse() (Tree, error) {
	p.text = Alias(p.data)
	start := len(p.Nodes)
	if end := p.value("", p.skipSpace(0), 0); end != failed && p.skipSpace(end) != len(p.data) {
		p.fail(end)
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.Nodes[start:], nil
}

func (p *jsonParser) fail(i int) int {
	p.err = fmt.Errorf("it is not valid JSON at byte %d of %d", i, len(p.data))
	return failed
}

// at returns the byte at i, or past the end a zero, which no rule accepts.
func (p *jsonParser) at(i int) byte {
	if uint(i) < uint(len(p.data)) {
		return p.data[i]
	}
	return 0
}

func (p *jsonParser) skipSpace(i int) int {
	for c := p.at(i); c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = p.at(i) {
		i++
	}
	return i
}

func (p *jsonParser) value(name string, i, depth int) int {
	switch p.at(i) {
	case '{':
		return p.container(name, Object, '}', i, depth)
	case '[':
		return p.container(name, Array, ']', i, depth)
	}
	n := p.Add(name, Null)
	end := p.leaf(n, i)
	if end == failed && p.err == nil {
		return p.fail(i)
	}
	p.mark(leafKind(n), len(p.Nodes)-1, i, end, end-i)
	return end
}

// leaf reads into n a value that has no others in it. It records an error only within a string.
func (p *jsonParser) leaf(n *Node, i int) (end int) {
	word := "null"
	n.Kind, n.Escaped, n.ASCII = Null, false, false
	switch p.at(i) {
	case '"':
		if end, n.Escaped, n.ASCII = p.scanString(i + 1); end == failed {
			return failed
		}
		n.Kind, n.Text = String, p.text[i+1:end]
		return end + 1
	case 'n':
	case 't':
		n.Kind, word = Bool, "true"
	case 'f':
		n.Kind, word = Bool, "false"
	default:
		if end = p.scanNumber(i); end != failed {
			n.Kind, n.Text = Number, p.text[i:end]
		}
		return end
	}
	if n.Text = word; !strings.HasPrefix(p.text[i:], word) {
		return failed
	}
	return i + len(word)
}

func (p *jsonParser) container(name string, kind Kind, closer byte, start, depth int) int {
	if depth >= cdc.MaxDepth {
		p.err = ErrTooDeep
		return failed
	}
	self, opened := len(p.Nodes), len(p.marks)
	p.Add(name, kind)
	p.mark(opening, self, start, start, 0)
	i := p.skipSpace(start + 1)
	for more := p.at(i) != closer; more; {
		var member string
		if kind == Object {
			member, i = p.memberName(i)
			if i == failed {
				return failed
			}
		}
		i = p.value(member, i, depth+1)
		if i == failed {
			return failed
		}
		if len(p.Nodes) > MaxNodes {
			p.err = ErrTooMany
			return failed
		}
		i = p.skipSpace(i)
		switch p.at(i) {
		case ',':
			i = p.skipSpace(i + 1)
		case closer:
			more = false
		default:
			return p.fail(i)
		}
	}
	p.Nodes[self].Text = p.text[start : i+1]
	p.Close(self)
	p.mark(closing, self, i+1, i+1, opened)
	return i + 1
}

// memberName reads a name and its colon.
func (p *jsonParser) memberName(i int) (name string, next int) {
	if p.at(i) != '"' {
		return "", p.fail(i)
	}
	end, escaped, _ := p.scanString(i + 1)
	if end == failed {
		return "", failed
	}
	name, ok := p.text[i+1:end], true
	if escaped {
		name, ok = Unescape(name)
	}
	next = p.skipSpace(end + 1)
	if !ok || p.at(next) != ':' {
		return "", p.fail(next)
	}
	return name, p.skipSpace(next + 1)
}

// scanString finds the closing quote, eight bytes at a time.
func (p *jsonParser) scanString(i int) (end int, escaped, ascii bool) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var seen uint64 // may take in bytes past the string, which only costs a later check
	for data := p.data; ; {
		for i+8 <= len(data) {
			word := binary.LittleEndian.Uint64(data[i:])
			seen |= word
			quote, backslash := word^(ones*'"'), word^(ones*'\\')
			if stops := ((quote - ones) | (backslash - ones) | (word - ones*' ')) &^ word & tops; stops != 0 {
				i += bits.TrailingZeros64(stops) / 8
				break
			}
			i += 8
		}
		switch c := p.at(i); {
		case c == '"':
			return i, escaped, seen&tops == 0
		case c == '\\':
			size := escapeSize(p.text[i:])
			if size == 0 {
				return p.fail(i), false, false
			}
			i, escaped = i+size, true
		case c < ' ':
			return p.fail(i), false, false
		default:
			i, seen = i+1, seen|uint64(c)
		}
	}
}

// scanNumber returns failed without recording an error.
func (p *jsonParser) scanNumber(i int) int {
	if p.at(i) == '-' {
		i++
	}
	if p.nonFinite {
		for _, word := range [...]string{"NaN", "Infinity"} {
			if strings.HasPrefix(p.text[i:], word) {
				return i + len(word)
			}
		}
	}
	if p.at(i) == '0' {
		i++
	} else {
		i = p.scanDigits(i)
	}
	if p.at(i) == '.' {
		i = p.scanDigits(i + 1)
	}
	if p.at(i)|0x20 == 'e' {
		i++
		if p.at(i) == '+' || p.at(i) == '-' {
			i++
		}
		i = p.scanDigits(i)
	}
	return i
}

func (p *jsonParser) scanDigits(start int) int {
	const zeros, sixes, highs = 0x3030303030303030, 0x0606060606060606, 0xf0f0f0f0f0f0f0f0
	i := start
	for ; i+8 <= len(p.data); i += 8 { // a digit less '0' stays under 16, even with 6 added
		word := binary.LittleEndian.Uint64(p.data[i:]) ^ zeros
		if others := (word | (word + sixes)) & highs; others != 0 {
			i += bits.TrailingZeros64(others) / 8
			break
		}
	}
	for data := p.data; i < len(data) && data[i]-'0' <= 9; {
		i++
	}
	if i == start {
		return failed
	}
	return i
}
