package registry

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// newTransport keeps as many connections as a fleet has calls in flight, so that no step pays for a handshake.
func newTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: 15 * time.Second}
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &bulkConn{Conn: conn}, nil
		},
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		TLSHandshakeTimeout: 15 * time.Second,
		MaxIdleConnsPerHost: 4096,
		IdleConnTimeout:     90 * time.Second,
		WriteBufferSize:     1 << 10, // only headers pass through it
		ReadBufferSize:      2 << 10,
		DisableCompression:  true,
	}
}

// bulkConn sends a plain HTTP request through a large shared buffer. Left to itself, net/http
// sends the header in a packet of its own, and allocates a small buffer for every body.
type bulkConn struct {
	net.Conn
	// header waits for its body.
	header []byte
}

var bulkWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, 128<<10) }}

func (c *bulkConn) Write(p []byte) (int, error) {
	switch {
	case len(c.header) > 0:
		n, err := c.ReadFrom(bytes.NewReader(p))
		return int(n), err
	case bodyFollows(p):
		c.header = append(c.header, p...)
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func bodyFollows(p []byte) bool {
	return bytes.HasPrefix(p, []byte("POST ")) && bytes.Index(p, []byte("\r\n\r\n")) == len(p)-len("\r\n\r\n") &&
		!bytes.Contains(p, []byte("\r\nContent-Length: 0\r\n"))
}

func (c *bulkConn) ReadFrom(body io.Reader) (int64, error) {
	w := bulkWriters.Get().(*bufio.Writer)
	defer bulkWriters.Put(w)
	w.Reset(struct{ io.Writer }{c.Conn})
	_, _ = w.Write(c.header) // the writer keeps an error
	c.header = c.header[:0]
	n, err := w.ReadFrom(body)
	return n, cmp.Or(err, w.Flush())
}
