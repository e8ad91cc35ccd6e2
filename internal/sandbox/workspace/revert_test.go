//go:build unix

package workspace

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"harness-node/events"
	"harness-node/internal/util/must"
)

// inProgress is a repository with work of every kind that no commit holds.
const inProgress = `git init -q -b main .; echo .env >.gitignore; echo 1 | tee a b >c; git add .; git commit -qm first
	echo stashed >a; git stash -q; git branch side; echo 2 >c; git commit -qam second
	echo staged >a; git add a; echo unstaged >b; mkdir notes; echo untracked >notes/new; echo secret >.env; chmod 600 .env; ln -s a link
`

func (s *session) revert(m *Manager) events.Reverted {
	s.t.Helper()
	done, after, err := m.Revert(s.t.Context(), s.id, s.place.Workdir, s.checkpoint)
	if err != nil {
		s.t.Fatal(err)
	}
	s.checkpoint = after
	return done
}

func wantKept(t *testing.T, done events.Reverted, want ...string) {
	t.Helper()
	if !slices.EqualFunc(done.Kept, want, func(kept events.KeptFile, path string) bool { return kept.Path == path }) {
		t.Errorf("kept %v, want %v", done.Kept, want)
	}
}

func TestRevertBringsEverythingBack(t *testing.T) {
	c := newCluster(t)
	for name, script := range map[string]string{
		"reset":   "git reset -q --hard HEAD~; git clean -qfdx; git stash clear; git branch -D side",
		"remove":  "rm -rf .git .gitignore .env *",
		"commit":  "git checkout -qb work; echo x >x; git add -A; git commit -qm work; git gc -q --prune=now",
		"kinds":   "rm -r a notes link; mkdir -p a/deep link; echo x >a/deep/x; ln -s .. notes; chmod 755 b; ln -sf /etc/passwd c",
		"lock":    "mkdir -p cache/mod; echo x | tee cache/mod/x >notes/new; chmod -R a-w cache notes",
		"blinded": "echo x | tee notes/new >notes/more; mkdir -p dark/er; echo x >dark/er/x; chmod 0 b notes dark/er dark",
	} {
		t.Run(name, func(t *testing.T) {
			m := c.node()
			s := startIn(t, m, c.project(inProgress))
			want := listing(s.dir)
			s.work(script)
			wantKept(t, s.revert(m))
			sameFiles(t, want, listing(s.dir))
			if again := s.revert(m); again.Restored+again.Removed > 0 || again.Git || s.workdirPatch(m) != "" {
				t.Errorf("a second revert: %+v", again)
			}
		})
	}
}

func TestRevertKeepsTheUsersChanges(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	s := startIn(t, m, c.project("echo old | tee both twice between >agents; mkdir gone taken; echo old | tee gone/f >taken/f"))
	s.work("echo agent | tee both twice >agents; mkdir made; echo agent >made/f; rm gone/f taken/f")
	shell(t, s.dir, "echo user | tee twice >between")
	s.work("rm twice between")
	shell(t, s.dir, "rmdir gone taken; echo user | tee both later taken >made/users")
	done := s.revert(m)
	sameFiles(t, listing(c.project("mkdir made gone; echo old | tee agents >gone/f; echo user | tee both twice between later taken >made/users")), listing(s.dir))
	wantKept(t, done, "both", "taken/f", "twice")
	if got := shell(t, done.Backup, "cat undone/agents undone/made/f original/both original/taken/f"); got != "agent\nagent\nold\nold\n" {
		t.Errorf("the backup holds %q", got)
	}
}

func TestRevertLeavesGitWhole(t *testing.T) {
	c := newCluster(t)
	const agent = "echo agent >x; git add -A; git commit -qm agent; git stash clear"
	for _, test := range []struct {
		name, user, log, staged string
		kept                    []string
	}{
		{"looked", "touch a; git status -s", "second first", "a", nil},
		{"tagged", "git tag mine", "second first", "a", nil},
		{"staged", "echo user >u; git add u", "second first", "a b link notes/new u x", []string{".git/index"}},
		{"committed", "echo user >u; git add u; git commit -qm user", "user agent second first", "", []string{".git"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := c.node()
			s := startIn(t, m, c.project(inProgress))
			s.work(agent)
			shell(t, s.dir, test.user)
			wantKept(t, s.revert(m), test.kept...)
			got := shell(t, s.dir, `git fsck --no-dangling; echo $(git log --format=%s); echo $(git diff --cached --name-only); git show stash:a; test ! -e x`)
			if want := test.log + "\n" + test.staged + "\nstashed\n"; got != want {
				t.Errorf("got:\n%swant:\n%s", got, want)
			}
		})
	}
}

// crash leaves a session as a killed node does: at work, with no look at what it did.
func (s *session) crash(script string) {
	h := s.opened().history
	must.Do(h.look(s.t.Context()))
	must.Do(h.activity.enter())
	shell(s.t, s.dir, script)
	h.activity.leave(false)
	for atWork, until := true, (time.Time{}); atWork || time.Since(until) < beatEvery; atWork, until = h.activity.status() {
		time.Sleep(beatEvery)
	}
}

func TestRevertAfterACrash(t *testing.T) {
	c, home := newCluster(t), t.TempDir()
	s := startIn(t, c.nodeIn(home), c.project(inProgress))
	want := listing(s.dir, ".git", "b")
	s.crash("git reset -q --hard HEAD~; git clean -qfdx; echo x >made")
	shell(t, s.dir, "echo user | tee later >b")

	done := s.revert(c.nodeIn(home))
	wantKept(t, done, "b")
	sameFiles(t, want, listing(s.dir, ".git", "b", "later"))
	if got := shell(t, s.dir, "git log -1 --format=%s; cat later b "+filepath.Join(done.Backup, "original/b")); got != "second\nuser\nuser\nunstaged\n" {
		t.Errorf("got %q", got)
	}
}

func TestAJobsChangesAreTheSessions(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	s := startIn(t, m, c.project("echo old >a; echo old >b"))
	s.call("bash", `{"command":"until [ -e b ] && [ -e go ]; do sleep .01; done; rm a go; echo x >made; sleep 60","background":true}`)
	for s.write("go", nil); !exists(filepath.Join(s.dir, "made")); {
		time.Sleep(10 * time.Millisecond)
	}
	m.StopJobs(s.id)
	must.Do(os.Remove(filepath.Join(s.dir, "b")))
	s.revert(m)
	sameFiles(t, listing(c.project("echo old >a")), listing(s.dir))
}

// countdown is a context that ends once it has been asked a number of times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

// Random changes make a patch that git applies, and a revert undoes them wherever it was cut short before.
func TestRandomChangesArePatchedAndReverted(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	for seed := range uint64(15) {
		random := rand.New(rand.NewPCG(seed, 0))
		scribble := func() string {
			var script strings.Builder
			for range 8 {
				top := []string{"a", "b c", "é\"", "d"}[random.IntN(4)]
				fmt.Fprintf(&script, "rm -rf '%s'; ", top)
				if random.IntN(3) == 0 {
					fmt.Fprintf(&script, "mkdir '%s'; ", top)
					top += "/inner"
				}
				n := random.IntN(30)
				fmt.Fprintf(&script, []string{
					"seq 40 | sed '%[2]d,+1s/$/x/' >'%[1]s'", "seq %[2]d >'%[1]s'; printf end >>'%[1]s'; chmod +x '%[1]s'", ": '%s' %d", ": >'%s' %d",
					"ln -s to%[2]d '%[1]s'", "seq %[2]d0 | tr 1 '\\0' >'%[1]s'",
				}[random.IntN(6)]+"\n", top, n+1)
			}
			return script.String()
		}
		before := scribble()
		s, other := startIn(t, m, c.project(before)), c.project(before)
		want := listing(s.dir)
		s.work(scribble())
		if patch := s.workdirPatch(m); !strings.Contains(shell(t, s.dir, "find . -type d -empty")+shell(t, other, "find . -type d -empty"), ".") && patch != "" {
			apply(t, other, patch)
			sameFiles(t, listing(s.dir), listing(other))
		}
		cut := &countdown{Context: t.Context()}
		cut.left.Store(random.Int64N(25))
		_, _, _ = m.Revert(cut, s.id, s.dir, s.checkpoint)
		wantKept(t, s.revert(m))
		sameFiles(t, want, listing(s.dir))
	}
}

func TestRevertRemovesNothingThatItCannotBringBack(t *testing.T) {
	c := newCluster(t)
	c.limits.MaxBytes = 100_000
	m := c.node()
	t.Run("a file that was moved", func(t *testing.T) {
		s := startIn(t, m, c.project("seq 50000 >large"))
		s.work("mkdir data; mv large data; echo x >made")
		wantKept(t, s.revert(m), "data/large", "large")
		sameFiles(t, listing(c.project("mkdir data; seq 50000 >data/large")), listing(s.dir))
	})
	t.Run("objects that git packed anew", func(t *testing.T) {
		s := startIn(t, m, c.project("git init -q --template= .; yes | head -n 100000 >a; git add a; git commit -qm first; git -c pack.compression=0 repack -qadF"))
		s.work("git repack -qadF")
		if done := s.revert(m); len(done.Kept) == 0 {
			t.Error("the pack that is gone is not named")
		}
		shell(t, s.dir, "git fsck; git show HEAD:a | cmp - a")
	})
}
