package cli

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/events"
)

func TestAttentionIncludesWorkWhoseNodeIsDown(t *testing.T) {
	working := func(condition string, stranded bool) events.Session {
		goal := &events.GoalStatus{Active: true}
		goal.Condition = condition
		return events.Session{ID: events.SessionIDFor(condition), State: events.StateGoalRunning, Goal: goal, Pin: "c", Stranded: stranded}
	}
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sessions := []events.Session{}
		if asked := strings.Join(r.URL.Query()["status"], ","); slices.Contains(strings.Split(asked, ","), "running") {
			sessions = append(sessions, working("healthy", false), working("stuck", true))
		}
		_ = json.MarshalWrite(w, sessions)
	}))
	defer node.Close()
	t.Setenv("HARNESS_RUN_TOKEN", "token")
	out, err := exec.Command(program, "list", "--attention", "--json", "--server", node.URL).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "stuck") || strings.Contains(string(out), "healthy") {
		t.Errorf("%v\n%s", err, out)
	}
}
