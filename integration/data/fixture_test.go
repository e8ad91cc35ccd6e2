//go:build unix

// Package data tests forks, sub-goals, exports and backups through the client, against whole nodes in this process.
package data

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/sandbox"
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
	url    string
	config config.Config
	model  *providertest.Server
	stop   func()
}

const token = "test-token"

func newSite(t *testing.T, answer func(request) reply) *site {
	s := &site{t: t, config: config.Default(), model: &providertest.Server{Answer: answer}}
	models := httptest.NewServer(s.model)
	t.Cleanup(models.Close)
	s.config.Model, s.config.SessionDir, s.config.WorkdirRoots = "test/first", t.TempDir(), []string{t.TempDir()}
	s.config.JournalSync, s.config.DrainGraceS = config.SyncInterval, 1
	s.config.Providers = map[string]registry.ProviderConfig{"test": {Type: registry.TypeCompat, BaseURL: models.URL + "/v1"}}
	box := must(sandbox.New(sandbox.Config{}))
	defer box.Close()
	if box.Status().Refusal != "" {
		s.config.Sandbox.Mode = sandbox.ModeOff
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
	log := slog.New(slog.NewTextHandler(s.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	n := must(node.Start(s.t.Context(), s.config, node.Options{Logger: log}))
	server := httptest.NewServer(api.New(n, token, log))
	s.Client, s.url = client.New(server.URL, token), server.URL
	s.stop = func() { server.Close(); n.Close() }
}

func (s *site) restart() {
	s.stop()
	s.start()
}

// workdir makes a folder that holds one file.
func (s *site) workdir(name, content string) string {
	dir := must(os.MkdirTemp(s.config.WorkdirRoots[0], ""))
	check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	return dir
}

func checked(condition, command string) events.Goal {
	return events.Goal{Condition: condition, Check: command, Evaluator: events.NoEvaluator}
}

func (s *site) submit(goal events.Goal, workdir string) string {
	return must(s.Submit(s.t.Context(), client.Submission{Goal: goal, NewSession: client.NewSession{Workdir: workdir}})).SessionID
}

func (s *site) session(id string) events.Session { return must(s.Session(s.t.Context(), id)) }

func (s *site) sessions(parent string) (all []events.Session) {
	for session, err := range s.Sessions(s.t.Context(), client.Filter{Parent: parent}) {
		all = append(all, must(session, err))
	}
	return all
}

func (s *site) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// reaches waits for a session to have a status.
func (s *site) reaches(id string, status events.Status) (session events.Session) {
	s.t.Helper()
	s.eventually(id+" is "+string(status), func() bool {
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
		all = append(all, must(update, err).Event)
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
	entries := tar.NewReader(must(gzip.NewReader(bytes.NewReader(archive))))
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		visit(must(header, err), must(io.ReadAll(entries)))
	}
}

func download(body io.ReadCloser, err error) []byte {
	defer must(body, err).Close()
	return must(io.ReadAll(body))
}

// step counts the replies so far.
func step(r request) int { return len(r.Messages) / 2 }

func call(tool string, arguments any) reply {
	return reply{Calls: []providertest.Call{{Name: tool, Arguments: string(must(json.Marshal(arguments)))}}}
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

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
