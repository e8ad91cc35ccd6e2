package commands

import (
	"context"

	"harness-node/internal/node"
	"harness-node/internal/node/request"
)

// guarded is the one place where a caller is held to a row's Role. The role is checked before the
// request is read, and the owner of what it names before anything is done.
func guarded(n *node.Node, c Command) Command {
	if c.Role == Anyone {
		return c
	}
	run := c.Run
	c.Run = func(ctx context.Context, fill func(any) error) (Reply, error) {
		caller := request.CallerOf(ctx)
		if err := caller.CheckRole(c.Role, c.Name); err != nil {
			return nil, err
		}
		return run(ctx, func(into any) error {
			err := fill(into)
			if target, ok := into.(owned); ok && err == nil && c.Role == Submitter && caller.OwnOnly() {
				return target.checkOwner(ctx, n, caller)
			}
			return err
		})
	}
	return c
}

// owned is a request that names something with an owner.
type owned interface {
	checkOwner(context.Context, *node.Node, request.Caller) error
}

func (r toSession) checkOwner(ctx context.Context, n *node.Node, caller request.Caller) error {
	submitter, err := n.Sessions.SubmitterOf(ctx, r.ID)
	if err != nil {
		return err
	}
	return caller.CheckOwner(submitter, "session "+r.ID)
}

func (r toBatch) checkOwner(ctx context.Context, n *node.Node, caller request.Caller) error {
	batch, err := n.Batches.Get(ctx, r.ID)
	if err != nil {
		return err
	}
	return caller.CheckOwner(batch.Submitter, "batch "+r.ID)
}
