// Package host runs a node together with its interfaces, and stops them in the right
// order. The command line and the public package harness both start their nodes here.
package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"harness-node/client"
	"harness-node/internal/api"
	"harness-node/internal/api/bus"
	"harness-node/internal/config"
	"harness-node/internal/node"
)

// requestGrace is how long requests may still take once the node has drained.
const requestGrace = 2 * time.Second

// Host is a running node. At first only Client reaches it.
type Host struct {
	// Client calls the node in memory, with no port.
	Client *client.Client

	node    *node.Node
	log     *slog.Logger
	private *api.Server
	bus     *bus.Service

	mu      sync.Mutex
	servers []*api.Server
	closing sync.Once
}

// Start starts a node. ctx bounds only the start. The caller must call Close.
func Start(ctx context.Context, cfg config.Config, options node.Options) (*Host, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	n, err := node.Start(ctx, cfg, options)
	if err != nil {
		return nil, err
	}
	h := &Host{node: n, log: options.Logger, Client: client.New("embedded", rand.Text())}
	h.private = api.New(n, h.Client.Token, h.log)
	pipes := newPipeListener()
	h.Client.HTTP = &http.Client{Transport: &http.Transport{DialContext: pipes.dial}}
	go h.private.Serve(pipes) //nolint:errcheck // a pipeListener fails only when Shutdown closes it
	return h, nil
}

// ServeBus makes the node answer commands over NATS. Call it at most once, before the host is shared.
func (h *Host) ServeBus(ctx context.Context) (err error) {
	h.bus, err = bus.Start(ctx, h.node, h.log)
	return err
}

// HTTP returns the node's HTTP API for callers that hold token. Close shuts it down.
func (h *Host) HTTP(token string) *api.Server {
	h.node.Secrets.Add("token", token)
	server := api.New(h.node, token, h.log)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.servers = append(h.servers, server)
	return server
}

// Queued is the number of sessions in the backlog that want a place.
func (h *Host) Queued() int { return h.node.Sessions.Supervisor.Queued() }

// Reload is [node.Node.Reload].
func (h *Host) Reload(ctx context.Context, cfg config.Config) (needRestart []string, err error) {
	return h.node.Reload(ctx, cfg)
}

// Drain takes no more work, and lets running tools finish until ctx or drain_grace_s
// ends. The error says that some were cut short. Sessions can be read until Close.
func (h *Host) Drain(ctx context.Context) error {
	if h.bus != nil {
		h.bus.Stop()
	}
	err := h.node.Drain(ctx)
	if err != nil {
		h.log.Warn("the drain cut work short", "error", err)
	}
	return err
}

// Close drains the node, if that has not been done, and frees all that it holds.
func (h *Host) Close() {
	h.closing.Do(func() {
		_ = h.Drain(context.Background()) // it logs what was cut short
		// Shutdown fails only to close a listener, which no longer matters.
		ctx, cancel := context.WithTimeout(context.Background(), requestGrace)
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, server := range h.servers {
			_ = server.Shutdown(ctx)
		}
		cancel() // Client belongs to the caller of Close, so its requests get no grace
		_ = h.private.Shutdown(ctx)
		if h.bus != nil {
			h.bus.Close(requestGrace)
		}
		h.node.Close()
	})
}

// Failed is closed once the node has to be restarted. The client's Live then says why.
func (h *Host) Failed() <-chan struct{} { return h.node.Failed() }
