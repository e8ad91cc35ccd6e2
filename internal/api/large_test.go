package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

func TestOnlyAFewLargeBodiesAreReadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, read := make(chan struct{}, maxLargeBodies), make(chan *limitedBody, maxLargeBodies+2)
		send := func(size int) {
			r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat(" ", size)))
			body := &limitedBody{ReadCloser: r.Body, w: httptest.NewRecorder(), request: r, slots: slots}
			go func() {
				if n, err := io.Copy(io.Discard, body); n != int64(size) || err != nil {
					t.Errorf("read %d of %d bytes: %v", n, size, err)
				}
				read <- body
			}()
			synctest.Wait()
		}
		for range maxLargeBodies + 1 {
			send(2 * largeBodyBytes)
		}
		send(100)
		if len(read) != maxLargeBodies+1 {
			t.Fatalf("%d bodies were read, want all but one large one", len(read))
		}
		(<-read).release()
		if synctest.Wait(); len(read) != maxLargeBodies+1 {
			t.Error("the waiting body was not read once a slot was free")
		}
	})
}
