//go:build linux

package integration

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
)

var silenceRounds = flag.Int("silence", 0, "measure so many times how long goals stand still when a node goes")

// gaps times the model requests of goals that never rest.
type gaps struct {
	mu      sync.Mutex
	last    map[string]time.Time
	longest time.Duration
}

func (g *gaps) recordMessage(name string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if last, known := g.last[name]; known {
		g.longest = max(g.longest, time.Since(last))
	}
	g.last[name] = time.Now()
}

// take returns the longest gap since it was last called, once every goal has been heard a second from now.
func (g *gaps) take(t *testing.T, goals int) (longest time.Duration) {
	since := time.Now().Add(time.Second)
	eventually(t, "every goal is at work", func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, last := range g.last {
			if last.Before(since) {
				return false
			}
		}
		longest, g.longest = max(longest, g.longest), 0
		return len(g.last) == goals
	})
	return longest.Round(10 * time.Millisecond)
}

func TestSilenceWhenANodeGoes(t *testing.T) {
	if *silenceRounds == 0 {
		t.Skip("needs -silence ROUNDS")
	}
	for _, store := range []store{external, embedded} {
		t.Run(string(store), func(t *testing.T) {
			g := &gaps{last: map[string]time.Time{}}
			f := newFleet(t, store, 3, steps(func(_ *fleet, r request, step int) reply {
				g.recordMessage(string(workloadName.Find(r.Body)))
				answer := call("write_file", settings{"path": "notes", "content": tag(step)})
				answer.Delay = 100 * time.Millisecond
				return answer
			})).restoreNodes()
			for range *silenceRounds {
				t.Log("SIGKILL:", f.silence(g, (*node).kill))
				t.Log("drain:  ", f.silence(g, (*node).drain))
			}
		})
	}
}

// silence starts fresh goals on all nodes, and has one node go.
func (f *fleet) silence(g *gaps, goAway func(*node)) string {
	const goals = 12
	var ids []string
	for i := range goals {
		submission := workloadGoal(i)
		submission.ID = ""
		ids = append(ids, f.nodes[0].submit(submission))
	}
	victim, _ := f.owner(ids[0])
	if f.store == embedded {
		victim = f.streamLeader()
	}
	g.take(f.t, goals)
	usual := g.take(f.t, goals)
	goAway(victim)
	longest := g.take(f.t, goals)

	moved, survivor := 0, f.without(victim)[0]
	for _, id := range ids {
		if s := survivor.session(id); s.Status() != events.StatusRunning || s.Node == victim.name {
			f.t.Errorf("%s is %s on node %s", id, s.Status(), s.Node)
		}
		journal := survivor.journal(id)
		moved += min(1, len(eventsOfType(journal, events.TypeSessionRecovered))+len(eventsOfType(journal, events.TypeSessionReleased)))
		ok(f.t, survivor.Abort(f.t.Context(), id))
		try(survivor.Wait(f.t.Context(), id, client.UntilIdle)).in(f.t)
	}
	f.restoreNodes()
	time.Sleep(3 * time.Second) // a node that has just started judges nobody
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.last)
	return fmt.Sprintf("%s, with %d of %d goals moved; %s with no fault", longest, moved, goals, usual)
}
