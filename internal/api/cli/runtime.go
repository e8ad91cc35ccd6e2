package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// garbageRoom is how much garbage a node lets gather between two collections, for the speed of its steps.
	garbageRoom = 48 << 20
	// It makes do with backlogRoom while a backlog is stored or read, which shows
	// in at least backlogGrowth more queued goals than at the last collection.
	backlogRoom   = 12 << 20
	backlogGrowth = 100
)

// tuneRuntime fits Go's defaults to a node that serves, wherever the operator has set none.
// queued counts the goals in its backlog.
func tuneRuntime(queued func() int) {
	// A thread that syncs the journal keeps its processor until the runtime notices. One more covers for it.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector(queued, 0)
	}
}

// paceCollector replaces Go's rule of letting the heap double. A small node would
// collect all the time, and a large one, whose heap is mostly text that needs no
// scanning, would hold twice its contexts.
func paceCollector(queued func() int, before int) {
	room, now := uint64(garbageRoom), queued()
	if now >= before+backlogGrowth {
		room = backlogRoom
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(gcPercent(samples[0].Value.Uint64()+samples[1].Value.Uint64(), room))
	// The cleanup of an object that nothing holds runs after the next collection.
	runtime.AddCleanup(new([32]byte), func(struct{}) { paceCollector(queued, now) }, struct{}{})
}

// gcPercent gives room to a heap of this size, but never less than half of it or more than eight times.
func gcPercent(live, room uint64) int { return int(min(800, max(50, 100*room/max(1, live)))) }
