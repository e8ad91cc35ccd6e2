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
	// stuck ends a pipe that the server has stopped reading.
	stuck *time.Timer

	mu   sync.Mutex
	room sync.Cond
	// pending waits for send, and batch is what that took last.
	pending, batch []byte
	// sending says that send runs. It does only while there is work, since a client may drop a pipe without closing it.
	sending, closed bool
}

func newBufferedPipe(conn net.Conn) *bufferedPipe {
	p := &bufferedPipe{Conn: conn}
	p.room.L = &p.mu
	p.stuck = time.AfterFunc(nats.DefaultFlusherTimeout, func() { _ = p.Close() })
	p.stuck.Stop()
	return p
}

func (p *bufferedPipe) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.pending) >= pipeRoom && !p.closed {
		p.room.Wait()
	}
	if p.closed {
		return 0, net.ErrClosed
	}
	p.pending = append(p.pending, data...)
	if !p.sending {
		p.sending = true
		go p.send()
	}
	return len(data), nil
}

// SetWriteDeadline does nothing, since the timer stuck takes its place.
func (*bufferedPipe) SetWriteDeadline(time.Time) error { return nil }

// Close drops what has not been sent.
func (p *bufferedPipe) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.room.Broadcast()
	return p.Conn.Close()
}

func (p *bufferedPipe) send() {
	for p.takeBatch() {
		p.stuck.Reset(nats.DefaultFlusherTimeout)
		_, err := p.Conn.Write(p.batch)
		p.stuck.Stop()
		if err != nil {
			_ = p.Close()
			return
		}
	}
}

// takeBatch reports false if nothing is pending, and send must then return.
func (p *bufferedPipe) takeBatch() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batch, p.pending = p.pending, p.batch[:0]
	p.sending = len(p.batch) > 0
	p.room.Broadcast()
	return p.sending
}
