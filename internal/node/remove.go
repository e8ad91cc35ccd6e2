package node

import (
	"cmp"
	"context"
	"errors"

	"harness-node/events/journal"
)

// Delete stops a session and removes its journal, its objects and its managed workspace, and then its sub-goals.
// If that is cut short, the same request finishes it.
func (n *Node) Delete(ctx context.Context, to Target) error {
	if err := checkID(to.ID); err != nil {
		return err
	}
	// Replaying is no test of existence here, since a damaged session has to be deletable.
	if n.gone(ctx, to.ID) {
		if children, err := n.journal.List(ctx, journal.Query{Parent: to.ID, Limit: 1}); len(children.Entries) == 0 {
			return cmp.Or(err, noSession(to.ID))
		}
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

// evictForPeer is this node's part in a removal that another carries out. Files
// that stayed would pass for the work of the next session with the same ID.
func (n *Node) evictForPeer(ctx context.Context, id string) error {
	if err := n.sessions.Evict(ctx, id); err != nil || !n.gone(ctx, id) {
		return err
	}
	return n.workspaces.Remove(id)
}

// discard removes what a refused request has left. The refusal is what its sender needs to hear.
func (n *Node) discard(ctx context.Context, id string) {
	if err := n.remove(ctx, id); err != nil {
		n.log.Warn("a refused session was not cleared away", "session", id, "error", err)
	}
}
