//go:build unix

package workspace

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/internal/util/must"
)

func (s *session) patch(m *Manager) string {
	var patch bytes.Buffer
	must.Do(m.Patch(s.t.Context(), s.id, s.place.Base, s.checkpoint, &patch))
	return patch.String()
}

func apply(t *testing.T, dir, patch string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "patch")
	must.Do(os.WriteFile(file, []byte(patch), 0o600))
	shell(t, dir, "git apply "+file)
}

func TestPatchReproducesTheWork(t *testing.T) {
	c := newCluster(t)
	repo := c.project(`git init -q .; printf 'build/\n*.log\n' >.gitignore; mkdir folder
		for f in edited removed script same-size becomes-folder folder/file tracked.log untouched; do echo old >$f; done
		printf 'a\r\nb\r\n' >crlf; head -c 2000 /dev/urandom >image; git add -f .; git commit -qm first`)
	s := start(t, c.node(), repo)
	s.step("echo new >>edited; git rm -q removed; chmod +x script; echo new >tracked.log; git commit -qam committed")
	s.step(`cp -p same-size was; echo new >same-size; touch -r was same-size; rm was
		rm -r becomes-folder folder; mkdir becomes-folder build; echo new >becomes-folder/file; echo new >folder
		printf 'a\r\nc\r\n' >crlf; printf '\0\1' >>image; ln -s edited link; echo new >'naïve name'; : >blank
		echo junk >build/out; echo junk >debug.log; echo new >forced.log; git add -f forced.log
		mkdir nested; git -C nested init -q; echo new >nested/file`)
	other := c.node()
	must.Get(other.Deliver(t.Context(), s.id, s.place, s.checkpoint, "note.txt", []byte("no part of the work")))
	s.moveTo(other)
	s.save()

	patch := s.patch(c.node())
	apply(t, repo, patch)
	sameFiles(t, listing(s.dir, ".git", "nested/.git", "build", "debug.log", inbox), listing(repo, ".git"))
}

func TestReadingManyChangedFilesFetchesFewObjects(t *testing.T) {
	const files = 300
	c := newCluster(t)
	s := start(t, c.node(), "")
	s.step(fmt.Sprintf("for i in $(seq %d); do echo old $i >f$i; done", files))
	baseline := s.baseline()
	s.step("for f in f*; do echo new $f >$f; done")
	c.store.reset()
	found := s.compare(baseline)
	for _, change := range found.Files {
		before, after := must.Get(fs.ReadFile(found.Before, change.Path)), must.Get(fs.ReadFile(found.After, change.Path))
		if string(before) != "old "+change.Path[1:]+"\n" || string(after) != "new "+change.Path+"\n" {
			t.Fatalf("%s went from %q to %q", change.Path, before, after)
		}
	}
	if gets := c.store.gets.Load(); len(found.Files) != files || gets > files/5 {
		t.Errorf("reading %d files fetched %d objects", len(found.Files), gets)
	}
}

func TestPatchNeedsNoRepository(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	s := start(t, m, "")
	if patch := s.patch(m); patch != "" {
		t.Errorf("patch of no work: %s", patch)
	}
	s.step("mkdir src; echo '*.o' >src/.gitignore; echo code >src/a.c; echo junk >src/a.o")
	target := t.TempDir()
	apply(t, target, s.patch(m))
	sameFiles(t, listing(s.dir, "src/a.o"), listing(target))
}

func TestPatchSaysWhatItLacks(t *testing.T) {
	c := newCluster(t)
	c.limits.MaxFileBytes = 10
	m := c.node()
	s := start(t, m, "")
	s.step("echo short >small; echo more than ten bytes >large")
	patch, target := s.patch(m), t.TempDir()
	if !strings.Contains(patch, `# Left out: "large": larger than`) {
		t.Errorf("patch:\n%s", patch)
	}
	apply(t, target, patch)
	sameFiles(t, listing(s.dir, "large"), listing(target))
}

func TestPatchIgnoresTheAgentsGitSettings(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	s := start(t, m, c.project(smallRepo))
	s.step(`git config diff.noprefix true; git config filter.f.clean 'echo filtered'
		echo '* filter=f -diff' >.gitattributes; echo changed >README; echo garbage >.git/index`)
	if patch := s.patch(m); !strings.Contains(patch, "+++ b/README\n@@ -1 +1 @@\n-hello\n+changed\n") {
		t.Errorf("patch:\n%s", patch)
	}
}

func TestArchiveUnpacksToTheSameFiles(t *testing.T) {
	c := newCluster(t)
	s := start(t, c.node(), c.project(smallRepo))
	s.step(everyKind + "chmod 755 locked")
	var archive bytes.Buffer
	must.Do(c.node().Archive(t.Context(), s.id, s.checkpoint, &archive))
	target := t.TempDir()
	must.Do(os.WriteFile(filepath.Join(target, "archive"), archive.Bytes(), 0o600))
	shell(t, target, "tar -xzpf archive; rm archive")
	sameFiles(t, listing(s.dir), listing(target))
}
