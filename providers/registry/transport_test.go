package registry

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

type countingConn struct {
	net.Conn
	writes *atomic.Int32
}

func (c countingConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func TestEveryKindOfRequestArrivesWhole(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(append(body, r.Header.Get("Key")...))
	}))
	defer server.Close()
	var writes atomic.Int32
	transport := newTransport()
	defer transport.CloseIdleConnections()
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return &bulkConn{Conn: countingConn{conn, &writes}}, err
	}
	client := http.Client{Transport: transport, Timeout: time.Minute}
	for name, c := range map[string]struct {
		method, key, body string
		chunked, inMemory bool
		// writes is how many it takes, if that matters.
		writes int32
	}{
		"usual":              {method: "POST", body: strings.Repeat("x", 100_000), writes: 1},
		"large":              {method: "POST", body: strings.Repeat("x", 1_000_000)},
		"long header":        {method: "POST", key: strings.Repeat("k", 5000), body: "{}"},
		"chunked":            {method: "POST", body: "{}", chunked: true},
		"ends like a header": {method: "POST", body: "text\r\n\r\n", inMemory: true},
		"no body":            {method: "POST", inMemory: true},
		"get":                {method: "GET", inMemory: true},
	} {
		body := io.Reader(strings.NewReader(c.body))
		if !c.inMemory {
			body = io.MultiReader(body)
		}
		r, _ := http.NewRequestWithContext(t.Context(), c.method, server.URL, body)
		if r.Header.Set("Key", c.key); !c.chunked {
			r.ContentLength = int64(len(c.body))
		}
		writes.Store(0)
		resp, err := client.Do(r)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		got, _ := io.ReadAll(resp.Body)
		if resp.Body.Close(); string(got) != c.body+c.key || c.writes > 0 && writes.Load() != c.writes {
			t.Errorf("%s: %d of %d bytes arrived, in %d writes", name, len(got), len(c.body+c.key), writes.Load())
		}
	}
}
