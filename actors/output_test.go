package actors_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
)

func TestLongOutputsAreStoredWholeAndOneAtATime(t *testing.T) {
	inLab(t, 32_000, func(l *lab) {
		asked := map[string]bool{}
		l.worker = func(r request) reply {
			if asked[sessionOf(r)] {
				return reply{Text: "done"}
			}
			asked[sessionOf(r)] = true
			return calls(callTo("bash", effect{Say: "start", Filler: "x", Bytes: 400_000, Long: true}))
		}
		l.boot()
		began, whole := time.Now(), "start"+strings.Repeat("x", 400_000)+"\n[end]"
		var all []*lab
		for i := range 5 {
			one := l.of(events.SessionIDFor(fmt.Sprint(i)))
			one.send(session.Create{Setup: l.setup()})
			one.send(prompt("go"))
			all = append(all, one)
		}
		for _, one := range all {
			one.completed()
			stored, err := l.mount.GetObject(t.Context(), one.id, compaction.OutputHandle(whole))
			l.require(err == nil && string(stored) == whole, "%d bytes are stored: %v", len(stored), err)
		}
		l.require(time.Since(began) >= 5*time.Second, "five outputs, of a second each, took %v", time.Since(began))
	})
}
