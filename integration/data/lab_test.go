//go:build unix

// Package data tests forks, sub-goals, exports and backups through the client, against whole nodes in this process.
package data

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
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

// lab speaks the Chat Completions format to its model, and has a sandbox where the machine allows one.
type lab struct{ *nodetest.Lab }

func newLab(t *testing.T, answer func(request) reply) *lab {
	l, defaults := nodetest.New(t, answer), config.Default()
	l.Config.Model, l.Config.ContextWindowTokens = "test/first", defaults.ContextWindowTokens
	l.Config.Providers["test"] = registry.ProviderConfig{Type: registry.TypeCompat, BaseURL: l.Config.Providers["test"].BaseURL + "/v1"}
	box := must.Get(sandbox.New(sandbox.Config{}))
	defer box.Close()
	if box.Status().Refusal == "" {
		l.Config.Sandbox = defaults.Sandbox
	}
	return &lab{l.Start()}
}

func checked(condition, command string) events.Goal {
	return events.Goal{Condition: condition, Check: command, Evaluator: events.NoEvaluator}
}

func (l *lab) submit(goal events.Goal, workdir string) string {
	return must.Get(l.Submit(l.Context(), client.Submission{Goal: goal, NewSession: client.NewSession{Workdir: workdir}})).SessionID
}

func (l *lab) session(id string) events.Session { return must.Get(l.Session(l.Context(), id)) }

func (l *lab) sessions(parent string) []events.Session {
	return nodetest.All(l.Sessions(l.Context(), client.Filter{Parent: parent}))
}

// reaches waits for a session to have a status, and fails if its goal ends in another.
func (l *lab) reaches(id string, status events.Status) events.Session {
	l.Helper()
	return l.AwaitStatus(id, status, events.StatusPaused, events.StatusAchieved)
}

func (l *lab) journal(id string) (all []events.Event) {
	for update, err := range l.Follow(l.Context(), client.Stream{Session: id, StoredOnly: true}) {
		all = append(all, must.Get(update, err).Event)
	}
	return all
}

// files returns the regular files of a managed workspace.
func (l *lab) files(id string) map[string]string {
	files := map[string]string{}
	eachEntry(download(l.Archive(l.Context(), id)), func(header *tar.Header, content []byte) {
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

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}
