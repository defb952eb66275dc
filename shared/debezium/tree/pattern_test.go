package tree_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"pintail/shared/debezium/tree"
)

func TestAPatternParsesEachTextAsIfItWereTheFirst(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	leaves := []string{
		`1`, `12`, `12.5`, `-1e3`, `null`, `true`, `false`, `""`, `"a"`, `"ab"`, `"a\"b"`, `"é"`, `"a longer text"`,
		`"a longer text, which differs at its end"`, `"a longer text, which differs at its End"`,
	}
	others := []string{`{}`, `[]`, `[1]`, `{"a":1}`, ` 1`, `1 `, `01`, `1.`, `nul`, `nulll`, `"open`, `1,2`, `1}`, ``}
	shapes := []string{`{"a":%s,"b":{"c":%s,"d":[%s,%s]},"e":%s}`, `{"a":%s,"b":{"x":%s,"d":[%s,%s]},"e":%s} `, `%[5]s`}
	var pattern tree.Pattern
	values, shape, valid := []any{"1", "1", "1", "1", "1"}, shapes[0], 0
	for range 5000 {
		values[random.IntN(len(values))] = leaves[random.IntN(len(leaves))]
		now := append([]any{}, values...)
		switch random.IntN(8) {
		case 0:
			now[random.IntN(len(now))] = others[random.IntN(len(others))]
		case 1:
			shape = shapes[random.IntN(len(shapes))]
		}
		text := fmt.Appendf(nil, shape, now...)
		got, err := pattern.Parse(text)
		want, wantErr := new(tree.Tape).ParseJSON(text)
		// ASCII is only a hint, which goes by the bytes after a string too.
		diff := cmp.Diff(want, got, cmpopts.IgnoreFields(tree.Node{}, "ASCII"))
		if diff != "" || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%s: got %v, want %v\n%s", text, err, wantErr, diff)
		}
		for i := range got {
			got[i:].Word() // which takes out its escapes
		}
		if err == nil {
			valid++
		}
	}
	if valid < 4000 || valid > 4900 {
		t.Errorf("%d texts were valid", valid)
	}
}
