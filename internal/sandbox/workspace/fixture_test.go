//go:build unix

package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/events/journal/journaltest"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/util/must"
)

// meter counts the traffic to a real store.
type meter struct {
	*journal.Journal
	puts, gets, bytes atomic.Int64
}

func (m *meter) PutObject(ctx context.Context, sessionID, name string, data []byte) error {
	m.puts.Add(1)
	m.bytes.Add(int64(len(data)))
	return m.Journal.PutObject(ctx, sessionID, name, data)
}

func (m *meter) GetObject(ctx context.Context, sessionID, name string) ([]byte, error) {
	m.gets.Add(1)
	return m.Journal.GetObject(ctx, sessionID, name)
}

func (m *meter) reset() {
	m.puts.Store(0)
	m.gets.Store(0)
	m.bytes.Store(0)
}

// cluster is a store and a folder of projects, which its nodes share.
type cluster struct {
	t        testing.TB
	store    *meter
	projects string
	limits   Limits
}

func newCluster(t testing.TB) *cluster {
	return &cluster{t: t, store: &meter{Journal: journaltest.Open(t)}, projects: resolve(t.TempDir())}
}

func (c *cluster) node() *Manager { return c.nodeIn(c.t.TempDir()) }

func (c *cluster) nodeIn(dir string) *Manager {
	c.t.Cleanup(func() { _ = removeAll(dir) })
	box := must.Get(sandbox.New(sandbox.Config{}))
	if box.Status().Refusal != "" {
		box = must.Get(sandbox.New(sandbox.Config{Mode: sandbox.ModeOff}))
	}
	c.t.Cleanup(box.Close)
	toolbox := must.Get(tools.New(tools.Options{Sandbox: box}))
	c.t.Cleanup(toolbox.Close)
	rules := Rules{Roots: []string{c.projects}, SessionDir: dir}
	return must.Get(New(Config{Dir: filepath.Join(dir, "workspaces"), Rules: rules, Limits: c.limits, Objects: c.store, Sandbox: box, Tools: toolbox}))
}

// project makes a folder under the roots with a shell script.
func (c *cluster) project(script string) string {
	dir := must.Get(os.MkdirTemp(c.projects, ""))
	shell(c.t, dir, script)
	return dir
}

// session stands in for an actor and its journal.
type session struct {
	actors.Workspace
	t          testing.TB
	id         string
	place      events.Place
	checkpoint string
	dir        string
}

func start(t testing.TB, m *Manager, repo string) *session {
	t.Helper()
	s := &session{t: t, id: events.NewSessionID()}
	s.place = must.Get(m.Create(t.Context(), s.id, "", repo))
	s.checkpoint = s.place.Base
	s.moveTo(m)
	return s
}

func (s *session) moveTo(m *Manager) {
	s.t.Helper()
	if s.Workspace != nil {
		s.Close()
	}
	w := must.Get(m.open(s.t.Context(), s.id, s.place, s.checkpoint))
	s.Workspace, s.dir = w, must.Get(w.Root()).Name()
	s.t.Cleanup(s.Close)
}

func (s *session) save() (note string) {
	s.t.Helper()
	id, note, err := s.Checkpoint(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	if id != "" {
		s.checkpoint = id
	}
	return note
}

func (s *session) step(script string) (note string) {
	s.t.Helper()
	if s.opened().local.layered { // git cannot work at the path by which the node reaches an overlay
		s.passing("set -eu; umask 022; export " + strings.Join(gitEnv, " ") + "\n" + script)
	} else {
		shell(s.t, s.dir, script)
	}
	return s.save()
}

func (s *session) write(name string, data []byte) {
	path := filepath.Join(s.dir, name)
	must.Do(os.MkdirAll(filepath.Dir(path), 0o755))
	must.Do(os.WriteFile(path, data, 0o644))
}

var gitEnv = []string{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.com"}

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-euc", "umask 022\n"+script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), gitEnv...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// listing describes everything under dir but the paths to skip.
func listing(dir string, skip ...string) map[string]string {
	found := map[string]string{}
	must.Do(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		name := must.Get(filepath.Rel(dir, path))
		for _, skipped := range skip {
			if realpath.Within(name, skipped) {
				return nil
			}
		}
		switch {
		case err != nil || name == ".":
		case info.Mode().IsRegular():
			found[name] = fmt.Sprintf("%v %s", info.Mode(), must.Get(os.ReadFile(path)))
		case info.Mode()&fs.ModeSymlink != 0:
			found[name] = "-> " + must.Get(os.Readlink(path))
		default:
			found[name] = info.Mode().String()
		}
		return err
	}))
	return found
}

func sameFiles(t testing.TB, want, got map[string]string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("files differ (-want +got):\n%.3000s", diff)
	}
}
