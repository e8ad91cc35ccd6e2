package api

import (
	"io"
	"net/http"
	"time"
)

const (
	// A body counts as bulky past bulkyBytes. Only maxBulky are in memory at once,
	// each for at most bulkyWithin before it has arrived.
	bulkyBytes  = 256 << 10
	maxBulky    = 2
	bulkyWithin = 2 * time.Minute
)

// turnstile is a request's body that waits for one of the slots once it proves bulky.
type turnstile struct {
	io.ReadCloser
	w       http.ResponseWriter
	request *http.Request
	slots   chan struct{}
	read    int
	through bool
}

func (t *turnstile) Read(p []byte) (int, error) {
	if t.read > bulkyBytes && !t.through {
		select {
		case t.slots <- struct{}{}:
			t.through = true
		case <-t.request.Context().Done():
			return 0, t.request.Context().Err()
		}
		_ = http.NewResponseController(t.w).SetReadDeadline(time.Now().Add(bulkyWithin)) // it fails only on a closed connection
	}
	n, err := t.ReadCloser.Read(p)
	t.read += n
	return n, err
}

// leave frees the slot, once the request has been answered.
func (t *turnstile) leave() {
	if t.through {
		<-t.slots
	}
}
