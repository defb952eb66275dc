package tree_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/go-faster/jx"

	"pintail/shared/cdc"
	"pintail/shared/debezium/tree"
)

func parse(t *testing.T, text string) tree.Tree {
	t.Helper()
	parsed, err := new(tree.Tape).ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestMembersAreFoundPastNestedOnes(t *testing.T) {
	parsed := parse(t, `{"a": {"n": 1, "list": [2, [3]]}, "n": -7, "t\u00e9xt": "a\tb", "half": "\ud83e", "none": null}`)
	if n, ok := parsed.Get("n").Integer(); n != -7 || !ok {
		t.Errorf("n is %d, %v", n, ok)
	}
	if list := parsed.Get("a").Get("list"); list.Count() != 2 || list.Text() != "[2, [3]]" {
		t.Errorf("the list is %+v", list)
	}
	if text := parsed.Get("téxt").Word(); text != "a\tb" {
		t.Errorf("the text is %q", text)
	}
	if _, ok := parsed.Get("half").Str(); ok {
		t.Error("half a surrogate pair is taken for Unicode")
	}
	if none, absent := parsed.Get("none"), parsed.Get("absent").Get("n"); none == nil || !none.IsNull() || absent != nil {
		t.Errorf("a null is %+v, and an absent value %+v", none, absent)
	}
}

func TestOnlyLegacyJSONHasBareInfinities(t *testing.T) {
	text := []byte(`[NaN,-Infinity]`)
	if _, err := new(tree.Tape).ParseJSON(text); err == nil {
		t.Error("it is taken for JSON")
	}
	if parsed, err := new(tree.Tape).ParseLegacyJSON(text); err != nil || parsed.Count() != 2 {
		t.Errorf("got %+v, %v", parsed, err)
	}
}

func TestANumberEndsAtAnyByteThatIsNoDigit(t *testing.T) {
	const digits = "12345678909876543210"
	for at := 1; at < len(digits); at++ {
		for c := range 256 {
			text := []byte("[" + digits + "]")
			text[1+at] = byte(c)
			if _, err := new(tree.Tape).ParseJSON(text); (err == nil) != json.Valid(text) {
				t.Errorf("%q: got %v, where encoding/json says %v", text, err, json.Valid(text))
			}
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	_, err := new(tree.Tape).ParseJSON([]byte(strings.Repeat("[", cdc.MaxDepth+1)))
	if !errors.Is(err, tree.ErrTooDeep) {
		t.Errorf("got %v", err)
	}
}

func TestChildrenAreWrittenWithTheirNames(t *testing.T) {
	for text, want := range map[string]string{
		`{ "a\"" : 1 , "b" : [ 2 ] }`: `{"a\"":1,"b":[ 2 ]}`, `[ 1 , 2 ]`: `[1,2]`, `{ }`: `{}`,
	} {
		var w jx.Writer
		err := parse(t, text).WriteChildren(&w, func(child tree.Tree) error {
			w.RawStr(child.Text())
			return nil
		})
		if string(w.Buf) != want || err != nil {
			t.Errorf("got %s, %v, want %s", w.Buf, err, want)
		}
	}
}

func FuzzGrammar(f *testing.F) {
	for _, text := range []string{
		` {"a":[1,-0.5e+3,true,false,null,"more than eight bytes\n\u00e9"]} `, ``, `01`, `1.`, `-`, `1e`, `[1,]`, `{"a"}`, `{"a":1,}`,
		`"\x"`, `"\u12"`, "\"a\nb\"", `"open`, `nul`, `1 2`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := new(tree.Tape).ParseJSON([]byte(text))
		// Unlike encoding/json, it refuses deep nesting, and half a surrogate pair in a member's name.
		stricter := errors.Is(err, tree.ErrTooDeep) || strings.Contains(strings.ToLower(text), `\ud`)
		if valid := json.Valid([]byte(text)); err == nil && !valid || err != nil && valid && !stricter {
			t.Errorf("got %v, where encoding/json says %v", err, valid)
		}
	})
}
