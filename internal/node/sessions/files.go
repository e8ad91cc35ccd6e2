package sessions

import (
	"context"
	"io"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Diff writes what a session has changed in its managed workspace, as a patch.
func (s *Service) Diff(ctx context.Context, id string, w io.Writer) error {
	state, err := s.loadManaged(ctx, id)
	if err != nil {
		return err
	}
	return s.Workspaces.Patch(ctx, id, state.Setup.Base, state.Checkpoint, w)
}

// Archive writes a session's managed workspace as a gzipped tar file.
func (s *Service) Archive(ctx context.Context, id string, w io.Writer) error {
	state, err := s.loadManaged(ctx, id)
	if err != nil {
		return err
	}
	return s.Workspaces.Archive(ctx, id, state.Checkpoint, w)
}

// loadManaged replays a session, and refuses one that works directly in a folder.
func (s *Service) loadManaged(ctx context.Context, id string) (*session.State, error) {
	if err := request.CheckID(id); err != nil {
		return nil, err
	}
	state, err := actors.Load(ctx, s.Store, id)
	if err == nil && state.Setup.Workdir != "" {
		err = refusal.New(refusal.Conflict, "the session works directly in %s, so its files are there; only a managed workspace has a patch or an archive", state.Setup.Workdir)
	}
	return state, err
}

// CopyWorkdir gives a new session a folder's present files, so that two agents never share one.
func (s *Service) CopyWorkdir(ctx context.Context, place events.Place, to string) (events.Place, error) {
	if place.Pin != "" && place.Pin != s.Node.Name() && !s.Cluster.Alone() {
		return place, refusal.New(refusal.Conflict, "the session's workdir is on node %s: send the request there", place.Pin)
	}
	base, err := s.Workspaces.CopyWorkdir(ctx, place.Workdir, to)
	return events.Place{Base: base}, err
}
