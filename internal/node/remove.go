package node

import (
	"context"
	"errors"
)

// Delete stops a session and removes its journal, its objects and its managed workspace, and then its sub-goals.
func (n *Node) Delete(ctx context.Context, to Target) error {
	// Replaying is no test of existence here, since a damaged session has to be deletable.
	if n.gone(ctx, to.ID) {
		return noSession(to.ID)
	}
	return n.removeTree(ctx, to.ID)
}

// remove goes on if the caller leaves, so that no session is left half stopped.
func (n *Node) remove(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	if err := n.router.Evict(ctx, id); err != nil {
		return err
	}
	if err := n.journal.Delete(ctx, id); err != nil {
		return err
	}
	// A command may have woken the session between those two.
	return errors.Join(n.router.Evict(ctx, id), n.workspaces.Remove(id))
}

// discard removes what a refused request has left. The refusal is what its sender needs to hear.
func (n *Node) discard(ctx context.Context, id string) {
	if err := n.remove(ctx, id); err != nil {
		n.log.Warn("a refused session was not cleared away", "session", id, "error", err)
	}
}
