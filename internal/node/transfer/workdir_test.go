//go:build unix

package transfer_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func inWorkdir(t *testing.T, files ...string) (l *nodetest.Lab, id, dir string) {
	l = nodetest.New(t, nodetest.Obey).Start()
	dir = l.Folder(files...)
	return l, must.Get(l.Create(l.Ctx, client.NewSession{Workdir: dir})).ID, dir
}

func bashCall(script string) string { return `TOOL bash {"command":"` + script + `"}` }

func TestAForkOfAWorkdirHasTheFilesOfItsStep(t *testing.T) {
	l, id, dir := inWorkdir(t, "a", "zero\n")
	steps := map[string]uint64{"zero": 1, "present": 0}
	for _, text := range []string{"one", "two"} {
		l.Turn(id, bashCall("echo "+text+" >a"))
		steps[text] = must.Get(l.Session(l.Ctx, id)).Seq
	}
	l.OK(os.WriteFile(filepath.Join(dir, "a"), []byte("present\n"), 0o600))
	l.Restart()
	for want, seq := range steps {
		fork := must.Get(l.Fork(l.Ctx, id, client.Fork{Seq: seq})).ID
		l.Turn(fork, bashCall("cp a seen"))
		if patch := must.Get(io.ReadAll(must.Get(l.Diff(l.Ctx, fork)))); !strings.HasSuffix(string(patch), "+"+want+"\n") {
			t.Errorf("the fork at %d should have %q:\n%s", seq, want, patch)
		}
	}

	// So it is for a session that was imported.
	l.OK(l.Node.Sessions.Workspaces.Remove(id))
	for _, seq := range []uint64{1, steps["one"]} {
		l.Refused(nodetest.ErrOf(l.Fork(l.Ctx, id, client.Fork{Seq: seq})), http.StatusConflict, "no record")
	}
	l.Refused(nodetest.ErrOf(l.Diff(l.Ctx, id)), http.StatusConflict, "no record")
	l.Refused(nodetest.ErrOf(l.Revert(l.Ctx, id)), http.StatusConflict, "no record")
}

func TestRevertEndsBeingChecked(t *testing.T) {
	l, id, dir := inWorkdir(t, "a", "mine\n")
	must.Get(l.SetGoal(l.Ctx, id, events.Goal{Condition: "Do this:\n" + bashCall("rm a; echo x >b") + "\n", Check: "test -e b"}))
	if !l.AwaitStatus(id, events.StatusAchieved, events.StatusPaused).Goal.Checked {
		t.Fatal("the goal was not checked")
	}
	l.Restart()
	for range 2 { // the same key gives the same answer
		status, reply := l.Raw("POST", "/session/"+id+"/revert", "", "Idempotency-Key", "once")
		if status != http.StatusOK || !strings.Contains(reply, `"restored":1,"removed":1,"kept":[]`) {
			t.Errorf("%d %s", status, reply)
		}
	}
	if s := must.Get(l.Session(l.Ctx, id)); s.Goal.Checked || s.Changes != nil && s.Changes.Files > 0 {
		t.Errorf("goal %+v, changes %+v", s.Goal, s.Changes)
	}
	if text := must.Get(os.ReadFile(filepath.Join(dir, "a"))); string(text) != "mine\n" {
		t.Errorf("a holds %q", text)
	}
	must.Get(l.Prompt(l.Ctx, id, client.Text("HANG")))
	l.Refused(nodetest.ErrOf(l.Revert(l.Ctx, id)), http.StatusConflict, "busy")
	l.OK(l.Abort(l.Ctx, id))
	l.Refused(nodetest.ErrOf(l.Revert(l.Ctx, l.NewSession())), http.StatusConflict, "managed workspace")
}

func TestAForkOfAWorkdirKeepsItsGoalsBaseline(t *testing.T) {
	l, id, _ := inWorkdir(t, "test.sh", "exit 1\n")
	goal := events.Goal{Condition: "Do this:\n" + bashCall("echo exit 0 >test.sh") + "\n", Check: "sh test.sh", Evaluator: "none"}
	must.Get(l.SetGoal(l.Ctx, id, goal))
	l.AwaitStatus(id, events.StatusPaused, events.StatusAchieved)
	fork := must.Get(l.Fork(l.Ctx, id, client.Fork{})).ID
	l.OK(l.Delete(l.Ctx, id))
	second := must.Get(l.Fork(l.Ctx, fork, client.Fork{})).ID
	for _, id := range []string{fork, second} {
		s := l.AwaitStatus(id, events.StatusPaused, events.StatusAchieved)
		if s.Goal.PauseReason != events.PauseTestsChanged || s.Changes == nil || s.Changes.Files != 1 {
			t.Errorf("goal %+v, changes %+v", s.Goal, s.Changes)
		}
	}
}
