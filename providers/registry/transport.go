package registry

import (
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
			return bulkConn{conn}, nil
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

// bulkConn sends request bodies through large shared buffers. Left to itself,
// net/http allocates a small one for every request.
type bulkConn struct{ net.Conn }

type bulkBuffer [128 << 10]byte

var bulkBuffers = sync.Pool{New: func() any { return new(bulkBuffer) }}

func (c bulkConn) ReadFrom(r io.Reader) (int64, error) {
	buf := bulkBuffers.Get().(*bulkBuffer)
	defer bulkBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buf[:])
}
