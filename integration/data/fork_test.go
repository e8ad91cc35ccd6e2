//go:build unix

package data

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestForkOfEveryStepHasThatStepsFiles(t *testing.T) {
	t.Parallel()
	l := newLab(t, func(r request) reply {
		if r.Model == "second" {
			return done
		}
		return inOrder(bash("touch 0"), bash("touch 1"))(r)
	})
	id := l.submit(checked("Write files.", "test -e 1 && touch 2"), "")
	l.reaches(id, events.StatusAchieved)
	original, forks := l.journal(id), map[string]map[string]string{}
	files, stop := map[string]string{}, checked("Stop.", "true")
	for _, e := range original {
		if savesFiles(e) {
			files[strconv.Itoa(len(files))] = ""
		}
		fork := must.Get(l.Fork(t.Context(), id, client.Fork{Seq: e.Seq, Model: "test/second", Goal: &stop}))
		forks[fork.ID] = maps.Clone(files)
		equal(t, "origin", fork.ForkedFrom, id)
	}
	equal(t, "checkpoints", len(files), 3)
	equal(t, "the original's journal", l.journal(id), original)
	must.Do(l.Delete(t.Context(), id))
	for fork, want := range forks {
		l.reaches(fork, events.StatusAchieved)
		equal(t, "files", l.files(fork), want)
	}
	equal(t, "damage", len(must.Get(l.Verify(t.Context(), client.Verify{})).Damaged), 0)
}

func savesFiles(e events.Event) bool {
	switch body := e.Body.(type) {
	case *events.MessageAdded:
		return body.Checkpoint != ""
	case *events.GoalChecked:
		return body.Checkpoint != ""
	}
	return false
}

func TestForkGoesOnWithAnotherModel(t *testing.T) {
	t.Parallel()
	l := newLab(t, func(r request) reply {
		if r.Model == "second" {
			return inOrder(done, bash("cat file >seen"))(r)
		}
		return inOrder(bash("echo early >file; seq 20000"), bash("echo late >file; touch seen extra"))(r)
	})
	id := l.submit(checked("Work.", "test -f seen"), "")
	l.reaches(id, events.StatusAchieved)
	at := slices.IndexFunc(l.journal(id), savesFiles)
	fork := must.Get(l.Fork(t.Context(), id, client.Fork{Seq: uint64(at + 1), Model: "test/second"}))
	must.Do(l.Delete(t.Context(), id))
	l.reaches(fork.ID, events.StatusAchieved)
	equal(t, "files", l.files(fork.ID), map[string]string{"file": "early\n", "seen": "early\n"})
	if patch := string(download(l.Diff(t.Context(), fork.ID))); !strings.Contains(patch, "+++ b/file") {
		t.Errorf("the patch lacks what was done before the fork:\n%s", patch)
	}
	equal(t, "damage", len(must.Get(l.Verify(t.Context(), client.Verify{})).Damaged), 0)
}

func TestForkOfAWorkdirWorksOnACopy(t *testing.T) {
	t.Parallel()
	l := newLab(t, inOrder(waitForSignal, bash("echo changed >file")))
	dir := l.Folder("file", "mine\n")
	id := l.submit(checked("Change it.", "grep changed file"), dir)
	l.reaches(id, events.StatusWaiting)
	fork := l.reaches(must.Get(l.Fork(t.Context(), id, client.Fork{})).ID, events.StatusAchieved)
	equal(t, "the fork's workdir and pin", fork.Workdir+fork.Pin, "")
	equal(t, "the operator's file", string(must.Get(os.ReadFile(filepath.Join(dir, "file")))), "mine\n")
	equal(t, "the original", l.session(id).Status(), events.StatusWaiting)
	if patch := string(download(l.Diff(t.Context(), fork.ID))); !strings.Contains(patch, "-mine\n+changed\n") {
		t.Errorf("patch:\n%s", patch)
	}
}

func TestForkWithASpentBudgetStaysPaused(t *testing.T) {
	t.Parallel()
	l := newLab(t, inOrder(bash("true"), bash("touch done")))
	goal := checked("Work.", "test -f done")
	goal.MaxSteps = 1
	id := l.submit(goal, "")
	l.reaches(id, events.StatusPaused)
	fork := must.Get(l.Fork(t.Context(), id, client.Fork{}))
	equal(t, "pause", fork.Goal.PauseReason, events.PauseBudget)
	equal(t, "listed", len(l.sessions("")), 2)
	must.Get(l.ResumeGoal(t.Context(), fork.ID, events.Limits{MaxSteps: 10}))
	l.reaches(fork.ID, events.StatusAchieved)
}

func TestRefusedForkLeavesNothing(t *testing.T) {
	t.Parallel()
	l := newLab(t, inOrder())
	id := must.Get(l.Create(t.Context(), client.NewSession{})).ID
	for want, fork := range map[string]client.Fork{
		"seq: ":       {Seq: 99},
		"model: ":     {Model: "nobody/model"},
		"condition: ": {Goal: &events.Goal{}},
	} {
		_, err := l.Fork(t.Context(), id, fork)
		l.Refused(err, http.StatusBadRequest, want)
	}
	_, err := l.Fork(t.Context(), events.NewSessionID(), client.Fork{})
	l.Refused(err, http.StatusNotFound, "no session")
	equal(t, "sessions", must.Get(l.Verify(t.Context(), client.Verify{})).Sessions, 1)
}

func TestRepeatedForkIsTheSameOne(t *testing.T) {
	t.Parallel()
	l := newLab(t, inOrder(waitForSignal, waitForSignal))
	id := l.submit(checked("Wait.", "true"), "")
	l.reaches(id, events.StatusWaiting)
	var forks [2]events.Session
	for i := range forks {
		forks[i] = must.Get(l.Fork(client.WithKey(t.Context(), "once"), id, client.Fork{}))
		forks[i] = l.reaches(forks[i].ID, events.StatusWaiting)
	}
	equal(t, "the second fork", []any{forks[1].ID, forks[1].Messages}, []any{forks[0].ID, forks[0].Messages})
}
