package node

import (
	"context"
	"errors"
	"slices"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
)

// maxPatchBytes bounds the patch that a sub-goal hands to its parent.
const maxPatchBytes = 64 << 20

// family is the node as an actors.Family.
type family struct {
	*Node
	// supervising is closed once the node knows its supervisor, whose sessions may resume before that.
	supervising <-chan struct{}
}

func (f family) Send(ctx context.Context, sessionID string, command session.Command) error {
	<-f.supervising
	_, err := f.send(ctx, Target{ID: sessionID}, command)
	return err
}

// StartChild does not ask for room: a parent that waits for it could hold the last place.
func (f family) StartChild(ctx context.Context, parentID string, parent events.SessionCreated, child events.Child) error {
	<-f.supervising
	exists, err := f.exists(ctx, child.SessionID)
	if err == nil && !exists {
		err = f.withObjects(ctx, child.SessionID, func() error { return f.createChild(ctx, parentID, parent, child) })
	}
	if err == nil {
		_, err = f.send(ctx, opening(child.SessionID), session.PursueGoal{Goal: child.Goal})
	}
	switch {
	case f.gone(ctx, parentID): // its deletion may not have seen this child yet
		f.discard(ctx, child.SessionID)
		return noSession(parentID)
	case refusal.Is(err, refusal.Invalid):
		f.discard(ctx, child.SessionID)
	case errors.Is(err, workspace.ErrDamaged), errors.Is(err, journal.ErrNotFound): // trying again will not help
		return refusal.New(refusal.Conflict, "the workspace cannot be copied: %v", err)
	}
	return err
}

func (f family) createChild(ctx context.Context, parentID string, setup events.SessionCreated, child events.Child) (err error) {
	if setup.Place, err = f.copyFiles(ctx, parentID, child.SessionID); err != nil {
		return err
	}
	setup.Lineage, setup.Tools = child.Lineage, childTools(setup.Tools, setup.Lineage, child.Lineage)
	return f.Send(ctx, child.SessionID, session.Create{Setup: setup})
}

// childTools drops the session's own tools that a parent has and its child has not.
func childTools(tools []events.ToolSpec, parent, child events.Lineage) []events.ToolSpec {
	has := func(lineage events.Lineage, name string) bool {
		return slices.ContainsFunc(actors.ToolSpecs(lineage), func(own events.ToolSpec) bool { return own.Name == name })
	}
	return slices.DeleteFunc(slices.Clone(tools), func(t events.ToolSpec) bool { return has(parent, t.Name) && !has(child, t.Name) })
}

// copyFiles makes the parent's present files the child's base, so that its patch holds only its own work.
func (f family) copyFiles(ctx context.Context, parentID, childID string) (events.Place, error) {
	parent, err := actors.Load(ctx, f.journal, parentID)
	if err != nil {
		return events.Place{}, err
	}
	if parent.Setup.Workdir != "" {
		return f.copyWorkdir(ctx, parent.Setup.Place, childID)
	}
	return events.Place{Repo: parent.Setup.Repo, Base: parent.Checkpoint}, f.workspaces.Copy(ctx, parentID, childID, parent.Checkpoint)
}

func (f family) FetchPatch(ctx context.Context, parentID, childID string) (string, error) {
	var patch patchBuffer
	if err := f.Diff(ctx, childID, &patch); err != nil || len(patch.data) == 0 {
		return "", err
	}
	parent, err := actors.Load(ctx, f.journal, parentID)
	if err != nil {
		return "", err
	}
	return f.workspaces.Deliver(ctx, parentID, parent.Setup.Place, parent.Checkpoint, childID+".patch", patch.data)
}

type patchBuffer struct{ data []byte }

func (b *patchBuffer) Write(p []byte) (int, error) {
	if err := checkSize("patch", len(b.data)+len(p), maxPatchBytes); err != nil {
		return 0, err
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// removeTree removes a session, and then its sub-goals.
func (n *Node) removeTree(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	if err := n.releaseParent(ctx, id); err != nil {
		return err
	}
	if err := n.remove(ctx, id); err != nil {
		return err
	}
	for query := (journal.Query{Parent: id, Limit: journal.MaxLimit}); ; {
		page, err := n.journal.List(ctx, query)
		for _, child := range page.Entries {
			err = errors.Join(err, n.removeTree(ctx, child.Session.ID))
		}
		if query.Cursor = page.Next; err != nil || page.Next == "" {
			return err
		}
	}
}

// releaseParent reports for a sub-goal that is about to be deleted, or its parent would wait for ever.
func (n *Node) releaseParent(ctx context.Context, id string) error {
	entry, _, err := n.journal.GetEntry(ctx, id)
	if err != nil && !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	if entry.Session.Parent == "" {
		return nil
	}
	report := events.ChildReported{Child: id, Report: "The operator deleted it.", Usage: entry.Session.Usage.Usage}
	if state, err := actors.Load(ctx, n.journal, id); err == nil { // a damaged session has to be deletable
		report.Steps, report.Usage, report.Descendants = state.Steps, state.Usage.Usage, state.Tree.Granted
	}
	_, err = n.send(ctx, Target{ID: entry.Session.Parent}, session.Report{ChildReported: report})
	if errors.Is(err, journal.ErrUnavailable) || refusal.Is(err, refusal.Unavailable) {
		return err
	}
	return nil // the parent has been told, or is itself gone or damaged
}

// awaitedByParent reports whether a session's parent may yet ask for its patch.
func (n *Node) awaitedByParent(ctx context.Context, s events.Session) bool {
	if s.Parent == "" {
		return false
	}
	parent, err := n.Session(ctx, s.Parent)
	return !refusal.Is(err, refusal.NotFound) && (err != nil || parent.State != events.StateIdle)
}
