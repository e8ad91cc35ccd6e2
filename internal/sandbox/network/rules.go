package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
)

// builtIn lists the public package registries and code hosts, with the hosts that their downloads lead to.
var builtIn = strings.Fields(`
	proxy.golang.org sum.golang.org go.dev dl.google.com golang.org gopkg.in
	registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com nodejs.org jsr.io npm.jsr.io
	pypi.org files.pythonhosted.org conda.anaconda.org
	crates.io index.crates.io static.crates.io static.rust-lang.org
	repo.maven.apache.org repo1.maven.org maven.google.com services.gradle.org plugins.gradle.org plugins-artifacts.gradle.org
	rubygems.org index.rubygems.org repo.packagist.org api.nuget.org repo.hex.pm pub.dev
	github.com api.github.com codeload.github.com *.githubusercontent.com gitlab.com bitbucket.org codeberg.org`)

// target is where a command wants to go. Its host is an address or a name, in one spelling.
type target struct {
	host string
	port uint16
}

func (t target) String() string {
	if t.port == 0 {
		return t.host
	}
	return net.JoinHostPort(t.host, strconv.Itoa(int(t.port)))
}

// addr is invalid if the host is a name.
func (t target) addr() netip.Addr {
	addr, _ := netip.ParseAddr(t.host)
	return addr
}

func (t target) isLoopback() bool { return t.host == "localhost" || t.addr().IsLoopback() }

func (t target) isWeb() bool { return t.port == 80 || t.port == 443 }

var (
	hostName = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z0-9_-]+$`)
	// Some resolvers read such as 2130706433, 127.1 and 0x7f.1 as addresses.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)

	errForm = errors.New(`must be a name or an address, with or without ":PORT", or "*.name", or "*"`)
)

const maxNameBytes = 253

// parseTarget leaves the port 0 if text has none.
func parseTarget(text string) (t target, err error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = text
	} else if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
		return t, errForm
	} else {
		t.port = uint16(number)
	}
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(host, "["), "]")); err == nil {
		t.host = plain(addr).String()
		return t, nil
	}
	t.host, err = idna.ToASCII(strings.ToLower(strings.TrimSuffix(host, ".")))
	if err != nil || len(t.host) > maxNameBytes || !hostName.MatchString(t.host) || endsInNumber.MatchString(t.host) {
		return t, errForm
	}
	return t, nil
}

// rule allows a target. Port 0 stands for every port.
type rule struct {
	target
	// below makes it a rule for the names under the host, or for all hosts if that is empty.
	below bool
	// reach is the nearest that the host may turn out to be.
	reach scope
}

// parseRule reads an entry of sandbox.hosts. Whoever owns a name decides what it resolves to,
// so a wildcard never reaches the node's machine, and "*" not even its network.
func parseRule(entry string) (r rule, err error) {
	if port, all := strings.CutPrefix(entry, "*"); all && (port == "" || port[0] == ':') {
		t, err := parseTarget("any" + port)
		return rule{target{port: t.port}, true, public}, err
	}
	name, below := strings.CutPrefix(entry, "*.")
	r = rule{below: below, reach: local}
	switch r.target, err = parseTarget(name); {
	case err != nil, below && r.addr().IsValid():
		return r, errForm
	case below:
		r.reach = private
	case r.addr().IsUnspecified(), r.addr().IsMulticast():
		return r, errors.New(`is no host's address; "*" allows every public host`)
	case r.isLoopback() && r.port == 0:
		return r, errors.New(`needs a port, as in "127.0.0.1:5432", since a session has a loopback of its own`)
	case r.isLoopback() && r.port == proxyAddress.Port():
		return r, errors.New("names the port of the sandbox's own proxy")
	}
	return r, nil
}

// CheckHosts returns an error that names the first bad entry of sandbox.hosts.
func CheckHosts(hosts []string) error {
	for i, entry := range hosts {
		if _, err := parseRule(entry); err != nil {
			return fmt.Errorf("sandbox.hosts[%d]: %w", i, err)
		}
	}
	return nil
}

func (r rule) matches(t target) bool {
	switch {
	case r.port != 0 && r.port != t.port:
		return false
	case r.below:
		return r.host == "" || strings.HasSuffix(t.host, "."+r.host)
	}
	return r.host == t.host
}

type rules []rule

// reach is nowhere for a target that no rule allows. Such a name is not even looked
// up, since a look-up can carry data out.
func (rs rules) reach(t target) scope {
	nearest := nowhere
	for _, r := range rs {
		if r.matches(t) {
			nearest = max(nearest, r.reach)
		}
	}
	return nearest
}

// permit returns those of the target's addresses that may be dialled. own lists the machine's addresses.
func (rs rules) permit(t target, resolved, own []netip.Addr) []netip.Addr {
	reach := rs.reach(t)
	return slices.DeleteFunc(slices.Clone(resolved), func(addr netip.Addr) bool {
		named := rs.reach(target{plain(addr).String(), t.port}) == local
		return reach == nowhere || scopeOf(addr, own) > reach && !named
	})
}
