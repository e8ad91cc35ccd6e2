package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"

	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/tool"
)

// elsewhere is the part of a session's work that a history with a gap lacks.
const elsewhere = "what the session changed while it ran on another node"

// Run runs a call. In a workdir, one that may change files runs between two looks at them.
func (w *workspace) Run(ctx context.Context, call tool.Call) (result tool.Result) {
	w.local.untouched.Store(nil)
	if w.managed || w.OnlyReads(call.Name) {
		return w.Runner.Run(ctx, call)
	}
	if err := w.history.during(ctx, func() { result = w.Runner.Run(ctx, call) }); err != nil {
		return tool.Failure(call, fmt.Errorf("not started: %w", err))
	}
	return result
}

// Check runs a goal's check, which may change files as any command may.
func (w *workspace) Check(ctx context.Context, command string) (output tool.Result, passed bool, err error) {
	if o := w.local.untouched.Load(); o != nil {
		return w.checkFirst(ctx, o, command)
	} else if w.managed {
		if err := w.dropStaleBytecode(); err != nil {
			return output, false, err
		}
		return w.Runner.Check(ctx, command)
	}
	if err := w.history.during(ctx, func() { output, passed, err = w.Runner.Check(ctx, command) }); err != nil {
		return output, false, err
	}
	return output, passed, err
}

// checkpointWorkdir reports the last look, which Run or Check has taken already. A look that
// failed loses nothing, since the next one finds the same changes and no call starts without it.
func (w *workspace) checkpointWorkdir(ctx context.Context) (id, note string, err error) {
	h := w.history
	if !h.activity.hasJobs() { // one may have ended since
		_ = h.catchUp(ctx)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.head != w.reported && h.head != "" {
		id, w.reported = h.head, h.head
	}
	note, h.note = h.note, ""
	return id, note, nil
}

// baseline reads the workdir only if it has to. Otherwise the first call that may change it does.
func (h *history) baseline(ctx context.Context, files []events.File) (string, error) {
	var given []name
	if len(files) > 0 {
		var refused error
		if err := h.during(ctx, func() { refused = attach(h.workdir, files) }); err != nil || refused != nil {
			return "", errors.Join(err, refused)
		}
		for _, file := range files {
			for p := name(file.Path); p != "."; p = p.parent() {
				given = append(given, p)
			}
		}
	}
	id, err := h.mark(ctx, given)
	if err == nil {
		if err = h.catchUp(ctx); errors.Is(err, errTooMany) { // which Compare will say
			err = nil
		}
	}
	return id, err
}

// sides returns a baseline and the present files or, given none, the files without and with
// the session's changes. Both are empty if nothing has run since.
func (h *history) sides(ctx context.Context, baseline string, reread func(string) bool) (sides, error) {
	h.mu.Lock()
	n, behind := h.index(baseline), h.behind
	untouched := h.head == "" || n == len(h.steps)-1 && h.steps[n].mark
	if baseline != "" && !untouched || reread != nil {
		h.tracker.distrust(reread)
	}
	h.mu.Unlock()

	s := sides{manager: h.manager, blobs: h.tracker.blobs.withPackCache()}
	var err error
	switch {
	case baseline != "" && n < 0:
		return s, unknownError("the baseline is on the node where the goal began")
	case baseline == "" || untouched:
		err = h.catchUp(ctx)
		if untouched && errors.Is(behind, errTooMany) {
			err = behind
		}
	default:
		err = h.look(ctx)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if baseline == "" {
		s.before, s.after = h.edits.sides(h.files())
	} else if before, ok := h.at(n); ok {
		s.before, s.after = before, maps.Clone(h.files())
	}
	return s, err
}

// withHistory gives use the history of a session that has reached a checkpoint. It refuses if
// this node knows nothing of that session's work.
func (m *Manager) withHistory(sessionID, workdir, checkpoint string, use func(*history) error) error {
	workdir, err := m.guard.check("workdir", workdir)
	if err != nil {
		return err
	}
	l := m.acquire(sessionID)
	defer m.release(l)
	h, err := m.historyOf(l, workdir, "")
	if err != nil {
		return err
	}
	if err := h.knows(checkpoint); err != nil {
		return err
	}
	if err = use(h); errors.Is(err, errTooMany) {
		return refusal.New(refusal.Conflict, "the workdir's changes are not known, because %v", err)
	}
	return err
}

func (h *history) knows(checkpoint string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if checkpoint != "" && h.index(checkpoint) < 0 {
		return refusal.New(refusal.Conflict, "this node has no record of the workdir at that step: it is on the node where the session ran, and is not exported")
	}
	return nil
}

// CheckRecorded refuses a session whose history on this node lacks a checkpoint, or has a gap.
func (m *Manager) CheckRecorded(sessionID, workdir, checkpoint string) error {
	return m.withHistory(sessionID, workdir, checkpoint, func(h *history) error {
		if h.hasGap() {
			return refusal.New(refusal.Conflict, "this node has no record of %s", elsewhere)
		}
		return nil
	})
}

// PatchWorkdir writes what a session has changed in its workdir, without the user's changes.
func (m *Manager) PatchWorkdir(ctx context.Context, sessionID, workdir, checkpoint string, w io.Writer) error {
	return m.withHistory(sessionID, workdir, checkpoint, func(h *history) error {
		s, err := h.sides(ctx, "", nil)
		if err == nil {
			err = s.patch(ctx, h.tracker.limits, w)
		}
		if err == nil && h.hasGap() {
			_, err = fmt.Fprintln(w, "# Left out:", elsewhere)
		}
		return err
	})
}

func (h *history) hasGap() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.gap || h.moved
}

// CopyWorkdirAt stores a workdir's files as they were at a checkpoint of one session, as the
// first checkpoint of another. An empty checkpoint is the time before the session's first
// change. If it has made none yet, that is now.
func (m *Manager) CopyWorkdirAt(ctx context.Context, from, workdir, checkpoint, to string) (id string, err error) {
	err = m.withHistory(from, workdir, checkpoint, func(h *history) error {
		h.mu.Lock()
		files, ok := h.at(max(0, h.index(checkpoint)))
		h.mu.Unlock()
		if !ok {
			id, err = m.CopyWorkdir(ctx, workdir, to)
			return err
		}
		if files.exceedsLimits() {
			return refusal.New(refusal.TooLarge, "workdir: too large for a managed workspace: %s", strings.Join(m.limits.omissions(nil, files.lacking()), "; "))
		}
		// The files are packed anew, since the history's packs also hold those of other steps.
		scratch, discard, err := m.Scratch()
		if err != nil {
			return err
		}
		defer discard()
		if err := restore(ctx, h.tracker.blobs, files, filesIn(scratch)); err != nil {
			return err
		}
		t, err := m.saveWhole(ctx, to, "workdir", filesIn(scratch), scratch)
		if err == nil {
			id = t.saved.id()
		}
		return err
	})
	return id, err
}
