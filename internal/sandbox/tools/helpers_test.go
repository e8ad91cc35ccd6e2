//go:build unix

package tools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/tool"
)

type args = map[string]any

// lab is one session of a toolbox, sandboxed where the machine allows.
type lab struct {
	testing.TB
	*Runner
}

func newLab(t testing.TB, config Config) lab {
	t.Helper()
	box, _ := sandbox.New(sandbox.Config{Mode: sandbox.Strongest()})
	toolbox, err := New(Options{Config: config, Sandbox: box, CacheDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	l := open(t, toolbox, Session{ID: "first", Dir: t.TempDir(), Private: filepath.Join(t.TempDir(), "private")})
	t.Cleanup(box.Close)
	t.Cleanup(toolbox.Close)
	return l
}

func open(t testing.TB, toolbox *Toolbox, s Session) lab {
	t.Helper()
	runner, err := toolbox.Open(s)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runner.Close)
	return lab{t, runner}
}

func (l lab) call(name string, a args) tool.Result {
	arguments, _ := json.Marshal(a)
	return l.Run(l.Context(), tool.Call{ToolCall: events.ToolCall{Name: name, Arguments: arguments}})
}

func (l lab) ok(tool string, a args) string {
	l.Helper()
	output := l.call(tool, a)
	if output.IsError {
		l.Errorf("%s %.200v: %s", tool, a, output.Text)
	}
	return output.Whole()
}

func (l lab) gives(tool string, a args, want string) {
	l.Helper()
	if got := l.ok(tool, a); got != want {
		l.Errorf("%s %v: got %.200q, want %.200q", tool, a, got, want)
	}
}

func (l lab) fails(tool string, a args, cause string) {
	l.Helper()
	if output := l.call(tool, a); !output.IsError || !strings.Contains(output.Text, cause) {
		l.Errorf("%s %.200v: got %.200q, want an error with %q", tool, a, output.Text, cause)
	}
}

func (l lab) path(name string) string { return filepath.Join(l.session.Dir, name) }

func (l lab) holds(name, want string) {
	l.Helper()
	if got, err := os.ReadFile(l.path(name)); err != nil || string(got) != want {
		l.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t testing.TB, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}
