package scrub

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Layout is the block files that a store's streams had at one time. Checksums cannot
// show that a file is gone, or that it ends early between two records, and this can.
type Layout struct {
	// Sizes has the size of each file, by its path below the store.
	Sizes map[string]int64 `json:"sizes"`
	// Exact says that the server had stopped. A running one removes and shrinks
	// files whose messages were deleted, so it may have done that since.
	Exact bool `json:"exact,omitzero"`
}

// Survey returns the layout of a store. A file changes its folder when it is made, removed or
// replaced. A folder that is unchanged since a time is taken from the layout of then, with sizes that may be too low.
func Survey(store string, earlier Layout, since time.Time) Layout {
	files, layout, unchanged := os.DirFS(store), Layout{Sizes: map[string]int64{}}, map[string]bool{}
	folders, _ := fs.Glob(files, "*/"+streamsFolder+"/[^.]*/"+blocksFolder) // it fails only for a bad pattern
	for _, folder := range folders {
		if info, err := fs.Stat(files, folder); err == nil && info.ModTime().Before(since) {
			unchanged[folder] = true
			continue
		}
		entries, _ := fs.ReadDir(files, folder) // what is left out is not checked
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && blockNumber(entry.Name()) > 0 {
				layout.Sizes[folder+"/"+entry.Name()] = info.Size()
			}
		}
	}
	for file, size := range earlier.Sizes {
		if unchanged[path.Dir(file)] {
			layout.Sizes[file] = size
		}
	}
	return layout
}

// blockNumber is zero for a file that is no block.
func blockNumber(name string) int {
	digits, isBlock := strings.CutSuffix(name, ".blk")
	if number, err := strconv.Atoi(digits); isBlock && err == nil {
		return number
	}
	return 0
}

// shortfalls finds the files that are gone or smaller than they were.
func (layout Layout) shortfalls(store string, logs []*log) (found []Finding) {
	byDir := map[string]*log{}
	for _, l := range logs {
		byDir[l.dir] = l
	}
	for _, file := range slices.Sorted(maps.Keys(layout.Sizes)) {
		l, number, size := byDir[path.Dir(path.Dir(file))], blockNumber(path.Base(file)), int64(0)
		if info, err := os.Stat(filepath.Join(store, file)); err == nil {
			size = info.Size()
		}
		if l == nil || size >= layout.Sizes[file] {
			continue
		}
		// The server replaces a last file that it has emptied by the next, which the layout then lacks.
		next := &block{number: number + 1}
		if _, known := layout.Sizes[l.file(next)]; !known && len(l.blocks) > 0 && l.blocks[len(l.blocks)-1].number == next.number && size == 0 {
			continue
		}
		found = append(found, Finding{Stream: l.name(), File: file, LostBefore: l.firstAfter(number)})
	}
	return found
}

// firstAfter returns the position of the first message behind a block.
func (l *log) firstAfter(number int) uint64 {
	for _, b := range l.blocks {
		if b.number > number && b.first > 0 {
			return b.first
		}
	}
	return unbounded
}
