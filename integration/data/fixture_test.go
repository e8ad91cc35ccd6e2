//go:build unix

// Package data tests forks, sub-goals, exports and backups through the client, against whole nodes in this process.
package data

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

type (
	request = providertest.Request
	reply   = providertest.Reply
)

// site is a node with its API and its model server.
type site struct {
	*client.Client
	t      *testing.T
	config config.Config
	model  *providertest.Server
	stop   func()
}

const token = "test-token"

func newSite(t *testing.T, answer func(request) reply) *site {
	s := &site{t: t, model: &providertest.Server{Answer: answer}}
	s.config = nodetest.Config(t, s.model)
	s.config.Model, s.config.DrainGraceS = "test/first", 1
	defaults := config.Default()
	s.config.ContextWindowTokens = defaults.ContextWindowTokens
	s.config.Providers["test"] = registry.ProviderConfig{Type: registry.TypeCompat, BaseURL: s.config.Providers["test"].BaseURL + "/v1"}
	box := must.Get(sandbox.New(sandbox.Config{}))
	defer box.Close()
	if box.Status().Refusal == "" {
		s.config.Sandbox = defaults.Sandbox
	}
	s.start()
	t.Cleanup(func() {
		s.stop()
		if invalid := s.model.Stats().Invalid; len(invalid) > 0 {
			t.Errorf("invalid model requests: %q", invalid)
		}
	})
	return s
}

func (s *site) start() {
	log := nodetest.Logger(s.t)
	n := must.Get(node.Start(s.t.Context(), s.config, node.Options{Logger: log}))
	server := httptest.NewServer(api.New(n, token, log))
	s.Client = client.New(server.URL, token)
	s.stop = func() { server.Close(); n.Close() }
}

func (s *site) restart() {
	s.stop()
	s.start()
}

// workdir makes a folder that holds one file.
func (s *site) workdir(name, content string) string {
	dir := must.Get(os.MkdirTemp(s.config.WorkdirRoots[0], ""))
	must.Do(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	return dir
}

func checked(condition, command string) events.Goal {
	return events.Goal{Condition: condition, Check: command, Evaluator: events.NoEvaluator}
}

func (s *site) submit(goal events.Goal, workdir string) string {
	return must.Get(s.Submit(s.t.Context(), client.Submission{Goal: goal, NewSession: client.NewSession{Workdir: workdir}})).SessionID
}

func (s *site) session(id string) events.Session { return must.Get(s.Session(s.t.Context(), id)) }

func (s *site) sessions(parent string) (all []events.Session) {
	for session, err := range s.Sessions(s.t.Context(), client.Filter{Parent: parent}) {
		all = append(all, must.Get(session, err))
	}
	return all
}

// reaches waits for a session to have a status.
func (s *site) reaches(id string, status events.Status) (session events.Session) {
	s.t.Helper()
	must.Eventually(s.t, id+" is "+string(status), func() bool {
		session = s.session(id)
		if now := session.Status(); now != status && (now == events.StatusPaused || now == events.StatusAchieved) {
			s.t.Fatalf("the goal is %s, not %s: %+v", now, status, session.Goal)
		}
		return session.Status() == status
	})
	return session
}

func (s *site) journal(id string) (all []events.Event) {
	for update, err := range s.Follow(s.t.Context(), client.Stream{Session: id, StoredOnly: true}) {
		all = append(all, must.Get(update, err).Event)
	}
	return all
}

// files returns the regular files of a managed workspace.
func (s *site) files(id string) map[string]string {
	files := map[string]string{}
	eachEntry(download(s.Archive(s.t.Context(), id)), func(header *tar.Header, content []byte) {
		if header.Typeflag == tar.TypeReg {
			files[header.Name] = string(content)
		}
	})
	return files
}

func eachEntry(archive []byte, visit func(*tar.Header, []byte)) {
	entries := tar.NewReader(must.Get(gzip.NewReader(bytes.NewReader(archive))))
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		visit(must.Get(header, err), must.Get(io.ReadAll(entries)))
	}
}

func download(body io.ReadCloser, err error) []byte {
	defer must.Get(body, err).Close()
	return must.Get(io.ReadAll(body))
}

// step counts the replies so far.
func step(r request) int { return len(r.Messages) / 2 }

func call(tool string, arguments any) reply {
	return reply{Calls: []providertest.Call{{Name: tool, Arguments: string(must.Get(json.Marshal(arguments)))}}}
}

func bash(command string) reply { return call("bash", map[string]string{"command": command}) }

var (
	done          = reply{Text: "Done."}
	waitForSignal = call("wait", map[string]string{"signal": "go"})
)

// inOrder gives the replies one after the other, and then says that it is done.
func inOrder(replies ...reply) func(request) reply {
	return func(r request) reply {
		if step(r) < len(replies) {
			return replies[step(r)]
		}
		return done
	}
}

func wantError(t *testing.T, err error, status int, text string) {
	t.Helper()
	if failure, ok := errors.AsType[*client.Error](err); !ok || failure.Status != status || !strings.Contains(failure.Message, text) {
		t.Errorf("error = %v, want %d with %q", err, status, text)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}
