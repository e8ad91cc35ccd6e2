//go:build unix

package tools

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBashSaysHowACommandEnded(t *testing.T) {
	l := newLab(t, Config{})
	l.gives("bash", args{"command": "echo a; echo b >&2"}, "a\nb\n")
	l.gives("bash", args{"command": "cat"}, "[exit code 0]")
	l.gives("bash", args{"command": "sleep 600 & echo ok"}, "ok\n[processes left running were killed; set background to keep one]")
	l.fails("bash", args{"command": "printf no; exit 3"}, "no\n[exit code 3]")
	l.fails("bash", args{"command": "sleep 600", "timeout_s": 0.05}, "[timed out after 50ms]")
}

func TestACheckPassesOnlyOnExitCodeZero(t *testing.T) {
	l := newLab(t, Config{})
	if output, passed, err := l.Check(t.Context(), "echo fine"); output.Text != "fine\n" || !passed || err != nil {
		t.Errorf("got %+v, %t, %v", output, passed, err)
	}
	if output, passed, err := l.Check(t.Context(), "kill -9 $$"); output.Text != "[exit code 137]" || passed || err != nil {
		t.Errorf("got %+v, %t, %v", output, passed, err)
	}
}

func TestAFloodOfOutputKeepsItsHeadAndTail(t *testing.T) {
	output := newLab(t, Config{}).ok("bash", args{"command": "echo first; head -c 20000000 /dev/zero; echo last"})
	if !strings.HasPrefix(output, "first\n") || !strings.HasSuffix(output, "last\n") || len(output)/100 != maxOutputBytes/100 {
		t.Errorf("got %d bytes", len(output))
	}
}

func TestCaptureIsIndifferentToHowOutputArrives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, want := newCapture("", 10), ""
		for _, piece := range rapid.SliceOf(rapid.StringMatching(`[a-z]{0,14}`)).Draw(t, "pieces") {
			fmt.Fprint(c, piece)
			want += piece
		}
		if len(want) > 10 {
			want = fmt.Sprintf("%s\n[%d bytes were not kept]\n%s", want[:5], len(want)-10, want[len(want)-5:])
		}
		if got := c.take(); got != want || c.peek() != "" {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func (l lab) background(script string) string {
	l.Helper()
	return regexp.MustCompile(`job_\w+`).FindString(l.ok("bash", args{"command": script, "background": true}))
}

func TestAJobOutlivesItsRunnerAndCanBeAwaited(t *testing.T) {
	first := newLab(t, Config{})
	id := first.background("until [ -e go ]; do sleep 0.01; done; echo built; exit 2")
	first.Close()

	l := open(t, first.box, first.session)
	l.gives("job", args{"id": id, "action": "read"}, "["+id+" is running]")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if output := l.AwaitJob(ended, id); output.Text != "["+id+" is running]" {
		t.Errorf("got %+v", output)
	}
	put(t, l.path("go"), "")
	want := "built\n[" + id + " ended: exit code 2]"
	if output := l.AwaitJob(t.Context(), id); output.Text != want || !output.IsError {
		t.Errorf("got %+v", output)
	}
	l.fails("job", args{"id": id, "action": "read"}, want)

	other := open(t, l.box, Session{ID: "other", Dir: t.TempDir(), Private: t.TempDir()})
	other.fails("job", args{"id": id, "action": "stop"}, "there is no job")
}

func TestJobsAreBoundedAndCanBeStopped(t *testing.T) {
	l := newLab(t, Config{})
	var id string
	for range maxSessionJobs {
		id = l.background("echo up; sleep 600")
	}
	l.fails("bash", args{"command": "true", "background": true}, "stop one first")
	l.gives("job", args{"id": id, "action": "stop"}, "["+id+" ended: stopped]")
	id = l.background("echo up; sleep 600")
	l.box.StopJobs(l.session.ID)
	if output := l.AwaitJob(t.Context(), id); !output.IsError || len(l.box.jobs.all) > 0 {
		t.Errorf("got %+v", output)
	}
}

func TestOnlySessionsInOneWorkdirShareABuildCache(t *testing.T) {
	l := newLab(t, Config{})
	in := func(dir string) lab { return open(t, l.box, Session{Dir: dir, Private: t.TempDir(), Workdir: true}) }
	in(l.session.Dir).ok("bash", args{"command": `mkdir "$GOCACHE"`})
	in(l.session.Dir).ok("bash", args{"command": `test -d "$GOCACHE"`})
	in(t.TempDir()).fails("bash", args{"command": `test -d "$GOCACHE"`}, "exit code 1")
}
