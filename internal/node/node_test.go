package node_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/internal/node"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
	"harness-node/providers/registry"
)

func TestANodeKeepsItsNameButNotItsID(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	before := must.Get(l.Nodes(l.Ctx))[0]
	l.Restart()
	if after := must.Get(l.Nodes(l.Ctx))[0]; after.ID == before.ID || after.Name != before.Name {
		t.Errorf("node %s came back as %s", before.ID, after.ID)
	}
}

func TestWithoutAKeyANodeStartsAndSaysWhatToSet(t *testing.T) {
	l := nodetest.New(t, nodetest.Obey)
	l.Config.Providers = nil
	for _, variable := range must.Get(registry.New(l.Config.Registry, os.Getenv, registry.Options{})).KeyVariables() {
		t.Setenv(variable, "")
	}
	for _, l.Config.Model = range []string{"", "anthropic/any"} {
		l.Restart()
		l.Refused(nodetest.ErrOf(l.Create(l.Ctx, client.NewSession{})), http.StatusBadRequest, "ANTHROPIC_API_KEY")
	}
}

func TestAMisspeltModelOrABusyStoreStopsTheStart(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	misspelt := l.Config
	misspelt.FallbackModels = []string{"antropic/any"}
	if _, err := node.Start(l.Ctx, misspelt, l.Options); err == nil || !strings.Contains(err.Error(), "fallback_models: ") {
		t.Errorf("got %v", err)
	}
	l.Start()
	if _, err := node.Start(l.Ctx, l.Config, l.Options); err == nil || !strings.Contains(err.Error(), l.Config.SessionDir) {
		t.Errorf("a second node on one store: %v", err)
	}
}
