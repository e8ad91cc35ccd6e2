package tools

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const cacheLifetime = 7 * 24 * time.Hour

// caches keeps one build cache for each workdir. A cache shared any more widely would let
// one agent forge another's test results; sessions in one workdir share their files anyway.
type caches struct {
	dir    string
	pruned sync.Once
}

// of returns the cache folder of a workdir, or "" if none is kept.
func (c *caches) of(workdir string) string {
	if c.dir == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(workdir))
	cache := filepath.Join(c.dir, "build-"+hex.EncodeToString(sum[:16]))
	_ = os.Chtimes(cache, time.Time{}, time.Now()) // the sandbox makes it on first use
	c.pruned.Do(func() { go c.prune() })
	return cache
}

func (c *caches) prune() {
	entries, _ := os.ReadDir(c.dir)
	for _, entry := range entries {
		ours, _ := filepath.Match("build-*", entry.Name())
		if info, err := entry.Info(); ours && err == nil && time.Since(info.ModTime()) > cacheLifetime {
			_ = os.RemoveAll(filepath.Join(c.dir, entry.Name())) // the next start tries again
		}
	}
}
