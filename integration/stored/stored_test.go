//go:build unix

// Package stored holds every version to what earlier ones wrote. Each folder of
// testdata is one format's store and backup, and is never changed. A new format adds its own:
//
//	go test ./integration/stored -write
package stored

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	gocmp "github.com/google/go-cmp/cmp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api"
	"harness-node/internal/approval"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/sandbox"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// The files of a fixture.
const (
	storeFile    = "store.tar.gz"
	backupFile   = "backup.tar.gz"
	readingsFile = "readings.json"
)

var currentFixture = fmt.Sprint("testdata/format-", events.FormatVersion)

// reading is what a client sees of a session. A fixture has one for each name.
type reading struct {
	ID     string        `json:"id"`
	Status events.Status `json:"status"`
	Seq    uint64        `json:"seq"`
	Usage  events.Usage  `json:"usage"`
	// History is what the model sees, and All adds what was folded.
	History []string `json:"history"`
	All     []string `json:"all"`
	Patch   string   `json:"patch"`
}

func TestEveryFormatIsReadAndItsWorkFinished(t *testing.T) {
	if *write {
		writeFixture(t, currentFixture)
	}
	fixtures := must(filepath.Glob("testdata/format-*"))
	if !slices.Contains(fixtures, currentFixture) {
		t.Errorf("%s is missing: run this test with -write", currentFixture)
	}
	for _, fixture := range fixtures {
		var want map[string]reading
		check(json.Unmarshal(must(os.ReadFile(filepath.Join(fixture, readingsFile))), &want))
		t.Run(filepath.Base(fixture)+"/store", func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			check(exec.Command("tar", "-xzf", filepath.Join(fixture, storeFile), "-C", dir).Run())
			start(t, dir).takeUp(want)
		})
		t.Run(filepath.Base(fixture)+"/backup", func(t *testing.T) {
			t.Parallel()
			s := start(t, t.TempDir())
			must(s.Import(t.Context(), bytes.NewReader(must(os.ReadFile(filepath.Join(fixture, backupFile))))))
			s.takeUp(want)
		})
	}
}

func (s *site) takeUp(want map[string]reading) {
	ctx := s.t.Context()
	s.verify(len(want))
	for name, r := range want {
		if diff := gocmp.Diff(r, s.read(r.ID)); diff != "" {
			s.t.Errorf("%s (-then +now):\n%.2000s", name, diff)
		}
	}

	must(s.ResumeGoal(ctx, want["paused"].ID, events.Limits{MaxSteps: 10}))
	must(s.Signal(ctx, want["signal"].ID, client.Signal{Name: "go"}))
	for pending, err := range s.Approvals(ctx) {
		must(s.Decide(ctx, must(pending, err).ID, client.Decision{Decision: events.DecisionApproved}))
	}
	for _, name := range []string{"paused", "signal", "approval"} {
		s.reaches(want[name].ID, events.StatusAchieved) // its check needs files from before and after
	}

	for name, text := range map[string]string{"compacted": "remark 0, and so on", "output": hiddenLine} {
		query := text[:len(text)-3] // so that an echo of it does not pass for a find
		s.say(want[name].ID, "recall "+query)
		if history := s.read(want[name].ID).History; !strings.Contains(history[len(history)-2], text) {
			s.t.Errorf("%s: recall gave %q", name, history[len(history)-2])
		}
	}
	s.say(want["snapshotted"].ID, "one more remark")
	s.verify(len(want))
}

// site is a node with its API and its model.
type site struct {
	*client.Client
	t    *testing.T
	stop func()
}

func start(t *testing.T, dir string) *site {
	model := httptest.NewServer(&providertest.Server{Answer: answer})
	t.Cleanup(model.Close)
	c := config.Default()
	c.Model, c.SessionDir, c.JournalSync = "test/model", dir, config.SyncInterval
	c.ContextWindowTokens, c.Sandbox.Mode = 16_000, sandbox.ModeOff
	c.Providers = map[string]registry.ProviderConfig{"test": {Type: registry.TypeCompat, BaseURL: model.URL + "/v1"}}
	c.Approvals = []approval.Rule{{Command: "echo approved"}}
	check(config.NameNode(dir, "fixture"))

	log := slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	n := must(node.Start(t.Context(), c, node.Options{Logger: log}))
	server := httptest.NewServer(api.New(n, "token", log))
	s := &site{client.New(server.URL, "token"), t, func() { server.Close(); n.Close() }}
	t.Cleanup(s.stop)
	return s
}

func (s *site) read(id string) reading {
	ctx := s.t.Context()
	session := must(s.Session(ctx, id))
	return reading{
		ID: id, Status: session.Status(), Seq: session.Seq, Usage: session.Usage.Usage,
		History: lines(must(s.Messages(ctx, id, false))), All: lines(must(s.Messages(ctx, id, true))),
		Patch: string(download(s.Diff(ctx, id))),
	}
}

// lines keeps of each message what no later version may change.
func lines(messages []events.Message) (all []string) {
	for _, m := range messages {
		line := string(m.Role) + ":"
		for _, p := range m.Parts {
			line += " " + cmp.Or(p.Text.String(), p.Content.String(), p.Name+string(p.Arguments))
		}
		all = append(all, line)
	}
	return all
}

func (s *site) verify(sessions int) {
	if got := must(s.Verify(s.t.Context(), client.Verify{})); got.Sessions != sessions || len(got.Damaged) > 0 {
		s.t.Errorf("verify = %+v, want %d whole sessions", got, sessions)
	}
}

func (s *site) say(id, text string) {
	must(s.Prompt(s.t.Context(), id, client.Text(text)))
	s.reaches(id, events.StatusIdle)
}

func (s *site) reaches(id string, status events.Status) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		session := must(s.Session(s.t.Context(), id))
		if session.Status() == status {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("the session is not %s: %s", status, indented(session))
		}
	}
}

func indented(v any) []byte {
	return append(must(json.Marshal(v, json.Deterministic(true), jsontext.WithIndent(" "))), '\n')
}

func download(body io.ReadCloser, err error) []byte {
	defer must(body, err).Close()
	return must(io.ReadAll(body))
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
