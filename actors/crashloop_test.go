package actors_test

import (
	"fmt"
	"testing"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

// crowd starts n goals whose steps each take so many seconds, and that never end.
func (l *lab) crowd(n, seconds int) (all []*lab) {
	for i := range n {
		other := l.of(events.SessionIDFor(fmt.Sprint("bystander ", i)))
		other.send(session.Create{Setup: l.setup()})
		all = append(all, other)
	}
	step := 0
	l.worker = func(r request) reply {
		if step++; sessionOf(r) == l.id {
			return calls(callTo("bash", effect{Say: "fatal", Seconds: 3600}))
		}
		return calls(callTo("bash", effect{Say: fmt.Sprint(step), Seconds: seconds}))
	}
	for _, other := range all {
		other.send(goalOf("stand by"))
	}
	return all
}

func (l *lab) fatalCalls() (n int) {
	for _, said := range l.effects() {
		if said == "fatal" {
			n++
		}
	}
	return n
}

func atWork(all []*lab) (n int) {
	for _, l := range all {
		if view := l.view(); view.Status() == events.StatusRunning {
			n++
		}
	}
	return n
}

func TestThreeQuickKillsPauseNobodyAndHoldNobodyUpForLong(t *testing.T) {
	for _, c := range []struct {
		sessions, stepSeconds int
		within                time.Duration
	}{{8, 1, 10 * time.Second}, {8, 600, 16 * time.Second}, {100, 120, 62 * time.Second}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inLab(t, 32_000, func(l *lab) {
				l.start()
				all := l.crowd(c.sessions, c.stepSeconds)
				for range 3 {
					time.Sleep(250 * time.Millisecond)
					l.crash()
				}
				time.Sleep(250 * time.Millisecond)
				l.require(atWork(all) <= 2, "%d came back at once", atWork(all))
				time.Sleep(c.within)
				equal(l, "sessions at work", atWork(all), c.sessions)
			})
		})
	}
}

func TestOnlyTheSessionThatKillsItsNodeIsPaused(t *testing.T) {
	for _, c := range []struct{ fuseSeconds, stepSeconds int }{{1, 6}, {1, 200}, {45, 6}, {45, 200}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			inLab(t, 32_000, func(l *lab) {
				l.start()
				all := l.crowd(4, c.stepSeconds)
				l.send(goalOf("kill the node"))
				crashes := 0
				for range 1200 {
					if time.Sleep(time.Second); l.fatalCalls() > crashes {
						time.Sleep(time.Duration(c.fuseSeconds) * time.Second)
						l.crash()
						crashes++
					}
				}
				equal(l, "crashes", crashes, 4)
				equal(l, "the culprit's pause", l.view().Goal.PauseReason, events.PauseCrashLoop)
				equal(l, "bystanders at work", atWork(all), len(all))
			})
		})
	}
}
