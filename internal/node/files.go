package node

import (
	"context"
	"io"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/internal/refusal"
)

// Diff writes what a session has changed in its managed workspace, as a patch.
func (n *Node) Diff(ctx context.Context, id string, w io.Writer) error {
	state, err := n.managed(ctx, id)
	if err != nil {
		return err
	}
	return n.workspaces.Patch(ctx, id, state.Setup.Base, state.Checkpoint, w)
}

// Archive writes a session's managed workspace as a gzipped tar file.
func (n *Node) Archive(ctx context.Context, id string, w io.Writer) error {
	state, err := n.managed(ctx, id)
	if err != nil {
		return err
	}
	return n.workspaces.Archive(ctx, id, state.Checkpoint, w)
}

func (n *Node) managed(ctx context.Context, id string) (*session.State, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	state, err := actors.Load(ctx, n.journal, id)
	if err == nil && state.Setup.Workdir != "" {
		err = refusal.New(refusal.Conflict, "the session works directly in %s, so its files are there; only a managed workspace has a patch or an archive", state.Setup.Workdir)
	}
	return state, err
}
