package debezium

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/google/uuid"
)

// placeholder is the text that stands for an unchanged TOASTed value, in each form that a column's type gives it.
type placeholder struct {
	text, base64, uuid, hstore string
	// encoded are the forms that binary.handling.mode gives it in a column of bytes that is sent as text.
	encoded []string
}

// distinctBytes is the shortest placeholder whose encodings no real text would be. The hex of "x" is "78".
const distinctBytes = 8

func newPlaceholder(configured string) placeholder {
	text := cmp.Or(configured, "__debezium_unavailable_value")
	if digits, ok := strings.CutPrefix(text, "hex:"); ok {
		if raw, err := hex.DecodeString(digits); err == nil && len(raw) > 0 {
			text = string(raw)
		}
	}
	id := uuid.UUID(md5.Sum([]byte(text))) // as Java names a UUID
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	var hstore jx.Writer
	hstore.ObjStart()
	hstore.FieldStart(text)
	hstore.Str(text)
	hstore.ObjEnd()
	p := placeholder{text: text, base64: base64.StdEncoding.EncodeToString([]byte(text)), uuid: id.String(), hstore: string(hstore.Buf)}
	if digits := hex.EncodeToString([]byte(text)); len(text) >= distinctBytes {
		p.encoded = []string{p.base64, base64.URLEncoding.EncodeToString([]byte(text)), digits, strings.ToUpper(digits)}
	}
	return p
}

func (p *placeholder) matches(t tree, s *schema) bool {
	switch t.kind() {
	case stringNode, bytesNode:
		return p.matchesScalar(t, s)
	case objectNode:
		return len(t) == 2 && t[1].name == p.text && t[1:].word() == p.text
	case arrayNode:
		if len(t) == 2 && (p.matchesScalar(t[1:], s.element()) || t[1:].word() == p.uuid) {
			return true
		}
		for i := 1; len(t) == len(p.text)+1 && i < len(t); i++ {
			if n, ok := t[i:].integer(); !ok || n != int64(int8(p.text[i-1])) {
				return false
			}
		}
		return len(t) == len(p.text)+1
	default:
		return false
	}
}

func (p *placeholder) matchesScalar(t tree, s *schema) bool {
	if t.kind() == bytesNode {
		return t[0].text == p.text
	}
	if t.kind() != stringNode {
		return false
	}
	if t[0].escaped {
		t.str()
	}
	text := t[0].text
	return text == p.text || text == p.hstore || text == p.base64 && (s == nil || s.base == bytesBase) ||
		len(text) >= len(p.base64) && slices.Contains(p.encoded, text)
}
