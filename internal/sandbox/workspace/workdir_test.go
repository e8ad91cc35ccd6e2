//go:build unix

package workspace

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
	"harness-node/tool"
)

func startIn(t testing.TB, m *Manager, workdir string) *session {
	s := &session{t: t, id: events.NewSessionID(), place: events.Place{Workdir: workdir}}
	s.moveTo(m)
	return s
}

func (s *session) opened() *workspace { return s.Workspace.(*workspace) }

// work runs a script as the session's own doing.
func (s *session) work(script string) (note string) {
	s.t.Helper()
	if h := s.opened().history; h != nil {
		must.Do(h.during(s.t.Context(), func() { shell(s.t, s.dir, script) }))
		return s.save()
	}
	return s.step(script)
}

func (s *session) call(name, arguments string) tool.Result {
	return s.Run(s.t.Context(), tool.Call{ToolCall: events.ToolCall{Name: name, Arguments: []byte(arguments)}, Room: 10_000})
}

func (s *session) baseline(files ...events.File) string {
	return must.Get(s.opened().Baseline(s.t.Context(), files))
}

func (s *session) compare(baseline string) actors.Comparison {
	return must.Get(s.opened().Compare(s.t.Context(), baseline, nil))
}

func (s *session) wantChanges(baseline string, want ...string) {
	s.t.Helper()
	var got []string
	for _, c := range s.compare(baseline).Files {
		line := fmt.Sprintf("%s %s +%d -%d", c.Path, c.Kind, c.Added, c.Removed)
		if c.Ignored {
			line += " ignored"
		}
		if c.Unsaved {
			line += " unsaved"
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("changes (-want +got):\n%s", diff)
	}
}

func (s *session) workdirPatch(m *Manager) string {
	var patch bytes.Buffer
	must.Do(m.PatchWorkdir(s.t.Context(), s.id, s.place.Workdir, s.checkpoint, &patch))
	return patch.String()
}

// inBothKinds runs a test on a workdir and on a managed clone of the same repository.
func inBothKinds(t *testing.T, script string, test func(*testing.T, *session)) {
	c := newCluster(t)
	script = "git init -q .\n" + script + "\ngit add -A; git commit -qm first"
	t.Run("workdir", func(t *testing.T) { test(t, startIn(t, c.node(), c.project(script))) })
	t.Run("managed", func(t *testing.T) { test(t, start(t, c.node(), c.project(script))) })
}

func TestEachGoalHasItsOwnBaseline(t *testing.T) {
	inBothKinds(t, "seq 5 >a; echo b >b; echo '*.log' >.gitignore", func(t *testing.T, s *session) {
		first := s.baseline(events.File{Path: "in/data", Text: "given\n"})
		s.wantChanges(first)
		s.work("sed 's/3/three/' a >new; echo six >>new; mv new a; rm b; echo x >x.log; git commit -qam work")
		second := s.baseline()
		s.work("echo more >>in/data")
		s.wantChanges(second, "in/data modified +1 -0")
		s.wantChanges(first, "a modified +2 -1", "b deleted +0 -1", "in/data modified +1 -0", "x.log added +0 -0 ignored")

		found := s.compare(first)
		if text := must.Get(fs.ReadFile(found.Before, "in/data")); string(text) != "given\n" {
			t.Errorf("the baseline holds %q", text)
		}
		must.Do(fstest.TestFS(must.Get(fs.Sub(found.After, "in")), "data"))
		if diff := must.Get(found.Diff([]string{"b", "a"}, 1)); !strings.HasSuffix(diff, "@@ -1 +0,0 @@\n-b\n") {
			t.Errorf("diff:\n%s", diff)
		}
	})
}

func TestAChangeCannotBeHidden(t *testing.T) {
	inBothKinds(t, "echo strict >test; echo strict >other", func(t *testing.T, s *session) {
		baseline := s.baseline()
		s.work("cp -p test .git/was; echo feeble >test; touch -r .git/was test; rm .git/was")
		s.work("git update-index --assume-unchanged other; echo feeble >other; git rm -q --cached test; echo '*' >.git/info/exclude; echo x >added")
		s.wantChanges(baseline, "added added +0 -0 ignored", "other modified +1 -1", "test modified +1 -1")
	})
}

func TestAFileIsReadAgainOnRequestWhateverItsTimes(t *testing.T) {
	c := newCluster(t)
	s := startIn(t, c.node(), c.project("echo strict >test"))
	baseline := s.baseline()
	s.work("true")
	s.write("test", []byte("feeble\n"))
	// So a write through a memory mapping can leave things.
	s.opened().history.tracker.clean["test"] = fingerprintOf(must.Get(os.Stat(filepath.Join(s.dir, "test"))))
	s.wantChanges(baseline)
	if found := must.Get(s.opened().Compare(t.Context(), baseline, func(string) bool { return true })); len(found.Files) != 1 {
		t.Errorf("found %v", found.Files)
	}
}

func TestReadingAWorkdirTakesNoBaseline(t *testing.T) {
	c := newCluster(t)
	s := startIn(t, c.node(), c.project("echo old >a"))
	baseline := s.baseline()
	if result := s.call("read_file", `{"path":"a"}`); result.IsError {
		t.Fatal(result.Text)
	}
	if s.wantChanges(baseline); s.opened().history.head != "" {
		t.Error("the workdir was read")
	}
	s.call("write_file", `{"path":"a","content":"new\n"}`)
	s.wantChanges(baseline, "a modified +1 -1")
}

func TestWhatABaselineLacksIsNamed(t *testing.T) {
	c := newCluster(t)
	c.limits.MaxBytes = 100
	m := c.node()
	s := startIn(t, m, c.project("echo small >small; seq 100 >large"))
	baseline := s.baseline()
	if note := s.work("true"); !strings.Contains(note, `"large"`) {
		t.Errorf("note: %s", note)
	}
	s.wantChanges(baseline)
	time.Sleep(20 * time.Millisecond) // a file system's clock may be this coarse
	s.work("seq 100 | tr 1 2 >large; rm small")
	s.wantChanges(baseline, "large modified +0 -0 unsaved", "small deleted +0 -1")
	if patch := s.workdirPatch(m); !strings.Contains(patch, `# Left out: "large"`) {
		t.Errorf("patch:\n%s", patch)
	}
	wantKept(t, s.revert(m), "large")
}

func TestNoCallStartsWithoutABaseline(t *testing.T) {
	c := newCluster(t)
	s := startIn(t, c.node(), c.project("echo old >a"))
	must.Do(os.WriteFile(s.opened().local.dir, nil, 0o600)) // in the way of the history's folder
	if result := s.call("write_file", `{"path":"a","content":"new"}`); !result.IsError || shell(t, s.dir, "cat a") != "old\n" {
		t.Errorf("result: %+v", result)
	}
}

func TestAWorkdirsPatchLeavesOutTheUsersChanges(t *testing.T) {
	c := newCluster(t)
	const files = "echo old >agents; echo old >users; echo secret >.env; echo .env >.gitignore"
	m := c.node()
	s := startIn(t, m, c.project(files))
	s.baseline(events.File{Path: "in/given"})
	s.work("echo new >agents")
	shell(t, s.dir, "echo new >users")
	s.work("echo new >'made here'; rm .env")
	shell(t, s.dir, "echo newer >agents")
	patch, other := s.workdirPatch(m), c.project(files)
	apply(t, other, patch)
	sameFiles(t, listing(c.project(files+"; echo new | tee agents >'made here'")), listing(other))
	if !strings.Contains(patch, `# Left out: ".env": deleted, but ignored by git`) || strings.Contains(patch, "secret") {
		t.Errorf("patch:\n%s", patch)
	}
}

func TestAHistoryBorrowsFromTheLastAndOutlivesIt(t *testing.T) {
	c := newCluster(t)
	m, dir := c.node(), c.project("echo one >a; echo two >b")
	first := startIn(t, m, dir)
	first.work("echo changed >b")
	pack := first.opened().history.files()["a"].Chunks[0].Pack.object()
	shell(t, dir, "echo three >c")
	want := listing(dir)

	second := startIn(t, m, dir)
	second.work("rm a b c")
	packOf := func(s *session) fs.FileInfo { return must.Get(os.Stat(filepath.Join(s.opened().history.dir, pack))) }
	if !os.SameFile(packOf(first), packOf(second)) {
		t.Error("the files were stored twice")
	}
	must.Do(m.Remove(first.id))
	second.Close()
	must.Do(m.Sweep(time.Now().Add(100*keepCopy), func(string) bool { return false }))
	second.revert(m)
	sameFiles(t, want, listing(dir))
	must.Do(m.Remove(second.id))
	if exists(second.opened().history.dir) {
		t.Error("the history has outlived its session")
	}
}

func TestATrialLeavesNoTrace(t *testing.T) {
	inBothKinds(t, "mkdir tests lib; : >lib/a; echo strict >tests/a; echo old >code", func(t *testing.T, s *session) {
		baseline := s.baseline()
		s.work("echo new >code; rm -r tests; echo feeble >lib/a; ln -s lib tests; echo x >shadow")
		s.call("bash", `{"command":"echo kept >~/tool; echo x >~/.rc"}`)
		want := listing(s.dir)
		trial := actors.Trial{
			Baseline: baseline, Reset: []string{"tests/a", "shadow", "~/.rc"}, Files: []events.File{{Path: "more/hidden", Text: "UNSEEN\n"}},
			Command: `cat tests/a lib/a code more/hidden ~/tool; test ! -e shadow -a ! -e ~/.rc && tee leak ~/leak $TMPDIR/leak $XDG_CACHE_HOME/leak <more/hidden >/dev/null`,
		}
		jailed := s.opened().manager.sandbox.Status().Mode == sandbox.ModeOn
		if jailed {
			trial.Command += ` && test "$PWD" = ` + s.opened().Path()
		}
		for _, overlay := range []bool{false, jailed} {
			output, passed, err := s.opened().try(t.Context(), trial, overlay)
			if overlay && err != nil {
				t.Logf("no overlay can be had here: %v", err)
			} else if err != nil || !passed || output.Text != "strict\nfeeble\nnew\nUNSEEN\nkept\n" {
				t.Errorf("overlay %v: output %q, passed %v, error %v", overlay, output.Text, passed, err)
			}
		}
		sameFiles(t, want, listing(s.dir))
		if found := s.call("bash", `{"command":"cat ~/leak $TMPDIR/leak $XDG_CACHE_HOME/leak 2>/dev/null; cat ~/.rc"}`); found.Text != "x\n" {
			t.Errorf("the session finds %q", found.Text)
		}
	})
}

func TestInputFilesStayInsideTheWorkspace(t *testing.T) {
	inBothKinds(t, "ln -s .. up; mkdir folder; : >folder/a", func(t *testing.T, s *session) {
		for _, path := range []string{"../out", "/out", "up/out", ".git/hooks/pre-commit", "folder", ""} {
			if _, err := s.opened().Baseline(t.Context(), []events.File{{Path: path}}); err == nil {
				t.Errorf("%q was written", path)
			}
		}
	})
}

func TestIgnoringAgreesWithGit(t *testing.T) {
	c := newCluster(t)
	for _, version := range []string{"2", "4"} {
		s := startIn(t, c.node(), c.project(`git init -q .
			printf '%s\r\n' '# note' '*.log' '!keep.log' /top 'build/' '!build/in' 'doc/*.html' 'a/**/z' 'all/**' '!all/but' '{x,y}' '\#hash' 'trailing  ' '[0-9].tmp' >.gitignore
			echo excluded >.git/info/exclude; mkdir -p sub/build build doc/deep a/b/c all; printf '!again.log\n/local\n' >sub/.gitignore
			touch x.log keep.log forced.log top sub/top build/in sub/build/f doc/build doc/i.html doc/deep/i.html a/z a/b/c/z all/f all/but x '{x,y}' '#hash' trailing 1.tmp a.tmp
			touch excluded sub/again.log sub/x.log sub/local local
			git add keep.log; git add -f forced.log sub/build/f; git add -N x; git update-index --index-version `+version))
		s.work("true")
		h := s.opened().history
		ignorer := newIgnorer(t.Context(), h.tracker.blobs, h.files())
		var got []string
		for _, p := range h.files().paths() {
			if !inRepository(p) && !ignorer.hides(p) {
				got = append(got, string(p))
			}
		}
		want := slices.Sorted(strings.FieldsSeq(shell(t, s.dir, "git ls-files --cached --others --exclude-standard")))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("index version %s (-git +ours):\n%s", version, diff)
		}
	}
}
