package workspace

import (
	"context"
	"errors"
	"os"
	"strings"

	"harness-node/internal/sandbox"
)

// makeOnBase starts a session from the base for its recipe. The first session to ask builds that
// by starting in the usual way, while the others wait. If it fails, the next one tries.
//
// Each session asks the repository for its refs, and so proves its login and never starts from a stale commit.
func (m *Manager) makeOnBase(ctx context.Context, sessionID string, l *local, r Recipe) (made Made, err error) {
	refs, err := m.listRefs(ctx, r)
	if err != nil {
		return made, err
	}
	key := baseKey{r, tipsAmong(refs, r.Ref)}
	l.mu.Lock()
	o := m.bases.tie(l, key)
	l.mu.Unlock()
	if err := o.building.Acquire(ctx, 1); err != nil {
		return made, err
	}
	if o.built {
		o.building.Release(1)
		made, err = m.startFrom(ctx, sessionID, l, r, o, refs)
	} else {
		defer o.building.Release(1)
		if made, err = m.build(ctx, sessionID, l, key, o); !o.built {
			return made, err
		}
		o.refs = refs
	}
	if err == nil {
		l.untouched.Store(o)
		err = m.warm(ctx, l)
	}
	return made, err
}

// build starts a session in the usual way, and makes a base of what it then has.
func (m *Manager) build(ctx context.Context, sessionID string, l *local, key baseKey, o *offer) (made Made, err error) {
	// Without fixed paths, what a setup has installed may work only where it is.
	portable := key.Setup == "" || m.sandbox.Mode() == sandbox.ModeOn
	var p *pool
	if portable {
		made, p, err = m.makeInPool(ctx, sessionID, l, key.Recipe)
	} else {
		made, err = m.makeAnew(ctx, sessionID, sessionID, l, key.Recipe)
	}
	if err != nil || !strings.Contains(key.tips, made.Commit) && !isCommitName(key.Ref) { // the ref has moved meanwhile
		return made, err
	}
	o.built, o.made = true, made
	o.pool.Store(p)
	if m.shareCache(ctx, l) == nil && portable { // or else each session makes its own
		err = m.shareStart(ctx, sessionID, l, o.base, p.saved)
	}
	return made, err
}

// makeInPool is makeAnew with the checkpoint in a new pool, to which the session then links like any other.
func (m *Manager) makeInPool(ctx context.Context, sessionID string, l *local, r Recipe) (made Made, p *pool, err error) {
	p, err = m.fillPool(ctx, sessionID, func(pool string) (saved *checkpoint, err error) {
		made, err = m.makeAnew(ctx, sessionID, pool, l, r)
		if l.withTracker(func(t *tracker) { saved = t.saved }); err == nil && saved == nil {
			err = errRemoved
		}
		return saved, err
	})
	if err == nil {
		made.Base, err = p.saved.id(), l.adoptPool(m.blobs(sessionID), p)
	}
	if err != nil {
		_ = m.Remove(sessionID) // its copy is worth nothing without the pool, and Sweep tries again
	}
	return made, p, err
}

// startFolders are those of a session's folder that a base's startPart has too.
func startFolders(dir string) []string {
	return []string{filesIn(dir), sandbox.HomeDir(privateIn(dir)), sandbox.TempDir(privateIn(dir))}
}

func copyStart(ctx context.Context, from, to string) error {
	err := os.MkdirAll(privateIn(to), 0o700)
	for i, folder := range startFolders(to) {
		if err == nil {
			err = copyFolder(ctx, startFolders(from)[i], folder)
		}
	}
	return err
}

// canLayer reports whether sessions can lie over a base with these files. What could not be read is
// in no checkpoint, and a session that opened it up would have files that it had not changed and none had saved.
func (m *Manager) canLayer(files *checkpoint) bool {
	for p := range files.index().lacking {
		if files.at(p).Omitted == omitUnreadable {
			return false
		}
	}
	return m.bases.overlays().work
}

// shareStart gives a base the folders of the session that built it. They are moved, and the session
// goes on over them like any other. So git's index still knows each file by its inode and times.
func (m *Manager) shareStart(ctx context.Context, sessionID string, l *local, b base, files *checkpoint) error {
	if !m.canLayer(files) {
		_ = m.addPart(b, startPart, func(to string) error { return copyStart(ctx, l.dir, to) }) // then each session makes its own
		return nil
	}
	l.mu.Lock()
	m.unlay(l)
	err := os.Remove(markerIn(l.dir))
	if err == nil {
		err = m.addPart(b, startPart, func(to string) error { return moveStart(l.dir, to) })
	}
	l.mu.Unlock()
	if err != nil {
		return err
	}
	starts, _ := b.find(startPart)
	return m.layOver(sessionID, l, starts[0], files)
}

// moveStart leaves out a home or temp folder that holds nothing, which then needs no overlay.
func moveStart(from, to string) error {
	err := os.MkdirAll(privateIn(to), 0o700)
	for i, folder := range startFolders(from) {
		if entries, _ := os.ReadDir(folder); err == nil && (i == 0 || len(entries) > 0) {
			err = os.Rename(folder, startFolders(to)[i])
		}
	}
	return err
}

// layOver gives a session folders that lie over a startPart, and hold nothing of their own yet.
func (m *Manager) layOver(sessionID string, l *local, start string, files *checkpoint) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := errors.Join(makeFolders(l.dir), os.Mkdir(filesIn(l.dir), 0o700)); err != nil {
		return err
	}
	s := l.share
	s.Start, s.Checkpoint = start, files.id()
	l.tracker, l.layered = newTracker(m.blobs(sessionID), m.limits, files.branch()), true
	if err := m.setShare(l, s); err != nil {
		return err
	}
	return l.mark(files.id())
}

// addPart adds to a base what fill puts in a new folder.
func (m *Manager) addPart(b base, kind string, fill func(dir string) error) error {
	scratch, discard, err := m.Scratch()
	if err != nil {
		return err
	}
	defer discard()
	if err := fill(scratch); err != nil {
		return err
	}
	bytes := sizeOf(scratch)
	m.bases.mu.Lock()
	defer m.bases.mu.Unlock()
	return b.add(kind, scratch, bytes)
}

// startFrom gives a session a base's files, in place of a clone and a setup.
func (m *Manager) startFrom(ctx context.Context, sessionID string, l *local, r Recipe, o *offer, refs string) (made Made, err error) {
	starts, _ := o.find(startPart)
	if len(starts) == 0 {
		return m.makeAnew(ctx, sessionID, sessionID, l, r)
	}
	files, err := m.link(ctx, sessionID, o, filesIn(starts[0]))
	if err != nil {
		return made, err
	}
	if m.canLayer(files) {
		err = m.layOver(sessionID, l, starts[0], files)
	} else {
		err = m.copyOver(ctx, sessionID, l, starts[0], files)
	}
	if err == nil && refs != o.refs {
		if err = m.refreshRefs(ctx, r, l, o, refs); errors.As(err, new(gitFailure)) { // the setup may have removed .git
			if err = m.startOver(l); err == nil {
				return m.makeAnew(ctx, sessionID, sessionID, l, r)
			}
		}
	}
	if err != nil {
		return made, err
	}
	id, _, err := m.save(ctx, l, files.id())
	return Made{id, o.made.Commit}, err
}

// copyOver is layOver for a node without overlays.
func (m *Manager) copyOver(ctx context.Context, sessionID string, l *local, start string, files *checkpoint) error {
	if err := copyStart(ctx, start, l.dir); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tracker = newTracker(m.blobs(sessionID), m.limits, files.branch())
	return l.mark(files.id())
}

// startOver removes a session's folders, and leaves it tied to its base.
func (m *Manager) startOver(l *local) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer m.bases.pin(l, share{Base: l.share.Base, Boot: l.share.Boot})
	return m.remove(l)
}
