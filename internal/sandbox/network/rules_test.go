package network

import (
	"net/netip"
	"strings"
	"testing"
)

func noEnv(string) string { return "" }

// The tests in this file open no socket.
func TestScopes(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("93.184.216.9")}
	for want, addrs := range map[scope]string{
		local: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 :: ::1 169.254.169.254 fe80::1 fe80::1%eth0 100.100.100.200 168.63.129.16 fd00:ec2::254
			::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::127.0.0.1 64:ff9b::7f00:1 2002:a9fe:a9fe:: 93.184.216.9 ::ffff:93.184.216.9`,
		private: `10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 fc00::1 fd12::1 fec0::1 ff02::1
			::ffff:10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:c0a8:101:: 2001::1`,
		public: `93.184.216.34 172.32.0.1 100.128.0.1 2606:2800::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822`,
	} {
		for addr := range strings.FieldsSeq(addrs) {
			if got := scopeOf(netip.MustParseAddr(addr), own); got != want {
				t.Errorf("%s has scope %d, not %d", addr, got, want)
			}
		}
	}
}

func TestRules(t *testing.T) {
	const far = "93.184.216.34"
	for _, c := range []struct {
		hosts, asked, resolved string
		want                   bool
	}{
		{"", "pypi.org:443", far, true},
		{"", "PyPI.org.:443", far, true},
		{"", "raw.githubusercontent.com:443", far, true},
		{"", "github.com:22", far, false},
		{"", "notpypi.org:443", far, false},
		{"", "pypi.org.example.com:443", far, false},
		{"", "pypi.org:443", "10.0.0.1", false},
		{"", "pypi.org:443", "::ffff:127.0.0.1", false},
		{"", "mirror.example:8443", "10.0.0.1", true},
		{"", "mirror.example:22", "10.0.0.1", false},
		{"pypi.org", "pypi.org:443", "10.0.0.1", true},
		{"10.0.0.1", "pypi.org:443", "10.0.0.1", true},
		{"10.0.0.1", "other.example:443", "10.0.0.1", false},
		{"*", "a.example:22", far, true},
		{"*", far + ":80", far, true},
		{"*", "a.example:80", "169.254.169.254", false},
		{"*", "a.example:80", "fd12::1", false},
		{"*", "[::ffff:127.0.0.1]:80", "127.0.0.1", false},
		{"*:443", "a.example:80", far, false},
		{"*.example", "a.b.example:80", "10.0.0.1", true},
		{"*.example", "a.example:80", "127.0.0.1", false},
		{"*.a.example", "a.example:80", far, false},
		{"*.a.example", "ba.example:80", far, false},
		{"db.example:5432", "db.example:5432", "127.0.0.1", true},
		{"db.example:5432", "db.example:5433", "127.0.0.1", false},
		{"127.0.0.1:5432 *", "a.example:5433", "127.0.0.1", false},
		{"fd12::1", "[fd12:0::1]:80", "fd12::1", true},
		{"bücher.example", "xn--bcher-kva.example:80", far, true},
	} {
		p := New(Config{Hosts: strings.Fields(c.hosts), Registries: []string{"https://mirror.example:8443/npm/", "file:///x", "::"}, Getenv: noEnv})
		asked, err := parseTarget(c.asked)
		if got := p.rules.permit(asked, []netip.Addr{netip.MustParseAddr(c.resolved)}, nil); err != nil || len(got) > 0 != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestBadHosts(t *testing.T) {
	for _, entry := range []string{
		"", " a.example", "https://a.example", "a.example/x", "a.example:0", "a.example:99999", "a*.example", "*.", "*example", "*.10.0.0.1",
		"10.0.0.0/8", "0.0.0.0:80", "me:word@a.example", "2130706433", "127.1", "0x7f.0x1", "localhost", "127.0.0.1", proxyAddress.String(),
	} {
		if err := CheckHosts([]string{"ok.example", entry}); err == nil || !strings.HasPrefix(err.Error(), "sandbox.hosts[1]: ") {
			t.Errorf("%q: %v", entry, err)
		}
	}
}
