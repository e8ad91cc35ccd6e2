package api

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

func TestOnlyAFewBulkyBodiesAreReadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, read := make(chan struct{}, maxBulky), make(chan *turnstile, maxBulky+2)
		send := func(size int) {
			r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat(" ", size)))
			body := &turnstile{ReadCloser: r.Body, w: httptest.NewRecorder(), request: r, slots: slots}
			go func() {
				if n, err := io.Copy(io.Discard, body); n != int64(size) || err != nil {
					t.Errorf("read %d of %d bytes: %v", n, size, err)
				}
				read <- body
			}()
			synctest.Wait()
		}
		for range maxBulky + 1 {
			send(2 * bulkyBytes)
		}
		send(100)
		if len(read) != maxBulky+1 {
			t.Fatalf("%d bodies were read, want all but one bulky one", len(read))
		}
		(<-read).leave()
		if synctest.Wait(); len(read) != maxBulky+1 {
			t.Error("the waiting body was not read once a slot was free")
		}
	})
}
