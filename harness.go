// Package harness runs a node inside your own program, with your own tools and providers.
//
// Start returns a Node. Its Client gives every command, such as submitting a goal or
// following events, and its Handler serves the HTTP API and the web console.
//
// A node leaves the process to the program: it handles no signal, and changes neither the
// environment, the Go runtime's settings nor a default logger. Several can run side by side.
package harness

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	"harness-node/client"
	"harness-node/internal/api/host"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/providers"
	"harness-node/tool"
)

// Options say how to start a node. Only DataDir is required.
type Options struct {
	// DataDir holds the journal and the workspaces, in place of the key session_dir. It is
	// made if need be. A node that starts on it again resumes the work that it finds there.
	DataDir string
	// Config is the text of a configuration file, such as `{"model": "openai/gpt-5"}`.
	// Relative paths in it start from the working folder.
	Config string
	// ConfigFile is the path of such a file, as an alternative to Config. With neither,
	// every key has its default: ~/.harness/config.json is not read.
	ConfigFile string

	// Tools are offered to every new session, beside the built-in ones.
	// They run in this process, outside the sandbox.
	Tools []tool.Tool
	// Providers answer for models in this process. The one named "mine" gets every model "mine/...".
	Providers map[string]providers.Provider

	// Logger gets the node's log. If it is nil, nothing is logged.
	Logger *slog.Logger
	// Version is what the node gives as its version.
	Version string
}

func (o Options) config() (config.Config, error) {
	switch {
	case o.DataDir == "":
		return config.Config{}, errors.New("DataDir is required")
	case o.Config != "" && o.ConfigFile != "":
		return config.Config{}, errors.New("set Config or ConfigFile, not both")
	}
	for name, provider := range o.Providers {
		if provider == nil {
			return config.Config{}, errors.New("provider " + name + " is nil")
		}
	}
	return config.ForProgram(o.ConfigFile, o.Config, o.DataDir)
}

// Node is a running node. It is safe for concurrent use.
type Node struct{ host *host.Host }

// Start returns a node that is ready for commands. It opens no port unless the
// configuration's nats key asks for one. ctx bounds only the start; call Close to stop the node.
func Start(ctx context.Context, o Options) (*Node, error) {
	cfg, err := o.config()
	if err != nil {
		return nil, err
	}
	h, err := host.Start(ctx, cfg, node.Options{Version: o.Version, Tools: o.Tools, Providers: o.Providers, Logger: o.Logger, Webhooks: true})
	if err != nil {
		return nil, err
	}
	if err := h.ServeBus(ctx); err != nil {
		h.Close()
		return nil, err
	}
	return &Node{h}, nil
}

// Client returns a client that calls the node in memory.
func (n *Node) Client() *client.Client { return n.host.Client }

// Handler returns the HTTP API and the web console, for callers that hold token. An empty
// token lets nobody in. To mount it under a path, wrap it in http.StripPrefix.
func (n *Node) Handler(token string) http.Handler { return n.host.HTTP(token) }

// Drain takes no more work, and lets running tools finish until ctx or drain_grace_s
// ends. The error says that some were cut short. Sessions can be read until Close.
func (n *Node) Drain(ctx context.Context) error { return n.host.Drain(ctx) }

// Close drains the node, ends the event streams of its handlers and frees all that it
// holds. Unfinished work goes on at the next Start. Close may be called more than once.
func (n *Node) Close() { n.host.Close() }
