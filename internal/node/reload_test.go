package node_test

import (
	"slices"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/approval"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/webhooks"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

func TestAReloadDropsNoCallAndIsAllOrNothing(t *testing.T) {
	called, release := make(chan struct{}), make(chan struct{})
	l := nodetest.New(t, func(r providertest.Request) providertest.Reply {
		if strings.Contains(r.Last().Text, "slowly") {
			close(called)
			<-release
		}
		return nodetest.Obey(r)
	})
	l.Options.Webhooks = true
	id := l.Start().NewSession()
	must.Get(l.Prompt(l.Ctx, id, client.Text(`slowly TOOL bash {"command":"echo hello"}`)))
	<-called

	next, changed := l.Config, l.Config.Providers["test"]
	changed.MaxConcurrent = 3
	next.Providers = map[string]registry.ProviderConfig{"test": changed, "added": changed}
	next.Approvals, next.RetentionDays = []approval.Rule{{Command: "echo"}}, 7
	bad := next
	bad.Webhooks = []webhooks.Config{{URL: "http://127.0.0.1:1", SecretEnv: "NOT_SET_ANYWHERE", Events: []string{"goal.*"}}}
	_, refused := l.Node.Reload(l.Ctx, bad)
	_, unknown := l.Create(l.Ctx, client.NewSession{Model: "added/worker"})
	needRestart, err := l.Node.Reload(l.Ctx, next)
	close(release)
	if refused == nil || unknown == nil {
		t.Errorf("a bad configuration gave %v, and its provider %v", refused, unknown)
	}
	if err != nil || !slices.Equal(needRestart, []string{"retention_days"}) {
		t.Errorf("the reload gave %v, %v", needRestart, err)
	}
	l.AwaitStatus(id, events.StatusApproval, events.StatusIdle, events.StatusFailed, events.StatusWaiting)
	must.Get(l.Create(l.Ctx, client.NewSession{Model: "added/worker"}))
}
