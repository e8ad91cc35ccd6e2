//go:build linux

package integration

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

func TestCachedTokensCountTowardsACompaction(t *testing.T) {
	t.Parallel()
	f := newFleet(t, lone, 1, steps(func(_ *fleet, _ request, step int) reply {
		if step == 4 {
			return reply{Usage: &providertest.Usage{Input: 3102, CacheRead: 190_000, CacheWrite: 12_000, Output: 10}}
		}
		return done
	}))
	f.settings["context_window_tokens"] = 200_000
	n := f.start().nodes[0]
	id := n.create()
	for range 4 {
		equal(t, "compactions of a cold session", n.converse(id, strings.Repeat("Go on. ", 500)).CompactionCount, 0)
	}
	equal(t, "the last input", n.session(id).Usage.LastInput, 205_102)

	session := n.converse(id, "And now?")
	equal(t, "compactions", session.CompactionCount, 1)
	history := n.history(id)
	if !history[0].Summary || history[len(history)-1].Text() != "step-5 Done." || session.Context.Tokens > 10_000 {
		t.Errorf("the context has %d tokens, from %.80q to %q", session.Context.Tokens, history[0].Text(), history[len(history)-1].Text())
	}
	equal(t, "compactions after one more turn", n.converse(id, "And then?").CompactionCount, 1)
}

func TestAGoalCompactsInTheMiddleOfItsLoop(t *testing.T) {
	t.Parallel()
	const condition, total = "Count to thirty", 30
	f := newFleet(t, lone, 1, steps(func(_ *fleet, r request, step int) reply {
		if !r.Has(condition) {
			t.Errorf("the request for step %d has lost the goal", step)
		}
		if step%11 == 0 || step > total { // the check refuses the first two of these claims
			return done
		}
		return bash("echo " + tag(step) + " >> count; printf %03000d 0")
	}))
	f.model.Window, f.model.Advertise = 8192, true
	n := f.start().nodes[0]
	id := n.submit(client.Submission{Goal: events.Goal{Condition: condition, Check: "test $(wc -l < count) = 28"}})

	session := n.reaches(id, events.StatusAchieved)
	equal(t, "turns", session.Goal.Turns, 3)
	equal(t, "requests that overflowed", f.model.Stats().Overflows, 0)
	if session.CompactionCount < 3 {
		t.Errorf("only %d compactions", session.CompactionCount)
	}
}

func TestAfterSIGKILLTheHistoryIsIdenticalAndTheGoalGoesOn(t *testing.T) {
	t.Parallel()
	f := newFleet(t, lone, 1, steps(func(_ *fleet, _ request, step int) reply {
		switch {
		case step < 12:
			return bash("printf %03000d 0; " + record(tag(step)))
		case step == 12:
			return bash(record("interrupted") + "; " + untilOpened)
		case step == 13:
			return bash(record("unasked"))
		}
		return done
	}))
	f.model.Window, f.model.Advertise = 8192, true
	n := f.start().nodes[0]
	id := n.submit(goal("Outlast a crash"))
	f.awaitEffect("interrupted")
	journal, history := n.journal(id), try(n.Messages(t.Context(), id, true)).in(t)
	if len(eventsOfType(journal, events.TypeHistoryCompacted)) == 0 {
		t.Error("nothing was compacted before the crash")
	}

	n.kill()
	n.launch()
	f.awaitEffect("unasked")
	n.reaches(id, events.StatusAchieved)
	after := n.journal(id)
	sameJSON(t, "the journal", after[:len(journal)], journal)
	sameJSON(t, "the messages", try(n.Messages(t.Context(), id, true)).in(t)[:len(history)], history)
	equal(t, "the first event after the crash", after[len(journal)].Body.Type(), events.TypeSessionRecovered)
	for effect, nodes := range f.ledger.effects() {
		equal(t, "runs of "+effect, len(nodes), 1)
	}

	history = n.history(id)
	n.kill()
	n.start()
	sameJSON(t, "what the model sees", n.history(id), history)
}

func TestAFullDiskFailsACommandAndAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	const size = 24 << 20
	f := newFleet(t, lone, 1, chat)
	n := f.nodes[0]
	must.Do(os.Mkdir(n.dir, 0o700))
	if err := syscall.Mount("tmpfs", n.dir, "tmpfs", 0, "size=24m"); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() { must.Do(syscall.Unmount(n.dir, syscall.MNT_DETACH)) })
	n.start()
	id := n.create()
	n.converse(id, "before")

	filler := filepath.Join(n.dir, "filler")
	if err := os.WriteFile(filler, make([]byte, size), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk gave %v", err)
	}
	// It is larger than what the last page of a file has left.
	_, err := n.Prompt(t.Context(), id, client.Text(strings.Repeat("refused ", 10_000)))
	wantError(t, err, http.StatusServiceUnavailable, "full")
	equal(t, "model calls", f.model.Stats().Answered, 1)

	must.Do(os.Remove(filler))
	eventually(t, "the node takes a prompt again", func() bool {
		_, err := n.Prompt(client.WithKey(t.Context(), "after"), id, client.Text("after"))
		return err == nil
	})
	n.kill()
	n.start()
	n.reaches(id, events.StatusIdle)
	equal(t, "the prompts", prompts(n.journal(id)), []string{"before", "after"})
}
