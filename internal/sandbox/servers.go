package sandbox

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/prometheus/procfs"
)

// tcpListen is the state of a listening socket in /proc/net/tcp.
const tcpListen = 10

// relayServers makes the TCP servers that run in another box appear in this one, at the same addresses.
func (b *box) relayServers(from *box) {
	if from == nil || from.readyJail() == nil {
		return
	}
	for _, address := range from.servers() {
		// Where this fails, the gateway has the address, or an earlier one covers it.
		if l, err := b.listen(address); err == nil {
			b.gateway.Relay(l, from.dial)
		}
	}
}

// servers lists the addresses on which the jail listens. Those of IPv6 come first, since its wildcard covers IPv4 too.
//
//nolint:staticcheck // netlink, which procfs recommends, sees only the caller's own network namespace
func (b *box) servers() (addresses []netip.AddrPort) {
	proc, err := procfs.NewFS(fmt.Sprint("/proc/", b.jail.PID()))
	if err != nil { // the jail has ended
		return nil
	}
	six, _ := proc.NetTCP6() // a kernel may have no IPv6
	four, _ := proc.NetTCP()
	for _, socket := range slices.Concat(six, four) {
		if ip, ok := netip.AddrFromSlice(socket.LocalAddr); ok && socket.St == tcpListen {
			addresses = append(addresses, netip.AddrPortFrom(ip.Unmap(), uint16(socket.LocalPort)))
		}
	}
	return addresses
}

// dial connects to an address on the jail's own loopback.
func (b *box) dial(address netip.AddrPort) (net.Conn, error) {
	file, err := b.jail.Connect(address.Addr().Unmap().AsSlice(), int(address.Port()))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}
