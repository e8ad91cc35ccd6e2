package network

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

// ResolverAddress is where a session's programs ask for names.
var ResolverAddress = netip.MustParseAddrPort("127.62.0.0:53")

const (
	// leaseTime is how long a name's ports stay open after it was last used. While they are, no
	// command can listen on the same port of every address.
	leaseTime = time.Minute
	// maxLeases and maxQueries bound the descriptors that one session's names hold.
	maxLeases  = 128
	maxQueries = 16
)

// resolver serves the programs that know no proxy. It gives each allowed name an address on the
// session's loopback, where the gateway listens on the allowed ports and passes on what comes.
type resolver struct {
	gateway *Gateway
	listen  func(netip.AddrPort) (net.Listener, error)

	mu     sync.Mutex
	leases map[string]*lease
	issued int
}

type lease struct {
	addr   netip.Addr
	expiry *time.Timer
}

// Resolve answers the queries that reach a socket at ResolverAddress, and closes it at Close.
// listen opens a port inside the session.
func (g *Gateway) Resolve(socket net.PacketConn, listen func(netip.AddrPort) (net.Listener, error)) {
	context.AfterFunc(g.ctx, func() { socket.Close() })
	go (&resolver{gateway: g, listen: listen, leases: map[string]*lease{}}).serve(socket)
}

func (r *resolver) serve(socket net.PacketConn) {
	busy := make(chan struct{}, maxQueries)
	for {
		packet := make([]byte, 512)
		size, from, err := socket.ReadFrom(packet)
		if err != nil {
			return
		}
		busy <- struct{}{}
		go func() {
			defer func() { <-busy }()
			if reply, err := r.reply(packet[:size]); err == nil {
				_, _ = socket.WriteTo(reply, from) // a program that gets no answer asks again
			}
		}()
	}
}

func (r *resolver) reply(packet []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(packet)
	if err != nil || header.Response {
		return nil, errors.Join(err, errors.ErrUnsupported)
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	addr, code := r.answer(question)
	if reply.RCode = code; addr.IsValid() {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: addr.As4()},
		}}
	}
	return reply.Pack()
}

// answer has an address only for a query of type A. Nothing of a query leaves the node but an allowed name.
func (r *resolver) answer(q dnsmessage.Question) (addr netip.Addr, code dnsmessage.RCode) {
	g := r.gateway
	t, err := parseTarget(q.Name.String())
	if err != nil || t.port != 0 || t.addr().IsValid() {
		return addr, dnsmessage.RCodeNameError
	}
	ports := g.policy.rules.ports(t.host)
	switch {
	case len(ports) == 0:
		if q.Type == dnsmessage.TypeA || q.Type == dnsmessage.TypeAAAA {
			g.noteName(t.host)
		}
		return addr, dnsmessage.RCodeNameError
	case q.Type != dnsmessage.TypeA:
		return addr, dnsmessage.RCodeSuccess
	}
	t.port = ports[0]
	if _, err = g.policy.route(g.ctx, "https", t); err == nil {
		addr, err = r.lease(t.host, ports)
	}
	if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
		return addr, dnsmessage.RCodeNameError
	} else if err != nil {
		g.note(t, err)
		return addr, dnsmessage.RCodeServerFailure
	}
	return addr, dnsmessage.RCodeSuccess
}

// lease returns a name's address. A port that a command has taken on every address stays the command's.
func (r *resolver) lease(host string, ports []uint16) (netip.Addr, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if l := r.leases[host]; l != nil {
		l.expiry.Reset(leaseTime)
		return l.addr, nil
	} else if len(r.leases) == maxLeases {
		return netip.Addr{}, errors.New("too many hosts are in use without $HTTPS_PROXY")
	}
	r.issued++
	n := r.issued%(1<<16-1) + 1
	ctx, end := context.WithCancel(r.gateway.ctx)
	l := &lease{addr: netip.AddrFrom4([4]byte{127, 62, byte(n >> 8), byte(n)})}
	l.expiry = time.AfterFunc(leaseTime, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if end(); r.leases[host] == l {
			delete(r.leases, host)
		}
	})
	for _, port := range ports {
		if listener, err := r.listen(netip.AddrPortFrom(l.addr, port)); err == nil {
			r.gateway.relay(ctx, listener, func(netip.AddrPort) (net.Conn, error) {
				l.expiry.Reset(leaseTime)
				return r.gateway.openNoting(target{host, port})
			})
		} else if port == ports[0] { // so the name would lead to that command, or nowhere
			end()
			return netip.Addr{}, err
		}
	}
	r.leases[host] = l
	return l.addr, nil
}

// ports lists those of a name that the rules allow. Where that is all, it takes HTTPS and HTTP.
func (rs rules) ports(host string) (ports []uint16) {
	for _, r := range slices.Concat(rules{{target: target{port: 443}}, {target: target{port: 80}}}, rs) {
		if r.port != 0 && !slices.Contains(ports, r.port) && rs.reach(target{host, r.port}) != nowhere {
			ports = append(ports, r.port)
		}
	}
	return ports
}

func (g *Gateway) noteName(host string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.names, host) {
		g.names = append(g.names[max(0, len(g.names)+1-maxNotes):], host)
	}
}

// RefusedNames is Notes for the last names that were looked up and are not allowed. They are kept
// apart, since programs look up many names that they can do without.
func (g *Gateway) RefusedNames() (notes []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, host := range g.names {
		note := string(g.policy.refuse(target{host: host}, ""))
		if !g.policy.closed {
			note += `, with ":PORT" unless that is 80 or 443`
		}
		notes = append(notes, note)
	}
	g.names = nil
	return notes
}
