package node

import (
	"context"
	"os"
	"strings"

	"harness-node/internal/config"
	"harness-node/providers/registry"
)

// collectSecrets gathers the keys that the node holds from the start. Commands cannot read them, but
// the same key often lies in a project's files too, and an MCP server may quote its own in an error.
func (n *Node) collectSecrets(context.Context) error {
	n.addSecrets(n.config, n.Models.Registry)
	return nil
}

func (n *Node) addSecrets(c config.Config, models *registry.Registry) {
	s := n.Secrets
	s.AddEnvironment(os.Environ())
	for _, name := range models.KeyVariables() {
		s.Add(name, os.Getenv(name))
	}
	addAll := func(values map[string]string) {
		for name, value := range values {
			s.AddVariable(name, os.Expand(value, os.Getenv))
			s.AddVariable(name, value)
		}
	}
	for _, headers := range models.ExtraHeaders() {
		addAll(headers)
	}
	for _, server := range c.MCPServers {
		addAll(server.Env)
		addAll(server.Headers)
		s.AddVariable("mcp", server.URL)
		for i, arg := range server.Args {
			name, value, joined := strings.Cut(arg, "=")
			if !joined && i+1 < len(server.Args) && strings.HasPrefix(arg, "-") {
				value = server.Args[i+1]
			}
			s.AddVariable(strings.TrimLeft(name, "-"), value)
			s.AddVariable("mcp", arg)
		}
	}
	for _, credential := range c.Git.Credentials {
		if token, err := credential.Token(); err == nil { // else the clone that needs it says why
			s.Add("GIT_TOKEN", token)
		}
	}
	s.Add("nats", c.NATS.Secret)
	s.AddVariable("nats", c.NATS.URL)
	_, token := c.Local()
	s.Add("token", token)
}
