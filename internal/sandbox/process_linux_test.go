package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestACommandReturnsThoughChildrenHoldItsOutputAndTheyDie(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		l := newLab(t, Config{Mode: mode})
		output, result := l.run(family + "; cat; echo ok")
		if output != "ok\n" || result != (Result{Leftovers: true}) {
			t.Errorf("got %q, %+v", output, result)
		}
		l.awaitFamilyDead()
	}, ModeOn, ModePartial)
}

func TestCancellingKillsEveryChild(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		l := newLab(t, Config{Mode: mode})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		command, _ := l.command(family + "; wait")
		p, err := l.Start(ctx, command)
		if err != nil {
			t.Fatal(err)
		}
		l.awaitFamily()
		cancel()
		if _, err := p.Wait(); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		l.awaitFamilyDead()
	}, ModeOn, ModePartial)
}

func TestKillingTheNodeKillsEveryChild(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		l := newLab(t, Config{Mode: mode})
		node := exec.Command(os.Args[0], l.dir, l.private, family+"; wait", string(mode))
		node.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=node")
		node.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := node.Start(); err != nil {
			t.Fatal(err)
		}
		l.awaitFamily()
		if err := syscall.Kill(-node.Process.Pid, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		_ = node.Wait()
		l.awaitFamilyDead()
	}, ModeOn, ModePartial)
}

func TestCleaningUpAfterOneCommandSparesAnother(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		running := newLab(t, Config{Mode: mode})
		ended := &lab{t, running.Sandbox, t.TempDir(), t.TempDir()}
		if mode == ModeOn {
			ended = running // the same jail
		}
		command, _ := running.command("until [ -e finish ]; do sleep 0.02; done")
		p, err := running.Start(t.Context(), command)
		if err != nil {
			t.Fatal(err)
		}
		ended.can(family)
		ended.awaitFamilyDead()
		running.can("touch finish")
		if result, err := p.Wait(); err != nil || result.ExitCode != 0 {
			t.Errorf("got %+v, %v", result, err)
		}
	}, ModeOn, ModePartial)
}

func TestALostWatchdogIsReplaced(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Mode: ModeOff})
	l.can("true")
	l.reaper.watchdog.Close()
	<-l.reaper.exited
	command, _ := l.command(family + "; wait")
	p, err := l.Start(t.Context(), command)
	if err != nil {
		t.Fatal(err)
	}
	l.awaitFamily()
	l.Close()
	l.awaitFamilyDead()
	if result, _ := p.Wait(); result.ExitCode != 137 {
		t.Errorf("got %+v", result)
	}
}

func TestATimeoutKillsACommandThatIgnoresSignals(t *testing.T) {
	t.Parallel()
	inModes(t, func(t *testing.T, mode Mode) {
		l := newLab(t, Config{Mode: mode})
		command, _ := l.command("trap '' TERM INT; sleep 120")
		command.Timeout = 50 * time.Millisecond
		if result, err := l.Run(t.Context(), command); err != nil || result != (Result{ExitCode: 137, TimedOut: true}) {
			t.Errorf("got %+v, %v", result, err)
		}
	}, ModeOn, ModePartial)
}

type slowWriter struct{ io.Writer }

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(2 * drainTime)
	return w.Writer.Write(p)
}

func TestASlowReaderLosesNoOutput(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{})
	input := strings.Repeat("0123456789", 10_000)
	var stderr strings.Builder
	command, stdout := l.command("cat; echo done >&2; exit 3")
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), slowWriter{stdout}, &stderr
	result, err := l.Run(t.Context(), command)
	if err != nil || result.ExitCode != 3 || stdout.String() != input || stderr.String() != "done\n" {
		t.Errorf("got %+v, %v, %d bytes, %q", result, err, stdout.Len(), &stderr)
	}
}

func BenchmarkBash(b *testing.B) {
	l := newLab(b, Config{})
	l.can("true")
	b.Run("plain", func(b *testing.B) {
		for b.Loop() {
			if _, err := exec.Command("bash", "-c", "true").CombinedOutput(); err != nil {
				b.Fatal(err)
			}
		}
	})
	measure := func(place string, workdir bool) {
		for _, name := range []string{"first", "later"} {
			b.Run(place+"/"+name, func(b *testing.B) {
				run := func() {
					command, _ := l.command("true")
					command.Keep, command.Workdir = true, workdir
					if _, err := l.Run(b.Context(), command); err != nil {
						b.Fatal(err)
					}
				}
				start := time.Now()
				run()
				cold := time.Since(start)
				defer l.Release(l.private)
				for b.Loop() {
					if name == "first" { // no call waits for the end of a jail
						b.StopTimer()
						l.Release(l.private)
						b.StartTimer()
					}
					run()
				}
				if name == "first" {
					b.ReportMetric(float64(cold.Milliseconds()), "ms-at-first-sight")
				}
			})
		}
	}
	measure("managed", false)
	for _, folders := range []int{10, 20_000} {
		l.dir = b.TempDir()
		l.can("git init -q")
		for i := range folders {
			if err := os.MkdirAll(fmt.Sprintf("%s/%d/%d", l.dir, i/100, i), 0o755); err != nil {
				b.Fatal(err)
			}
		}
		measure(fmt.Sprint("workdir-", folders), true)
	}
}
