package node

import (
	"context"
	"fmt"

	"harness-node/events/journal"
	"harness-node/internal/approval"
	"harness-node/internal/config"
	"harness-node/internal/node/request"
	"harness-node/internal/node/webhooks"
)

// Reload puts the models, keys, approvals and webhooks of c in force, and disturbs no work. All
// that can fail comes first, so an error leaves the node as it was. It returns the keys
// in which c differs from the configuration at the start, and which need a restart.
func (n *Node) Reload(ctx context.Context, c config.Config) (needRestart []string, err error) {
	n.reloading.Lock()
	defer n.reloading.Unlock()
	gate, err := approval.Compile(c.Approvals)
	if err != nil {
		return nil, err
	}
	models, err := n.newCatalog(c)
	if err != nil {
		return nil, err
	}
	if err := n.hideSecrets(ctx, c); err != nil {
		return nil, err
	}
	receivers, err := n.enrolWebhooks(ctx, c)
	if err != nil {
		return nil, err
	}
	n.addSecrets(c, models.Registry)
	n.Models.Adopt(ctx, models)
	n.supervisor.Reconfigure(c.Settings, gate)
	n.webhooks.Start(receivers)
	return config.NeedRestart(n.config, c), nil
}

// hideSecrets stays in force if a later step refuses the reload, which does no harm.
func (n *Node) hideSecrets(ctx context.Context, c config.Config) error {
	err := n.workspaces.Protect(c.SecretFiles())
	if err == nil {
		err = n.sandbox.Hide(ctx, c.SecretFiles())
	}
	if err != nil {
		return request.Invalid("%s: %v", c.Source(), err)
	}
	return nil
}

// openWebhooks comes before the sessions resume, so that a new webhook misses none of their events.
func (n *Node) openWebhooks(ctx context.Context) (err error) {
	n.webhooks = &webhooks.Service{Node: n.id, Alive: n.cluster.Alive, Journal: n.store.Journal, Batches: n.Batches, Log: n.log}
	n.receivers, err = n.enrolWebhooks(ctx, n.config)
	return err
}

func (n *Node) startWebhooks(context.Context) error {
	n.webhooks.Session = n.Sessions.Get
	n.webhooks.Start(n.receivers)
	n.onClose(n.webhooks.Stop)
	return nil
}

// enrolWebhooks opens the table only for a node that has webhooks.
func (n *Node) enrolWebhooks(ctx context.Context, c config.Config) ([]webhooks.Receiver, error) {
	if !n.options.Webhooks || len(c.Webhooks) == 0 {
		return nil, nil
	}
	receivers, err := webhooks.Open(c.Webhooks, n.Secrets.Add)
	if err != nil {
		return nil, request.Invalid("%s: %v", c.Source(), err)
	}
	if n.webhooks.Table == nil {
		if n.webhooks.Table, err = journal.OpenTable[webhooks.Progress](ctx, n.store.Journal, "webhooks"); err != nil {
			return nil, fmt.Errorf("webhooks: %w", err)
		}
	}
	return receivers, n.webhooks.Enrol(ctx, receivers)
}
