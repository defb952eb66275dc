package heap

import "testing"

func TestRoomGoesByWhatACollectionScans(t *testing.T) {
	for _, c := range []struct {
		name                string
		live, scanned, room int64 // in MiB
	}{
		{"a small heap", 8, 4, 32},
		{"a pile", 64, 8, 64},
		{"a batch of large rows", 512, 8, 256},
		{"a decoded batch", 64, 40, 128},
		{"a backlog's two batches", 256, 128, 256},
		{"a large heap", 2048, 1024, 1024},
	} {
		if got := c.live * int64(percent(c.live<<20, c.scanned<<20)) / 100; got != c.room {
			t.Errorf("%s gets %d MiB, want %d", c.name, got, c.room)
		}
	}
}
