package natsd

import (
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// pipeRoom is how much may wait in a bufferedPipe before a write does too.
const pipeRoom = 64 << 10

// bufferedPipe gives the pipe to the embedded server the send buffer that a socket has.
//
// A write to a bare pipe lasts until the server has got round to it, and the client holds its
// lock meanwhile. Every session that wants to append would queue there, and then be sent alone.
type bufferedPipe struct {
	net.Conn

	mu      sync.Mutex
	changed sync.Cond
	pending []byte
	closed  bool
}

func newBufferedPipe(conn net.Conn) *bufferedPipe {
	p := &bufferedPipe{Conn: conn}
	p.changed.L = &p.mu
	go p.send()
	return p
}

func (p *bufferedPipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.pending) >= pipeRoom && !p.closed {
		p.changed.Wait()
	}
	if p.closed {
		return 0, net.ErrClosed
	}
	p.pending = append(p.pending, data...)
	p.changed.Broadcast()
	return len(data), nil
}

// SetWriteDeadline does nothing, since send ends a pipe that the server has stopped reading.
func (*bufferedPipe) SetWriteDeadline(time.Time) error { return nil }

// Close drops what has not been sent.
func (p *bufferedPipe) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.changed.Broadcast()
	return p.Conn.Close()
}

func (p *bufferedPipe) send() {
	defer p.Close()
	stuck := time.AfterFunc(nats.DefaultFlusherTimeout, func() { _ = p.Close() })
	defer stuck.Stop()
	for batch := []byte(nil); ; {
		stuck.Stop()
		batch = p.take(batch[:0])
		stuck.Reset(nats.DefaultFlusherTimeout)
		if _, err := p.Conn.Write(batch); err != nil {
			return
		}
	}
}

// take waits for something to send or for the end, and leaves spare in its place.
func (p *bufferedPipe) take(spare []byte) (batch []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.pending) == 0 && !p.closed {
		p.changed.Wait()
	}
	batch, p.pending = p.pending, spare
	p.changed.Broadcast()
	return batch
}
