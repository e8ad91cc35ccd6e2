package providers_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// dial points the chat at a real address, with no key.
func (c *chat) dial(address string) {
	c.t.Helper()
	config := registry.Config{Providers: map[string]registry.ProviderConfig{"p": {Type: registry.Type(c.wire), BaseURL: address + "/v1"}}}
	var err error
	if c.models, err = registry.New(config, func(string) string { return "" }, registry.Options{}); err != nil {
		c.t.Fatal(err)
	}
}

// llama-server offers to keep a connection alive, and closes it after a stream.
func TestAConnectionThatTheServerDroppedIsReplaced(t *testing.T) {
	c := newChat(t, providertest.Chat)
	var used sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, again := used.LoadOrStore(r.RemoteAddr, true); again {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}
		c.server.ServeHTTP(w, r)
	}))
	defer server.Close()
	c.dial(server.URL)
	c.step(plain)
	c.step(plain)
	if answered := c.server.Stats().Answered; answered != 2 {
		t.Errorf("%d calls were answered", answered)
	}
}
