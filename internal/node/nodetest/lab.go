// Package nodetest runs a real node inside a test. A Lab has the node with its
// NATS server, the HTTP API, a Go client and a scripted model server. What only one
// package needs, such as a browser or requests on the bus, is a layer in that package.
//
// The package imports internal/node and internal/api, so their own tests can use
// it only from an external test package.
package nodetest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/internal/api"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

const (
	// Token is the API token of every lab.
	Token = "a-token-for-tests"
	// timeout only bounds a failing test.
	timeout = 2 * time.Minute
)

// Lab is one node under test. It is also the test, and a client of the node.
type Lab struct {
	*testing.T
	*client.Client
	// Ctx ends two minutes into the test, so that a wait which hangs fails.
	Ctx context.Context
	// Model is the server behind the provider "test".
	Model *providertest.Server

	// Config and Options are read by each Start.
	Config  config.Config
	Options node.Options

	// Node and API are replaced by each Start.
	Node *node.Node
	API  *api.Server

	address string
	// served receives the result of API.Serve. It is nil while the lab is stopped.
	served chan error
}

// New prepares a lab whose model replies with answer, and leaves it to the caller
// to change Config and call Start. The node has temporary folders, no sandbox and
// no sync at every write, and its warnings go to the test's output.
//
// When the test ends the lab stops, and the test fails if the node has sent a
// request that a real provider would refuse.
func New(t *testing.T, answer func(providertest.Request) providertest.Reply) *Lab {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	t.Cleanup(cancel)
	l := &Lab{T: t, Ctx: ctx, Model: &providertest.Server{Answer: answer}}
	l.Client = &client.Client{Token: Token, HTTP: &http.Client{Transport: &http.Transport{}}}
	l.Options = node.Options{Version: "test", Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}

	model := httptest.NewServer(l.Model)
	t.Cleanup(model.Close)
	c := config.Default()
	c.SessionDir, c.WorkdirRoots = t.TempDir(), []string{t.TempDir()}
	c.JournalSync, c.Sandbox.Mode = config.SyncInterval, sandbox.ModeOff
	c.Model, c.ContextWindowTokens = "test/worker", 100_000
	c.Providers = map[string]registry.ProviderConfig{"test": {Type: registry.TypeAnthropic, BaseURL: model.URL}}
	l.Config = c

	t.Cleanup(func() {
		if invalid := l.Model.Stats().Invalid; len(invalid) > 0 {
			t.Errorf("invalid model requests: %q", invalid)
		}
	})
	return l
}

// Start starts a node and its API, and returns l. After a Stop, the new node has
// the same data and address, so a client that follows a stream can reconnect.
func (l *Lab) Start() *Lab {
	l.Helper()
	listener := must.Get(l.listen())
	n, err := node.Start(l.Context(), l.Config, l.Options)
	l.OK(err)
	if l.Node == nil {
		l.address = listener.Addr().String()
		l.URL = "http://" + l.address
		// Cleanups run in reverse, so the node stops before whatever the test set up for it.
		l.Cleanup(l.Stop)
	}
	server, served := api.New(n, Token, l.Options.Logger), make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	l.Node, l.API, l.served = n, server, served
	return l
}

// listen takes the lab's address again, or else a free port below those that the kernel hands
// out. One of those could go to another socket while the lab is stopped. To keep other labs
// off the port meanwhile, in any process, each holds the UDP port of the same number.
func (l *Lab) listen() (listener net.Listener, err error) {
	if l.address != "" {
		return l.listenAgain()
	}
	for range 20 {
		address := fmt.Sprint("127.0.0.1:", 20000+rand.IntN(12000))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		l.Cleanup(func() { claim.Close() })
		if listener, err = net.Listen("tcp", address); err == nil {
			break
		}
	}
	return listener, err
}

// listenAgain may have to wait: a process that any test is starting holds a copy of the old listener until its exec.
func (l *Lab) listenAgain() (net.Listener, error) {
	for giveUp := time.Now().Add(timeout); ; time.Sleep(10 * time.Millisecond) {
		listener, err := net.Listen("tcp", l.address)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(giveUp) {
			return listener, err
		}
	}
}

// Stop shuts down in the order that "harness-node serve" does, and fails the test
// if the drain cuts work short. It does nothing to a lab that is stopped.
func (l *Lab) Stop() {
	if l.served == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	l.HTTP.CloseIdleConnections()
	if err := errors.Join(l.Node.Drain(ctx), l.API.Shutdown(ctx), <-l.served); err != nil {
		l.Errorf("stopping the node: %v", err)
	}
	l.Node.Close()
	l.served = nil
}

// Restart replaces the node by another one on the same data.
func (l *Lab) Restart() {
	l.Stop()
	l.Start()
}
