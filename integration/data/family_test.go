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

var applyCommand = regexp.MustCompile(`git apply \S+`)

// foreman has two children each make a file from its own, and applies their patches.
func foreman(r request) reply {
	for _, side := range []string{"left", "right"} {
		if asked(r, "Make "+side) {
			return inOrder(bash("cp seed "+side), waitForSignal, reply{Text: "I made " + side})(r)
		}
	}
	if step(r) == 2 {
		return bash(strings.Join(applyCommand.FindAllString(r.Last().Results[0].Text, -1), " && "))
	}
	return inOrder(bash("echo sown >seed"), delegate("Make left", "Make right"))(r)
}

func (s *site) waitingChildren(parent string, count int) (children []events.Session) {
	s.t.Helper()
	must.Eventually(s.t, "the children exist", func() bool { children = s.sessions(parent); return len(children) == count })
	for _, child := range children {
		s.reaches(child.ID, events.StatusWaiting)
	}
	return children
}

func TestParentAppliesItsChildrensPatches(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"managed", "workdir"} {
		t.Run(place, func(t *testing.T) {
			s, dir := newSite(t, foreman), ""
			if place == "workdir" {
				dir = s.workdir("seed", "")
			}
			id := s.submit(checked("Get both.", "grep sown left && grep sown right"), dir)
			children := s.waitingChildren(id, 2)
			s.restart()
			for _, child := range children {
				must.Get(s.Signal(t.Context(), child.ID, client.Signal{Name: "go"}))
			}
			s.reaches(id, events.StatusAchieved)
			equal(t, "sessions", len(s.sessions("")), 3)
			if dir != "" {
				equal(t, "entries in the workdir", len(must.Get(os.ReadDir(dir))), 3)
				equal(t, "left", string(must.Get(os.ReadFile(filepath.Join(dir, "left")))), "sown\n")
			} else if patch := string(download(s.Diff(t.Context(), id))); strings.Count(patch, "diff --git") != 3 {
				t.Errorf("the parent's patch:\n%s", patch)
			}
		})
	}
}

func TestTreeStaysWithinTheRootsLimits(t *testing.T) {
	t.Parallel()
	const maxSubgoals, maxSteps = 15, 100
	var calls, mayDelegate atomic.Int64
	s := newSite(t, func(r request) reply {
		calls.Add(1)
		if step(r) > 0 {
			return call("recall", map[string]string{"query": strconv.Itoa(step(r))})
		}
		if slices.Contains(r.Tools, "delegate") {
			mayDelegate.Add(1)
		}
		return delegate("Breed.", "Breed.", "Breed.")
	})
	s.config.MaxSubgoals = maxSubgoals
	s.restart()
	goal := checked("Breed.", "true")
	goal.MaxSteps = maxSteps
	root := s.reaches(s.submit(goal, ""), events.StatusPaused)

	equal(t, "sessions", len(s.sessions("")), 1+3+9)
	equal(t, "sessions that were offered the tool", mayDelegate.Load(), 1+3)
	equal(t, "steps charged to the root", int64(root.Goal.Steps), calls.Load())
	if calls.Load() > maxSteps {
		t.Errorf("the tree made %d model calls", calls.Load())
	}
}

// grow starts a tree of 13 sessions, and returns its root once all of its leaves are waiting.
func grow(t *testing.T) (*site, string) {
	s := newSite(t, inOrder(delegate("Breed.", "Breed.", "Breed."), waitForSignal))
	root := s.submit(checked("Breed.", "true"), "")
	for _, child := range s.waitingChildren(root, 3) {
		s.waitingChildren(child.ID, 3)
	}
	return s, root
}

func TestAbortReachesTheWholeTree(t *testing.T) {
	t.Parallel()
	s, root := grow(t)
	calls := s.model.Stats().Answered
	must.Do(s.Abort(t.Context(), root))
	for _, session := range s.sessions("") {
		equal(t, "pause", s.reaches(session.ID, events.StatusPaused).Goal.PauseReason, events.PauseAborted)
	}
	equal(t, "model calls", s.model.Stats().Answered, calls)
}

func TestDeleteTakesTheWholeTreeButNoFork(t *testing.T) {
	t.Parallel()
	s, root := grow(t)
	fork := must.Get(s.Fork(t.Context(), root, client.Fork{}))
	s.reaches(fork.ID, events.StatusWaiting)
	equal(t, "the original's children", len(s.waitingChildren(root, 3)), 3)
	must.Do(s.Delete(t.Context(), root))
	equal(t, "sessions", must.Get(s.Verify(t.Context(), client.Verify{})).Sessions, 1)
	_, err := s.Session(t.Context(), root)
	wantError(t, err, http.StatusNotFound, "no session")
}

func TestDeletedChildReleasesItsParent(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(r request) reply {
		if asked(r, "Linger.") {
			return waitForSignal
		}
		return inOrder(delegate("Linger."))(r)
	})
	id := s.submit(checked("Hand it on.", "true"), "")
	must.Do(s.Delete(t.Context(), s.waitingChildren(id, 1)[0].ID))
	equal(t, "steps, the child's included", s.reaches(id, events.StatusAchieved).Goal.Steps, 3)
}
