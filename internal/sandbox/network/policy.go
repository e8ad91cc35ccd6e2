// Package network lets a session's commands reach the hosts that the operator allows.
//
// A session's network namespace has only a loopback, so nothing leaves it by itself. The node
// listens on that loopback, as an HTTP proxy, as a name server and on the allowed ports, and dials
// out from its own network.
package network

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// proxyAddress lies above the ports that Linux hands out, and is no program's default.
var proxyAddress = netip.MustParseAddrPort("127.0.0.1:61808")

const dialTimeout = 30 * time.Second

// Config says what commands may reach.
type Config struct {
	// Closed allows nothing. The proxy still answers, so that the model learns why.
	Closed bool
	// Hosts are the entries of sandbox.hosts, which have passed CheckHosts.
	Hosts []string
	// Registries are the URLs that the user's settings name. Those that cannot be read are skipped.
	Registries []string
	// Getenv gives the variables that name the node's own proxy.
	Getenv func(name string) string
}

// Policy is a Config, ready to serve every session of a node.
type Policy struct {
	closed   bool
	hosts    []string
	rules    rules
	forwards []forward
	upstream func(*url.URL) (*url.URL, error)

	lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// forward makes a target appear at an address inside the session, for programs that know no proxy.
type forward struct {
	inside netip.AddrPort
	to     target
}

// New returns the policy. It does no I/O.
func New(c Config) *Policy {
	either := func(name string) string { return cmp.Or(c.Getenv(name), c.Getenv(strings.ToLower(name))) }
	upstream := httpproxy.Config{
		HTTPProxy:  cmp.Or(either("HTTP_PROXY"), either("ALL_PROXY")),
		HTTPSProxy: cmp.Or(either("HTTPS_PROXY"), either("ALL_PROXY")),
		NoProxy:    either("NO_PROXY"),
	}
	p := &Policy{
		closed: c.Closed, hosts: c.Hosts, upstream: upstream.ProxyFunc(),
		lookup: net.DefaultResolver.LookupNetIP, dial: (&net.Dialer{Timeout: dialTimeout}).DialContext,
	}
	if c.Closed {
		return p
	}
	for _, host := range builtIn {
		name, below := strings.CutPrefix(host, "*.")
		p.rules = append(p.rules, rule{target{name, 443}, below, public}, rule{target{name, 80}, below, public})
	}
	p.allowHosts()
	for _, registry := range c.Registries {
		if u, err := url.Parse(registry); err == nil {
			if t, err := targetOf(u); err == nil && t.port != proxyAddress.Port() {
				p.allow(rule{target: t, reach: local}, t.isLoopback())
			}
		}
	}
	return p
}

// Sealed allows only the entries of sandbox.hosts, at the same addresses. A registry or a code
// host can store what one command sends, for another to fetch.
func (p *Policy) Sealed() *Policy {
	sealed := *p
	if sealed.rules, sealed.forwards = nil, nil; !p.closed {
		sealed.allowHosts()
	}
	return &sealed
}

func (p *Policy) allowHosts() {
	for _, entry := range p.hosts {
		if r, err := parseRule(entry); err == nil {
			p.allow(r, !r.below && r.port != 0 && (r.isLoopback() || !r.isWeb() && !r.addr().Is6()))
		}
	}
}

func targetOf(u *url.URL) (target, error) {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return parseTarget(net.JoinHostPort(u.Hostname(), port))
}

func (p *Policy) allow(r rule, forwarded bool) {
	if p.rules = append(p.rules, r); !forwarded {
		return
	}
	inside := netip.AddrPortFrom(p.insideAddr(r.target), r.port)
	if !slices.ContainsFunc(p.forwards, func(f forward) bool { return f.inside == inside }) {
		p.forwards = append(p.forwards, forward{inside, r.target})
	}
}

// insideAddr leaves an address as it is, and gives each name a loopback address of its own.
func (p *Policy) insideAddr(t target) netip.Addr {
	if addr := t.addr(); addr.IsValid() {
		return addr
	} else if t.host == "localhost" {
		return proxyAddress.Addr()
	}
	n := slices.IndexFunc(p.forwards, func(f forward) bool { return f.to.host == t.host })
	if n < 0 {
		n = len(p.forwards)
	}
	return netip.AddrFrom4([4]byte{127, 61, byte((n + 1) >> 8), byte(n + 1)})
}

// Ports lists where the node must listen inside a session, in the order in which Serve takes
// the listeners. An address that is no loopback address has to be given to the session's loopback first.
func (p *Policy) Ports() []netip.AddrPort {
	ports := []netip.AddrPort{proxyAddress}
	for _, f := range p.forwards {
		ports = append(ports, f.inside)
	}
	return ports
}

// HostsFile returns the lines of /etc/hosts that lead the names in Ports to their addresses.
func (p *Policy) HostsFile() string {
	var lines strings.Builder
	for _, f := range p.forwards {
		if !f.to.addr().IsValid() && !f.to.isLoopback() {
			fmt.Fprintf(&lines, "%s %s\n", f.inside.Addr(), f.to.host)
		}
	}
	return lines.String()
}

// Env returns the variables that send programs to the proxy. The machine's name stands for the
// session's own loopback, unless it is an allowed host.
func (p *Policy) Env(machine string) (env []string) {
	proxy, direct := "http://"+proxyAddress.String(), "localhost,.localhost,127.0.0.1,::1,0.0.0.0"
	// Programs take an entry for the names under it too.
	names := func(r rule) bool { return strings.HasSuffix("."+r.host, "."+strings.ToLower(machine)) }
	if machine != "" && !slices.ContainsFunc(p.rules, names) {
		direct += "," + machine
	}
	for name, value := range map[string]string{
		"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "ALL_PROXY": proxy, "NO_PROXY": direct,
	} {
		env = append(env, name+"="+value, strings.ToLower(name)+"="+value)
	}
	slices.Sort(env)
	return append(env, "YARN_HTTP_PROXY="+proxy, "YARN_HTTPS_PROXY="+proxy)
}

// JavaProperties do the same for Java, which ignores those variables.
func JavaProperties() (properties []string) {
	for _, scheme := range []string{"http", "https"} {
		properties = append(properties, fmt.Sprint(scheme, ".proxyHost=", proxyAddress.Addr()), fmt.Sprint(scheme, ".proxyPort=", proxyAddress.Port()))
	}
	return properties
}

// JavaOptions are for Maven and Gradle, which take those properties only as options.
func JavaOptions() string {
	return "-D" + strings.Join(append(JavaProperties(), "aether.connector.http.useSystemProperties=true"), " -D")
}
