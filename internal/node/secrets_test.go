package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
)

const gatewayKey = "gw-7Hq2Zx9Lm4Rt8Vb1Nc5Kd3"

// runIn has an agent run a command in a folder, and returns what it saw.
func runIn(l *nodetest.Lab, dir, command string) string {
	id := must.Get(l.Create(l.Ctx, client.NewSession{Workdir: dir})).ID
	return l.Turn(id, fmt.Sprintf(`TOOL bash {"command":%q}`, command))
}

func TestAKeyFileIsHiddenAndItsKeyMasked(t *testing.T) {
	if sandbox.Strongest() != sandbox.ModeOn {
		t.Skip("this machine cannot confine commands")
	}
	l := nodetest.New(t, nodetest.Obey)
	shared, provider := t.TempDir(), l.Config.Providers["test"]
	provider.APIKeyFile = filepath.Join(shared, "gateway")
	l.OK(os.WriteFile(provider.APIKeyFile, []byte(gatewayKey+"\n"), 0o600))
	l.OK(os.WriteFile(filepath.Join(shared, "other"), []byte("readable"), 0o600))
	l.Config.Providers["test"], l.Config.Sandbox = provider, sandbox.Config{Mode: sandbox.ModeOn, Read: []string{shared}}
	dir := l.Start().Folder("notes", "the key is "+gatewayKey)

	// In capitals, the key would get past the mask.
	if got := runIn(l, dir, "cat "+shared+"/other "+provider.APIKeyFile+" | tr a-z A-Z"); !strings.Contains(got, "READABLE") || strings.Contains(got, strings.ToUpper(gatewayKey)) {
		t.Errorf("the key's folder gave %q", got)
	}
	if got := runIn(l, dir, "cat notes"); !strings.Contains(got, "the key is [masked:") {
		t.Errorf("a copy of the key gave %q", got)
	}
}

func TestAKeyInAGatewaysHeadersIsMasked(t *testing.T) {
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: payments\nX-Gateway-Api-Key: "+gatewayKey)
	l := nodetest.New(t, nodetest.Obey).Start()
	if got := runIn(l, l.Folder("notes", "payments has "+gatewayKey), "cat notes"); !strings.Contains(got, "payments has [masked:") {
		t.Errorf("got %q", got)
	}
}
