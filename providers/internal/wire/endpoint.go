// Package wire is what the adapters share: the history as turns, a request
// builder, the call with its event stream, and the classification of errors.
//
// Calls are plain POSTs. The vendors' SDKs re-encode a history or want it in one
// buffer. With that worked around they would add only headers, for tens of
// megabytes of binary, so their types serve in tests alone.
package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"harness-node/providers"
)

const (
	maxErrorBytes    = 64 << 10
	maxDocumentBytes = 32 << 20
	// A finished reply waits usageGrace for its usage, and a closed stream drainGrace
	// for the EOF that lets its connection be used again.
	usageGrace = 5 * time.Second
	drainGrace = 250 * time.Millisecond
)

// Endpoint is a model server.
type Endpoint struct {
	// Name is the provider's, for messages.
	Name string
	// BaseURL is set by SetURL.
	BaseURL string
	// Authorize puts the key on a request, and Secrets lists the keys that an error must not quote.
	Authorize    func(context.Context, http.Header) error
	Secrets      func() []string
	ExtraHeaders map[string]string
	Transport    http.RoundTripper
	// AllowUnterminated takes a clean EOF for the end of the reply.
	AllowUnterminated bool

	header        http.Header
	query         string
	azure, vertex bool
	// closesAfterStream marks llama.cpp, which offers keep-alive and then closes after each stream.
	closesAfterStream atomic.Bool
}

// SetHeaders gives every request its wire's headers, less the empty ones. An adapter calls it once.
func (e *Endpoint) SetHeaders(headers map[string]string) {
	e.header = http.Header{"User-Agent": {"harness-node"}}
	for _, set := range []map[string]string{headers, e.ExtraHeaders} {
		for name, value := range set {
			if value != "" {
				e.header.Set(name, value)
			}
		}
	}
}

func (e *Endpoint) request(ctx context.Context, method, url string) (*http.Request, error) {
	r, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, e.errorf(providers.Permanent, "%v", err)
	}
	if e.query != "" {
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+e.query, "&")
	}
	r.Header, r.Host = e.header.Clone(), e.header.Get("Host")
	if err := e.Authorize(ctx, r.Header); err != nil { // the next try may find the key
		return nil, e.errorf(providers.Transient, "%v", err)
	}
	return r, nil
}

// send uses no client, so that no redirect can take the key elsewhere.
func (e *Endpoint) send(r *http.Request) (*http.Response, error) {
	r.Close = e.closesAfterStream.Load()
	resp, err := e.Transport.RoundTrip(r)
	if err == nil && resp.Header.Get("Server") == "llama.cpp" {
		e.closesAfterStream.Store(true)
	}
	return resp, err
}

// Get decodes a JSON document into a pointer, as far as the server gives one.
func (e *Endpoint) Get(ctx context.Context, url string, into any) {
	r, err := e.request(ctx, http.MethodGet, url)
	if err != nil {
		return
	}
	resp, err := e.send(r)
	if err != nil {
		return
	}
	defer resp.Body.Close()
	if data, err := io.ReadAll(io.LimitReader(resp.Body, maxDocumentBytes)); err == nil && resp.StatusCode == http.StatusOK {
		_ = Unmarshal(data, &into) // what it does not say stays unknown
	}
}

// Decoder adds one event to a draft.
type Decoder func(d *Draft, data []byte) error

// Stream makes a call as providers.Provider describes.
func (e *Endpoint) Stream(ctx context.Context, req *providers.Request, url string, encode Encoder, decode Decoder, progress func(providers.Delta)) (providers.Reply, error) {
	d := &Draft{progress: progress}
	err := e.call(ctx, req, url, encode, decode, d)
	switch {
	case d.Stop != "": // whatever went wrong came after a whole reply
		return d.reply(), nil
	case ctx.Err() != nil:
		err = ctx.Err()
	case d.reason != "" && err == nil:
		err = e.errorf(providers.Transient, "the reply ended with %q", d.reason)
	case err != nil:
		err = e.explain(err)
	case e.AllowUnterminated && len(d.Blocks) > 0:
		return d.reply(), nil
	default:
		err = e.errorf(providers.Transient, "the stream ended before the reply did")
	}
	return providers.Reply{Usage: d.usage()}, err
}

func (e *Endpoint) call(ctx context.Context, req *providers.Request, url string, encode Encoder, decode Decoder, d *Draft) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r, err := e.request(ctx, http.MethodPost, url)
	if err != nil {
		return err
	}
	r.Header["Content-Type"] = []string{"application/json"}
	r.Header["Harness-Purpose"] = []string{string(req.Purpose)}
	// Not sent. It lets net/http redial when a reused connection turns out to be closed.
	r.Header["Idempotency-Key"] = nil
	r.Body, r.ContentLength = openBody(encode, req)
	r.GetBody = func() (io.ReadCloser, error) {
		body, _ := openBody(encode, req)
		return body, nil
	}
	resp, err := e.send(r)
	if err != nil {
		return e.errorf(providers.Transient, "no response: %v", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		giveUp := time.AfterFunc(usageGrace, cancel)
		defer giveUp.Stop()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // the status says enough without it
		return e.classify(resp.StatusCode, resp.Header, text)
	}
	return read(resp.Body, decode, d, cancel)
}

var errOversized = errors.New("the reply is longer than 32 MiB or has too many parts")

// read decodes a stream's events into d. It goes on to EOF, because the usage may follow
// the end of the reply, and because only a connection that was read to its end is used
// again. If the server keeps the stream open for longer than usageGrace or drainGrace,
// read calls abandon.
func read(stream io.Reader, decode Decoder, d *Draft, abandon func()) error {
	linger := time.AfterFunc(usageGrace, abandon)
	linger.Stop()
	defer linger.Stop()
	for data, err := range eventData(stream) {
		if d.closed {
			continue
		}
		size, reason := d.size, d.reason
		if string(data) == "[DONE]" {
			d.Close()
		} else if err == nil {
			err = decode(d, data)
		}
		if reported, ok := errors.AsType[Reported](err); ok {
			return Reported(bytes.Clone(reported))
		}
		switch {
		case err != nil:
			return err
		case d.oversized():
			d.Stop = ""
			return errOversized
		case d.closed:
			linger.Reset(drainGrace)
		case d.reason != "" && (reason == "" || d.size > size):
			linger.Reset(usageGrace)
		}
	}
	return nil
}
