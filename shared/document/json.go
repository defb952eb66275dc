package document

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/go-faster/jx"
	"go.mongodb.org/mongo-driver/v2/bson"

	"pintail/shared/cdc/value"
)

const dateLayout = "2006-01-02T15:04:05.999Z"

// jsonWriter writes relaxed extended JSON. Digests are made from that, so it never changes.
// Any invalid UTF-8 is copied, for the caller to find in one pass.
type jsonWriter struct{ jx.Writer }

func jsonValue(e element) (value.Value, error) {
	w := jsonWriter{jx.Writer{Buf: make([]byte, 0, len(e.data)+32)}}
	if err := w.value(e, 0); err != nil {
		return value.Value{}, err
	}
	if !utf8.Valid(w.Buf) {
		return value.Value{}, errNotUTF8
	}
	return value.JSON.Of(unsafe.String(unsafe.SliceData(w.Buf), len(w.Buf))), nil
}

func (w *jsonWriter) value(e element, depth int) error {
	switch e.kind {
	case bson.TypeEmbeddedDocument:
		return w.container(e.data, "{", "}", depth+1)
	case bson.TypeArray:
		return w.container(e.data, "[", "]", depth+1)
	case bson.TypeCodeWithScope:
		code, scope := stringAt(e.data[4:])
		w.quoted(`{"$code":`, code, `,"$scope":`)
		return w.container(scope, "{", "}}", depth+1)
	case bson.TypeString:
		w.Str(e.text())
	case bson.TypeInt32, bson.TypeInt64:
		w.Int64(e.integer())
	case bson.TypeDouble:
		if f := math.Float64frombits(uint64At(e.data)); math.IsNaN(f) || math.IsInf(f, 0) {
			w.canonical(e)
		} else {
			w.RawStr(value.OfDouble(f).Text)
		}
	case bson.TypeBoolean:
		w.Bool(e.data[0] != 0)
	case bson.TypeNull:
		w.Null()
	default:
		w.extended(e)
	}
	return nil
}

func (w *jsonWriter) container(doc, start, end string, depth int) error {
	w.RawStr(start)
	separator := ""
	err := each(doc, depth, func(e element) error {
		w.RawStr(separator)
		separator = ","
		if start == "{" {
			w.FieldStart(e.name)
		}
		return w.value(e, depth)
	})
	w.RawStr(end)
	return err
}

// canonical has the driver write a value. That is only for one that holds no text, which the driver escapes in another way.
func (w *jsonWriter) canonical(e element) {
	w.RawStr(bson.RawValue{Type: e.kind, Value: view(e.data)}.String())
}

// extended writes the kinds that JSON has no type for.
func (w *jsonWriter) extended(e element) {
	switch e.kind {
	case bson.TypeObjectID:
		w.quoted(`{"$oid":`, hex.EncodeToString([]byte(e.data)), "}")
	case bson.TypeDateTime:
		if t := time.UnixMilli(e.integer()).UTC(); e.integer() >= 0 && t.Year() <= 9999 {
			w.quoted(`{"$date":`, t.Format(dateLayout), "}")
		} else {
			w.canonical(e)
		}
	case bson.TypeBinary:
		subtype, data := e.binary()
		w.quoted(`{"$binary":{"base64":`, base64.StdEncoding.EncodeToString([]byte(data)), fmt.Sprintf(`,"subType":"%02x"}}`, subtype))
	case bson.TypeRegex:
		pattern, options, _ := strings.Cut(e.data[:len(e.data)-1], "\x00")
		w.quoted(`{"$regularExpression":{"pattern":`, pattern, "")
		w.quoted(`,"options":`, options, "}}")
	case bson.TypeDBPointer:
		collection, id := stringAt(e.data)
		w.quoted(`{"$dbPointer":{"$ref":`, collection, fmt.Sprintf(`,"$id":{"$oid":"%x"}}}`, id))
	case bson.TypeJavaScript:
		w.quoted(`{"$code":`, e.text(), "}")
	case bson.TypeSymbol:
		w.quoted(`{"$symbol":`, e.text(), "}")
	default:
		w.canonical(e)
	}
}

// quoted writes text as a JSON string between two pieces of JSON.
func (w *jsonWriter) quoted(before, text, after string) {
	w.RawStr(before)
	w.Str(text)
	w.RawStr(after)
}
