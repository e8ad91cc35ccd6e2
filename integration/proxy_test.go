//go:build linux

package integration

import (
	"context"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"harness-node/internal/util/must"
)

// proxy carries TCP between nodes, or to NATS. While a node at either end is isolated
// it holds the bytes back and closes nothing, which is how a real partition looks.
type proxy struct {
	target string
	ends   []*node
	// sieve, if set, stands between the caller and the target.
	copyDroppingAppends copier
	life                context.Context
}

type copier func(to io.Writer, from io.Reader) (int64, error)

func (p proxy) start(t *testing.T) (address string) {
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	if p.life = t.Context(); p.copyDroppingAppends == nil {
		p.copyDroppingAppends = io.Copy
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.carry(conn)
		}
	}()
	return listener.Addr().String()
}

func (p proxy) carry(near net.Conn) {
	defer near.Close()
	p.awaitPassage()
	far, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer far.Close()
	ended := make(chan struct{}, 2)
	pump := func(move copier, to, from net.Conn) {
		_, _ = move(heldWriter{p, to}, from) // however it ends, both sides are closed
		ended <- struct{}{}
	}
	go pump(p.copyDroppingAppends, far, near)
	go pump(io.Copy, near, far)
	<-ended
	p.awaitPassage()
}

func (p proxy) awaitPassage() {
	for p.life.Err() == nil && slices.ContainsFunc(p.ends, func(n *node) bool { return n.isolated.Load() }) {
		time.Sleep(20 * time.Millisecond)
	}
}

type heldWriter struct {
	proxy proxy
	to    io.Writer
}

func (w heldWriter) Write(data []byte) (int, error) {
	w.proxy.awaitPassage()
	return w.to.Write(data)
}
