package checksum_test

import (
	"testing"

	"pintail/shared/cdc/value"
	"pintail/shared/table/checksum"
	"pintail/shared/table/schema"
)

func TestRowsThatDifferHaveOtherDigests(t *testing.T) {
	text := value.Varchar.Type()
	held := schema.State{Columns: []schema.Column{{Field: "a", Type: text}, {Field: "b", Type: text}}}
	layout := checksum.NewLayout(held, func(string) bool { return true }, 1<<20)
	field := func(name, v string) value.Field { return value.Field{Name: name, Value: text.Of(v)} }
	seen := map[uint64]string{}
	for name, row := range map[string][]value.Field{
		"nulls":                        nil,
		"empty and null":               {field("a", "")},
		"null and empty":               {field("b", "")},
		"both in the first":            {field("a", "x|y"), field("b", "")},
		"one in each":                  {field("a", "x"), field("b", "y|")},
		"swapped":                      {field("a", "y|"), field("b", "x")},
		"a field that has no column":   {field("a", ""), field("c", "")},
		"a value that does not fit":    {{Name: "a", Value: value.Unknown.Of("1")}},
		"the same text, where it fits": {field("a", "1")},
	} {
		_, digest := layout.Of(row, false)
		if other, taken := seen[digest]; taken {
			t.Errorf("%q and %q have one digest", name, other)
		}
		seen[digest] = name
	}
	if _, digest := layout.Of(nil, true); seen[digest] != "" {
		t.Errorf("a rejected row has the digest of %q", seen[digest])
	}
}

func TestOnlyBucketsWithEqualCountsAndDigestsAgree(t *testing.T) {
	var a, b checksum.Sums
	for bucket, other := range []checksum.Sum{{Rows: 2, Digests: 5}, {Rows: 1, Digests: 5}, {Rows: 2, Digests: 6}} {
		a.Add(bucket, checksum.Sum{Rows: 1, Digests: 1<<60 - 1})
		a.Add(bucket, checksum.Sum{Rows: 1, Digests: 6})
		b.Add(bucket, other)
	}
	if agreed, rows := a.Compare(&b); len(agreed.Others()) != 2 || !agreed.Has(0) || rows != 2 {
		t.Errorf("%v disagree, and the rest have %d rows", agreed.Others(), rows)
	}
	for bucket := range checksum.Buckets/2 + 1 {
		b.Add(checksum.Buckets-1-bucket, checksum.Sum{Rows: 1})
	}
	if agreed, rows := a.Compare(&b); agreed != nil || rows != 0 {
		t.Errorf("most disagree, yet %d rows are passed over", rows)
	}
}
