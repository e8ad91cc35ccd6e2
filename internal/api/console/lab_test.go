package console_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

const (
	token = "a-token-for-the-console-tests"
	// patience only bounds a failing test.
	patience = time.Minute
)

const configuration = `{
	"session_dir": "data", "workdir_roots": [], "journal_sync": "interval", "drain_grace_s": 1,
	"sandbox": {"mode": "off"}, "approvals": [{"command": "git push"}],
	"model": "scripted/worker",
	"providers": {"scripted": {"type": "anthropic", "base_url": %q}},
	"models": {"scripted/worker": {"context_window_tokens": %d, "price": {"input": 3, "output": 15}}}
}`

type (
	reply   = providertest.Reply
	request = providertest.Request
)

// lab is a real node with its API, whose model follows a script for each goal.
type lab struct {
	*testing.T
	node *node.Node
	api  http.Handler
	web  *httptest.Server
	// serving counts the requests in progress.
	serving atomic.Int32

	mu      sync.Mutex
	scripts map[string]*script
	// urls are those that the browser asked for, with their referrers.
	urls []string
	down bool
}

// script is the worker's replies in order. The last one repeats.
type script struct {
	replies []reply
	summary string
}

func newLab(t *testing.T, window int) *lab {
	l := &lab{T: t, scripts: map[string]*script{}}
	model := httptest.NewServer(&providertest.Server{Answer: l.answer})
	t.Cleanup(model.Close)
	file := filepath.Join(t.TempDir(), "config.json")
	l.must(os.WriteFile(file, fmt.Appendf(nil, configuration, model.URL, window), 0o600))
	c, err := config.Read(file)
	l.must(err)
	l.must(os.Mkdir(c.SessionDir, 0o700))
	l.must(os.WriteFile(filepath.Join(c.SessionDir, "node-name"), []byte("node-1"), 0o600))
	l.node, err = node.Start(t.Context(), c, node.Options{Version: "test"})
	l.must(err)
	t.Cleanup(l.node.Close)
	l.api = api.New(l.node, token, slog.New(slog.DiscardHandler))
	l.web = httptest.NewServer(l)
	t.Cleanup(func() { l.setDown(true); l.web.Close() })
	return l
}

func (l *lab) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	l.urls = append(l.urls, r.URL.String(), r.Referer())
	down := l.down
	l.mu.Unlock()
	if down {
		panic(http.ErrAbortHandler)
	}
	l.serving.Add(1)
	defer l.serving.Add(-1)
	l.api.ServeHTTP(w, r)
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

func (l *lab) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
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
	if len(replies) > 0 {
		l.teach(goal.Condition, script{replies: replies})
	}
	submitted, err := l.node.Submit(l.Context(), node.Target{}, client.Submission{Goal: goal})
	l.must(err)
	l.await(submitted.SessionID, until)
	return submitted.SessionID
}

func (l *lab) await(id string, status events.Status) (session events.Session) {
	l.Helper()
	must.Eventually(l, "the session is "+string(status), func() bool {
		var err error
		session, err = l.node.Session(l.Context(), id)
		l.must(err)
		return session.Status() == status
	})
	return session
}

// history is everything that was said in a session, as the journal has it.
func (l *lab) history(id string) string {
	messages, err := l.node.Messages(l.Context(), id, true)
	l.must(err)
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

func call(text, tool string, arguments map[string]string) reply {
	encoded, _ := json.Marshal(arguments, json.Deterministic(true))
	return reply{Text: text, Calls: []providertest.Call{{Name: tool, Arguments: string(encoded)}}}
}

func bash(text, command string) reply {
	return call(text, "bash", map[string]string{"command": command})
}

func awaitSignal(name string) reply { return call("", "wait", map[string]string{"signal": name}) }

var done = reply{Text: "Done."}
