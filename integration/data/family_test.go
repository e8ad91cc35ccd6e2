//go:build unix

package data

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

func delegate(conditions ...string) reply {
	var goals []map[string]string
	for _, condition := range conditions {
		goals = append(goals, map[string]string{"condition": condition, "check": "true"})
	}
	return call("delegate", map[string]any{"goals": goals})
}

// asked reports whether the session's own goal holds text.
func asked(r request, text string) bool { return strings.Contains(r.Messages[0].Text, text) }

var mergeCommand = regexp.MustCompile(`(?m)^sh .*$`)

// foreman has two children each make a file from its own, and merges their work.
func foreman(r request) reply {
	for _, side := range []string{"left", "right"} {
		if asked(r, "Make "+side) {
			return inOrder(bash("cp seed "+side), waitForSignal, reply{Text: "I made " + side})(r)
		}
	}
	if step(r) == 2 {
		return bash(mergeCommand.FindString(r.Last().Results[0].Text))
	}
	return inOrder(bash("echo sown >seed"), delegate("Make left", "Make right"))(r)
}

func (l *lab) waitingChildren(parent string, count int) (children []events.Session) {
	l.Helper()
	must.Eventually(l, "the children exist", func() bool { children = l.sessions(parent); return len(children) == count })
	for _, child := range children {
		l.reaches(child.ID, events.StatusWaiting)
	}
	return children
}

func TestParentAppliesItsChildrensPatches(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"managed", "workdir"} {
		t.Run(place, func(t *testing.T) {
			l, dir := newLab(t, foreman), ""
			if place == "workdir" {
				dir = l.Folder("seed", "")
			}
			id := l.submit(checked("Get both.", "grep sown left && grep sown right"), dir)
			children := l.waitingChildren(id, 2)
			l.Restart()
			for _, child := range children {
				must.Get(l.Signal(t.Context(), child.ID, client.Signal{Name: "go"}))
			}
			l.reaches(id, events.StatusAchieved)
			equal(t, "sessions", len(l.sessions("")), 3)
			if dir != "" {
				equal(t, "entries in the workdir", len(must.Get(os.ReadDir(dir))), 3)
				equal(t, "left", string(must.Get(os.ReadFile(filepath.Join(dir, "left")))), "sown\n")
			} else if patch := string(download(l.Diff(t.Context(), id))); strings.Count(patch, "diff --git") != 3 {
				t.Errorf("the parent's patch:\n%s", patch)
			}
		})
	}
}

func TestTreeStaysWithinTheRootsLimits(t *testing.T) {
	t.Parallel()
	const maxSubgoals, maxSteps = 15, 100
	var calls, mayDelegate atomic.Int64
	l := newLab(t, func(r request) reply {
		calls.Add(1)
		if step(r) > 0 {
			return call("recall", map[string]string{"query": strconv.Itoa(step(r))})
		}
		if slices.Contains(r.Tools, "delegate") {
			mayDelegate.Add(1)
		}
		return delegate("Breed.", "Breed.", "Breed.")
	})
	l.Config.MaxSubgoals = maxSubgoals
	l.Restart()
	goal := checked("Breed.", "true")
	goal.MaxSteps = maxSteps
	root := l.reaches(l.submit(goal, ""), events.StatusPaused)

	equal(t, "sessions", len(l.sessions("")), 1+3+9)
	equal(t, "sessions that were offered the tool", mayDelegate.Load(), 1+3)
	equal(t, "steps charged to the root", int64(root.Goal.Steps), calls.Load())
	if calls.Load() > maxSteps {
		t.Errorf("the tree made %d model calls", calls.Load())
	}
}

// grow starts a tree of 13 sessions, and returns its root once all of its leaves are waiting.
func grow(t *testing.T) (*lab, string) {
	l := newLab(t, inOrder(delegate("Breed.", "Breed.", "Breed."), waitForSignal))
	root := l.submit(checked("Breed.", "true"), "")
	for _, child := range l.waitingChildren(root, 3) {
		l.waitingChildren(child.ID, 3)
	}
	return l, root
}

func TestAbortReachesTheWholeTree(t *testing.T) {
	t.Parallel()
	l, root := grow(t)
	calls := l.Model.Stats().Answered
	must.Do(l.Abort(t.Context(), root))
	for _, session := range l.sessions("") {
		equal(t, "pause", l.reaches(session.ID, events.StatusPaused).Goal.PauseReason, events.PauseAborted)
	}
	equal(t, "model calls", l.Model.Stats().Answered, calls)
}

func TestDeleteTakesTheWholeTreeButNoFork(t *testing.T) {
	t.Parallel()
	l, root := grow(t)
	fork := must.Get(l.Fork(t.Context(), root, client.Fork{}))
	l.reaches(fork.ID, events.StatusWaiting)
	equal(t, "the original's children", len(l.waitingChildren(root, 3)), 3)
	must.Do(l.Delete(t.Context(), root))
	equal(t, "sessions", must.Get(l.Verify(t.Context(), client.Verify{})).Sessions, 1)
	_, err := l.Session(t.Context(), root)
	l.Refused(err, http.StatusNotFound, "no session")
}

func TestDeletedChildReleasesItsParent(t *testing.T) {
	t.Parallel()
	l := newLab(t, func(r request) reply {
		if asked(r, "Linger.") {
			return waitForSignal
		}
		return inOrder(delegate("Linger."))(r)
	})
	id := l.submit(checked("Hand it on.", "true"), "")
	must.Do(l.Delete(t.Context(), l.waitingChildren(id, 1)[0].ID))
	equal(t, "steps, the child's included", l.reaches(id, events.StatusAchieved).Goal.Steps, 3)
}

// Every request pays for the system prompt and the tools, of which a root with a goal has the most.
func TestTheFirstRequestIsSmall(t *testing.T) {
	t.Parallel()
	var size atomic.Int64
	l := newLab(t, func(r request) reply {
		size.CompareAndSwap(0, int64(len(r.Body)))
		return reply{Text: "done"}
	})
	l.reaches(l.submit(checked("Make the tests pass.", "true"), ""), events.StatusAchieved)
	const bytesPerToken, most = 4, 1500
	if t.Logf("it has %d bytes", size.Load()); size.Load() > most*bytesPerToken {
		t.Errorf("it has more than %d tokens", most)
	}
}
