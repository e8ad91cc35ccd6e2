package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// keepBase is how long new sessions start from a base, and how long an unused one stays.
	keepBase = 24 * time.Hour
	// maxBaseBytes bounds a node's bases together, apart from those in use.
	maxBaseBytes = 10 << 30
	// maxCacheLayers is within what an overlay can take, with one more for a trial.
	maxCacheLayers = 8
	// goTouchAfter is half of the age at which Go dates a file of its cache anew.
	goTouchAfter = 30 * time.Minute
)

// base is the folder of what the sessions that began alike have in common. Each of its parts
// arrives by a rename, only the mirror changes afterwards, and no agent has had a hand in any.
// The folder's time is that of its last use.
type base string

// part is a folder in a base. Its name begins with its number, its kind and its size.
type part struct {
	path, kind string
	bytes      int64
}

// The kinds of part.
const (
	// startPart has the workspace, and the home and temp folders, as the setup left them.
	startPart = "start"
	// layerPart has what a command added to the cache of the layers before it.
	layerPart = "layer"
	// cachePart has a whole cache, for a node without overlays.
	cachePart = "cache"
	// bytecodePart has what Python compiled from the files.
	bytecodePart = "bytecode"
	// mirrorPart has a bare clone, with which sessions catch up on the repository's other branches.
	mirrorPart = "mirror"
)

// parts lists them from the newest.
func (b base) parts() (parts []part) {
	entries, _ := os.ReadDir(string(b)) // a base that cannot be read has nothing to give
	for _, e := range slices.Backward(entries) {
		p, number := part{path: filepath.Join(string(b), e.Name())}, 0
		if _, err := fmt.Sscanf(strings.ReplaceAll(e.Name(), "-", " "), "%d %s %d", &number, &p.kind, &p.bytes); err == nil {
			parts = append(parts, p)
		}
	}
	return parts
}

// find returns the folders of one kind from the newest, and their size.
func (b base) find(kind string) (paths []string, bytes int64) {
	for _, p := range b.parts() {
		if p.kind == kind {
			paths, bytes = append(paths, p.path), bytes+p.bytes
		}
	}
	return paths, bytes
}

// add moves a folder into the base. The caller holds the lock of bases.
func (b base) add(kind, folder string, bytes int64) error {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return err
	}
	return os.Rename(folder, filepath.Join(string(b), fmt.Sprintf("%02d-%s-%d-%x", len(b.parts()), kind, bytes, time.Now().UnixNano())))
}

// bases are those of a node.
type bases struct {
	dir string
	// overlays says whether a session's folders can lie over a base's. If not, they are copies.
	overlays func() overlaySupport

	// mu is held to add to a base, to evict one, and to tie a session to one.
	// It is taken after a local's lock, and before the Manager's.
	mu sync.Mutex
	// offered has the bases that new sessions start from. It begins empty, since the node's
	// settings have a say in what a setup does.
	offered map[baseKey]*offer
}

// baseKey is what sessions have to agree in to share a base.
type baseKey struct {
	Recipe
	// tips says where the ref and the default branch stand.
	tips string
}

// offer is a base that new sessions start from.
type offer struct {
	base
	since time.Time

	// building guards the fields below it, and is held by the session that builds the base.
	// Once it is built, they stay as they are.
	building *semaphore.Weighted
	built    bool
	made     Made
	// refs are all of the repository's, as they were for the clone.
	refs string

	// pool is replaced by a session that holds building.
	pool atomic.Pointer[pool]

	// mirroring guards the mirror, and mirrored, which has the refs that it was last fetched for.
	mirroring *semaphore.Weighted
	mirrored  string

	// gitState is what git says of the files, once a session has asked.
	asking   sync.Mutex
	gitState string

	// firstCheck belongs to the lock of bases.
	firstCheck *firstCheck
}

// tie returns the offer for a key, which is not evicted while l is in memory.
func (bs *bases) tie(l *local, key baseKey) *offer {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	maps.DeleteFunc(bs.offered, func(_ baseKey, o *offer) bool { return time.Since(o.since) >= keepBase })
	if bs.offered[key] == nil {
		bs.offered[key] = &offer{
			base: base(filepath.Join(bs.dir, rand.Text())), since: time.Now(), building: semaphore.NewWeighted(1), mirroring: semaphore.NewWeighted(1),
		}
	}
	l.share = share{Base: bs.offered[key].base, Boot: bootID()}
	return bs.offered[key]
}

// sweepBases evicts those that have lain unused, and then the least lately used while there is too little room.
func (m *Manager) sweepBases(now time.Time) (err error) {
	type found struct {
		base
		used  time.Time
		bytes int64
	}
	var all []found
	var total int64
	entries, _ := os.ReadDir(m.bases.dir) // there is no such folder before the first base
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			b := found{base: base(filepath.Join(m.bases.dir, e.Name())), used: info.ModTime()}
			for _, p := range b.parts() {
				b.bytes += p.bytes
			}
			all, total = append(all, b), total+b.bytes
		}
	}
	slices.SortFunc(all, func(a, b found) int { return cmp.Compare(a.used.UnixNano(), b.used.UnixNano()) })
	for _, b := range all {
		if now.Sub(b.used) >= keepBase || total > maxBaseBytes || m.diskIsShort() {
			freed, failure := m.evict(b.base)
			total, err = total-freed, errors.Join(err, failure)
		}
		b.keepYoung(now)
	}
	return err
}

// evict removes a base, unless a session is using it, and returns the bytes that this frees. Its
// startPart stays while any session's folders lie over that, which takes less room than their copies would.
func (m *Manager) evict(b base) (freed int64, err error) {
	scratch, discard, err := m.Scratch()
	if err != nil {
		return 0, err
	}
	defer discard()
	m.bases.mu.Lock()
	defer m.bases.mu.Unlock()
	if m.usesBase(b) {
		return 0, nil
	}
	maps.DeleteFunc(m.bases.offered, func(_ baseKey, o *offer) bool { return o.base == b })
	kept := false
	for _, p := range b.parts() {
		if p.kind == startPart && m.liesOver(p.path) {
			kept = true
		} else if err := os.Rename(p.path, filepath.Join(scratch, filepath.Base(p.path))); err != nil { // in one step
			return freed, err
		} else {
			freed += p.bytes
		}
	}
	if !kept {
		err = os.Rename(string(b), filepath.Join(scratch, "base"))
	}
	return freed, err
}

func (m *Manager) usesBase(b base) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.locals {
		if l.share.Base == b || filepath.Dir(l.share.Start) == string(b) {
			return true
		}
	}
	return false
}

// liesOver reports whether the folders of any session on this node's disk lie over a startPart.
func (m *Manager) liesOver(start string) bool {
	folders, err := os.ReadDir(m.dir)
	return err != nil || slices.ContainsFunc(folders, func(folder fs.DirEntry) bool {
		s, _ := readShare(filepath.Join(m.dir, folder.Name()))
		return s.Start == start
	})
}

// keepYoung dates the files of Go's build cache anew before Go would. An overlay
// copies a whole file to change its time, so each goal would copy all that it reads.
func (b base) keepYoung(now time.Time) {
	layers, _ := b.find(layerPart)
	for _, layer := range layers {
		root, err := os.OpenRoot(layer)
		if err != nil {
			continue
		}
		if info, err := root.Stat("."); err == nil && now.Sub(info.ModTime()) >= goTouchAfter {
			_ = root.Chtimes(".", time.Time{}, now) // a failure costs only room, here and below
			_ = fs.WalkDir(root.FS(), "go-build", func(p string, e fs.DirEntry, err error) error {
				if err == nil && e.Type().IsRegular() {
					_ = root.Chtimes(p, time.Time{}, now)
				}
				return nil
			})
		}
		root.Close()
	}
}

// sizeOf adds up the files in a folder.
func sizeOf(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error { // what cannot be read is passed over
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}
