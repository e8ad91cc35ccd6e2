package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// garbageRoom is the least garbage that a node lets gather between two collections, for the speed of its steps.
	garbageRoom = 32 << 20
	// It makes do with backlogRoom while a long backlog is stored or read: for
	// backlogTime after each time that the queued goals have grown by backlogGrowth.
	backlogRoom   = 12 << 20
	backlogGrowth = 2000
	backlogTime   = 5 * time.Second
)

// tuneRuntime fits Go's defaults to a node that serves, wherever the operator has set none.
// queued counts the goals in its backlog.
func tuneRuntime(queued func() int) {
	// A thread that syncs the journal keeps its processor until the runtime notices. One more covers for it.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		(&pacer{queued: queued}).pace()
	}
}

// pacer replaces Go's rule of letting the heap double. A small node would
// collect all the time, and a large one, whose heap is mostly text that needs no
// scanning, would hold twice its contexts.
type pacer struct {
	queued func() int
	// least is the fewest queued goals since they had last grown, at grownAt.
	least   int
	grownAt time.Time
}

// pace runs after each collection.
func (p *pacer) pace() {
	now := p.queued()
	if p.least = min(p.least, now); now >= p.least+backlogGrowth {
		p.least, p.grownAt = now, time.Now()
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	live, scanned := samples[0].Value.Uint64()+samples[1].Value.Uint64(), samples[2].Value.Uint64()
	debug.SetGCPercent(gcPercent(live, scanned, time.Since(p.grownAt) < backlogTime))
	// The cleanup of an object that nothing holds runs after the next collection.
	runtime.AddCleanup(new([32]byte), func(struct{}) { p.pace() }, struct{}{})
}

// gcPercent says how far a heap may grow. Most of a collection's cost is what it has to scan, so the
// room follows that. Text is not scanned, but still has to be marked and swept, and so gets a quarter.
func gcPercent(live, scanned uint64, backlogGrows bool) int {
	room := max(garbageRoom, live/4, min(live, scanned*3/2))
	if backlogGrows {
		room = max(backlogRoom, live/2)
	}
	return int(min(800, 100*room/max(1, live)))
}
