package wire

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"harness-node/internal/util/must"
	"harness-node/providers"
)

func TestAClosedBodyShowsNothingOfALaterOne(t *testing.T) {
	long := strings.Repeat("l", noCopyFrom)
	open := func(word string) (io.ReadCloser, string) {
		r, _ := openBody(func(b *Body, _ *providers.Request) {
			for range 1000 {
				b.String(word).Add(long)
			}
		}, nil)
		return r, strings.Repeat(`"`+word+`"`+long, 1000)
	}
	first, _ := open("first")
	must.Get(first.Read(make([]byte, 3)))
	must.Do(first.Close())
	second, wantSecond := open("second")
	must.Do(first.Close()) // net/http may close a body twice
	third, wantThird := open("third")

	if rest, err := io.ReadAll(first); len(rest) > 0 || err == nil {
		t.Errorf("a closed body gave %.20q and the error %v", rest, err)
	}
	for body, want := range map[io.Reader]string{second: wantSecond, third: wantThird} {
		if got, err := io.ReadAll(body); string(got) != want || err != nil {
			t.Errorf("a later body begins %.20q and has %d of %d bytes (%v)", got, len(got), len(want), err)
		}
	}
}

// HTTP/2 closes a request's body only when the reply has ended.
func TestACallThatWaitsForItsReplyHoldsNoBody(t *testing.T) {
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			must.Get(io.Copy(io.Discard, r.Body))
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}))
		server.EnableHTTP2 = protocol == "HTTP/2.0"
		server.StartTLS()
		t.Cleanup(server.Close)
		body, size := openBody(func(b *Body, _ *providers.Request) { b.String("text") }, nil)
		request := must.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, body))
		request.ContentLength = size
		reply, err := server.Client().Do(request)
		must.Do(err)
		if reply.Proto != protocol {
			t.Errorf("the call went over %s, not %s", reply.Proto, protocol)
		}
		must.Eventually(t, "the body's release over "+protocol, func() bool {
			body.mu.Lock()
			defer body.mu.Unlock()
			return body.body == nil
		})
		must.Do(reply.Body.Close())
	}
}
