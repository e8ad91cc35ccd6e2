//go:build unix

package workspace

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/internal/util/must"
)

func TestAnInsertionStoresOnlyWhatIsNearIt(t *testing.T) {
	c := newCluster(t)
	s, data := start(t, c.node(), ""), noise(8<<20)
	s.write("app", data)
	s.save()
	c.store.reset()
	data = slices.Concat([]byte("header"), data[:4<<20], []byte("patch"), data[4<<20:])
	s.write("app", data)
	s.save()
	if stored := c.store.bytes.Load(); stored > 1<<20 {
		t.Errorf("two insertions stored %s", size(stored))
	}
	s.moveTo(c.node())
	if !slices.Equal(data, must.Get(os.ReadFile(filepath.Join(s.dir, "app")))) {
		t.Error("the file was restored wrongly")
	}
}

func TestASessionThatWasCutEvenlySeesNoFalseChange(t *testing.T) {
	c := newCluster(t)
	s, data := start(t, c.node(), ""), noise(300<<10)
	pack, file := digest(sha256.Sum256(data)), entry{Kind: kindFile, Mode: 0o644}
	for part := range slices.Chunk(data, 128<<10) {
		file.Chunks = append(file.Chunks, &chunk{sha256.Sum256(part), pack, uint32(file.size()), uint32(len(part))})
	}
	plain := must.Get(json.Marshal(manifest{Changes: tree{"app": file}}))
	id, b := digest(sha256.Sum256(plain)), blobs{objects: c.store, sessionID: s.id}
	must.Do(b.put(t.Context(), pack, data))
	must.Do(b.put(t.Context(), id, plain))
	s.checkpoint, s.place.Base = id.String(), id.String()
	for range 2 {
		s.moveTo(c.node())
		s.step("echo more >> app")
		s.write("app", data)
		s.save()
		if changed := must.Get(s.Compare(t.Context(), "", nil)).Files; len(changed) > 0 {
			t.Fatalf("changed: %+v", changed)
		}
	}
}

// memory is a store for a test that runs too often for a real one.
type memory map[string][]byte

func (m memory) PutObject(_ context.Context, _, name string, data []byte) error {
	m[name] = data
	return nil
}

func (m memory) GetObject(_ context.Context, _, name string) ([]byte, error) {
	if data, ok := m[name]; ok {
		return data, nil
	}
	return nil, fs.ErrNotExist
}

// FuzzCheckpoint stores any manifest under its right name, as an imported archive can.
// What is accepted has to stay within its folder and its limit, and be restored as listed.
func FuzzCheckpoint(f *testing.F) {
	const limit = 1 << 20
	content := []byte("the content of a pack")
	pack := digest(sha256.Sum256(content))
	file := entry{Kind: kindFile, Mode: 0o644, Chunks: []*chunk{{pack, pack, 0, 7}, {pack, pack, 4, 9}}}
	folder := entry{Kind: kindFolder, Mode: 0o755}
	lower := must.Get(json.Marshal(manifest{Changes: tree{"d": folder, "d/f": file}}))
	over := digest(sha256.Sum256(lower))
	for _, changes := range []tree{
		{"a": file, "d/e": folder, "l": {Kind: kindLink, Target: "a"}, "big": {Omitted: omitOversized, Stamp: 1}},
		{"d": {Kind: kindLink, Target: ".."}}, {"../out": file}, {"d": {}, "d/f": {}},
	} {
		f.Add(must.Get(json.Marshal(manifest{Over: over, Changes: changes, ByContent: true}, json.Deterministic(true))))
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		b, id := blobs{objects: memory{}}, digest(sha256.Sum256(plain))
		for _, object := range [][]byte{content, lower, plain} {
			must.Do(b.put(t.Context(), sha256.Sum256(object), object))
		}
		c, err := new(oldestLayers).load(t.Context(), b, id.String(), limit)
		if err != nil {
			return
		}
		if _, err := Needs(t.Context(), b.objects, "", []string{id.String()}); err != nil {
			t.Fatalf("it loads, but its objects cannot be listed: %v", err)
		}
		outer := t.TempDir()
		dir := filepath.Join(outer, "files")
		defer func() { must.Do(removeAll(dir)) }()
		err = restore(t.Context(), b, c.tree(), dir)
		if beside := must.Get(os.ReadDir(outer)); len(beside) != 1 {
			t.Fatalf("it wrote outside its folder: %v", beside)
		}
		for p, e := range c.tree() {
			info, statErr := os.Lstat(filepath.Join(dir, string(p)))
			if err != nil || e.Kind != kindFile || os.IsPermission(statErr) {
				continue
			}
			if statErr != nil || info.Mode() != e.Mode || info.Size() != e.size() || e.size() > limit {
				t.Fatalf("%q is %v (%v), and not %+v", p, info, statErr, e)
			}
		}
	})
}
