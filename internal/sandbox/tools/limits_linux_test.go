package tools

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/jail"
)

// limited runs a test in each mode that the machine allows, with two sessions.
func limited(t *testing.T, config sandbox.Config, test func(l, bystander lab)) {
	for _, config.Mode = range []sandbox.Mode{sandbox.ModeOn, sandbox.ModePartial, sandbox.ModeOff} {
		t.Run(string(config.Mode), func(t *testing.T) {
			box, err := sandbox.New(config)
			must(t, err)
			defer box.Close()
			if refusal := box.Status().Refusal; refusal != "" {
				t.Skip(refusal)
			}
			toolbox, err := New(Options{Sandbox: box})
			must(t, err)
			defer toolbox.Close()
			session := func(id string) lab {
				return open(t, toolbox, Session{ID: id, Dir: t.TempDir(), Private: filepath.Join(t.TempDir(), "private")})
			}
			test(session("first"), session("second"))
		})
	}
}

// hold takes so many megabytes, and keeps them for a minute.
func hold(megabytes int) string {
	return fmt.Sprintf("head -c %d000000 /dev/zero | tail -n 1 | sleep 60", megabytes)
}

func TestASessionBeyondALimitIsKilledAloneAndToldWhy(t *testing.T) {
	limited(t, sandbox.Config{MemoryMB: 48, Processes: 30}, func(l, bystander lab) {
		job := bystander.background("echo up; " + hold(5))
		l.fails("bash", args{"command": hold(100)}, "48 MB of memory (sandbox.memory_mb)")
		l.fails("bash", args{"command": "for i in 1 2 3 4; do (" + hold(25) + " &); done; sleep 60"}, "(sandbox.memory_mb)")
		l.fails("bash", args{"command": "for i in $(seq 60); do sleep 60 & done; wait"}, "30 processes and threads (sandbox.processes)")
		if l.box.sandbox.Mode() == sandbox.ModeOn {
			l.fails("bash", args{"command": "head -c 80000000 /dev/zero >/dev/shm/big; sleep 60"}, "(sandbox.memory_mb)")
		}
		if got := l.AwaitJob(l.Context(), l.background("echo up; sleep 0.3; "+hold(100))); !strings.Contains(got.Text, "(sandbox.memory_mb)") {
			l.Errorf("the job: %+v", got)
		}
		l.gives("bash", args{"command": "cat /proc/self/oom_score_adj"}, "1000\n")
		if got := bystander.ok("job", args{"id": job, "action": "read"}); !strings.HasSuffix(got, " is running]") {
			l.Errorf("the bystander's job: %s", got)
		}
	})
}

func TestMemoryThatProcessesShareCountsOnce(t *testing.T) {
	limited(t, sandbox.Config{MemoryMB: 100}, func(l, _ lab) {
		l.gives("bash", args{"command": `printf -v x %10000000s; for i in $(seq 12); do (sleep 0.5; :) & done; wait; echo ok`}, "ok\n")
	})
}

func TestCommandsWaitTheirTurnButNotForJobs(t *testing.T) {
	l := newLab(t, Config{MaxCommands: 1})
	l.background("echo up; sleep 600")
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() { l.gives("bash", args{"command": "mkdir alone && sleep 0.1 && rmdir alone && echo ok"}, "ok\n") })
	}
	all.Wait()

	done, err := l.box.turns.Take(t.Context())
	must(t, err)
	time.AfterFunc(1500*time.Millisecond, done)
	l.gives("bash", args{"command": "echo in time", "timeout_s": 1.4}, "in time\n")
}

func TestADrainTurnsBackOnlyTheCommandsThatWait(t *testing.T) {
	l := newLab(t, Config{MaxCommands: 1})
	done, err := l.box.turns.Take(t.Context())
	must(t, err)
	l.box.Drain()
	l.fails("bash", args{"command": "touch ran"}, "not started: the node began to stop")
	done()
	l.gives("bash", args{"command": "sleep 0.05; ls"}, "[exit code 0]")
}

func TestALongOutputWaitsOnDiskAndIsMasked(t *testing.T) {
	l := newLab(t, Config{})
	l.secrets.Add("API_KEY", "sk-0123456789abcdef")
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	const half = "head -c 4000000 /dev/zero | tr '\\0' x; "
	output, passed, err := l.Check(t.Context(), half+"echo ' 'sk-0123456789''abcdef; "+half+"exit 1")
	if held := heap() - before; held > 2<<20 || passed || err != nil {
		t.Errorf("%d bytes are in memory; %t, %v", held, passed, err)
	}
	filler := strings.Repeat("x", 4_000_000)
	if got := output.Whole(); got != filler+" [masked:API_KEY]\n"+filler+"\n[exit code 1]" {
		t.Errorf("got %d bytes: %q", len(got), strings.ReplaceAll(got, filler, "..."))
	}
	if left, _ := filepath.Glob(filepath.Join(l.session.Private, "output*")); left != nil {
		t.Errorf("%v is left", left)
	}
}

func TestWithoutADiskTheEndsOfAnOutputAreKept(t *testing.T) {
	c := newCapture(filepath.Join(t.TempDir(), "missing"), maxOutputBytes)
	fmt.Fprint(c, "first", strings.Repeat("x", 1<<20), "last")
	if got := c.take(); !strings.HasPrefix(got, "first") || !strings.HasSuffix(got, "last") || !strings.Contains(got, "bytes were not kept]") {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestOnlyAPassingFailureToStartIsTriedAgain(t *testing.T) {
	l := newLab(t, Config{})
	for _, c := range []struct {
		err          error
		tries        int
		takesAtLeast time.Duration
	}{
		{&os.SyscallError{Syscall: "pipe2", Err: syscall.EMFILE}, 101, 7 * time.Minute},
		{fmt.Errorf("starting /bin/sh: %s", syscall.EAGAIN.Error()), 101, 7 * time.Minute},
		{jail.ErrEnded, maxLostJails + 1, 15 * time.Second},
		{fmt.Errorf("%w: %w", sandbox.ErrUnavailable, syscall.ENOSPC), 1, 0},
		{syscall.ENOENT, 1, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began, tries := time.Now(), 0
			_, err := l.keepTrying(t.Context(), func() (*sandbox.Process, error) {
				if tries++; tries > 100 {
					return nil, nil
				}
				return nil, c.err
			})
			if took := time.Since(began); tries != c.tries || (err == nil) != (tries > 100) || took < c.takesAtLeast || took > 2*c.takesAtLeast {
				t.Errorf("%v: %d tries in %v gave %v", c.err, tries, took, err)
			}
		})
	}
}

func TestACheckOutlastsALackOfDescriptors(t *testing.T) {
	l := newLab(t, Config{})
	l.ok("bash", args{"command": "true"})
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	var restored sync.WaitGroup
	defer restored.Wait()
	restored.Go(func() {
		time.Sleep(100 * time.Millisecond)
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) // it was in force a moment ago
	})
	if output, passed, err := l.Check(t.Context(), "true"); !passed || err != nil {
		t.Errorf("got %+v, %v", output, err)
	}
}
