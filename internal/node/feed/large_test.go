package feed_test

import (
	"net/http"
	"runtime"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func liveMiB() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc >> 20)
}

// The test measures the process's memory, and so does not run in parallel.
func TestStalledReadersHoldFewBytesOfLargeEvents(t *testing.T) {
	const readers, mibEach = 12, 4
	l := nodetest.New(t, nodetest.Obey).Start()
	id, store := l.NewSession(), l.Node.Sessions.Store
	last := must.Get(store.Last(l.Ctx, id))
	var texts []string
	for i, size := range []int{12 << 20, 900 << 10, 100, 900 << 10, 12 << 20} {
		texts = append(texts, strings.Repeat(string(rune('a'+i)), size))
		last.Seq++
		last.Position = must.Get(store.Append(l.Ctx, events.Event{SessionID: id, Seq: last.Seq, Body: &events.SignalReceived{Text: texts[i]}}, last.Position))
	}
	read := func() {
		updates := nodetest.All(l.Follow(l.Ctx, client.Stream{Session: id, StoredOnly: true}))
		for i, update := range updates[len(updates)-len(texts):] {
			if update.Event.Body.(*events.SignalReceived).Text != texts[i] {
				t.Errorf("event %d did not arrive whole", update.Event.Seq)
			}
		}
	}
	read()
	if !must.Get(store.Last(l.Ctx, id, journal.ByReference)).IsReference() {
		t.Fatal("the last event is not in an object")
	}

	before := liveMiB()
	for i := range readers {
		req := must.Get(http.NewRequestWithContext(l.Ctx, http.MethodGet, l.URL+[]string{"/event?session=" + id, "/event?notes=true"}[i%2], nil))
		req.Header.Set("Authorization", "Bearer "+nodetest.Token)
		res, err := l.HTTP.Do(req)
		l.OK(err)
		defer res.Body.Close()
		for left := 256 << 10; left > 0; { // up to the middle of the first large event
			left -= must.Get(res.Body.Read(make([]byte, 64<<10)))
		}
	}
	read() // others are not held up
	if held := liveMiB() - before; held > readers*mibEach {
		t.Errorf("%d stalled readers hold %d MiB", readers, held)
	}
}
