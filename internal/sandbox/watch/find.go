package watch

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

const (
	// leastFolders is the fewest that are worth watching, and keeping for the next Finder.
	leastFolders = 16
	// keepTime is how long a Finder that nobody asks is kept.
	keepTime = 30 * time.Minute
)

// Search looks for files by their names, in the same folders again and again.
type Search struct {
	// List reads the folder at a path under dir. It returns the paths that it found there, and the
	// names of the folders to go into. Both may depend only on the folder's path, mode and entries.
	List func(dir, folder string) (found, folders []string)
	// Limit, if set, is how many folders one Find visits. It takes the shallowest first.
	Limit int

	kept sync.Map
}

// Finder is a Search in one folder. It is safe for concurrent use.
type Finder struct {
	search *Search
	dir    string

	mu      sync.Mutex
	watch   *Set
	expiry  *time.Timer
	folders map[string]listing
	// found has an entry only for the folders in which something was.
	found map[string][]string
}

// listing has the names of a folder's folders, in order. It holds while version does, unless that is zero.
type listing struct {
	version version
	folders []string
}

type version struct {
	inode   uint64
	changed int64
}

// In returns a Finder for dir, and reads nothing. All who search the same large folder share one.
func (s *Search) In(dir string) *Finder {
	if kept, ok := s.kept.Load(dir); ok {
		return kept.(*Finder)
	}
	return s.newFinder(dir)
}

func (s *Search) newFinder(dir string) *Finder {
	return &Finder{search: s, dir: dir, folders: map[string]listing{}, found: map[string][]string{}}
}

// Once is a Find that will not be repeated, and so watches nothing.
func (s *Search) Once(dir string) []string {
	f := s.newFinder(dir)
	f.visit([]string{"."}, true, s.Limit)
	return f.all()
}

// Find returns what is there now, in order. It costs an lstat of each folder that may have
// changed, which without watches is every one, and a listing of those that have.
func (f *Finder) Find() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if limit := f.search.Limit; limit > 0 && len(f.folders) > 2*limit {
		f.forget(".")
		f.watch.Redo()
	}
	if f.watch == nil && !f.visit([]string{"."}, true, leastFolders) {
		f.watch = New(f.dir)
		f.expiry = time.AfterFunc(keepTime, func() { f.search.kept.CompareAndDelete(f.dir, f) })
		f.search.kept.Store(f.dir, f)
	}
	if f.watch != nil {
		f.expiry.Reset(keepTime)
		f.catchUp()
	}
	return f.all()
}

func (f *Finder) all() []string {
	found := slices.Concat(slices.Collect(maps.Values(f.found))...)
	slices.Sort(found)
	return found
}

func (f *Finder) catchUp() {
	changed, all := f.watch.Changed()
	if all {
		f.visit([]string{"."}, true, f.search.Limit)
		return
	}
	// A path that has changed is an entry of one folder, and may be a folder itself.
	var above []string
	for _, p := range changed {
		above = append(above, path.Dir(p))
	}
	slices.Sort(above)
	f.visit(f.known(slices.Compact(above)), false, f.search.Limit)
	f.visit(f.known(changed), true, f.search.Limit)
}

func (f *Finder) known(paths []string) []string {
	return slices.DeleteFunc(paths, func(p string) bool { return !f.has(p) })
}

func (f *Finder) has(folder string) bool {
	_, known := f.folders[folder]
	return known
}

// visit brings the listings of some folders up to date, and if deep those of all below them. It
// reports whether that fitted the limit. A folder that is new is only noted unless deep.
func (f *Finder) visit(queue []string, deep bool, limit int) (whole bool) {
	for i := 0; i < len(queue); i++ {
		if i == limit && limit > 0 {
			return false
		}
		folder := queue[i]
		if folder != "." && !f.has(folder) { // it has gone with one above it
			continue
		}
		for _, name := range f.list(folder) {
			below := path.Join(folder, name)
			if limit > 0 && len(queue) > limit {
				break
			} else if !f.has(below) {
				f.folders[below] = listing{}
			}
			if deep {
				queue = append(queue, below)
			}
		}
	}
	return true
}

// list reads a folder again only if its entries have changed, and returns its folders.
func (f *Finder) list(folder string) []string {
	f.watch.AddFolder(folder)
	stat := os.Lstat
	if folder == "." {
		stat = os.Stat
	}
	info, err := stat(filepath.Join(f.dir, folder))
	if err != nil || !info.IsDir() {
		f.forget(folder)
		return nil
	}
	was, now := f.folders[folder], listing{version: versionOf(info)}
	if now.version == was.version {
		return was.folders
	}
	if !Settled(time.Unix(0, now.version.changed)) {
		now.version = version{}
	}
	if f.found[folder], now.folders = f.search.List(f.dir, folder); len(f.found[folder]) == 0 {
		delete(f.found, folder)
	}
	slices.Sort(now.folders)
	for _, name := range was.folders {
		if _, still := slices.BinarySearch(now.folders, name); !still {
			f.forget(path.Join(folder, name))
		}
	}
	f.folders[folder] = now
	return now.folders
}

func (f *Finder) forget(folder string) {
	for _, name := range f.folders[folder].folders {
		f.forget(path.Join(folder, name))
	}
	delete(f.folders, folder)
	delete(f.found, folder)
}
