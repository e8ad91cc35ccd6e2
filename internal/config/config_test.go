package config_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/util/must"
)

func home(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("USERPROFILE", dir)
	t.Setenv(config.FileVariable, "")
	t.Setenv(config.TokenVariable, "")
	return dir
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestNoFileGivesTheDefaults(t *testing.T) {
	dir := home(t)
	want := config.Default()
	want.File = filepath.Join(dir, ".harness", "config.json")
	want.SessionDir = filepath.Join(dir, ".harness", "data")
	want.WorkdirRoots = []string{must.Get(os.Getwd())}
	if diff := cmp.Diff(want, must.Get(config.Load())); diff != "" {
		t.Error(diff)
	}
}

func TestANamedFileHasToExist(t *testing.T) {
	path := filepath.Join(home(t), "typo.json")
	t.Setenv(config.FileVariable, path)
	if _, err := config.Load(); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v, want an error that names the file", err)
	}
}

func TestAFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	dir := home(t)
	const clean = "{\n\"model\": \"ollama/é\",\n\"max_subgoals\": 0\n}"
	want := must.Get(config.Read(write(t, dir, "c.json", clean)))
	if want.Model != "ollama/é" || want.MaxSubgoals != 0 || want.JournalSync != config.SyncAlways {
		t.Fatalf("got %+v", want)
	}
	for _, saved := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n") + "\r\n\r\n",
		must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
	} {
		if diff := cmp.Diff(want, must.Get(config.Read(write(t, dir, "c.json", saved)))); diff != "" {
			t.Error(diff)
		}
	}
	for _, empty := range []string{"", "\ufeff\r\n"} {
		if got := must.Get(config.Read(write(t, dir, "c.json", empty))); got.MaxSubgoals != 16 || got.CompactionThreshold != 0 {
			t.Errorf("%q: got %+v", empty, got)
		}
	}
}

func TestPathsStartFromTheFileOrTheHome(t *testing.T) {
	home, dir := home(t), t.TempDir()
	c := must.Get(config.Read(write(t, dir, "c.json", `{"session_dir": "data", "workdir_roots": ["~/src", "a/../b"]}`)))
	want := []string{filepath.Join(dir, "data"), filepath.Join(home, "src"), filepath.Join(dir, "b")}
	if diff := cmp.Diff(want, append([]string{c.SessionDir}, c.WorkdirRoots...)); diff != "" {
		t.Error(diff)
	}
	if c := must.Get(config.Read(write(t, dir, "c.json", `{"workdir_roots": []}`))); len(c.WorkdirRoots) != 0 {
		t.Errorf("no roots became %v", c.WorkdirRoots)
	}
}

func TestABadKeyIsNamed(t *testing.T) {
	dir := home(t)
	for text, want := range map[string]string{
		`{"compaction_threshold": 80}`:                       "compaction_threshold: must be above 0",
		`{"compaction_threshold": 0}`:                        "compaction_threshold: must be above 0",
		`{"compaction_threshold": -0.5}`:                     "compaction_threshold: must be above 0",
		`{"compaction_threshold": "0.8"}`:                    "compaction_threshold: must be a number",
		`{"compaction_treshold": 0.8}`:                       "compaction_treshold: unknown field",
		`{"compaction_keep_turns": -1}`:                      "compaction_keep_turns: must be at least 0",
		`{"context_window_tokens": 200}`:                     "context_window_tokens: must be at least",
		`{"providers": {"x": {"base_uri": ""}}}`:             "providers.x.base_uri: unknown field",
		`{"models": {"a/b": {"max_output_tokens": "many"}}}`: "models.a/b.max_output_tokens: must be a whole number",
		`{"sandbox": {"mode": "no"}}`:                        "sandbox.mode",
		`{"approvals": [{}]}`:                                "approvals[0]",
		`{"mcp_servers": {"a": {}}}`:                         "mcp_servers.a",
		`{"nats": {"prefix": "a.b"}}`:                        "nats.prefix",
		`{"journal_sync": "never"}`:                          "journal_sync",
		`{"reasoning_effort": "hard"}`:                       "reasoning_effort",
		`{"max_active_sessions": 0}`:                         "max_active_sessions: must be at least 1",
		`{"retention_days": -1}`:                             "retention_days",
		`{"session_dir": ""}`:                                "session_dir: must not be empty",
		`{"workdir_roots": ["/a", ""]}`:                      "workdir_roots[1]: must not be empty",
		"{\r\n\"model\": \"a/b\",\r\n}":                      "line 2: invalid JSON",
		strings.Repeat(" ", 2<<20):                           "larger than 1 MiB",
	} {
		path := write(t, dir, "c.json", text)
		if _, err := config.Read(path); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), path) {
			t.Errorf("%.60s: got %v, want the file and %q", text, err, want)
		}
	}
}

func TestAProjectSetsOnlyItsOwnKeys(t *testing.T) {
	dir := t.TempDir()
	if diff := cmp.Diff(events.Settings{}, must.Get(config.Project(dir))); diff != "" {
		t.Errorf("without a file: %s", diff)
	}
	write(t, dir, config.ProjectFile, "\ufeff{\"model\": \"a/b\", \"compaction_threshold\": 0.5}\r\n")
	if diff := cmp.Diff(events.Settings{Model: "a/b", CompactionThreshold: 0.5}, must.Get(config.Project(dir))); diff != "" {
		t.Error(diff)
	}
	for key, value := range map[string]string{
		"providers": "{}", "sandbox": "{}", "mcp_servers": "{}", "approvals": "[]", "max_subgoals": "99", "compaction_threshold": "2",
	} {
		write(t, dir, config.ProjectFile, `{"`+key+`": `+value+`}`)
		if _, err := config.Project(dir); err == nil || !strings.HasPrefix(err.Error(), config.ProjectFile+": "+key) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestAProjectFileCannotLeadOutside(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink(write(t, t.TempDir(), "other.json", `{"model": "a/b"}`), filepath.Join(dir, config.ProjectFile)); err != nil {
		t.Skip(err)
	}
	if settings, err := config.Project(dir); err == nil {
		t.Errorf("read %+v through a link", settings)
	}
}

func TestTheCLIFindsTheLocalServe(t *testing.T) {
	home(t)
	c := must.Get(config.Load())
	if url, token := c.Local(); url != "" || token != "" {
		t.Errorf("before any serve: %q, %q", url, token)
	}
	made := must.Get(c.Token())
	if err := c.Announce("http://127.0.0.1:7777"); err != nil {
		t.Fatal(err)
	}
	if url, token := c.Local(); url != "http://127.0.0.1:7777" || token != made || len(made) < 26 || must.Get(c.Token()) != made {
		t.Errorf("got %q and %q, after making %q", url, token, made)
	}
	if mode := must.Get(os.Stat(filepath.Join(c.SessionDir, "token"))).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the token's mode is %v", mode)
	}
	t.Setenv(config.TokenVariable, "chosen\r\n")
	if _, token := c.Local(); token != "chosen" || must.Get(c.Token()) != "chosen" {
		t.Errorf("the environment's token lost to %q", token)
	}
}

func TestANodeKeepsItsName(t *testing.T) {
	dir := t.TempDir()
	if name := must.Get(config.NodeName(dir)); name != must.Get(config.NodeName(dir)) || name == must.Get(config.NodeName(t.TempDir())) {
		t.Errorf("%q is not lasting, or not unique", name)
	}
	write(t, dir, "node-name", "a.>")
	if name, err := config.NodeName(dir); err == nil {
		t.Errorf("accepted %q", name)
	}
}
