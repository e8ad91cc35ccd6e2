package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/approval"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/sandbox/workspace"
	"harness-node/internal/util/gittest"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

const token = nodetest.Token

type (
	reply   = providertest.Reply
	request = providertest.Request
)

// lab gives a node a model that follows a script for each goal. The browser reaches
// the API through web, which records its requests and can cut it off.
type lab struct {
	*nodetest.Lab
	web *httptest.Server
	// serving counts the requests in progress.
	serving atomic.Int32

	mu      sync.Mutex
	scripts map[string]*script
	// urls are those that the browser asked for, with their referrers.
	urls []string
	down bool
	// intercepted has handlers that stand in for the node, by path. The one for "" takes every path.
	intercepted map[string]http.HandlerFunc
}

// script is the worker's replies in order. The last one repeats.
type script struct {
	replies []reply
	summary string
}

func newLab(t *testing.T, window int) *lab {
	l := &lab{scripts: map[string]*script{}, intercepted: map[string]http.HandlerFunc{}}
	l.Lab = nodetest.New(t, l.answer)
	l.Config.Approvals = []approval.Rule{{Command: "git push"}}
	l.Config.ContextWindowTokens = window
	l.Config.Models = map[string]registry.ModelConfig{l.Config.Model: {Price: &registry.PriceConfig{Input: new(3.0), Output: new(15.0)}}}
	l.OK(os.WriteFile(filepath.Join(l.Config.SessionDir, "node-name"), []byte("node-1"), 0o600))
	l.Start()
	l.web = httptest.NewServer(l)
	t.Cleanup(func() { l.setDown(true); l.web.Close() })
	return l
}

// serveGit starts a git server, and gives the node its login.
func (l *lab) serveGit() *gittest.Server {
	git, tokenFile := gittest.New(l), filepath.Join(l.TempDir(), "token")
	l.OK(os.WriteFile(tokenFile, []byte(gittest.Password), 0o600))
	l.Config.Git.Credentials = []workspace.Credential{{URL: git.URL, Username: gittest.User, TokenFile: tokenFile}}
	l.Restart()
	return git
}

func (l *lab) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	l.urls = append(l.urls, r.URL.String(), r.Referer())
	down, serve := l.down, l.API.ServeHTTP
	for _, path := range []string{"", r.URL.Path} {
		if handler := l.intercepted[path]; handler != nil {
			serve = handler
		}
	}
	l.mu.Unlock()
	if down {
		panic(http.ErrAbortHandler)
	}
	l.serving.Add(1)
	defer l.serving.Add(-1)
	serve(w, r)
}

func (l *lab) intercept(path string, handler http.HandlerFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.intercepted[path] = handler
}

// freeze holds the requests for a path until thaw is called.
func (l *lab) freeze(path string) (thaw func()) {
	thawed := make(chan struct{})
	l.intercept(path, func(w http.ResponseWriter, r *http.Request) {
		<-thawed
		l.API.ServeHTTP(w, r)
	})
	thaw = sync.OnceFunc(func() { close(thawed) })
	l.Cleanup(thaw)
	return thaw
}

// setDown cuts the browser off from the node, or lets it back.
func (l *lab) setDown(down bool) {
	l.mu.Lock()
	l.down = down
	l.mu.Unlock()
	if down {
		l.web.CloseClientConnections()
	}
}

func (l *lab) answer(r request) reply {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Purpose == string(events.PurposeEvaluation) {
		return reply{Text: "MET: the check passes, and the change does what was asked."}
	}
	for condition, s := range l.scripts {
		if !r.Has("Goal: " + condition) {
			continue
		}
		if r.Purpose == string(events.PurposeSummary) {
			return reply{Text: s.summary}
		}
		next := s.replies[0]
		s.replies = s.replies[min(1, len(s.replies)-1):]
		return next
	}
	return reply{Text: "Done."}
}

func (l *lab) teach(condition string, s script) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.scripts[condition] = &s
}

// pursue submits a goal, and returns its session once that has the status.
func (l *lab) pursue(goal events.Goal, until events.Status, replies ...reply) string {
	l.Helper()
	return l.submit(client.Submission{Goal: goal}, until, replies...)
}

func (l *lab) submit(s client.Submission, until events.Status, replies ...reply) string {
	l.Helper()
	if len(replies) > 0 {
		l.teach(s.Condition, script{replies: replies})
	}
	submitted, err := l.Submit(l.Context(), s)
	l.OK(err)
	l.AwaitStatus(submitted.SessionID, until)
	return submitted.SessionID
}

// history is everything that was said in a session, as the journal has it.
func (l *lab) history(id string) string {
	messages, err := l.Messages(l.Context(), id, true)
	l.OK(err)
	var said strings.Builder
	for _, message := range messages {
		for _, part := range message.Parts {
			fmt.Fprintln(&said, part.Text, part.Content)
		}
	}
	return said.String()
}

func goalOf(condition string) events.Goal { return events.Goal{Condition: condition} }

func limited(condition string, steps int) events.Goal {
	return events.Goal{Condition: condition, Limits: events.Limits{MaxSteps: steps}}
}

func ofTeam(team string, goal events.Goal) client.Submission {
	return client.Submission{Goal: goal, NewSession: client.NewSession{Labels: map[string]string{"team": team}}}
}

func call(text, tool string, arguments map[string]string) reply {
	encoded, _ := json.Marshal(arguments, json.Deterministic(true))
	return reply{Text: text, Calls: []providertest.Call{{Name: tool, Arguments: string(encoded)}}}
}

func bash(text, command string) reply {
	return call(text, "bash", map[string]string{"command": command})
}

func awaitSignal(name string) reply { return call("", "wait", map[string]string{"signal": name}) }

var done = reply{Text: "Done."}
