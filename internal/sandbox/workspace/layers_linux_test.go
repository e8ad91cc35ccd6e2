package workspace

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/util/must"
)

var layerSeeds = flag.Int("layer-seeds", 3, "how many histories TestALayeredWorkspaceIsLikeAPlainOne tries")

func layeredNode(t *testing.T) (*cluster, *Manager) {
	t.Helper()
	c := newCluster(t)
	m := c.node()
	if !m.bases.overlays().work {
		t.Skip("this machine allows no overlay")
	}
	return c, m
}

// fork starts another session from s's checkpoint.
func (s *session) fork(m *Manager) *session {
	child := &session{t: s.t, id: events.NewSessionID(), place: s.place, checkpoint: s.checkpoint}
	must.Do(errors.Join(m.Copy(s.t.Context(), s.id, child.id, s.place.Base), m.Copy(s.t.Context(), s.id, child.id, s.checkpoint)))
	child.moveTo(m)
	return child
}

// merged is where the node sees the session's files now.
func (s *session) merged() string { return must.Get(s.opened().Root()).Name() + "/" }

// randomScript changes paths that are few enough to meet. It prints how each operation
// ended, and renames through perl, since mv would make up for a failure by copying.
func randomScript(random *rand.Rand) string {
	path := func() string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = string(rune('a' + random.IntN(3)))
		}
		return strings.Join(parts, "/")
	}
	var script strings.Builder
	for range 1 + random.IntN(6) {
		p, q, n := path(), path(), random.Uint32()
		rename := fmt.Sprintf(`perl -e 'rename "%s", "%s" or print "$!"'`, p, q)
		operations := []string{
			fmt.Sprintf("echo %d >%s", n, p), fmt.Sprintf("echo %d >>%s/file", n, p), fmt.Sprintf("printf %d | dd of=%s/file conv=notrunc", n%10, p),
			"rm -rf " + p, "rm " + p + "/file", "mkdir -p " + p, fmt.Sprintf("rm -rf %s && mkdir %[1]s && echo %d >%[1]s/new", p, n),
			rename, rename, rename, fmt.Sprintf("mv %s/file %s/file", p, q), fmt.Sprintf("rm -rf copy; cp -a %s copy && mv copy %s/", p, q),
			fmt.Sprintf("ln -sfn nowhere%d %s", n%3, p), fmt.Sprintf("chmod 7%d%d %s", n%8, n/8%8, p), fmt.Sprintf("chmod 7%d%d %s/file", n%8, n/8%8, p),
		}
		fmt.Fprintf(&script, "{ %s; } 2>/dev/null && echo done || echo failed\n", operations[random.IntN(len(operations))])
	}
	return script.String()
}

func TestALayeredWorkspaceIsLikeAPlainOne(t *testing.T) {
	t.Parallel()
	c, m := layeredNode(t)
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("the test calls rename through perl")
	}
	const files = `for d in a b a/a a/b b/c a/a/a a/b/c b/c/a; do mkdir $d; echo in $d >$d/file; done; echo top >c; ln -s nowhere a/c; seq 40 | xargs touch; `
	r, other := Recipe{Repo: c.project(files + oneCommit)}, c.node()
	pristine := listing(makeSession(t, m, r).merged(), ".git")
	for seed := range uint64(*layerSeeds) {
		t.Log("seed", seed)
		random := rand.New(rand.NewPCG(seed, 0))
		s, plain := makeSession(t, m, r), c.project("cp -a "+r.Repo+"/. .; rm -rf .git")
		for step := range 25 {
			script := randomScript(random)
			if got, want := s.passing("umask 022\n"+script), shell(t, plain, "set +e\n"+script); got != strings.TrimSpace(want) {
				t.Fatalf("seed %d, step %d:\n%sprinted\n%s\nand outside\n%s", seed, step, script, got, want)
			}
			want := listing(plain)
			sameFiles(t, want, listing(s.merged(), ".git"))
			s.save()
			restored := filepath.Join(t.TempDir(), "files")
			must.Do(restore(t.Context(), m.blobs(s.id), must.Get(other.load(t.Context(), s.id, s.checkpoint)).tree(), restored))
			sameFiles(t, want, listing(restored, ".git"))

			switch random.IntN(8) {
			case 0: // as after a restart
				s.Close()
				must.Do(m.Sweep(time.Now().Add(2*keepInMemory), func(string) bool { return false }))
				s.moveTo(m)
			case 1:
				s = s.fork(m)
			case 2:
				m.sandbox.End(privateIn(s.opened().local.dir))
			}
			if !s.opened().local.layered {
				t.Fatal("the workspace is a plain copy")
			}
			sameFiles(t, want, listing(s.merged(), ".git"))
		}
		const tree = "git add -A; git write-tree"
		patched := c.project("git clone -q " + r.Repo + " .")
		if apply(t, patched, s.patch(other)); shell(t, patched, tree) != shell(t, plain, "git init -q; "+tree) {
			t.Fatalf("seed %d: the patch gives other files:\n%s", seed, s.patch(other))
		}
	}
	sameFiles(t, pristine, listing(makeSession(t, m, r).merged(), ".git"))
}

func TestAGoalOnABaseHoldsOnlyWhatItChanges(t *testing.T) {
	t.Parallel()
	c, m := layeredNode(t)
	r := Recipe{Repo: c.project("mkdir src; head -c 300000 /dev/urandom >src/large; " + oneCommit), Setup: "mkdir deps; head -c 300000 /dev/urandom | tee deps/a ~/a /tmp/a >/dev/null"}
	first := makeSession(t, m, r)
	second := makeSession(t, m, r)
	second.agent("echo work >>file; echo own | tee ~/own /var/tmp/own")
	second.save()
	if got := second.use("write_file", map[string]string{"path": "~/.cache/note", "content": "a"}); got.IsError {
		t.Error(got.Text)
	}
	c.store.reset()
	child := second.fork(m)
	for _, s := range []*session{first, second, child} {
		// git diff-files goes by the index alone, and so names each file that git would have to read.
		if got := s.passing("test -s deps/a -a -s ~/a -a -s /tmp/a -a -s /var/tmp/a && git diff-files --name-only -- src"); got != "" {
			t.Errorf("git no longer trusts its index for %q", got)
		}
		if own := sizeOf(filepath.Join(m.dir, s.id)); own > 20_000 {
			t.Errorf("a goal has %s on disk", size(own))
		}
	}
	if got := child.passing("cat file; ls ~"); got != "one\nwork\na" {
		t.Errorf("the sub-goal saw %q", got)
	}
	output, _, err := second.Try(t.Context(), actors.Trial{Command: "cat file ~/own /var/tmp/own; rm -r src", Reset: []string{"file"}})
	if err != nil || output.Whole() != "one\nown\nown\n" {
		t.Errorf("the trial saw %q: %v", output.Whole(), err)
	}
	second.passing("git mv src lib && test -s lib/large -a ! -e src")
}

func TestASessionOutlastsTheMounter(t *testing.T) {
	t.Parallel()
	c, m := layeredNode(t)
	s := makeSession(t, m, Recipe{Repo: c.project(oneCommit)})
	s.agent("echo before >own")
	var mounter int
	must.Get(fmt.Sscanf(s.merged(), "/proc/%d/", &mounter))
	must.Do(syscall.Kill(mounter, syscall.SIGKILL))
	for syscall.Access(s.dir, 0) == nil {
		time.Sleep(time.Millisecond)
	}
	if got := s.use("write_file", map[string]string{"path": "file", "content": "after\n"}); got.IsError {
		t.Fatal(got.Text)
	}
	s.save()
	if got := s.passing("cat own file"); got != "before\nafter" {
		t.Errorf("got %q", got)
	}
	s.moveTo(c.node())
	if got := s.passing("cat own file"); got != "before\nafter" {
		t.Errorf("on another node: %q", got)
	}
}

func TestASessionAtRestKeepsItsFilesWhateverBecomesOfItsBase(t *testing.T) {
	t.Parallel()
	c, m := layeredNode(t)
	s := makeSession(t, m, Recipe{Repo: c.project(oneCommit), Setup: "echo set up | tee ~/kept ~/removed"})
	s.agent("echo saved >>file; rm ~/removed; echo own >~/own")
	s.save()
	s.agent("echo unsaved >>file")
	rest := func() {
		s.Close()
		m.diskIsShort = func() bool { return true }
		must.Do(m.Sweep(time.Now().Add(2*keepInMemory), func(string) bool { return false }))
	}
	rest()
	if s.moveTo(m); s.passing("cat file ~/*") != "one\nsaved\nunsaved\nset up\nown" {
		t.Error("an eviction took files from under a session")
	}
	rest()
	must.Do(removeAll(m.bases.dir))
	if s.moveTo(m); s.passing("cat file; ls ~") != "one\nsaved\nown" {
		t.Error("a session whose base has gone was not restored")
	}
}

func TestGoalsShareTheBytecodeOfTheFirstCheck(t *testing.T) {
	t.Parallel()
	c, m := layeredNode(t)
	// This stands for Python, which trusts bytecode while its source has the same size and time.
	const run = `for m in a b; do test -e p/__pycache__/$m.v1.pyc || { mkdir -p p/__pycache__; cp p/$m.py p/__pycache__/$m.v1.pyc; echo compiled $m; }; done; cat p/__pycache__/*`
	r := Recipe{Repo: c.project("mkdir p; echo a >p/a.py; echo b >p/b.py; " + oneCommit)}
	first, waiting := makeSession(t, m, r), makeSession(t, m, r)
	first.baseline(events.File{Path: "p/b.py", Text: "given\n"})
	first.passing(run)
	for _, s := range []*session{waiting, makeSession(t, m, r), waiting.fork(m)} {
		if got := s.passing(run); got != "compiled b\na\nb" {
			t.Errorf("a later goal printed %q", got)
		}
	}
	if got := first.passing(run); got != "a\ngiven" {
		t.Errorf("the first goal printed %q", got)
	}
	waiting.agent("cp -p p/a.py was; echo z >p/a.py; touch -r was p/a.py")
	if got := waiting.passing(run); got != "compiled a\nz\nb" {
		t.Errorf("after a change that kept the size and time, the check printed %q", got)
	}
	waiting.save()
	if got := waiting.fork(m).passing(run); got != "z\nb" {
		t.Errorf("its fork printed %q", got)
	}
}

func TestAFolderIsRenamedOnlyForWhoeverMayRenameIt(t *testing.T) {
	t.Parallel()
	c, m := layeredNode(t)
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("the test calls rename through perl")
	}
	s := makeSession(t, m, Recipe{Repo: c.project("mkdir a into; touch a/file into/file; " + oneCommit)})
	// Root is held back only once it has become another user. Anyone else has to write in a folder to give it another parent.
	script, want := `chmod 755 .; perl -e '$> = 65534; rename "a", "b" and print "renamed"'; ls`, "a\nfile\ninto"
	if os.Geteuid() != 0 {
		script, want = `chmod 555 a; perl -e 'rename "a", "b" or die; rename "b", "into/b" and print "moved"'; ls`, "b\nfile\ninto"
	}
	if got := s.passing(script); got != want {
		t.Errorf("got %q, not %q", got, want)
	}
}

func TestAFileOfTheBaseIsSavedOnceThereIsRoomForIt(t *testing.T) {
	t.Parallel()
	c, _ := layeredNode(t)
	c.limits.MaxBytes = 400_000
	s := makeSession(t, c.node(), Recipe{Repo: c.project(oneCommit), Setup: "mkdir deps; head -c 250000 /dev/urandom >a; head -c 260000 /dev/urandom >deps/b"})
	if before := s.checkpoint; s.save() != "" || s.checkpoint != before {
		t.Error("a file that is still left out counts as changed")
	}
	s.step("rm a")
	want := listing(s.merged(), ".git")
	s.moveTo(c.node())
	sameFiles(t, want, listing(s.merged(), ".git"))
}

func TestFileToolsFollowAnOverlayThatIsMountedAnew(t *testing.T) {
	t.Parallel()
	c, m := layeredNode(t)
	r := Recipe{Repo: c.project("touch a.py; " + oneCommit)}
	makeSession(t, m, r) // which keeps the mounter, and so the overlay's path, the same
	s := makeSession(t, m, r)
	must.Get(os.ReadFile(s.merged() + "file"))
	makeSession(t, m, r).passing("mkdir __pycache__; touch __pycache__/a.v1.pyc")
	// This opens the session a second time, which lays it over the other's bytecode.
	must.Get(m.Deliver(t.Context(), s.id, s.place, s.checkpoint, "note", nil))
	s.agent("echo two >file")
	if got := s.use("read_file", map[string]string{"path": "file"}); !strings.Contains(got.Text, "two") {
		t.Errorf("read_file gave %q", got.Text)
	}
	if got := s.use("write_file", map[string]string{"path": "a.py", "content": "new"}); got.IsError || s.passing("cat a.py") != "new" {
		t.Errorf("write_file gave %q", got.Text)
	}
}
