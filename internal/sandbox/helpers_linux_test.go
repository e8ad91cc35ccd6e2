package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for a node, and for a program that opens a socket.
func TestMain(m *testing.M) {
	switch args := os.Args; os.Getenv("SANDBOX_TEST_ROLE") {
	case "node":
		s, _ := New(Config{Mode: Mode(args[4])})
		_, err := s.Run(context.Background(), Command{Argv: []string{"bash", "-c", args[3]}, Dir: args[1], Private: args[2], Workdir: len(args) > 5})
		fmt.Println(err)
	case "dial":
		_, err := net.Dial(args[1], args[2])
		fmt.Println("dial:", err)
	default:
		m.Run()
	}
}

// lab is a sandbox with one workspace.
type lab struct {
	testing.TB
	*Sandbox
	dir, private string
}

func newLab(t testing.TB, config Config, protected ...string) *lab {
	t.Helper()
	s, err := New(config, protected...)
	if err != nil {
		t.Fatal(err)
	}
	if refusal := s.Status().Refusal; strings.Contains(refusal, "--sandbox") {
		t.Skip(refusal) // the host's doing, as its remedy shows
	} else if refusal != "" {
		t.Fatal(refusal)
	}
	l := &lab{t, s, t.TempDir(), filepath.Join(t.TempDir(), "private")}
	t.Cleanup(s.Close)
	return l
}

func (l *lab) command(script string) (Command, *bytes.Buffer) {
	var output bytes.Buffer
	return Command{Argv: []string{"bash", "-c", script}, Dir: l.dir, Private: l.private, Stdout: &output, Stderr: &output}, &output
}

func (l *lab) run(script string) (string, Result) {
	l.Helper()
	command, output := l.command(script)
	result, err := l.Run(l.Context(), command)
	if err != nil {
		l.Fatal(err)
	}
	return output.String(), result
}

func (l *lab) can(script string) string {
	l.Helper()
	output, result := l.run(script)
	if result.ExitCode != 0 {
		l.Errorf("%s: exit code %d: %s", script, result.ExitCode, output)
	}
	return output
}

var denial = regexp.MustCompile(`(?i)permi|read-only|no such file|busy`)

func (l *lab) cannot(script string) {
	l.Helper()
	if output, result := l.run(script); result.ExitCode == 0 || !denial.MatchString(output) {
		l.Errorf("%s was not denied: exit code %d: %s", script, result.ExitCode, output)
	}
}

// connects reports whether a command can reach a listener of the test's.
func (l *lab) connects(listener net.Listener) bool {
	l.Helper()
	self, _ := os.Executable()
	command, output := l.command(fmt.Sprintf("SANDBOX_TEST_ROLE=dial GORACE=atexit_sleep_ms=0 %s %s %s", self, listener.Addr().Network(), listener.Addr()))
	command.Read = []string{self}
	if _, err := l.Run(l.Context(), command); err != nil || !strings.Contains(output.String(), "dial:") {
		l.Fatal(err, output)
	}
	return strings.Contains(output.String(), "dial: <nil>")
}

func listen(t *testing.T, network, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// inModes runs a test once for each mode.
func inModes(t *testing.T, test func(*testing.T, Mode), modes ...Mode) {
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

// family starts three children: in the group, in the group with no environment, and in a session of its own.
// Each holds a lock for as long as it lives, since its PID means nothing outside a jail.
const family = `child='exec 9> lock$$; flock 9; echo $$ >> pids; exec sleep 120'
	sh -c "$child" & env -i sh -c "$child" & setsid sh -c "$child" &
	until [ "$(cat pids 2>/dev/null | wc -l)" = 3 ]; do sleep 0.01; done`

func (l *lab) awaitFamily() (pids []string) {
	l.Helper()
	eventually(l, "the children to start", func() bool {
		data, _ := os.ReadFile(filepath.Join(l.dir, "pids"))
		pids = strings.Fields(string(data))
		return len(pids) == 3
	})
	return pids
}

func (l *lab) awaitFamilyDead() {
	l.Helper()
	for i, pid := range l.awaitFamily() {
		eventually(l, "the end of child "+strconv.Itoa(i), func() bool {
			lock, err := os.Open(filepath.Join(l.dir, "lock"+pid))
			if err != nil {
				l.Fatal(err)
			}
			defer lock.Close()
			return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
		})
	}
}
