package api

import (
	"io"
	"net/http"
	"time"
)

const (
	// A body is large once it passes largeBodyBytes. Only maxLargeBodies are in memory
	// at once, and each has largeBodyTimeout to arrive.
	largeBodyBytes   = 256 << 10
	maxLargeBodies   = 2
	largeBodyTimeout = 2 * time.Minute
)

// limitedBody bounds the memory that request bodies take. A body's size is not always
// known beforehand, so each is read freely until it proves large. It then waits for
// one of the slots, and gets a deadline, so that a slow sender cannot keep the slot.
type limitedBody struct {
	io.ReadCloser
	w       http.ResponseWriter
	request *http.Request
	slots   chan struct{}
	read    int
	hasSlot bool
}

func (b *limitedBody) Read(p []byte) (int, error) {
	if b.read > largeBodyBytes && !b.hasSlot {
		select {
		case b.slots <- struct{}{}:
			b.hasSlot = true
		case <-b.request.Context().Done():
			return 0, b.request.Context().Err()
		}
		_ = http.NewResponseController(b.w).SetReadDeadline(time.Now().Add(largeBodyTimeout)) // it fails only on a closed connection
	}
	n, err := b.ReadCloser.Read(p)
	b.read += n
	return n, err
}

// release frees the slot, once the request has been answered.
func (b *limitedBody) release() {
	if b.hasSlot {
		<-b.slots
	}
}
