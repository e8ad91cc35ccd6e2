//go:build linux

// Package integration tests the real binary from outside: real processes, real
// NATS and real signals, with a scripted model on loopback.
package integration

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"harness-node/client"
	"harness-node/internal/util/must"
)

var (
	prebuilt = flag.String("binary", "", "test this harness-node instead of building one")
	long     = flag.Bool("long", false, "also run the tests that take over a minute")
)

// patience bounds every wait. It is there to end a test that has failed, not to judge speed.
const patience = 3 * time.Minute

var binary func() string

func TestMain(m *testing.M) {
	// The tests mostly wait for heartbeats and elections, so more of them can run than there are cores.
	must.Do(flag.Set("test.parallel", "8"))
	dir := must.Get(os.MkdirTemp("", "harness-node-integration"))
	defer os.RemoveAll(dir)
	binary = sync.OnceValue(func() string { return build(dir) })
	m.Run()
}

func build(dir string) string {
	if *prebuilt != "" {
		return *prebuilt
	}
	// go test caches a result until something that the test opened has changed, so open the sources.
	must.Do(filepath.WalkDir("..", func(_ string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	}))
	path := filepath.Join(dir, "harness-node")
	if output, err := exec.Command("go", "build", "-o", path, "../cmd/harness-node").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("go build: %v\n%s", err, output))
	}
	return path
}

// slow marks a parallel test that -short leaves out.
func slow(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(patience), 10*time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// result lets a test stop at an error without naming it: try(call()).in(t).
type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) in(t *testing.T) T {
	t.Helper()
	ok(t, r.err)
	return r.value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, status int, text string) {
	t.Helper()
	if failure, is := errors.AsType[*client.Error](err); !is || failure.Status != status || !strings.Contains(failure.Message, text) {
		t.Errorf("error = %v (status %d), want %d with %q", err, client.StatusOf(err), status, text)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func sameJSON[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	spell := func(value T) string { return string(must.Get(json.Marshal(value, json.Deterministic(true)))) }
	equal(t, what, spell(got), spell(want))
}
