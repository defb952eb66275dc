package fold

// placeIndex finds the place of a key in a pile by its hash. It is too large for the processor's cache, so a map would
// wait for memory once for each key. Here the waits of a batch's keys overlap.
type placeIndex struct {
	// entries are a power of two, and at most three quarters are used. Each is at its hash, or in the next free one.
	entries []indexEntry
	used    int
}

type indexEntry struct {
	hash  uint64
	place int32
	used  bool
}

// findAll sets the place of each hash, or -1.
func (x *placeIndex) findAll(hashes []uint64, places []int32) {
	for i, hash := range hashes {
		places[i] = -1
		if x.used > 0 {
			if e := x.entry(hash); e.used {
				places[i] = e.place
			}
		}
	}
}

func (x *placeIndex) add(hash uint64, place int32) {
	if x.used++; 4*x.used > 3*len(x.entries) {
		old := x.entries
		x.entries = make([]indexEntry, max(2*len(old), 16))
		for _, e := range old {
			if e.used {
				*x.entry(e.hash) = e
			}
		}
	}
	*x.entry(hash) = indexEntry{hash, place, true}
}

// entry returns a hash's, or else the free one that it would take.
func (x *placeIndex) entry(hash uint64) *indexEntry {
	for i := hash; ; i++ {
		if e := &x.entries[i&uint64(len(x.entries)-1)]; !e.used || e.hash == hash {
			return e
		}
	}
}
