package event

import (
	"bytes"
	"fmt"
	"math"

	"github.com/go-faster/jx"
)

// scanner walks JSON that is nearly all long strings, which bytes.IndexByte crosses faster than a general parser.
// Parse takes 1.4 to 1.9 times as long when it is written on jx; see BenchmarkParse.
//
// It keeps its first error, and then reads as if at the end.
type scanner struct {
	text []byte
	at   int
	err  error
}

func (s *scanner) fail(problem string) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d, byte %d: %s", 1+bytes.Count(s.text[:s.at], []byte{'\n'}), s.at, problem)
	}
	s.at = len(s.text)
}

func (s *scanner) want(what string) {
	if s.at == len(s.text) {
		s.fail("the text ends where " + what + " should follow")
	} else {
		s.fail("want " + what)
	}
}

// peek moves past white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) null() bool {
	if s.peek() != 'n' || !bytes.HasPrefix(s.text[s.at:], []byte("null")) {
		return false
	}
	s.at += len("null")
	return true
}

// members yields each name of an object. The loop's body must read the value.
func (s *scanner) members(yield func(name []byte) bool) {
	if !s.take('{') {
		s.want("a JSON object")
	}
	if s.take('}') {
		return
	}
	for more := true; more; more = s.take(',') {
		name := s.str()
		if !s.take(':') {
			s.want("a colon")
		}
		if s.err != nil || !yield(name) {
			return
		}
	}
	if !s.take('}') {
		s.want("a comma or }")
	}
}

// elements yields once for each element of an array. The loop's body must read it.
func (s *scanner) elements(yield func() bool) {
	if !s.take('[') {
		s.want("a JSON array")
	}
	if s.take(']') {
		return
	}
	for more := true; more; more = s.take(',') {
		if s.err != nil || !yield() {
			return
		}
	}
	if !s.take(']') {
		s.want("a comma or ]")
	}
}

// str returns a string's content, which may point into the text.
func (s *scanner) str() []byte {
	if s.peek() != '"' {
		s.want("a string")
		return nil
	}
	rest := s.text[s.at+1:]
	if end := bytes.IndexByte(rest, '"'); end >= 0 && bytes.IndexByte(rest[:end], '\\') < 0 {
		s.at += end + len(`""`)
		return rest[:end]
	}
	content, err := jx.DecodeBytes(s.skip()).StrBytes()
	if err != nil {
		s.want("a string")
	}
	return content
}

func (s *scanner) integer(low, high int64) int64 {
	negative := s.take('-')
	start := s.at
	var n uint64
	for ; s.at < len(s.text) && s.text[s.at]-'0' <= 9; s.at++ {
		n = n*10 + uint64(s.text[s.at]-'0')
	}
	value := int64(n)
	if negative {
		value = -value
	}
	const maxDigits = 19 // more could have wrapped around
	fraction := s.at < len(s.text) && s.text[s.at] == '.'
	if digits := s.at - start; fraction || digits == 0 || digits > maxDigits || n > math.MaxInt64 || value < low || value > high {
		s.want(fmt.Sprintf("a whole number from %d to %d", low, high))
		return 0
	}
	return value
}

// skip moves past any one value and returns its text.
func (s *scanner) skip() []byte {
	s.peek()
	raw, err := jx.DecodeBytes(s.text[s.at:]).Raw()
	if err != nil {
		s.want("a complete JSON value")
		return nil
	}
	s.at += len(raw)
	return raw
}
