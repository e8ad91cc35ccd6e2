package backlog

import (
	"path/filepath"
	"slices"
)

func (b *Backlog) tallyHolder(it *item, of needs, n int) {
	key := of.pin + ":" + of.workdir
	if n > 0 {
		b.holders[key] = append(b.holders[key], it)
	} else if b.holders[key] = slices.DeleteFunc(b.holders[key], func(other *item) bool { return other == it }); len(b.holders[key]) == 0 {
		delete(b.holders, key)
	}
	for _, key := range parentKeys(of) {
		if b.below[key] += n; b.below[key] == 0 {
			delete(b.below, key)
		}
	}
}

// parentKeys names the folders above a workdir. Each node has folders of its own, unless the session has no pin.
func parentKeys(of needs) (keys []string) {
	for dir := of.workdir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		keys = append(keys, of.pin+":"+filepath.Dir(dir))
	}
	return keys
}

// holder says whether another goal is at work in a goal's workdir, or above or below it. The ID is empty for one below.
func (b *Backlog) holder(of needs) (sessionID string, held bool) {
	key := of.pin + ":" + of.workdir
	for _, key := range append(parentKeys(of), key) {
		if holders := b.holders[key]; len(holders) > 0 {
			return holders[0].id, true
		}
	}
	return "", b.below[key] > 0
}

// Contested reports whether another goal has turned out to hold the workdir in which a session with a place was to begin.
func (b *Backlog) Contested(sessionID string) bool {
	it := b.items[sessionID]
	n := it.needs()
	if n.workdir == "" || it.stored.needs.Value().begun {
		return false
	}
	b.tallyHolder(it, n, -1)
	defer b.tallyHolder(it, n, 1)
	_, held := b.holder(n)
	return held
}
