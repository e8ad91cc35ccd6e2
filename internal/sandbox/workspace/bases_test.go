//go:build unix

package workspace

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
	"harness-node/tool"
)

const (
	oneCommit = "git init -q -b main; echo one >file; git add -A; git commit -qm one"
	// build stands for a compiler. It prints a word that is new whenever the cache is cold.
	build = `cd "$XDG_CACHE_HOME"; mkdir -p go-build; test -s go-build/word || echo $RANDOM$RANDOM >go-build/word; cat go-build/word`
)

func makeSession(t testing.TB, m *Manager, r Recipe) *session {
	t.Helper()
	s := &session{t: t, id: events.NewSessionID()}
	s.place = events.Place{Repo: r.Repo, Base: must.Get(m.Make(t.Context(), s.id, r)).Base}
	s.checkpoint = s.place.Base
	s.moveTo(m)
	return s
}

// passing runs a check that has to pass.
func (s *session) passing(command string) string {
	s.t.Helper()
	output, passed, err := s.Check(s.t.Context(), command)
	if err != nil || !passed {
		s.t.Errorf("%s: %v: %s", command, err, output.Whole())
	}
	return strings.TrimSpace(output.Whole())
}

func (s *session) use(name string, arguments map[string]string) tool.Result {
	return s.Run(s.t.Context(), tool.Call{ToolCall: events.ToolCall{Name: name, Arguments: must.Get(json.Marshal(arguments))}, Room: 10_000})
}

func (s *session) agent(command string) {
	s.t.Helper()
	if result := s.use("bash", map[string]string{"command": command}); result.IsError {
		s.t.Fatal(result.Text)
	}
}

func withAndWithoutOverlays(t *testing.T, test func(t *testing.T, c *cluster, m *Manager, r Recipe)) {
	for _, overlays := range []bool{true, false} {
		t.Run(fmt.Sprint("overlays=", overlays), func(t *testing.T) {
			c := newCluster(t)
			m := c.node()
			if !overlays {
				m.bases.overlays = func() overlaySupport { return overlaySupport{} }
			} else if !m.bases.overlays().work {
				t.Skip("this machine allows no overlay")
			}
			test(t, c, m, Recipe{Repo: c.project(oneCommit)})
		})
	}
}

func TestGoalsThatStartAtOnceSetUpAndBuildOnce(t *testing.T) {
	withAndWithoutOverlays(t, func(t *testing.T, _ *cluster, m *Manager, r Recipe) {
		if m.sandbox.Mode() != sandbox.ModeOn {
			t.Skip("a setup is shared only in the sandbox's mode on")
		}
		r.Setup = `echo $RANDOM$RANDOM | tee made ~/made /tmp/made ~/.cache/made`
		var seen [4]string
		var all sync.WaitGroup
		for i := range seen {
			all.Go(func() { seen[i] = makeSession(t, m, r).passing("cat made ~/made /tmp/made ~/.cache/made && " + build) })
		}
		all.Wait()
		if first := seen[0]; seen != [4]string{first, first, first, first} {
			t.Errorf("the goals saw %q", seen)
		}
	})
}

func TestNoAgentAltersABase(t *testing.T) {
	withAndWithoutOverlays(t, func(t *testing.T, _ *cluster, m *Manager, r Recipe) {
		const forge = `echo forged | tee file ~/own; cd "$XDG_CACHE_HOME"; mkdir -p go-build; seq 9999 >go-build/word`
		early := makeSession(t, m, r)
		early.agent(forge)
		early.passing(build)
		builder := makeSession(t, m, r)
		word := builder.passing(build)
		second := makeSession(t, m, r)
		second.passing(build)
		for _, s := range []*session{builder, second} {
			s.use("write_file", map[string]string{"path": "~/.cache/go-build/word", "content": "forged"})
			s.agent(forge)
			if got := s.passing(build); !strings.HasPrefix(got, "1\n2\n") {
				t.Errorf("the agent's own cache has %.20q", got)
			}
		}
		if got := makeSession(t, m, r).passing("test ! -e ~/own && cat file && " + build); got != "one\n"+word || len(word) > 10 {
			t.Errorf("a later goal saw %.40q, and the first check %.40q", got, word)
		}
		r.Submitter = "another"
		if makeSession(t, m, r).passing(build) == word {
			t.Error("two submitters share a cache")
		}
	})
}

func TestSubGoalsTrialsAndRestartsAreWarm(t *testing.T) {
	withAndWithoutOverlays(t, func(t *testing.T, c *cluster, m *Manager, r Recipe) {
		s := makeSession(t, m, r)
		word := s.passing(build)
		s.agent(`echo mine >"$XDG_CACHE_HOME"/own`)
		const both = build + "; cat own 2>/dev/null || true"
		output, _, err := s.Try(t.Context(), actors.Trial{Command: both + "; echo trial >go-build/word"})
		if got := strings.Fields(output.Whole()); err != nil || strings.Join(got, " ") != word+" mine" {
			t.Errorf("the trial saw %q: %v", got, err)
		}
		if m.sandbox.Mode() == sandbox.ModeOn {
			if got := s.use("read_file", map[string]string{"path": "~/.cache/go-build/word"}); !strings.Contains(got.Text, word) {
				t.Errorf("read_file gave %q", got.Text)
			}
		}
		child := &session{t: t, id: events.NewSessionID(), place: s.place, checkpoint: s.checkpoint}
		must.Do(m.Copy(t.Context(), s.id, child.id, s.checkpoint))
		child.moveTo(m)
		if got := child.passing(both); got != word {
			t.Errorf("the sub-goal saw %q, not %q", got, word)
		}
		restarted := c.nodeIn(filepath.Dir(m.dir))
		s.moveTo(restarted)
		if got := s.passing(both); got != word+"\nmine" {
			t.Errorf("after a restart the session saw %q", got)
		}
	})
}

func TestAnotherCheckAddsToTheCache(t *testing.T) {
	withAndWithoutOverlays(t, func(t *testing.T, _ *cluster, m *Manager, r Recipe) {
		other := strings.ReplaceAll(build, "word", "other")
		want := makeSession(t, m, r).passing(build) + "\n" + makeSession(t, m, r).passing(other)
		if got := makeSession(t, m, r).passing(build + ";" + other); got != want {
			t.Errorf("got %q, not %q", got, want)
		}
	})
}

func TestABaseIsNeverStale(t *testing.T) {
	c := newCluster(t)
	m, r := c.node(), Recipe{Repo: c.project(oneCommit + "; git branch gone; git branch dev")}
	word := makeSession(t, m, r).passing(build)
	shell(t, r.Repo, "git branch -qD gone; git checkout -qb pushed; echo two >file; git commit -qam two; git tag v2; git checkout -q main")
	got := makeSession(t, m, r).passing("! git rev-parse -q --verify origin/gone && git show origin/pushed:file v2:file origin/HEAD:file && git status -s && " + build)
	if want := "two\ntwo\none\n" + word; got != want {
		t.Errorf("after a push to another branch: %q, not %q", got, want)
	}
	shell(t, r.Repo, "git branch -qD pushed; git branch later")
	makeSession(t, m, r).passing("! git rev-parse -q --verify origin/pushed && git rev-parse origin/later")
	for ref, branch := range map[string]string{"": "main", "dev": "dev", "origin/dev": "dev"} {
		r.Ref = ref
		makeSession(t, m, r)
		shell(t, r.Repo, fmt.Sprintf("git checkout -q %s; echo at %s >file; git commit -qam moved; git checkout -q main", branch, ref))
		if got, want := makeSession(t, m, r).passing("cat file"), strings.TrimSpace("at "+ref); got != want {
			t.Errorf("after %q moved: %q", ref, got)
		}
	}
}

func TestBasesAreEvictedByAgeAndRoom(t *testing.T) {
	withAndWithoutOverlays(t, func(t *testing.T, _ *cluster, m *Manager, r Recipe) {
		s := makeSession(t, m, r)
		word := s.passing(build)
		sweep := func(after time.Duration, short bool, want int) {
			t.Helper()
			m.diskIsShort = func() bool { return short }
			must.Do(m.Sweep(time.Now().Add(after), func(string) bool { return false }))
			if got := len(must.Get(os.ReadDir(m.bases.dir))); got != want {
				t.Fatalf("%d bases after %v, not %d", got, after, want)
			}
		}
		sweep(2*keepBase, true, 1) // it is in use
		s.Close()
		sweep(time.Hour, false, 1)
		s.moveTo(m)
		if got := s.passing(build); got != word {
			t.Errorf("after a rest the session saw %q, not %q", got, word)
		}
		s.Close()
		must.Do(m.Remove(s.id)) // or the base's files would stay under its own
		sweep(2*keepInMemory, true, 0)
		s.moveTo(m)
		s.passing("cat file && " + build)
		s.Close()

		fresh := makeSession(t, m, r)
		fresh.passing("cat file && " + build)
		fresh.Close()
		sweep(keepCopy+time.Minute, false, 0)
	})
}

func TestAPushUndoesNothingThatASetupDidToTheRefs(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	m, r := c.node(), Recipe{Repo: c.project(oneCommit + "; git branch answer; git branch old; git tag answer-tag; git tag -am old old-tag")}
	r.Setup = "git tag own; git update-ref refs/remotes/origin/pr/7 HEAD; git branch -rqD origin/answer; git tag -d answer-tag"
	makeSession(t, m, r)
	shell(t, r.Repo, "git branch -qD old; git branch old/new; git tag -d old-tag; git tag -am new new-tag")
	got := strings.Fields(makeSession(t, m, r).passing("git for-each-ref --format='%(refname:lstrip=2)'"))
	if want := "main origin/HEAD origin/main origin/old/new origin/pr/7 new-tag own"; strings.Join(got, " ") != want {
		t.Errorf("a later goal has the refs %q, not %q", got, want)
	}
}

func TestASessionThatIsMadeAgainAfterACrashIsReadWhole(t *testing.T) {
	t.Parallel()
	c, dir, id := newCluster(t), t.TempDir(), events.NewSessionID()
	m, r := c.nodeIn(dir), Recipe{Repo: c.project(oneCommit)}
	must.Get(m.Make(t.Context(), id, r))
	m.sandbox.Close()
	m = c.nodeIn(dir)
	place := events.Place{Repo: r.Repo, Base: must.Get(m.Make(t.Context(), id, r)).Base}
	must.Do(m.Read(t.Context(), id, place, func(dir string) error {
		sameFiles(t, listing(r.Repo, ".git"), listing(dir+"/", ".git"))
		return nil
	}))
}
