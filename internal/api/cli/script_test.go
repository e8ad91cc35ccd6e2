package cli

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"harness-node/internal/config"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){program: func() { os.Exit(Main("v1.2.3")) }})
}

// TestTranscripts runs the real commands as processes. Each script starts in an
// empty project folder, with a home of its own, and the model test/NAME plays the file plays/NAME.
func TestTranscripts(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the transcripts need a POSIX shell")
	}
	status, err := sandboxStatus(config.Default())
	if err != nil {
		t.Fatal(err)
	}
	// With a build cache of its own, go test would first compile the standard library.
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	sandboxed := status.Refusal == ""
	testscript.Run(t, testscript.Params{
		Dir:   "testdata",
		Setup: func(env *testscript.Env) error { return setUp(env, sandboxed, strings.TrimSpace(string(cache))) },
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "await": await, "capture": capture, "certificate": writeCertificate},
		Condition: func(name string) (bool, error) {
			if name != "sandbox" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return sandboxed, nil
		},
	})
}

const testConfig = `{
	"model": "test/default",
	"providers": {"test": {"type": "anthropic", "base_url": %q, "api_key_env": "TEST_KEY"}},
	"context_window_tokens": 100000,
	"approvals": [{"command": "echo deploy"}],
	"sandbox": {"mode": %q, "write": [%q], "env": [%q]}
}`

func setUp(env *testscript.Env, sandboxed bool, cache string) error {
	model := httptest.NewServer(&providertest.Server{Answer: func(r providertest.Request) providertest.Reply {
		return play(filepath.Join(env.WorkDir, "plays", r.Model), r)
	}})
	env.Defer(model.Close)
	home, mode := filepath.Join(env.WorkDir, "home"), "off"
	if sandboxed {
		mode = "on"
	}
	env.Cd = filepath.Join(env.WorkDir, "project")
	env.Setenv("HOME", home)
	env.Setenv("TESTDATA", must.Get(filepath.Abs("testdata")))
	env.Setenv("TEST_KEY", "sk-test-secret")
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return errors.Join(
		os.MkdirAll(env.Cd, 0o700),
		os.MkdirAll(filepath.Join(home, ".harness"), 0o700),
		os.WriteFile(filepath.Join(home, ".harness", "config.json"), fmt.Appendf(nil, testConfig, model.URL, mode, cache, "GOCACHE="+cache), 0o600),
	)
}

// play answers with the file's next line: `say "QUOTED TEXT"`, `bash COMMAND` or `TOOL {ARGUMENTS}`. The last line repeats.
func play(file string, r providertest.Request) providertest.Reply {
	switch r.Purpose {
	case "evaluation":
		return providertest.Reply{Text: "MET: it looks right"}
	case "summary":
		return providertest.Reply{Text: "Earlier, we talked."}
	}
	script, err := os.ReadFile(file)
	if err != nil {
		return providertest.Reply{Status: 404, Error: "no such model"}
	}
	lines := strings.Split(strings.TrimSpace(string(script)), "\n")
	verb, rest, _ := strings.Cut(lines[min(len(r.Messages)/2, len(lines)-1)], " ")
	switch verb {
	case "say":
		text, _ := strconv.Unquote(rest)
		return providertest.Reply{Text: text}
	case "bash":
		if !strings.HasPrefix(rest, `{"`) {
			rest = fmt.Sprintf(`{"command":%q}`, rest)
		}
	}
	return providertest.Reply{Calls: []providertest.Call{{Name: verb, Arguments: rest}}}
}

// exits runs a program, and wants an exit code: exits CODE PROGRAM ARGS...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// await runs a program again and again until it succeeds and its output matches: await REGEXP PROGRAM ARGS...
func await(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile(args[0])
	for start := time.Now(); ts.Exec(args[1], args[2:]...) != nil || !want.MatchString(ts.ReadFile("stdout")); {
		if time.Since(start) > time.Minute {
			ts.Fatalf("no match for %s", want)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// capture sets a variable to the last group of a match: capture NAME FILE REGEXP
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[2]).FindStringSubmatch(ts.ReadFile(args[1]))
	if match == nil {
		ts.Fatalf("no match for %s in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[len(match)-1])
}
