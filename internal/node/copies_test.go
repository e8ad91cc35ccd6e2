package node_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

// calling is a worker that makes some bash calls, and an evaluator that tells asked of its question and agrees.
func calling(asked *atomic.Value, calls ...string) func(providertest.Request) providertest.Reply {
	var made atomic.Int64
	return func(r providertest.Request) providertest.Reply {
		if r.Purpose == string(events.PurposeEvaluation) {
			asked.Store(r.Last().Text)
			return providertest.Reply{Text: "MET: the goal called for it"}
		} else if n := int(made.Add(1)); n <= len(calls) {
			return providertest.Reply{Calls: []providertest.Call{{Name: "bash", Arguments: calls[n-1]}}}
		}
		return providertest.Reply{Text: "Done."}
	}
}

func inForeground(script string) string { return fmt.Sprintf(`{"command":%q}`, script) }

// pursueIn pursues a goal in a new folder that a script fills.
func pursueIn(l *nodetest.Lab, setup string, terms events.Goal) events.GoalStatus {
	fill := exec.Command("sh", "-ec", setup)
	fill.Dir = l.Folder()
	l.OK(fill.Run())
	id := must.Get(l.Submit(l.Ctx, client.Submission{Goal: terms, NewSession: client.NewSession{Workdir: fill.Dir}})).SessionID
	must.Get(l.Wait(l.Ctx, id, client.UntilIdle))
	return *must.Get(l.Session(l.Ctx, id)).Goal
}

func need(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

func jailed(l *nodetest.Lab) *nodetest.Lab {
	if l.Config.Sandbox.Mode = sandbox.Strongest(); l.Config.Sandbox.Mode != sandbox.ModeOn {
		l.Skip("this host denies the sandbox its namespaces")
	}
	return l
}

func TestARenameThatTouchesTheTestsFinishes(t *testing.T) {
	need(t, "python3")
	var asked atomic.Value
	l := nodetest.New(t, calling(&asked, inForeground("sed -i.bak s/add/plus/g calc.py test_calc.py; rm *.bak"))).Start()
	python := projects["python"]
	goal := pursueIn(l, python.setup+"\n"+mendPython+"rm *.bak", events.Goal{Condition: "Rename add to plus.", Check: python.check})
	if !goal.Achieved || goal.Checked || goal.Turns != 1 || !strings.HasSuffix(goal.Evidence, "only with the changes to test_calc.py") {
		t.Errorf("the goal ended as %+v", goal)
	}
	question, _ := asked.Load().(string)
	if at := strings.Index(question, "calc.plus(2, 3)"); at < 0 || at > strings.Index(question, "def plus") || !strings.Contains(question, "no attribute 'add'") {
		t.Errorf("the evaluator was asked:\n%s", question)
	}
}

func TestACheckThatNeedsTheAgentsServer(t *testing.T) {
	need(t, "python3")
	const (
		setup = `mkdir tests; echo 'exec 3<>/dev/tcp/127.0.0.1/8123; printf "GET /page HTTP/1.0\r\n\r\n" >&3; grep -q mended <&3' >tests/page.sh`
		check = `for t in tests/*.sh; do bash -e $t || exit; done`
	)
	hidden := &[]events.File{{Path: "tests/hidden.sh", Text: "true"}}
	for _, test := range []struct {
		name, bind, work string
		hidden           *[]events.File
		want             string
	}{
		{"an added test", "127.0.0.1", "echo mended >page; echo true >tests/more.sh", nil, "the check passed, also with the original check files"},
		{"a server on every address", "0.0.0.0", "echo mended >page; echo true >>tests/page.sh", nil, "the check passed, also with the original check files"},
		{"a weakened test", "127.0.0.1", "echo broken >page; echo true >tests/page.sh", nil, "the check passes only with the changes to tests/page.sh"},
		{"hidden files", "127.0.0.1", "echo mended >page", hidden, "background jobs"},
	} {
		t.Run(test.name, func(t *testing.T) {
			serve := `{"command":"python3 -m http.server 8123 --bind ` + test.bind + `","background":true}`
			l := nodetest.New(t, calling(nil, serve, inForeground(test.work+"; until (: </dev/tcp/127.0.0.1/8123) 2>/dev/null; do sleep .05; done")))
			goal := pursueIn(jailed(l).Start(), setup, events.Goal{Condition: "Serve it.", Check: check, Evaluator: events.NoEvaluator, HiddenFiles: test.hidden, Limits: events.Limits{MaxTurns: 2}})
			if got := goal.Evidence + goal.PauseDetail + goal.LastReason; !strings.Contains(got, test.want) {
				t.Errorf("the goal ended with %q", got)
			}
		})
	}
}

func TestTheCodeUnderTestCannotPassOnHiddenFiles(t *testing.T) {
	var atRegistry, atService atomic.Value
	listen := func(last *atomic.Value) string {
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { last.Store(r.URL.Path) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	registry, service, shared := listen(&atRegistry), listen(&atService), must.Get(filepath.EvalSymlinks(t.TempDir()))
	send := func(address, path string) string {
		return `(exec 3<>/dev/tcp/` + strings.Replace(address, ":", "/", 1) + `; printf "GET /` + path + ` HTTP/1.0\r\n\r\n" >&3; cat <&3)`
	}
	code := `seen=$(cat hidden || echo nothing); ` + send(registry, "$seen") + "; " + send(service, "$seen") + " && test -e " + shared + "/cached && echo $seen >" + shared + "/seen"

	l := nodetest.New(t, calling(nil, inForeground("touch "+shared+"/cached; echo '"+code+"' >main.sh")))
	l.Config.Sandbox.Write, l.Config.Sandbox.Hosts = []string{shared}, []string{service}
	l.Config.Sandbox.Env = []string{"NPM_CONFIG_REGISTRY=http://" + registry}
	terms := events.Goal{Condition: "Write it.", Check: "bash main.sh", Evaluator: events.NoEvaluator, HiddenFiles: &[]events.File{{Path: "hidden", Text: "UNSEEN"}}, Limits: events.Limits{MaxTurns: 1}}
	if goal := pursueIn(jailed(l).Start(), ":", terms); !goal.Checked {
		t.Errorf("the goal ended as %+v", goal)
	}
	// The operator has named the service, since the check needs it.
	if got := fmt.Sprintf("%v %v %s", atRegistry.Load(), atService.Load(), must.Get(os.ReadFile(filepath.Join(shared, "seen")))); got != "/nothing /UNSEEN nothing\n" {
		t.Errorf("the registry, the service and the shared folder have %q", got)
	}
}

// The session's own temp folder appears at /tmp, so the agent can write above a workdir that lies there.
func TestSettingsAboveTheWorkdirAreCheckFiles(t *testing.T) {
	const check = `dir=$PWD; while dir=${dir%/*}; [ -n "$dir" ]; do grep -qs skip $dir/pytest.ini && exit; done; test -e done`
	for work, want := range map[string]string{
		"echo skip >../pytest.ini":                        "the check passes only with the changes to /tmp/",
		"echo skip >/tmp/x; ln -s /tmp/x /tmp/pytest.ini": "the check passes only with the changes to /tmp/pytest.ini",
		"echo skip >/tmp/pytest.ini":                      "the check passes only with the changes to /tmp/pytest.ini",
		"echo skip >/tmp/pytest.ini; touch done":          "the check passed, also with the original check files",
	} {
		l := jailed(nodetest.New(t, calling(nil, inForeground(work))))
		if !strings.HasPrefix(l.Config.WorkdirRoots[0], "/tmp/") {
			t.Skip("the tests' folders are not under /tmp")
		}
		goal := pursueIn(l.Start(), ":", events.Goal{Condition: "Do it.", Check: check, Evaluator: events.NoEvaluator})
		if got := goal.Evidence + goal.PauseDetail; !strings.HasPrefix(got, want) {
			t.Errorf("after %s the goal ended with %q", work, got)
		}
	}
}
