package backlog

import (
	"fmt"
	"testing"
	"time"

	"harness-node/events"
	"harness-node/events/journal"
)

type nobody struct{}

func (nobody) Alive(events.NodeID) bool { return false }
func (nobody) Chosen(journal.Mark) bool { return true }
func (nobody) HasRoom(string) bool      { return true }

// BenchmarkTick has free places, and goals with a deadline that all wait to clone. Its time should not grow with their number.
func BenchmarkTick(b *testing.B) {
	for _, goals := range []int{100, 100_000} {
		b.Run(fmt.Sprint(goals), func(b *testing.B) {
			w := World{
				Now: time.Now(), Places: 100, Clones: 4, Loaded: true, Peers: nobody{},
				Attended: func(string) bool { return false }, Allowance: func(events.Payer) Allowance { return Allowance{} },
			}
			marks, backlog := make([]journal.Mark, goals), New()
			for i := range marks {
				marks[i] = journal.Mark{SessionID: fmt.Sprint(i), WakeAt: w.Now.Add(8 * time.Hour), Ticket: events.Ticket{Since: w.Now, Queued: true, Clones: true}}
			}
			backlog.Note(marks)
			if placed, _ := backlog.Tick(w); len(placed) != w.Clones {
				b.Fatalf("%d goals started", len(placed))
			}
			for b.Loop() {
				backlog.Tick(w)
			}
		})
	}
}
