// Package heap paces Go's collector for a process that holds a batch or two, and allocates many more.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A collection comes after as much has been allocated as there is room, and costs by the live memory that has pointers.
// So room goes by that, up to usualRoom. A large heap may grow by only a half, since there memory matters more.
const leastRoom, usualRoom = 32 << 20, 256 << 20

// percent returns the GOGC for a live heap, of which some is scanned.
func percent(live, scanned int64) int {
	live = max(live, 4<<20)
	return int(100 * max(leastRoom, min(4*scanned-leastRoom, usualRoom), min(live, usualRoom/2), live/2) / live)
}

// Pace sets the collector's pace anew after each collection, unless GOGC is set.
func Pace() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
}

func pace(struct{}) {
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(sizes)
	debug.SetGCPercent(percent(int64(sizes[0].Value.Uint64()), int64(sizes[1].Value.Uint64())))
	runtime.AddCleanup(new(*byte), pace, struct{}{}) // it is garbage at once, so the next collection calls this
}
