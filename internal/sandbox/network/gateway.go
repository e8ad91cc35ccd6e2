package network

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"
)

const (
	// maxConnections bounds how many of the node's descriptors one session can hold. Further connections wait.
	maxConnections = 256
	// maxNotes bounds how many failures one result names.
	maxNotes = 5
)

// Gateway is one session's way out.
type Gateway struct {
	policy *Policy
	// ctx ends at Close, and every connection with it.
	ctx   context.Context
	stop  context.CancelFunc
	slots chan struct{}
	web   *httputil.ReverseProxy

	mu    sync.Mutex
	notes []string
	names []string
}

type routeKey struct{}

// Serve answers on listeners that were opened inside a session, one for each of Ports. It closes them at Close.
func (p *Policy) Serve(listeners []net.Listener) *Gateway {
	g := &Gateway{policy: p, slots: make(chan struct{}, maxConnections)}
	g.ctx, g.stop = context.WithCancel(context.Background())
	transport := &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return r.Context().Value(routeKey{}).(route).via, nil },
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if r := ctx.Value(routeKey{}).(route); r.via == nil {
				return p.dialFirst(ctx, r)
			}
			return p.dial(ctx, network, address)
		},
		DisableCompression: true, MaxIdleConns: 16, IdleConnTimeout: time.Minute,
	}
	quiet := log.New(io.Discard, "", 0) // a command that hangs up is no news
	g.web = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			g.fail(w, r.Context().Value(routeKey{}).(route).to, err)
		},
	}
	server := &http.Server{
		Handler: http.HandlerFunc(g.proxy), ErrorLog: quiet, MaxHeaderBytes: 64 << 10, ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return g.ctx },
	}
	go server.Serve(limited{listeners[0], g}) //nolint:errcheck // it ends when the listener is closed
	for i, f := range p.forwards {
		g.Relay(listeners[i+1], func(netip.AddrPort) (net.Conn, error) { return g.openNoting(f.to) })
	}
	context.AfterFunc(g.ctx, func() {
		listeners[0].Close()
		server.Close()
		transport.CloseIdleConnections()
	})
	return g
}

// Close ends every connection.
func (g *Gateway) Close() { g.stop() }

// Notes returns what was refused or could not be reached since the last call, for the model to read.
func (g *Gateway) Notes() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	notes := g.notes
	g.notes = nil
	return notes
}

// note is called before the command gets its answer, so the note is there when the command ends.
func (g *Gateway) note(t target, err error) (text string, refused bool) {
	text = err.Error()
	if _, refused = errors.AsType[refusal](err); !refused {
		if failure, ok := errors.AsType[*net.DNSError](err); ok { // its text varies with the port that asked
			text = "the name was not resolved"
			if failure.IsNotFound {
				text = "no such host"
			}
		}
		text = fmt.Sprintf("%s is allowed, but could not be reached: %s", t, text)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.notes) < maxNotes && !slices.Contains(g.notes, text) && !errors.Is(err, context.Canceled) {
		g.notes = append(g.notes, text)
	}
	return text, refused
}

func (g *Gateway) fail(w http.ResponseWriter, t target, err error) {
	if text, refused := g.note(t, err); refused {
		http.Error(w, text, http.StatusForbidden)
	} else {
		http.Error(w, text, http.StatusBadGateway)
	}
}

// proxy passes on a plain request, or opens a tunnel.
func (g *Gateway) proxy(w http.ResponseWriter, r *http.Request) {
	t, err := targetOf(r.URL)
	if err != nil {
		http.Error(w, "this is the sandbox's proxy, and the request names no valid host", http.StatusBadRequest)
		return
	}
	if r.Method == http.MethodConnect {
		g.tunnel(w, t)
	} else if way, err := g.policy.route(r.Context(), r.URL.Scheme, t); err != nil {
		g.fail(w, t, err)
	} else {
		g.web.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), routeKey{}, way)))
	}
}

func (g *Gateway) open(t target) (net.Conn, error) {
	way, err := g.policy.route(g.ctx, "https", t)
	if err != nil {
		return nil, err
	}
	return g.policy.connect(g.ctx, way)
}

func (g *Gateway) openNoting(t target) (net.Conn, error) {
	outside, err := g.open(t)
	if err != nil {
		g.note(t, err)
	}
	return outside, err
}

func (g *Gateway) tunnel(w http.ResponseWriter, t target) {
	outside, err := g.open(t)
	if err != nil {
		g.fail(w, t, err)
		return
	}
	defer outside.Close()
	inside, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer inside.Close()
	if _, err := io.WriteString(inside, "HTTP/1.1 200 OK\r\n\r\n"); err == nil {
		g.join(bufferedConn{inside, buffered.Reader}, outside)
	}
}

// Relay joins each connection of a TCP listener to one that dial opens, given the address
// that was called. It closes the listener at Close.
func (g *Gateway) Relay(l net.Listener, dial func(netip.AddrPort) (net.Conn, error)) {
	g.relay(g.ctx, l, dial)
}

// relay closes the listener when ctx ends. The connections go on.
func (g *Gateway) relay(ctx context.Context, l net.Listener, dial func(netip.AddrPort) (net.Conn, error)) {
	context.AfterFunc(ctx, func() { l.Close() })
	go g.forward(ctx, limited{l, g}, dial)
}

func (g *Gateway) forward(ctx context.Context, l net.Listener, dial func(netip.AddrPort) (net.Conn, error)) {
	for ctx.Err() == nil {
		inside, err := l.Accept()
		if err != nil { // closed, or the node is out of descriptors for the moment
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go func() {
			defer inside.Close()
			called, _ := inside.LocalAddr().(*net.TCPAddr)
			if outside, err := dial(called.AddrPort()); err == nil {
				defer outside.Close()
				g.join(inside, outside)
			}
		}()
	}
}

// join copies both ways until both have ended. One side may stop sending and still wait for its answer.
func (g *Gateway) join(a, b net.Conn) {
	abort := func() { a.Close(); b.Close() }
	defer context.AfterFunc(g.ctx, abort)()
	pass := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			abort()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { pass(a, b) })
	pass(b, a)
	other.Wait()
}

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// bufferedConn is a connection of which more than a header may have been read.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
func (c bufferedConn) CloseWrite() error          { return closeWrite(c.Conn) }

// limited is a listener whose connections each hold one of a gateway's slots. Unlike those of
// netutil.LimitListener, they can be closed for writing alone.
type limited struct {
	net.Listener
	gateway *Gateway
}

func (l limited) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	select {
	case l.gateway.slots <- struct{}{}:
		return &slotConn{conn, sync.OnceFunc(func() { <-l.gateway.slots })}, nil
	case <-l.gateway.ctx.Done():
		conn.Close()
		return nil, net.ErrClosed
	}
}

type slotConn struct {
	net.Conn
	release func()
}

func (c *slotConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *slotConn) Close() error {
	c.release()
	return c.Conn.Close()
}
