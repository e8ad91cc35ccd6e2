package network

import (
	"net/netip"
	"slices"
	"strings"
)

// scope says how near to the node an address is. The nearer, the more exactly it must be named.
type scope int

const (
	nowhere scope = iota
	public
	// private is the node's own network, and whatever else is not on the internet.
	private
	// local is the node's machine, its link, and the services that a cloud offers to that machine alone.
	local
)

var (
	localRanges = prefixes(`0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 192.0.0.0/24 fe80::/10
		100.100.100.200/32 168.63.129.16/32 fd00:ec2::/32 fd20:ce::254/128`)
	privateRanges = prefixes(`10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 198.18.0.0/15 224.0.0.0/3
		192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001::/23 2001:db8::/32 3fff::/20`)
	globalIPv6 = netip.MustParsePrefix("2000::/3")

	// These IPv6 ranges carry an IPv4 address: in their last four bytes, or, for 6to4, after their first two.
	carriers  = prefixes("::/96 ::ffff:0:0:0/96 64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func prefixes(list string) (all []netip.Prefix) {
	for text := range strings.FieldsSeq(list) {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// plain gives each address one spelling.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

// scopeOf judges an address by where a packet to it ends up. own lists the machine's addresses.
func scopeOf(addr netip.Addr, own []netip.Addr) scope {
	addr = plain(addr)
	bytes := addr.As16()
	switch {
	case !addr.IsValid(), within(localRanges, addr), slices.Contains(own, addr):
		return local
	case within(carriers, addr): // "::" and "::1" are among these
		return scopeOf(netip.AddrFrom4([4]byte(bytes[12:])), own)
	case sixToFour.Contains(addr):
		return scopeOf(netip.AddrFrom4([4]byte(bytes[2:6])), own)
	case within(privateRanges, addr), addr.Is6() && !globalIPv6.Contains(addr):
		return private
	}
	return public
}
