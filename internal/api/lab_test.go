package api_test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

const token = "a-token-for-tests"

// lab is the whole stack in one process: client, HTTP, node, NATS and a model server.
// Every JSON reply that passes through it is checked against the OpenAPI document.
type lab struct {
	*client.Client
	t      *testing.T
	ctx    context.Context
	config config.Config
	root   string
	node   *node.Node
	stop   func()
}

func newLab(t *testing.T, adjust ...func(*config.Config)) *lab {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)

	l := &lab{t: t, ctx: ctx, config: nodetest.Config(t, &providertest.Server{Answer: nodetest.Obey})}
	l.root = l.config.WorkdirRoots[0]
	locked := l.config.Providers["test"]
	locked.APIKeyEnv = "KEY_THAT_IS_NOT_SET"
	l.config.Providers["locked"] = locked
	for _, change := range adjust {
		change(&l.config)
	}
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	l.Client = client.New(listener.Addr().String(), token)
	l.start(listener)
	t.Cleanup(func() { l.stop() })
	l.HTTP = &http.Client{Transport: newContract(l)}
	return l
}

func (l *lab) start(listener net.Listener) {
	log := nodetest.Logger(l.t)
	l.node = must.Get(node.Start(l.ctx, l.config, node.Options{Version: "test", Logger: log}))
	server := api.New(l.node, token, log)
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	l.stop = func() {
		l.ok(l.node.Drain(l.ctx))
		l.ok(server.Shutdown(l.ctx))
		l.ok(<-served)
		l.node.Close()
	}
}

// restart brings up another node on the same data and address.
func (l *lab) restart() {
	l.HTTP.CloseIdleConnections()
	l.stop()
	l.start(must.Get(net.Listen("tcp", strings.TrimPrefix(l.URL, "http://"))))
}

func (l *lab) ok(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) refused(err error, status int, words string) {
	l.t.Helper()
	if client.StatusOf(err) != status || !strings.Contains(err.Error(), words) {
		l.t.Errorf("got %d %v, want %d with %q", client.StatusOf(err), err, status, words)
	}
}

func errOf[T any](_ T, err error) error { return err }

func all[T any](items func(func(T, error) bool)) (list []T) {
	for item, err := range items {
		list = append(list, must.Get(item, err))
	}
	return list
}

// raw sends a request as it is given, with the token unless headers replace it.
func (l *lab) raw(method, path, body string, headers ...string) (status int, reply string) {
	req := must.Get(http.NewRequestWithContext(l.ctx, method, l.URL+path, bytes.NewReader([]byte(body))))
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	res, err := l.HTTP.Do(req)
	l.ok(err)
	defer res.Body.Close()
	return res.StatusCode, string(must.Get(io.ReadAll(res.Body)))
}

func (l *lab) create() string { return must.Get(l.Create(l.ctx, client.NewSession{})).ID }

// turn sends a prompt, and returns the model's last words once the session is idle.
func (l *lab) turn(id, text string) string {
	must.Get(l.Prompt(l.ctx, id, client.Text(text)))
	return l.settle(id)
}

func (l *lab) settle(id string) string {
	must.Get(l.Wait(l.ctx, id, client.UntilIdle))
	history := must.Get(l.Messages(l.ctx, id, false))
	return history[len(history)-1].Text()
}

// await follows a session up to its first event of a type.
func (l *lab) await(id string, t events.Type) events.Event {
	for update, err := range l.Follow(l.ctx, client.Stream{Session: id}) {
		if must.Get(update, err).Event.Body.Type() == t {
			return update.Event
		}
	}
	panic("the stream ended")
}

// folder makes a workdir that holds the given names and texts.
func (l *lab) folder(files ...string) string {
	dir := must.Get(os.MkdirTemp(l.root, ""))
	for i := 0; i < len(files); i += 2 {
		l.ok(os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	return dir
}
