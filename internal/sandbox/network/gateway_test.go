package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// lab is a gateway whose names resolve from a table, and whose every dial ends at a server of the test.
type lab struct {
	*testing.T
	*Gateway
	inside []net.Listener

	mu             sync.Mutex
	looked, dialed []string
}

func newLab(t *testing.T, c Config, server net.Addr) *lab {
	l, p := &lab{T: t}, New(c)
	record := func(list *[]string, item string) {
		l.mu.Lock()
		defer l.mu.Unlock()
		*list = append(*list, item)
	}
	p.lookup = func(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
		record(&l.looked, host)
		table := map[string]string{"pypi.org": "10.0.0.1 93.184.216.34", "github.com": "169.254.169.254", "db.example": "10.0.0.2"}
		for addr := range strings.FieldsSeq(table[host]) {
			addrs = append(addrs, netip.MustParseAddr(addr))
		}
		if addrs == nil {
			err = &net.DNSError{IsNotFound: true}
		}
		return addrs, err
	}
	p.dial = func(_ context.Context, _, address string) (net.Conn, error) {
		record(&l.dialed, address)
		return net.Dial("tcp", server.String())
	}
	for range p.Ports() {
		l.inside = append(l.inside, listen(t))
	}
	l.Gateway = p.Serve(l.inside)
	t.Cleanup(l.Close)
	return l
}

func listen(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func (l *lab) get(address string) string {
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: l.inside[0].Addr().String()}), DisableKeepAlives: true}
	reply, err := (&http.Client{Transport: transport}).Get(address)
	if err != nil {
		l.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return fmt.Sprint(reply.StatusCode, " ", strings.TrimSpace(string(body)))
}

// send writes to one of the session's ports, stops sending, and reads all that comes back.
func (l *lab) send(port int, text string) string {
	conn, err := net.Dial("tcp", l.inside[port].Addr().String())
	if err != nil {
		l.Fatal(err)
	}
	defer conn.Close()
	_, err = io.WriteString(conn, text)
	if err = errors.Join(err, closeWrite(conn)); err != nil {
		l.Fatal(err)
	}
	got, _ := io.ReadAll(conn)
	return string(got)
}

func (l *lab) expect(what string, got *[]string, want ...string) {
	l.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(*got, want) {
		l.Errorf("%s: %q, not %q", what, *got, want)
	}
}

func TestOnlyAllowedAddressesAreDialled(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.URL) }))
	defer server.Close()
	l := newLab(t, Config{Getenv: noEnv}, server.Listener.Addr())
	got := []string{l.get("http://pypi.org/a%2Fb?x=1;y"), l.get("http://github.com/")[:3], l.get("http://other.example:8080/")[:3], l.get("http://crates.io/")[:3]}
	l.get("http://github.com/")
	l.expect("replies", &got, "200 pypi.org/a%2Fb?x=1;y", "403", "403", "502")
	l.expect("looked up", &l.looked, "pypi.org", "github.com", "crates.io", "github.com")
	l.expect("dialled", &l.dialed, "93.184.216.34:80")
	l.expect("notes", new(l.Notes()),
		`the sandbox refused github.com:80, which is not a public address; the operator can allow it by adding "github.com" to sandbox.hosts`,
		`the sandbox refused other.example:8080; the operator can allow it by adding "other.example:8080" to sandbox.hosts`,
		`crates.io:80 is allowed, but could not be reached: no such host`)
	l.expect("notes, again", new(l.Notes()))

	l = newLab(t, Config{Closed: true, Hosts: []string{"pypi.org", "127.0.0.1:5432"}, Getenv: noEnv}, server.Listener.Addr())
	if got := l.get("http://pypi.org/"); got != "403 the sandbox refused pypi.org:80, because sandbox.network is false" || len(l.inside) != 1 {
		t.Errorf("%d ports, and %q", len(l.inside), got)
	}
}

func TestStreamsPassWhole(t *testing.T) {
	server := listen(t)
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			all, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "got %s", all)
			conn.Close()
		}
	}()
	l := newLab(t, Config{Hosts: []string{"127.0.0.1:5432", "db.example:5432", "web.example:443"}, Getenv: noEnv}, server.Addr())
	got := []string{l.send(0, "CONNECT pypi.org:443 HTTP/1.1\r\nHost: pypi.org\r\n\r\nearly"), l.send(1, "one"), l.send(2, "two")}
	l.expect("replies", &got, "HTTP/1.1 200 OK\r\n\r\ngot early", "got one", "got two")
	l.expect("dialled", &l.dialed, "93.184.216.34:443", "127.0.0.1:5432", "10.0.0.2:5432")
	if ports, hosts := fmt.Sprint(l.policy.Ports()), l.policy.HostsFile(); ports != "[127.0.0.1:61808 127.0.0.1:5432 127.61.0.2:5432]" || hosts != "127.61.0.2 db.example\n" {
		t.Errorf("ports %s, hosts %q", ports, hosts)
	}
}

func TestTheNodesProxyIsUsed(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen := r.RequestURI + " " + r.Header.Get("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			fmt.Fprint(w, seen)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n", seen)
			conn.Close()
		}
	}))
	defer upstream.Close()
	env := map[string]string{"all_proxy": "http://me:word@proxy.example:3128", "NO_PROXY": "db.example"}
	l := newLab(t, Config{Hosts: []string{"*", "db.example"}, Getenv: func(name string) string { return env[name] }}, upstream.Listener.Addr())
	got := []string{
		l.get("http://far.example/x"), l.send(0, "CONNECT far.example:443 HTTP/1.1\r\nHost: x\r\n\r\n"), l.get("http://db.example/x"),
		l.get("http://pypi.org/")[:3], l.get("http://metadata.internal/")[:3], l.get("http://2130706433/")[:3],
	}
	l.expect("replies", &got, "200 http://far.example/x Basic bWU6d29yZA==", "HTTP/1.1 200 OK\r\n\r\nfar.example:443 Basic bWU6d29yZA==", "200 /x", "403", "502", "400")
	l.expect("dialled", &l.dialed, "proxy.example:3128", "proxy.example:3128", "10.0.0.2:80")
}
