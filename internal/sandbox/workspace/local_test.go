//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/util/must"
)

func TestStaleCopyIsReplaced(t *testing.T) {
	c := newCluster(t)
	first, second := c.node(), c.node()
	s := start(t, first, "")
	s.step("mkdir a")
	s.step("mkdir b")
	shell(t, s.dir, "echo interrupted >partial")
	s.moveTo(second)
	s.step("rmdir b") // the same files as at an earlier checkpoint of the first node
	s.moveTo(first)
	if got := shell(t, s.dir, "ls"); got != "a\n" {
		t.Errorf("files:\n%s", got)
	}
}

func TestCopyThatIsAheadSurvivesARestart(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	s := start(t, c.nodeIn(dir), "")
	s.step("echo 1 >journalled")
	journalled := s.checkpoint
	s.step("echo 2 >saved-but-not-journalled")
	shell(t, s.dir, "echo 3 >interrupted")
	want := listing(s.dir)

	s.checkpoint = journalled
	s.moveTo(c.nodeIn(dir))
	sameFiles(t, want, listing(s.dir))
	s.save()
	s.moveTo(c.node())
	sameFiles(t, want, listing(s.dir))
}

func TestCopyIsRestoredAfterAReboot(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	s := start(t, c.nodeIn(dir), "")
	s.step("echo data >file")
	s.write("file", nil)
	earlier := marker{At: s.checkpoint, Boot: "an earlier boot"}
	must.Do(os.WriteFile(markerIn(filepath.Dir(s.dir)), must.Get(json.Marshal(earlier)), 0o600))
	s.moveTo(c.nodeIn(dir))
	if got := shell(t, s.dir, "cat file"); got != "data\n" {
		t.Errorf("file = %q", got)
	}
}

func TestSweepRemovesOnlyWhatIsNotNeeded(t *testing.T) {
	c := newCluster(t)
	c.limits.MaxFileBytes = 10
	m := c.node()
	open, idle, deleted, unsaved := start(t, m, ""), start(t, m, ""), start(t, m, ""), start(t, m, "")
	idle.step("mkdir locked; echo data >locked/file; chmod 555 locked")
	want := listing(idle.dir)
	unsaved.step("echo more than ten bytes >large")
	for _, s := range []*session{idle, deleted, unsaved} {
		s.Close()
	}
	sweep := func(after time.Duration, want ...bool) {
		t.Helper()
		must.Do(m.Sweep(time.Now().Add(after), func(id string) bool { return id == deleted.id }))
		for i, s := range []*session{open, idle, deleted, unsaved} {
			if _, err := os.Stat(s.dir); (err == nil) != want[i] {
				t.Errorf("after %v, copy %d: %v", after, i, err)
			}
		}
	}
	sweep(0, true, true, true, true)
	sweep(time.Hour, true, true, false, true)
	sweep(48*time.Hour, true, false, false, true)
	idle.moveTo(m)
	sameFiles(t, want, listing(idle.dir))
}

func TestWorkdirIsNeverSavedOrRemoved(t *testing.T) {
	c := newCluster(t)
	m, s := c.node(), &session{t: t, id: events.NewSessionID()}
	s.place = must.Get(m.Create(t.Context(), s.id, c.project("echo mine >file"), ""))
	s.moveTo(m)
	if out, passed, err := s.Check(t.Context(), "echo more >>file"); !passed {
		t.Fatal(out, err)
	}
	path := must.Get(m.Deliver(t.Context(), s.id, s.place, "", "note.txt", []byte("hello")))
	if out, _, _ := s.Check(t.Context(), "cat "+path); out.Text != "hello" {
		t.Errorf("delivered file = %q", out.Text)
	}
	s.save()
	must.Do(m.Remove(s.id))
	if got := shell(t, s.dir, "ls -A; cat file"); got != "file\nmine\nmore\n" || c.store.puts.Load() != 0 {
		t.Errorf("workdir = %q after %d writes", got, c.store.puts.Load())
	}
}

func TestCopiesOutliveTheirSource(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	s := start(t, m, "")
	s.step(everyKind)
	s.step("echo then >file")
	fork, want := &session{t: t, id: events.NewSessionID(), checkpoint: s.checkpoint}, listing(s.dir)
	s.step("echo later >file")
	must.Do(m.Copy(t.Context(), s.id, fork.id, fork.checkpoint))
	must.Do(m.Remove(s.id))
	fork.moveTo(m)
	sameFiles(t, want, listing(fork.dir))

	workdir, child := c.project(everyKind+"chmod 755 locked"), &session{t: t, id: events.NewSessionID()}
	child.checkpoint = must.Get(m.CopyWorkdir(t.Context(), workdir, child.id))
	child.moveTo(m)
	sameFiles(t, listing(workdir), listing(child.dir))
}

func TestSweepDropsBuildCachesLongBeforeFiles(t *testing.T) {
	m := newCluster(t).node()
	s := start(t, m, "")
	if out, passed, _ := s.Check(t.Context(), `echo work >file; echo built >"$XDG_CACHE_HOME/object"`); !passed {
		t.Fatal(out)
	}
	s.save()
	s.Close()
	must.Do(m.Sweep(time.Now().Add(time.Hour), func(string) bool { return false }))
	s.moveTo(m)
	if out, _, _ := s.Check(t.Context(), `cat file; ls "$XDG_CACHE_HOME"`); out.Text != "work\n" {
		t.Errorf("got %q", out.Text)
	}
}
