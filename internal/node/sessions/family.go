package sessions

import (
	"context"
	"errors"
	"slices"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
)

// maxPatchBytes bounds the patch that a sub-goal hands to its parent.
const maxPatchBytes = 64 << 20

// Family connects sessions to their parents and sub-goals. It is the node's actors.Family,
// and its actors.Preparer.
//
// The supervisor needs a Family, the Family needs the Service, and the Service needs the
// supervisor. So the Family is made first, and the sessions that resume before Bind wait for it.
type Family struct {
	bound    chan struct{}
	sessions *Service
}

// NewFamily returns a Family whose methods wait until Bind is called.
func NewFamily() *Family { return &Family{bound: make(chan struct{})} }

// Bind gives the Family its Service. It must be called exactly once.
func (f *Family) Bind(s *Service) {
	f.sessions = s
	close(f.bound)
}

func (f *Family) service() *Service {
	<-f.bound
	return f.sessions
}

// Send takes a command to a parent or a sub-goal.
func (f *Family) Send(ctx context.Context, sessionID string, command session.Command) error {
	_, err := f.service().Send(ctx, request.Target{ID: sessionID}, command)
	return err
}

// StartChild makes a sub-goal's session on a copy of its parent's files, and sets its goal.
// After a crash it is called again, and does only what is left.
func (f *Family) StartChild(ctx context.Context, parentID string, parent events.SessionCreated, child events.Child) error {
	s := f.service()
	exists, err := s.Store.Exists(ctx, child.SessionID)
	if err == nil && !exists {
		err = s.Store.CreateOrCleanUp(ctx, child.SessionID, func() error { return s.createChild(ctx, parentID, parent, child) })
	}
	if err == nil {
		_, err = s.SendFirst(ctx, child.SessionID, session.PursueGoal{Goal: child.Goal})
	}
	switch {
	case s.Store.Gone(ctx, parentID): // its deletion may not have seen this child yet
		s.Discard(ctx, child.SessionID)
		return request.NoSession(parentID)
	case refusal.Is(err, refusal.Invalid):
		s.Discard(ctx, child.SessionID)
	case errors.Is(err, workspace.ErrDamaged), errors.Is(err, journal.ErrNotFound): // trying again will not help
		return refusal.New(refusal.Conflict, "the workspace cannot be copied: %v", err)
	}
	return err
}

func (s *Service) createChild(ctx context.Context, parentID string, setup events.SessionCreated, child events.Child) (err error) {
	if setup.Place, err = s.copyFiles(ctx, parentID, child.SessionID); err != nil {
		return err
	}
	setup.GoalID, setup.After, setup.TermsDigest, setup.Push = "", nil, "", ""
	system, err := s.Workspaces.WithWhere(ctx, setup.System.String(), child.SessionID, setup.Place)
	if err != nil {
		return err
	}
	setup.System = s.shareText(system)
	setup.Lineage, setup.Tools = child.Lineage, childTools(setup.Tools, setup.Lineage, child.Lineage)
	_, err = s.Send(ctx, request.Target{ID: child.SessionID}, session.Create{Setup: setup})
	return err
}

// childTools drops the session's own tools that a parent has and its child has not.
func childTools(tools []events.ToolSpec, parent, child events.Lineage) []events.ToolSpec {
	has := func(lineage events.Lineage, name string) bool {
		return slices.ContainsFunc(actors.ToolSpecs(lineage), func(own events.ToolSpec) bool { return own.Name == name })
	}
	return slices.DeleteFunc(slices.Clone(tools), func(t events.ToolSpec) bool { return has(parent, t.Name) && !has(child, t.Name) })
}

// copyFiles makes the parent's present files the child's base, so that its patch holds only its own work.
func (s *Service) copyFiles(ctx context.Context, parentID, childID string) (events.Place, error) {
	parent, err := actors.Load(ctx, s.Store, parentID)
	if err != nil {
		return events.Place{}, err
	}
	if parent.Setup.Workdir != "" {
		return s.CopyWorkdir(ctx, parent.Setup.Place, childID)
	}
	return events.Place{Repo: parent.Setup.Repo, Base: parent.Checkpoint}, s.Workspaces.Copy(ctx, parentID, childID, parent.Checkpoint)
}

// FetchWork gives a parent its sub-goal's patch to read, and what it takes to merge that.
func (f *Family) FetchWork(ctx context.Context, parentID, childID string) (work actors.ChildWork, err error) {
	s := f.service()
	var patch, mergeable patchBuffer
	if err := s.Diff(ctx, childID, &patch); err != nil || len(patch.data) == 0 {
		return work, err
	}
	child, err := actors.Load(ctx, s.Store, childID)
	if err != nil {
		return work, err
	}
	if work.Files, err = s.Workspaces.Mergeable(ctx, childID, child.Setup.Base, child.Checkpoint, &mergeable); err != nil {
		return work, err
	}
	parent, err := actors.Load(ctx, s.Store, parentID)
	deliver := func(name string, data []byte) (path string) {
		if err == nil {
			path, err = s.Workspaces.Deliver(ctx, parentID, parent.Setup.Place, parent.Checkpoint, name, data)
		}
		return path
	}
	deliver(childID+".changes", mergeable.data)
	work.Patch = deliver(childID+".patch", patch.data)
	work.MergeScript = deliver("merge.sh", workspace.MergeScript)
	return work, err
}

type patchBuffer struct{ data []byte }

func (b *patchBuffer) Write(p []byte) (int, error) {
	if err := request.CheckSize("patch", len(b.data)+len(p), maxPatchBytes); err != nil {
		return 0, err
	}
	b.data = append(b.data, p...)
	return len(p), nil
}
