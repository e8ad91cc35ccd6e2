package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"harness-node/internal/sandbox"
	"harness-node/tool"
)

// waitForOtherCheck bounds the wait for a base's first check, if that is another command than one's own.
const waitForOtherCheck = 2 * time.Minute

// portableCaches are known to work at any path.
var portableCaches = []string{"go-build", "go-mod", "npm", "pip"}

// warm puts a session's cache on its base. Other layers end a sandbox and its jobs, so it acts
// only on a session that is new to memory or untouched.
func (m *Manager) warm(ctx context.Context, l *local) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	untouched := l.untouched.Load() != nil
	c, own := l.share, sandbox.CacheDir(privateIn(l.dir))
	if l.warmed && !untouched || c.Base == "" {
		return nil
	}
	if l.layered {
		c = c.withBytecode()
	}
	entries, _ := os.ReadDir(own) // one that is missing is empty
	err := os.MkdirAll(own, 0o700)
	if layers, _ := c.Base.find(layerPart); len(entries) == 0 && len(layers) > 0 && m.bases.overlays().work {
		c.Layers = layers
	} else if wholes, _ := c.Base.find(cachePart); len(wholes) > 0 && (len(entries) == 0 || untouched && c.Copied != wholes[0]) {
		c.Copied, err = wholes[0], errors.Join(err, m.copyCache(ctx, wholes[0], own))
	}
	if err == nil {
		err = m.setShare(l, c)
	}
	if l.warmed = err == nil; err != nil {
		return fmt.Errorf("warming the cache: %w", err)
	}
	_, _ = touch(string(c.Base)) // it may be gone, or have nothing yet
	return nil
}

// copyCache replaces each entry of a cache with another's, whole or not at all.
func (m *Manager) copyCache(ctx context.Context, from, to string) error {
	scratch, discard, err := m.Scratch()
	if err != nil {
		return err
	}
	defer discard()
	copied := filepath.Join(scratch, "cache")
	if err := copyFolder(ctx, from, copied); err != nil {
		return err
	}
	entries, err := os.ReadDir(copied)
	for _, e := range entries {
		if target := filepath.Join(to, e.Name()); m.sandbox.Mode() == sandbox.ModeOn || slices.Contains(portableCaches, e.Name()) {
			err = errors.Join(err, removeAll(target), os.Rename(filepath.Join(copied, e.Name()), target))
		}
	}
	return err
}

// shareCache gives the base what an untouched session's commands have cached, if that makes the
// base's cache a tenth larger. A layer is moved and not copied, and the session goes on over it.
func (m *Manager) shareCache(ctx context.Context, l *local) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, own := l.share, sandbox.CacheDir(privateIn(l.dir))
	bytes := sizeOf(own)
	if bytes == 0 {
		return nil
	}
	if !m.bases.overlays().work {
		parts := slices.DeleteFunc(c.Base.parts(), func(p part) bool { return p.kind != cachePart })
		if len(parts) >= maxCacheLayers || len(parts) > 0 && (parts[0].path != c.Copied || bytes-parts[0].bytes <= parts[0].bytes/10) {
			return nil
		}
		return m.addPart(c.Base, cachePart, func(to string) error { return m.copyCache(ctx, own, to) })
	}
	worth := func() bool {
		layers, shared := c.Base.find(layerPart)
		return slices.Equal(layers, c.Layers) && len(layers) < maxCacheLayers && bytes > shared/10
	}
	if !worth() {
		return nil
	}
	// No command of this session may write in the folder once others share it.
	m.sandbox.End(privateIn(l.dir))
	bare := c
	bare.Layers = nil
	m.bases.pin(l, bare)
	m.layOverlays(l)
	var err error
	m.bases.mu.Lock()
	if worth() {
		err = c.Base.add(layerPart, own, bytes)
		c.Layers, _ = c.Base.find(layerPart)
	}
	m.bases.mu.Unlock()
	return errors.Join(err, os.MkdirAll(own, 0o700), m.setShare(l, c))
}

// firstCheck is the check that fills a base's cache.
type firstCheck struct {
	command string
	done    chan struct{}
}

// checkFirst runs the check of an untouched session. Every session runs its own, since a check may
// depend on more than the files. But all wait for the base's first, and so find the cache warm.
func (w *workspace) checkFirst(ctx context.Context, o *offer, command string) (output tool.Result, passed bool, err error) {
	m, l := w.manager, w.local
	m.bases.mu.Lock()
	first := o.firstCheck
	if first == nil {
		o.firstCheck = &firstCheck{command, make(chan struct{})}
		defer close(o.firstCheck.done)
	}
	m.bases.mu.Unlock()
	first.await(ctx, command)

	w.CloseRoot() // the overlays may get more layers, here and below
	err = m.warm(ctx, l)
	if err == nil {
		output, passed, err = w.Runner.Check(ctx, command)
	}
	if l.untouched.Swap(nil) != nil && err == nil {
		w.CloseRoot()
		_ = errors.Join(m.shareCache(ctx, l), m.shareBytecode(l)) // then the next session starts cold too
	}
	return output, passed, err
}

func (c *firstCheck) await(ctx context.Context, command string) {
	if c == nil {
		return
	}
	var patience <-chan time.Time
	if command != c.command {
		patience = time.After(waitForOtherCheck)
	}
	select {
	case <-c.done:
	case <-patience:
	case <-ctx.Done():
	}
}
