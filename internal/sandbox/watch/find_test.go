package watch

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"harness-node/internal/util/must"
)

// searchFor finds the files of one name, and counts the folders that it lists.
func searchFor(name string, listed *int) *Search {
	return &Search{List: func(dir, folder string) (found, folders []string) {
		*listed++
		entries, _ := os.ReadDir(filepath.Join(dir, folder))
		for _, entry := range entries {
			if entry.IsDir() {
				folders = append(folders, entry.Name())
			} else if entry.Name() == name {
				found = append(found, path.Join(folder, name))
			}
		}
		return found, folders
	}}
}

func withFolders(t *testing.T, n int) string {
	dir := t.TempDir()
	for i := range n {
		must.Do(os.MkdirAll(fmt.Sprintf("%s/still/%d", dir, i), 0o755))
	}
	return dir
}

func TestAFinderFindsWhatAWalkDoes(t *testing.T) {
	for seed := range uint64(20) {
		dir, outside, random := withFolders(t, int(seed)*2), t.TempDir(), rand.New(rand.NewPCG(seed, 0))
		pick := func() string {
			p := []string{outside, dir, dir, dir}[random.IntN(4)]
			for range 1 + random.IntN(3) {
				p += "/" + string(rune('a'+random.IntN(3)))
			}
			return p
		}
		search := searchFor("a", new(int))
		for range 60 {
			for range random.IntN(10) {
				a, b := pick(), pick()
				_ = []func() error{ // many fail, as on a path that is not there
					func() error { return os.MkdirAll(a, 0o755) },
					func() error { return os.WriteFile(a, nil, 0o644) },
					func() error { return os.RemoveAll(a) },
					func() error { return os.Rename(a, b) },
					func() error { return os.Symlink(filepath.Base(b), a) },
				}[random.IntN(5)]()
			}
			var want []string
			must.Do(fs.WalkDir(os.DirFS(dir), ".", func(p string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() && entry.Name() == "a" {
					want = append(want, p)
				}
				return err
			}))
			if slices.Sort(want); !slices.Equal(search.In(dir).Find(), want) {
				t.Fatalf("seed %d: found %v, not %v", seed, search.In(dir).Find(), want)
			}
		}
		if set := search.In(dir).watch; set != nil {
			set.stop()
		}
	}
}

func TestAFinderAtItsLimitKeepsToTheShallowestFolders(t *testing.T) {
	dir, search := withFolders(t, 100), searchFor("a", new(int))
	search.Limit = 30
	for _, folder := range []string{"still/99", "top", "later"} {
		must.Do(os.MkdirAll(filepath.Join(dir, folder), 0o755))
		must.Do(os.WriteFile(filepath.Join(dir, folder, "a"), nil, 0o644))
		if found := search.In(dir).Find(); slices.Contains(found, folder+"/a") == (folder == "still/99") {
			t.Errorf("after %s it found %v", folder, found)
		}
	}
	search.In(dir).watch.stop()
}
