//go:build unix

package data

import (
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestForkOfEveryStepHasThatStepsFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(r request) reply {
		if r.Model == "second" {
			return done
		}
		return inOrder(bash("touch 0"), bash("touch 1"))(r)
	})
	id := s.submit(checked("Write files.", "touch 2"), "")
	s.reaches(id, events.StatusAchieved)
	original, forks := s.journal(id), map[string]map[string]string{}
	files, stop := map[string]string{}, checked("Stop.", "true")
	for _, e := range original {
		if savesFiles(e) {
			files[strconv.Itoa(len(files))] = ""
		}
		fork := must.Get(s.Fork(t.Context(), id, client.Fork{Seq: e.Seq, Model: "test/second", Goal: &stop}))
		forks[fork.ID] = maps.Clone(files)
		equal(t, "origin", fork.ForkedFrom, id)
	}
	equal(t, "checkpoints", len(files), 3)
	equal(t, "the original's journal", s.journal(id), original)
	must.Do(s.Delete(t.Context(), id))
	for fork, want := range forks {
		s.reaches(fork, events.StatusAchieved)
		equal(t, "files", s.files(fork), want)
	}
	equal(t, "damage", len(must.Get(s.Verify(t.Context(), client.Verify{})).Damaged), 0)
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
	s := newSite(t, func(r request) reply {
		if r.Model == "second" {
			return inOrder(done, bash("cat file >seen"))(r)
		}
		return inOrder(bash("echo early >file; seq 20000"), bash("echo late >file; touch seen extra"))(r)
	})
	id := s.submit(checked("Work.", "test -f seen"), "")
	s.reaches(id, events.StatusAchieved)
	at := slices.IndexFunc(s.journal(id), savesFiles)
	fork := must.Get(s.Fork(t.Context(), id, client.Fork{Seq: uint64(at + 1), Model: "test/second"}))
	must.Do(s.Delete(t.Context(), id))
	s.reaches(fork.ID, events.StatusAchieved)
	equal(t, "files", s.files(fork.ID), map[string]string{"file": "early\n", "seen": "early\n"})
	if patch := string(download(s.Diff(t.Context(), fork.ID))); !strings.Contains(patch, "+++ b/file") {
		t.Errorf("the patch lacks what was done before the fork:\n%s", patch)
	}
	equal(t, "damage", len(must.Get(s.Verify(t.Context(), client.Verify{})).Damaged), 0)
}

func TestForkOfAWorkdirWorksOnACopy(t *testing.T) {
	t.Parallel()
	s := newSite(t, inOrder(waitForSignal, bash("echo changed >file")))
	dir := s.workdir("file", "mine\n")
	id := s.submit(checked("Change it.", "grep changed file"), dir)
	s.reaches(id, events.StatusWaiting)
	fork := s.reaches(must.Get(s.Fork(t.Context(), id, client.Fork{})).ID, events.StatusAchieved)
	equal(t, "the fork's workdir and pin", fork.Workdir+fork.Pin, "")
	equal(t, "the operator's file", string(must.Get(os.ReadFile(filepath.Join(dir, "file")))), "mine\n")
	equal(t, "the original", s.session(id).Status(), events.StatusWaiting)
	if patch := string(download(s.Diff(t.Context(), fork.ID))); !strings.Contains(patch, "-mine\n+changed\n") {
		t.Errorf("patch:\n%s", patch)
	}
}

func TestForkWithASpentBudgetStaysPaused(t *testing.T) {
	t.Parallel()
	s := newSite(t, inOrder(bash("true"), bash("touch done")))
	goal := checked("Work.", "test -f done")
	goal.MaxSteps = 1
	id := s.submit(goal, "")
	s.reaches(id, events.StatusPaused)
	fork := must.Get(s.Fork(t.Context(), id, client.Fork{}))
	equal(t, "pause", fork.Goal.PauseReason, events.PauseBudget)
	equal(t, "listed", len(s.sessions("")), 2)
	must.Get(s.ResumeGoal(t.Context(), fork.ID, events.Limits{MaxSteps: 10}))
	s.reaches(fork.ID, events.StatusAchieved)
}

func TestRefusedForkLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, inOrder())
	id := must.Get(s.Create(t.Context(), client.NewSession{})).ID
	for want, fork := range map[string]client.Fork{
		"seq: ":       {Seq: 99},
		"model: ":     {Model: "nobody/model"},
		"condition: ": {Goal: &events.Goal{}},
	} {
		_, err := s.Fork(t.Context(), id, fork)
		wantError(t, err, http.StatusBadRequest, want)
	}
	_, err := s.Fork(t.Context(), events.NewSessionID(), client.Fork{})
	wantError(t, err, http.StatusNotFound, "no session")
	equal(t, "sessions", must.Get(s.Verify(t.Context(), client.Verify{})).Sessions, 1)
}

func TestRepeatedForkIsTheSameOne(t *testing.T) {
	t.Parallel()
	s := newSite(t, inOrder(waitForSignal, waitForSignal))
	id := s.submit(checked("Wait.", "true"), "")
	s.reaches(id, events.StatusWaiting)
	var forks [2]events.Session
	for i := range forks {
		r := must.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/session/"+id+"/fork", nil))
		r.Header = http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {"once"}}
		res, err := http.DefaultClient.Do(r)
		must.Do(errors.Join(err, json.UnmarshalRead(res.Body, &forks[i]), res.Body.Close()))
		forks[i] = s.reaches(forks[i].ID, events.StatusWaiting)
	}
	equal(t, "the second fork", []any{forks[1].ID, forks[1].Messages}, []any{forks[0].ID, forks[0].Messages})
}
