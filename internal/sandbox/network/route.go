package network

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/proxy"
)

// refusal says why a target is out of reach, and which setting would allow it.
type refusal string

func (r refusal) Error() string { return string(r) }

func (p *Policy) refuse(t target, why string) refusal {
	if p.closed {
		return refusal(fmt.Sprintf("the sandbox refused %s, because sandbox.network is false", t))
	}
	entry := t.String()
	if t.isWeb() && !t.isLoopback() {
		entry = t.host
	}
	return refusal(fmt.Sprintf("the sandbox refused %s%s; the operator can allow it by adding %q to sandbox.hosts", t, why, entry))
}

// route is a way to a target that the rules allow.
type route struct {
	to target
	// via is the node's own proxy. Without one, only addrs are dialled, so that a name
	// cannot resolve to one thing for the rules and to another for the connection.
	via   *url.URL
	addrs []netip.Addr
}

// route decides whether and how to reach a target. The scheme chooses among the node's proxies.
func (p *Policy) route(ctx context.Context, scheme string, t target) (r route, err error) {
	reach := p.rules.reach(t)
	if reach == nowhere {
		return r, p.refuse(t, "")
	}
	if r.via, err = p.upstream(&url.URL{Scheme: scheme, Host: t.String()}); err != nil {
		return r, errors.New("the node's proxy variable is no URL") // the error would quote its password
	}
	r.to = t
	resolved := []netip.Addr{t.addr()}
	if !t.addr().IsValid() {
		if r.via != nil && reach == local {
			return r, nil
		}
		// Behind a proxy, often only the proxy can resolve public names.
		if resolved, err = p.resolve(ctx, t.host, r.via != nil); err != nil {
			if r.via != nil && (reach > public || !isInternalName(t.host)) {
				return r, nil
			}
			return r, err
		}
	}
	r.addrs = p.rules.permit(t, resolved, ownAddresses())
	if len(r.addrs) == 0 || r.via != nil && len(r.addrs) < len(resolved) { // a proxy may choose any of them
		return r, p.refuse(t, ", which is not a public address")
	}
	return r, nil
}

func (p *Policy) resolve(ctx context.Context, host string, proxied bool) ([]netip.Addr, error) {
	timeout := dialTimeout
	if proxied { // where queries are dropped, each request would wait for the whole timeout
		timeout = 2 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return p.lookup(ctx, "ip", host)
}

func isInternalName(host string) bool {
	switch dot := strings.LastIndexByte(host, '.'); host[dot+1:] {
	case host, "localhost", "local", "localdomain", "internal", "lan", "corp", "home", "arpa":
		return true
	}
	return false
}

func ownAddresses() (own []netip.Addr) {
	addrs, _ := net.InterfaceAddrs() // without them, the ranges still hold
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			own = append(own, plain(prefix.Addr()))
		}
	}
	return own
}

// connect opens a stream of bytes along a route.
func (p *Policy) connect(ctx context.Context, r route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	switch {
	case r.via == nil:
		return p.dialFirst(ctx, r)
	case strings.HasPrefix(r.via.Scheme, "socks5"):
		socks, err := proxy.FromURL(r.via, proxy.Direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", r.to.String())
	}
	return p.tunnel(ctx, r)
}

// dialFirst tries the addresses in turn, and gives each but the last only a short time.
func (p *Policy) dialFirst(ctx context.Context, r route) (conn net.Conn, err error) {
	for i, addr := range r.addrs {
		timeout := 2 * time.Second
		if i == len(r.addrs)-1 {
			timeout = dialTimeout
		}
		attempt, cancel := context.WithTimeout(ctx, timeout)
		conn, err = p.dial(attempt, "tcp", netip.AddrPortFrom(addr.Unmap(), r.to.port).String())
		if cancel(); err == nil {
			break
		}
	}
	return conn, err
}

// tunnel asks the node's HTTP proxy for a connection.
func (p *Policy) tunnel(ctx context.Context, r route) (net.Conn, error) {
	at, err := targetOf(r.via)
	if err != nil {
		return nil, errors.New("the node's proxy variable is no http, https or socks5 URL")
	}
	raw, err := p.dial(ctx, "tcp", at.String())
	if err != nil {
		return nil, fmt.Errorf("the node's proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn := raw
	if r.via.Scheme == "https" {
		conn = tls.Client(raw, &tls.Config{ServerName: at.host})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.to.String()}, Host: r.to.String(), Header: http.Header{}}
	if user := r.via.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	if err = request.Write(conn); err == nil {
		var reply *http.Response
		if reply, err = http.ReadResponse(reader, request); err == nil && reply.StatusCode != http.StatusOK { //nolint:bodyclose // the body is the tunnel
			err = fmt.Errorf("it answered %d", reply.StatusCode)
		}
	}
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("the node's proxy: %w", err)
	}
	return bufferedConn{conn, reader}, nil
}
