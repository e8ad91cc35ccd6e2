package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// history is what one session has seen of a workdir. It lies on the node's disk, outside the
// journal and out of the agent's reach.
//
// The node looks at the folder before and after whatever may change it. What a look finds
// changed while the session was at work is the session's doing, and the rest is the user's.
// That decides what a diff shows and a revert undoes. The evidence for a goal does not rest
// on it: that compares all files with the baseline, whoever changed them.
type history struct {
	manager      *Manager
	dir, workdir string
	activity     *activity

	mu sync.Mutex
	// tracker has the files as of the last look, and head names the last look that found a change.
	tracker *tracker
	head    string
	steps   []step
	edits   edits
	// gap says that some of the session's work is in another history, and moved that no record says so yet.
	gap, moved bool
	// behind is why the last look failed, if it did.
	behind error
	// note waits to be given to the model.
	note string
}

func (m *Manager) newHistory(dir, workdir string, hasJobs func() bool) *history {
	limits := Limits{MaxBytes: m.limits.MaxBytes, MaxFileBytes: m.limits.MaxBytes}
	return &history{
		manager: m, dir: dir, workdir: workdir, edits: newEdits(),
		activity: &activity{file: filepath.Join(dir, "at-work"), hasJobs: hasJobs},
		tracker:  newTracker(blobs{objects: diskObjects(dir)}, limits, &checkpoint{files: tree{}}),
	}
}

// historyOf returns a session's history, given the session's last checkpoint. It makes no file.
func (m *Manager) historyOf(l *local, workdir, checkpoint string) (*history, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.history == nil {
		h := m.newHistory(historyIn(l.dir), workdir, func() bool { return m.tools.HasJobs(filepath.Base(l.dir)) })
		if err := h.replay(); err != nil {
			return nil, err
		}
		l.history = h
	}
	h := l.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.moved = h.moved || checkpoint != "" && h.index(checkpoint) < 0
	return h, nil
}

// loadedHistory is nil unless the session has a history in memory.
func (m *Manager) loadedHistory(sessionID string) *history {
	l := m.acquire(sessionID)
	defer m.release(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.history
}

func (h *history) files() tree { return h.tracker.saved.files }

// during runs work that may change the workdir. It does not if the files cannot be saved
// first, unless they are too many: such a folder can be worked in, but has no baseline.
func (h *history) during(ctx context.Context, work func()) error {
	err := h.look(ctx)
	if err == nil || errors.Is(err, errTooMany) {
		err = h.activity.enter()
	}
	if err != nil {
		return fmt.Errorf("the workdir's files could not be saved first: %w", err)
	}
	defer h.end(context.WithoutCancel(ctx))
	work()
	return nil
}

// end records what the session has just done. A failure is kept in behind.
func (h *history) end(ctx context.Context) {
	jobs := h.activity.hasJobs()
	h.activity.leave(h.look(ctx) == nil && !jobs)
}

func (h *history) withTracker(use func(*tracker)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	use(h.tracker)
}

// look records what has changed since the last look.
func (h *history) look(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.head == "" {
		h.behind = h.firstLook(ctx)
	} else {
		h.behind = h.nextLook(ctx)
	}
	return h.behind
}

func (h *history) makeFolder() error {
	if err := os.MkdirAll(h.dir, 0o700); err != nil {
		return err
	}
	return errors.Join(syncFolder(filepath.Dir(h.dir)), syncFolder(h.manager.dir))
}

// firstLook is not tried again once the files were too many, since the work has then begun
// without it, and a later look would pass that work off as the baseline.
func (h *history) firstLook(ctx context.Context) error {
	givenUp := filepath.Join(h.dir, "too-many-files")
	if exists(givenUp) {
		return errTooMany
	}
	if err := h.makeFolder(); err != nil {
		return err
	}
	from := h.borrow()
	if from == nil {
		from = newTracker(h.tracker.blobs, h.tracker.limits, &checkpoint{files: tree{}})
	}
	changes, clean, err := from.scan(ctx, h.workdir, h.dir)
	if err == nil {
		from.saved.apply(changes)
		from.markClean(changes, clean)
		err = h.append(ctx, record{User: from.saved.files, Clean: from.clean})
	}
	if errors.Is(err, errTooMany) {
		h.note = fmt.Sprintf("Changes to this folder cannot be shown or undone, because %v.", err)
		return errors.Join(err, os.WriteFile(givenUp, nil, 0o600))
	} else if err != nil {
		return err
	}
	h.lend()
	h.note = unsavedNote(h.tracker.limits.omissions(nil, h.files().lacking()))
	return nil
}

func (h *history) nextLook(ctx context.Context) error {
	atWork, until := h.activity.status()
	isBaseline := h.steps[len(h.steps)-1].mark
	if h.tracker.follow(h.workdir); isBaseline || h.manager.mayWriteUnseen(filepath.Dir(h.dir)) {
		h.tracker.suspect()
	}
	changes, clean, err := h.tracker.scan(ctx, h.workdir, h.dir)
	if err != nil {
		return err
	}
	if len(changes) > 0 || isBaseline {
		r := record{Session: changes, Clean: clean}
		if !atWork {
			r.Session, r.User = h.divide(ctx, changes, until)
			r.Unsure = !until.IsZero()
		}
		if err := h.append(ctx, r); err != nil {
			return err
		}
	}
	maps.Copy(h.tracker.clean, clean)
	if !until.IsZero() {
		h.activity.forget()
	}
	return nil
}

// divide says who made changes that were found while the session was not at work. They are
// the user's, unless the session was at work until some time and nobody looked then, as in a
// crash. A removal has no time, and counts as the session's: to undo it destroys nothing.
func (h *history) divide(ctx context.Context, changes tree, until time.Time) (session, user tree) {
	session, user = tree{}, tree{}
	for p, e := range changes {
		ours := false
		if !until.IsZero() {
			info, err := os.Lstat(filepath.Join(h.workdir, string(p)))
			ours = err != nil || fingerprintOf(info).Changed <= until.UnixNano()
		}
		if _, edited := h.edits.paths[p]; ours || edited && h.onlyRefreshed(ctx, p, e) {
			session[p] = e
		} else {
			user[p] = e
		}
	}
	return session, user
}

// mark asks for a baseline, and returns its ID.
func (h *history) mark(ctx context.Context, given []name) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.makeFolder(); err != nil {
		return "", err
	}
	if err := h.append(ctx, record{Mark: true, Given: given}); err != nil {
		return "", err
	}
	return h.steps[len(h.steps)-1].id, nil
}

// catchUp looks only if the session may have changed something since the last look.
func (h *history) catchUp(ctx context.Context) error {
	if atWork, until := h.activity.status(); atWork || !until.IsZero() {
		return h.look(ctx)
	}
	return nil
}
