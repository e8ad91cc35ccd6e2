package network

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/internal/util/must"
)

func noProxy(string) string { return "" }

func TestANameGetsAnAddressOnlyIfTheRulesAllowIt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "reached") }))
	defer server.Close()
	l := newLab(t, Config{Hosts: []string{"*.example:5432"}, Getenv: noProxy}, server.Listener.Addr())
	socket := must.Get(net.ListenPacket("udp", "127.0.0.1:0"))
	var inside sync.Map
	l.Resolve(socket, func(at netip.AddrPort) (net.Listener, error) {
		listener := listen(t)
		inside.Store(at, listener.Addr().String())
		return listener, nil
	})
	dial := func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", socket.LocalAddr().String())
	}
	junk := must.Get(dial(t.Context(), "", ""))
	defer junk.Close()
	must.Get(junk.Write([]byte("no query")))

	for _, c := range []struct {
		name string
		port uint16
		want string
	}{
		{"PyPI.org", 443, "reached"},
		{"pypi.org", 80, "reached"},
		{"pypi.org", 22, "closed"},
		{"db.example", 5432, "reached"},
		{"db.example", 443, "closed"},
		{"missing.example", 5432, "no such host"},
		{"secret.elsewhere.test", 443, "no such host"},
		{"github.com", 443, "server misbehaving"}, // which the table sends to a link-local address
	} {
		got := "closed"
		if addrs, err := (&net.Resolver{PreferGo: true, Dial: dial}).LookupNetIP(t.Context(), "ip4", c.name+"."); err != nil {
			got = err.Error()
		} else if address, open := inside.Load(netip.AddrPortFrom(addrs[0].Unmap(), c.port)); open {
			reply, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get(fmt.Sprint("http://", address))
			must.Do(err)
			got = string(must.Get(io.ReadAll(reply.Body)))
			reply.Body.Close()
		}
		if !strings.HasSuffix(got, c.want) {
			t.Errorf("%s:%d: %s", c.name, c.port, got)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.looked, "secret.elsewhere.test") || fmt.Sprint(l.dialed) != "[93.184.216.34:443 93.184.216.34:80 10.0.0.2:5432]" {
		t.Errorf("it looked up %v and dialled %v", l.looked, l.dialed)
	}
	if notes := fmt.Sprint(l.Notes(), l.RefusedNames()); !strings.Contains(notes, "not a public address") || !strings.Contains(notes, `"secret.elsewhere.test"`) {
		t.Error(notes)
	}
}

// idle is a listener that nobody calls.
type idle struct {
	net.Listener
	closed chan struct{}
}

func (l idle) Accept() (net.Conn, error) { <-l.closed; return nil, net.ErrClosed }
func (l idle) Close() error              { close(l.closed); return nil }

func TestANamesPortsAreFreedAMinuteAfterItsLastUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		port := idle{closed: make(chan struct{})}
		r := &resolver{gateway: &Gateway{ctx: t.Context()}, leases: map[string]*lease{}, listen: func(netip.AddrPort) (net.Listener, error) { return port, nil }}
		start, first := time.Now(), must.Get(r.lease("pypi.org", []uint16{443}))
		time.Sleep(30 * time.Second)
		again := must.Get(r.lease("pypi.org", []uint16{443}))
		if <-port.closed; again != first || time.Since(start) != 90*time.Second {
			t.Errorf("%s became %s, and was freed after %s", first, again, time.Since(start))
		}
		time.Sleep(time.Second) // for the relay to end
	})
}
