package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"harness-node/events"
)

// maxRevertRounds bounds how deep a revert goes into folders that the session made unreadable.
const maxRevertRounds = 8

// Revert undoes a session's changes to its workdir and keeps the user's. It returns the
// checkpoint afterwards, which is empty if it could not begin.
//
// Its own writes are recorded as the session's. So if it is cut short, whatever it has left
// undone or half done is still among the session's changes, and the next revert finishes it.
func (m *Manager) Revert(ctx context.Context, sessionID, workdir, checkpoint string) (done events.Reverted, after string, err error) {
	err = m.withHistory(sessionID, workdir, checkpoint, func(h *history) (err error) {
		for round, more := 0, true; more && err == nil && round < maxRevertRounds; round++ {
			var failed error
			h.withTracker((*tracker).suspect)
			err = h.during(ctx, func() { more, failed = h.revert(ctx, &done) })
			err = errors.Join(err, failed)
		}
		if h.hasGap() {
			done.Kept = append(done.Kept, events.KeptFile{Path: ".", Reason: "this node has no record of " + elsewhere})
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		if err == nil || h.head != checkpoint {
			after = h.head
		}
		return err
	})
	return done, after, err
}

// revert is one round. more says that it has opened a folder whose files could not be seen.
func (h *history) revert(ctx context.Context, done *events.Reverted) (more bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.behind != nil {
		return false, h.behind
	}
	files := h.files()
	plan := planRevert(files, h.edits)
	if err := h.backUp(ctx, plan, done); err != nil {
		return false, fmt.Errorf("saving what it would replace: %w", err)
	}
	contents, err := h.manager.spool(ctx, h.tracker.blobs, plan.wanted)
	if err != nil {
		return false, err
	}
	defer contents.close()
	root, err := os.OpenRoot(h.workdir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	hidden := false
	for p := range plan.wanted {
		hidden = hidden || files[p].Kind == kindFolder && files[p].Omitted != ""
	}
	failures := (&rewrite{root: root, now: files, wanted: plan.wanted, contents: contents}).run(ctx)
	plan.report(files, failures, done)
	return hidden, ctx.Err()
}

// backUp writes out what a revert is about to replace or remove. Among that may be a change that
// the user made while a command ran, which cannot be told from the command's own.
func (h *history) backUp(ctx context.Context, plan revertPlan, done *events.Reverted) error {
	backup := tree{}
	put := func(p name, e entry) {
		if e.Kind == kindFile && e.Omitted == "" {
			for e.Mode |= 0o400; p != "."; p, e = p.parent(), (entry{Kind: kindFolder, Mode: 0o700}) {
				if backup[p].Kind != kindFolder {
					backup[p] = e
				}
			}
		}
	}
	for p := range plan.wanted {
		if !inRepository(p) {
			put("undone/"+p, h.files()[p])
		}
	}
	for p := range plan.kept {
		put("original/"+p, h.edits.paths[p].original)
	}
	if len(backup) == 0 || done.Backup != "" {
		return nil
	}
	done.Backup = filepath.Join(filepath.Dir(h.dir), "reverted-"+time.Now().Format("20060102-150405.000"))
	return restore(ctx, h.tracker.blobs, backup, done.Backup)
}

func (plan revertPlan) report(files tree, failures map[name]error, done *events.Reverted) {
	kept := maps.Clone(plan.kept)
	for p, e := range plan.wanted {
		switch err := failures[p]; {
		case err != nil:
			kept[p] = "it could not be changed: " + strings.ToValidUTF8(err.Error(), "?")
		case inRepository(p):
			done.Git = true
		case e.isLeaf():
			done.Restored++
		case files[p].isLeaf():
			done.Removed++
		}
	}
	done.Kept, done.MoreKept = nil, max(0, len(kept)-events.MaxKeptFiles)
	for _, p := range slices.Sorted(maps.Keys(kept))[:len(kept)-done.MoreKept] {
		done.Kept = append(done.Kept, events.KeptFile{Path: strings.ToValidUTF8(string(p), "?"), Reason: kept[p]})
	}
}
