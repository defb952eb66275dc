package checksum

// Sum is a bucket's count of rows, and the total of their digests, which wraps around.
type Sum struct {
	Rows    int64
	Digests uint64
}

// Sums are one side's.
type Sums [Buckets]Sum

// Add adds to a bucket.
func (s *Sums) Add(bucket int, more Sum) {
	s[bucket] = Sum{s[bucket].Rows + more.Rows, (s[bucket].Digests + more.Digests) % (1 << digestBits)}
}

// Compare returns the buckets on which two sides agree, and how many rows each has in those.
// If most disagree it returns none, since leaving the rest out of a reading would cost more than it saves.
func (s *Sums) Compare(other *Sums) (agreed Set, rows int64) {
	agreed, differing := make(Set, Buckets/8+1), int64(0)
	for bucket, sum := range s {
		if sum == other[bucket] {
			agreed[bucket/8] |= 1 << (bucket % 8)
			rows += sum.Rows
		} else {
			differing++
		}
	}
	if differing > Buckets/2 {
		return nil, 0
	}
	return agreed, rows
}

// Set is some buckets, as bits. The zero Set is empty.
type Set []byte

// Has reports whether a bucket is in the set.
func (s Set) Has(bucket int) bool { return bucket/8 < len(s) && s[bucket/8]&(1<<(bucket%8)) != 0 }

// Others returns the buckets that are not in the set.
func (s Set) Others() (buckets []int) {
	for bucket := range Buckets {
		if !s.Has(bucket) {
			buckets = append(buckets, bucket)
		}
	}
	return buckets
}
