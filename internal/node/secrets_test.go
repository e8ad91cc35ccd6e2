package node_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/webhooks"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/workspace"
	"harness-node/internal/util/must"
	"harness-node/providers/registry"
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

func TestAWorkdirMayHoldNoneOfTheNodesSecrets(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	folders := map[string]string{}
	secret := func(name string) string {
		folders[name] = l.Folder(name, gatewayKey)
		return filepath.Join(folders[name], name)
	}
	provider := l.Config.Providers["test"]
	provider.APIKeyFile = secret("api-key")
	l.Config.Providers["test"] = provider
	l.Config.NATS.CredentialsFile, l.Config.NATS.TLS.KeyFile = secret("nats.creds"), secret("nats.key")
	l.Config.Git.Credentials = []workspace.Credential{{URL: "https://example.com", TokenFile: secret("git-token")}}
	l.Config.Webhooks = []webhooks.Config{{URL: "http://127.0.0.1:1", SecretFile: secret("hook")}}
	// With a folder of its own, the node makes no use of the NATS settings.
	l.Options.SecretFiles, l.Options.DataDir = []string{secret("https.key")}, t.TempDir()
	l.Start()
	for name, dir := range folders {
		l.Refused(nodetest.ErrOf(l.Create(l.Ctx, client.NewSession{Workdir: dir})), http.StatusBadRequest, "contains the secret in "+name)
		l.Refused(nodetest.ErrOf(l.Create(l.Ctx, client.NewSession{Repo: dir})), http.StatusBadRequest, "contains the secret in "+name)
	}
}

// reloadWithKey names a file as the key of a new provider.
func reloadWithKey(ctx context.Context, l *nodetest.Lab, file string) error {
	next, added := l.Config, l.Config.Providers["test"]
	added.APIKeyFile = file
	next.Providers = map[string]registry.ProviderConfig{"test": l.Config.Providers["test"], "added": added}
	return nodetest.ErrOf(l.Node.Reload(ctx, next))
}

func TestASecretThatAReloadNamesIsHiddenToo(t *testing.T) {
	if sandbox.Strongest() != sandbox.ModeOn {
		t.Skip("this machine cannot confine commands")
	}
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	shared := l.Folder("config.json", "{}", "other", "readable")
	l.Config.File, l.Config.Sandbox = filepath.Join(shared, "config.json"), sandbox.Config{Mode: sandbox.ModeOn, Read: []string{shared}}
	id, key := l.Start().NewSession(), filepath.Join(shared, "key")
	l.Turn(id, `TOOL bash {"command":"true"}`)
	l.OK(os.WriteFile(key, []byte(gatewayKey), 0o600))
	l.OK(reloadWithKey(l.Ctx, l, key))

	if got := l.Turn(id, fmt.Sprintf(`TOOL bash {"command":"cat %s/* | tr a-z A-Z"}`, shared)); !strings.Contains(got, "READABLE") || strings.Contains(got, strings.ToUpper(gatewayKey)) {
		t.Errorf("a command read %q", got)
	}
	if got := l.Turn(id, fmt.Sprintf(`TOOL read_file {"path":%q}`, key)); !strings.Contains(got, "outside the workspace") {
		t.Errorf("a file tool read %q", got)
	}
	dir := l.Folder("key", gatewayKey)
	l.OK(reloadWithKey(l.Ctx, l, filepath.Join(dir, "key")))
	l.Refused(nodetest.ErrOf(l.Create(l.Ctx, client.NewSession{Workdir: dir})), http.StatusBadRequest, "contains the secret in key")
}

func TestAReloadIsRefusedWhileAnAgentCanReadItsSecret(t *testing.T) {
	if sandbox.Strongest() != sandbox.ModeOn {
		t.Skip("this machine cannot confine commands")
	}
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	shared, dir := l.Folder("key", gatewayKey), l.Folder("key", gatewayKey)
	l.Config.Sandbox = sandbox.Config{Mode: sandbox.ModeOn, Read: []string{shared}}
	id := must.Get(l.Start().Create(l.Ctx, client.NewSession{Workdir: dir})).ID
	must.Get(l.Prompt(l.Ctx, id, client.Text(`TOOL bash {"command":"touch begun; until test -e end; do sleep 0.02; done"}`)))
	must.Eventually(t, "the command runs", func() bool { return nodetest.ErrOf(os.Stat(filepath.Join(dir, "begun"))) == nil })

	for folder, words := range map[string]string{dir: "lies in the workdir", shared: "a command that is running can read"} {
		brief, cancel := context.WithTimeout(l.Ctx, 100*time.Millisecond)
		if err := reloadWithKey(brief, l, filepath.Join(folder, "key")); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
		cancel()
	}
	l.OK(os.WriteFile(filepath.Join(dir, "end"), nil, 0o600))
	l.OK(reloadWithKey(l.Ctx, l, filepath.Join(shared, "key")))
}
