//go:build unix

package workspace

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/util/must"
)

const everyKind = `
mkdir -p src/deep empty locked
echo code >src/deep/a.go; : >blank; echo run >tool; chmod 755 tool; echo secret >private; chmod 600 private
head -c 300000 /dev/urandom >big.bin; cp big.bin twin.bin
echo odd >"$(printf 'new\nline "and" spaces')"
ln -s src/deep link; ln -s /nowhere/at/all dangling
echo kept >locked/file; chmod 555 locked
`

func noise(n int) []byte {
	data := make([]byte, n)
	rand.Read(data)
	return data
}

func TestFilesFollowTheSessionToAnotherNode(t *testing.T) {
	c := newCluster(t)
	s := start(t, c.node(), "")
	if c.store.puts.Load() != 0 || s.save() != "" || s.checkpoint != "" {
		t.Fatal("an empty workspace cost a write")
	}
	_ = os.WriteFile(filepath.Join(s.dir, "latin1-\xe9"), nil, 0o644) // not every file system takes the name
	s.step(everyKind + "git init -q . && git add src && git commit -qm first")
	s.step("rm twin.bin blank; mkdir blank; rm link; echo now-a-file >link; touch -t 200102030405 tool")
	want, modified := listing(s.dir), must.Get(os.Stat(filepath.Join(s.dir, "tool"))).ModTime()

	s.moveTo(c.node())
	sameFiles(t, want, listing(s.dir))
	if got := must.Get(os.Stat(filepath.Join(s.dir, "tool"))).ModTime(); !got.Equal(modified) {
		t.Errorf("time of modification = %v, want %v", got, modified)
	}
	c.store.reset()
	if s.save(); c.store.puts.Load() != 0 {
		t.Error("a restored workspace counts as changed")
	}
	if out, passed, err := s.Check(t.Context(), "git fsck && git log --oneline"); !passed || !strings.Contains(out.Text, "first") {
		t.Errorf("git in the restored workspace: %s %v", out.Text, err)
	}
}

func TestUploadsFollowTheEditAndNotTheWorkspace(t *testing.T) {
	c := newCluster(t)
	s := start(t, c.node(), "")
	for i := range 1000 {
		s.write(fmt.Sprint("file", i), noise(500))
	}
	log := noise(1 << 20)
	s.write("log", log)
	if s.save(); c.store.puts.Load() > 2 {
		t.Errorf("the first checkpoint made %d writes", c.store.puts.Load())
	}
	for _, edit := range []struct {
		name string
		do   func()
		most int64
	}{
		{"nothing", func() {}, 0},
		{"one file", func() { s.write("file7", noise(4000)) }, 4600},
		{"a rename", func() { shell(t, s.dir, "mv log old.log") }, 2000},
		{"an append", func() { s.write("old.log", append(log, noise(1000)...)) }, maxChunk + 3000}, // the last chunk, whole
	} {
		c.store.reset()
		edit.do()
		if s.save(); c.store.bytes.Load() > edit.most {
			t.Errorf("%s uploaded %d bytes, want at most %d", edit.name, c.store.bytes.Load(), edit.most)
		}
	}
}

func TestEditsThatKeepSizeAndTimeAreSeen(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	s := start(t, m, "")
	for i := range 30 {
		before := s.checkpoint
		s.write("file", fmt.Appendf(nil, "%02d", i))
		must.Do(os.Chtimes(filepath.Join(s.dir, "file"), time.Time{}, time.Unix(1e9, 0)))
		if s.save(); s.checkpoint == before {
			t.Fatalf("edit %d went unnoticed", i)
		}
	}
	s.step("mkdir a b; echo 1 >a/v; echo 2 >b/v; touch -r a/v b/v")
	s.save()
	s.step("mv a c; mv b a; mv c b")
	want := listing(s.dir)
	s.moveTo(c.node())
	sameFiles(t, want, listing(s.dir))
}

func TestFileReadInTheTickOfItsChangeIsReadAgain(t *testing.T) {
	const second, now = int64(time.Second), int64(time.Second) + 100
	clean := settled([]unread{{"settled", fingerprint{Changed: now - 1}}, {"racy", fingerprint{Changed: now}}, {"coarse", fingerprint{Changed: second}}}, now)
	if _, ok := clean["settled"]; !ok || len(clean) != 1 {
		t.Errorf("trusted: %v", clean)
	}
}

func TestEveryCheckpointOfALongHistoryRestoresFromFewObjects(t *testing.T) {
	c := newCluster(t)
	m := c.node()
	s := start(t, m, "")
	random, kept := mathrand.New(mathrand.NewPCG(1, 2)), map[string]map[string]string{}
	for i := range 200 {
		name := fmt.Sprintf("d%d/f%d", random.IntN(3), random.IntN(8))
		switch random.IntN(10) {
		case 0:
			must.Do(os.RemoveAll(filepath.Join(s.dir, filepath.Dir(name))))
		case 1:
			must.Do(os.RemoveAll(filepath.Join(s.dir, name)))
		default:
			s.write(name, fmt.Append(nil, random.IntN(50)))
		}
		if s.save(); i%10 == 9 {
			kept[s.checkpoint] = listing(s.dir)
		}
	}
	other := c.node()
	for id, want := range kept {
		must.Do(other.Remove(s.id))
		c.store.reset()
		s.checkpoint = id
		s.moveTo(other)
		sameFiles(t, want, listing(s.dir))
		if gets := c.store.gets.Load(); gets > int64(len(want))+7 {
			t.Errorf("restoring %d paths read %d objects", len(want), gets)
		}
	}
}

func TestWhatIsLeftOutIsNotedOnce(t *testing.T) {
	c := newCluster(t)
	c.limits = Limits{MaxBytes: 3000, MaxFileBytes: 2000}
	dir := t.TempDir()
	s := start(t, c.nodeIn(dir), "")
	note := s.step("mkfifo pipe; echo small >grows; head -c 2001 /dev/zero >huge; head -c 1500 /dev/zero >fits; head -c 1600 /dev/zero >spills")
	for _, want := range []string{`"pipe": a socket`, `"huge": larger than the limit of 1.953 KiB`, `"spills": the workspace would exceed`} {
		if !strings.Contains(note, want) {
			t.Errorf("note lacks %q:\n%s", want, note)
		}
	}
	s.moveTo(c.nodeIn(dir))
	if note := s.step("echo more >>huge; echo code >source"); note != "" {
		t.Errorf("told again, after a restart: %s", note)
	}
	if note := s.step("cat huge >>grows"); !strings.Contains(note, "grows") || strings.Contains(note, "huge") {
		t.Errorf("note = %s", note)
	}
	s.moveTo(c.node())
	if got := shell(t, s.dir, "ls; cat grows"); got != "fits\ngrows\nsource\nsmall\n" {
		t.Errorf("restored:\n%s", got)
	}
}

func TestLinksAreSavedAndNotFollowed(t *testing.T) {
	c := newCluster(t)
	m, outside := c.node(), c.project("echo secret >key")
	s := start(t, m, "")
	s.step("ln -s " + outside + " folder; ln -s " + outside + "/key file")
	for p, e := range must.Get(m.load(t.Context(), s.id, s.checkpoint)).tree() {
		if e.Kind != kindLink {
			t.Errorf("%s was saved as a %s", p, e.Kind)
		}
	}
}

func TestBadStoredTreesAreRefusedAndWriteNothing(t *testing.T) {
	c := newCluster(t)
	c.limits.MaxBytes = 1000
	m, outside := c.node(), c.project("")
	content := []byte("data")
	good := chunk{Pack: sha256.Sum256(content), Size: 4}
	file := func(c chunk) entry { return entry{Kind: kindFile, Mode: 0o644, Chunks: []*chunk{&c}} }
	for what, changes := range map[string]tree{
		"parent":          {"../escape": file(good)},
		"hidden parent":   {"a": {Kind: kindFolder}, "a/../../escape": file(good)},
		"absolute":        {name(outside + "/escape"): file(good)},
		"through a link":  {"out": {Kind: kindLink, Target: name(outside)}, "out/escape": file(good)},
		"the root":        {".": {Kind: kindLink, Target: name(outside)}},
		"setuid":          {"tool": {Kind: kindFile, Mode: os.ModeSetuid | 0o755}},
		"null chunk":      {"file": {Kind: kindFile, Chunks: []*chunk{nil}}},
		"beyond its pack": {"file": file(chunk{Pack: good.Pack, Offset: 3, Size: 4})},
		"missing pack":    {"file": file(chunk{Size: 4})},
		"too large":       {"file": file(chunk{Pack: good.Pack, Size: 1001})},
	} {
		b, plain := m.blobs(events.NewSessionID()), must.Get(json.Marshal(manifest{Changes: changes}))
		id := digest(sha256.Sum256(plain))
		must.Do(errors.Join(b.put(t.Context(), good.Pack, content), b.put(t.Context(), id, plain)))
		for range 2 {
			if _, err := m.Open(t.Context(), b.sessionID, events.Place{}, id.String()); err == nil {
				t.Errorf("%s: restored", what)
			}
		}
	}
	sameFiles(t, map[string]string{}, listing(outside))
}

func TestAlteredObjectIsReportedAsDamage(t *testing.T) {
	c := newCluster(t)
	s := start(t, c.node(), "")
	s.step("echo data >file")
	pack := digest(sha256.Sum256([]byte("data\n")))
	must.Do(blobs{objects: c.store, sessionID: s.id}.put(t.Context(), pack, []byte("DATA\n")))
	if _, err := c.node().Open(t.Context(), s.id, s.place, s.checkpoint); !errors.Is(err, ErrDamaged) {
		t.Errorf("Open = %v", err)
	}
}
