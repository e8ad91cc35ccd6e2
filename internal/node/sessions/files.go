package sessions

import (
	"cmp"
	"context"
	"io"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Diff writes what a session has changed, as a patch. That of a workdir comes from the node that has it.
func (s *Service) Diff(ctx context.Context, id string, w io.Writer) error {
	state, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	if state.Setup.Workdir == "" {
		return s.Workspaces.Patch(ctx, id, state.Setup.Base, state.Checkpoint, w)
	}
	node := cmp.Or(state.Setup.Pin, state.Writer.Name())
	if s.isHere(node) {
		return s.diffWorkdir(ctx, state, w)
	}
	patch, err := s.Cluster.Diff(ctx, node, id)
	if err == nil {
		_, err = w.Write(patch)
	}
	return err
}

// DiffForPeer is this node's part in a Diff that another was asked for.
func (s *Service) DiffForPeer(ctx context.Context, id string) ([]byte, error) {
	var patch patchBuffer
	state, err := s.load(ctx, id)
	if err == nil {
		err = s.diffWorkdir(ctx, state, &patch)
	}
	return patch.data, err
}

func (s *Service) diffWorkdir(ctx context.Context, state *session.State, w io.Writer) error {
	partial := state.Workdir.Unrecorded > 0
	if partial && state.Checkpoint == "" {
		return session.ErrUnrecorded
	}
	err := s.Workspaces.PatchWorkdir(ctx, state.ID, state.Setup.Workdir, state.Checkpoint, w)
	if err == nil && partial {
		_, err = io.WriteString(w, "# Left out: what the session changed under an earlier version\n")
	}
	return err
}

// Archive writes a session's managed workspace as a gzipped tar file.
func (s *Service) Archive(ctx context.Context, id string, w io.Writer) error {
	state, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	if state.Setup.Workdir != "" {
		return refusal.New(refusal.Conflict, "the session works directly in %s, so its files are there; only a managed workspace has an archive", state.Setup.Workdir)
	}
	return s.Workspaces.Archive(ctx, id, state.Checkpoint, w)
}

func (s *Service) load(ctx context.Context, id string) (*session.State, error) {
	if err := request.CheckID(id); err != nil {
		return nil, err
	}
	return actors.Load(ctx, s.Store, id)
}

func (s *Service) isHere(node string) bool {
	return node == "" || node == s.Node.Name() || s.Cluster.Alone()
}

func (s *Service) checkWorkdirHere(place events.Place) error {
	if !s.isHere(place.Pin) {
		return refusal.New(refusal.Conflict, "the session's workdir is on node %s: send the request there", place.Pin)
	}
	return nil
}

// CopyWorkdir gives a new session a folder's present files, so that two agents never share one.
func (s *Service) CopyWorkdir(ctx context.Context, place events.Place, to string) (events.Place, error) {
	if err := s.checkWorkdirHere(place); err != nil {
		return place, err
	}
	base, err := s.Workspaces.CopyWorkdir(ctx, place.Workdir, to)
	return events.Place{Base: base}, err
}

// CopyWorkdirAt gives a new session the files that a workdir had at an earlier state of its
// session. It refuses rather than give those of another time.
func (s *Service) CopyWorkdirAt(ctx context.Context, then *session.State, to string) (events.Place, error) {
	place := then.Setup.Place
	if err := s.checkWorkdirHere(place); err != nil {
		return place, err
	}
	now, err := s.load(ctx, then.ID)
	switch {
	case err != nil:
		return place, err
	case then.Seq < now.Workdir.Unrecorded:
		return place, refusal.New(refusal.Conflict, "seq: %v; leave seq out to fork with its present files", session.ErrUnrecorded)
	}
	if err := s.Workspaces.CheckRecorded(then.ID, place.Workdir, cmp.Or(then.Checkpoint, now.Checkpoint)); err != nil {
		return place, err
	}
	base, err := s.Workspaces.CopyWorkdirAt(ctx, then.ID, place.Workdir, then.Checkpoint, to)
	return events.Place{Base: base}, err
}
