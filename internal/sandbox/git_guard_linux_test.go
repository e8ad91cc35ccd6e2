package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"harness-node/internal/util/must"
)

// crash runs a script in a node of its own, and kills that node once the script has made the file "ready".
// The node is stopped before the script begins, so nothing that the node would do gets done.
func (g gitLab) crash(script string, withItsJail bool) {
	g.Helper()
	node := exec.Command(os.Args[0], g.dir, g.private, "touch begun; until [ -e go ]; do sleep .01; done; "+script+"; touch ready; sleep 60", "on", "workdir")
	node.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=node")
	must.Do(node.Start())
	defer node.Wait()         //nolint:errcheck // it is killed
	defer node.Process.Kill() //nolint:errcheck // it may have been
	g.await(func() bool { return exists(g.dir + "/begun") })
	must.Do(node.Process.Signal(syscall.SIGSTOP))
	write(g, g.dir+"/go", "")
	g.await(func() bool { return exists(g.dir + "/ready") })
	var first int
	for _, children := range must.Get(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", node.Process.Pid))) {
		_, _ = fmt.Sscan(string(must.Get(os.ReadFile(children))), &first) // most threads have none
	}
	if first == 0 {
		g.Skip("this kernel does not list a process's children")
	} else if withItsJail {
		must.Do(syscall.Kill(first, syscall.SIGKILL))
	}
	must.Do(node.Process.Kill())
	g.await(func() bool {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", first))
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func (g gitLab) await(done func() bool) {
	g.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			g.Fatal("gave up waiting")
		}
	}
}

const plantEverywhere = `echo ../c > .git/commondir; git init -q ~/r; mv ~/r sub; touch sub/.git/hooks/pre-commit`

func TestWhatACommandLeftIsDisabledWhenItsNodeIsKilled(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "")
	g.crash(plantEverywhere, false)
	if exists(g.dir+"/.git/commondir") || exists(g.dir+"/sub/.git/hooks/pre-commit") {
		t.Error("it is still there")
	}
	g.user("git init -q repo/mine; touch repo/mine/.git/hooks/pre-commit")
	if g.agent("true"); !exists(g.dir + "/mine/.git/hooks/pre-commit") {
		t.Error("the hook that the user made after the crash is gone")
	}
}

func TestWhatAPowerCutLeftIsDisabledAndNotTakenForTheUsers(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "")
	if g.crash(plantEverywhere, true); !exists(g.dir + "/.git/commondir") {
		t.Fatal("something outlived the crash")
	}
	if g.agent("true"); exists(g.dir+"/.git/commondir") || !exists(g.dir+"/sub/.git/hooks.disabled/pre-commit") {
		t.Error("it is still there")
	}
}

func TestACommandThatPlantsACommondirIsKilled(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "")
	_, result := g.agent(`while [ $SECONDS -lt 10 ]; do echo ../c > .git/commondir; done`)
	if result.ExitCode != 128+9 || !strings.Contains(result.GitNote, "killed") || exists(g.dir+"/.git/commondir") {
		t.Errorf("%+v", result)
	}
}

func TestWhatTheUserAddsBetweenCommandsIsKeptAndProtected(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ workdir, setUp, adds, file string }{
		"a clone with a hook": {"repo", "", `git clone -q . mine; echo true > mine/.git/hooks/pre-push`, "mine/.git/hooks/pre-push"},
		"a first repository":  {"plain", "mkdir ../plain", `git init -q; git config alias.s status`, ".git/config"},
		"an include":          {"repo", "git config include.path ../local", `echo '[alias] s = status' > local`, "local"},
		"a folder of hooks":   {"repo", "", `mkdir h; echo true > h/pre-push; git config core.hooksPath h`, "h/pre-push"},
	} {
		for _, next := range []string{"a command", "the end"} {
			t.Run(name+", then "+next, func(t *testing.T) {
				t.Parallel()
				g := newGitLab(t, c.workdir, c.setUp)
				g.agent("true")
				before := g.user("cd " + g.dir + "; " + c.adds + "; cat " + c.file)
				if next == "a command" {
					g.agent("monitor " + c.file)
				}
				g.Release(g.private)
				if after := g.user("cd " + g.dir + "; find . -name '*.disabled*'; cat " + c.file + " || true"); after != before {
					t.Errorf("%q became %q", before, after)
				}
			})
		}
	}
}

func TestARebaseThatTheUserBeginsBetweenCommandsKeepsItsCommands(t *testing.T) {
	t.Parallel()
	g := newGitLab(t, "repo", "git commit -q --allow-empty -m second")
	g.agent("true")
	g.user(`cd repo; GIT_SEQUENCE_EDITOR="sed -i '1i break\nexec touch checked'" git rebase -i HEAD~`)
	g.agent("true")
	g.Release(g.private)
	g.user("cd repo; git rebase --continue; test -e checked")
}
