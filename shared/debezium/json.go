package debezium

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"pintail/shared/cdc"
)

// jsonParser checks JSON's grammar and lays its values on a tape in one pass, copying nothing.
// Its methods take an index into data and return the next, or failed.
type jsonParser struct {
	*tape
	data      []byte
	text      string // data, aliased
	nonFinite bool   // take the bare NaN and Infinity of MongoDB's legacy JSON as numbers
	err       error
}

const failed = -1

// parseJSON appends the one value in data to the tape.
func (t *tape) parseJSON(data []byte) (tree, error) {
	p := jsonParser{tape: t, data: data}
	return p.parse()
}

func (p *jsonParser) parse() (tree, error) {
	p.text = alias(p.data)
	start := len(p.nodes)
	if end := p.value("", p.skipSpace(0), 0); end != failed && p.skipSpace(end) != len(p.data) {
		p.fail(end)
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.nodes[start:], nil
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
	switch rest := p.text[i:]; p.at(i) {
	case '"':
		end, escaped, ascii := p.scanString(i + 1)
		if end == failed {
			return failed
		}
		n := p.add(name, stringNode)
		n.text, n.escaped, n.ascii = p.text[i+1:end], escaped, ascii
		return end + 1
	case '{':
		return p.container(name, objectNode, '}', i, depth)
	case '[':
		return p.container(name, arrayNode, ']', i, depth)
	case 'n':
		if strings.HasPrefix(rest, "null") {
			p.add(name, nullNode).text = "null"
			return i + len("null")
		}
	case 't', 'f':
		if word := strconv.FormatBool(rest[0] == 't'); strings.HasPrefix(rest, word) {
			p.add(name, boolNode).text = word
			return i + len(word)
		}
	default:
		if end := p.scanNumber(i); end != failed {
			p.add(name, numberNode).text = p.text[i:end]
			return end
		}
	}
	return p.fail(i)
}

func (p *jsonParser) container(name string, kind nodeKind, closer byte, start, depth int) int {
	if depth >= cdc.MaxDepth {
		p.err = errTooDeep
		return failed
	}
	self := len(p.nodes)
	p.add(name, kind)
	i := p.skipSpace(start + 1)
	for more := p.at(i) != closer; more; {
		var member string
		if kind == objectNode {
			if member, i = p.memberName(i); i == failed {
				return failed
			}
		}
		if i = p.value(member, i, depth+1); i == failed {
			return failed
		}
		if len(p.nodes) > maxNodes {
			p.err = errTooMany
			return failed
		}
		switch i = p.skipSpace(i); p.at(i) {
		case ',':
			i = p.skipSpace(i + 1)
		case closer:
			more = false
		default:
			return p.fail(i)
		}
	}
	n := &p.nodes[self]
	n.text, n.size = p.text[start:i+1], int32(len(p.nodes)-self)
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
		name, ok = unescape(name)
	}
	if next = p.skipSpace(end + 1); !ok || p.at(next) != ':' {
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
		if i++; p.at(i) == '+' || p.at(i) == '-' {
			i++
		}
		i = p.scanDigits(i)
	}
	return i
}

func (p *jsonParser) scanDigits(start int) int {
	i := start
	for data := p.data; i < len(data) && data[i]-'0' <= 9; {
		i++
	}
	if i == start {
		return failed
	}
	return i
}

// escapes maps the letter after a backslash to the byte that it stands for.
var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// escapeSize returns the length of the escape that text starts with, or 0 if it is malformed.
func escapeSize(text string) int {
	if len(text) >= 2 && escapes[text[1]] != 0 {
		return 2
	}
	if _, ok := codeUnit(text); ok {
		return 6
	}
	return 0
}

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

// unescape resolves well-formed escapes. Half a surrogate pair gets the three bytes that UTF-8 forbids for it, and clears ok.
func unescape(text string) (_ string, ok bool) {
	plain, ok := make([]byte, 0, len(text)), true
	for {
		i := strings.IndexByte(text, '\\')
		if i < 0 {
			return alias(append(plain, text...)), ok
		}
		plain, text = append(plain, text[:i]...), text[i:]
		r, isUnit := codeUnit(text)
		if !isUnit {
			plain, text = append(plain, escapes[text[1]]), text[2:]
			continue
		}
		if text = text[6:]; utf16.IsSurrogate(r) {
			low, _ := codeUnit(text)
			whole := utf16.DecodeRune(r, low)
			if whole == utf8.RuneError {
				plain, ok = append(plain, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f), false
				continue
			}
			r, text = whole, text[6:]
		}
		plain = utf8.AppendRune(plain, r)
	}
}
