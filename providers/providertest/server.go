// Package providertest is a strict scripted model server for tests and benchmarks.
// It speaks Anthropic Messages, chat completions, Responses and Gemini, chosen by
// the URL's path, and refuses what those APIs refuse. It shares no code with the
// adapters that it judges.
package providertest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// ImageTokens is what any image costs.
const ImageTokens = 1200

// Server is an http.Handler, and an http.RoundTripper that needs no network and
// works under testing/synctest. Set its fields before the first request.
type Server struct {
	// Answer scripts the reply to each accepted request. Calls may overlap.
	Answer func(Request) Reply
	// Window is the most tokens, and MaxBytes the most bytes, in a request. Zero is no limit.
	Window, MaxBytes int
	// BytesPerToken applies to the body less its images. Zero means 4.
	BytesPerToken float64
	// Advertise lets clients discover Window.
	Advertise bool
	// Cache gives the server a prompt cache whose entries expire.
	Cache bool
	// Cheap skips parsing and the history's rules. A Request then has only Wire,
	// Purpose, Header, Tokens and Body, and Body is reused once Answer returns.
	Cheap bool

	mu    sync.Mutex
	stats Stats
	cache []cacheEntry
}

// Stats is what a Server has seen.
type Stats struct {
	// Answered counts the requests that reached Answer.
	Answered int
	// Overflows and TooLarge count those refused for their tokens and for their bytes.
	Overflows, TooLarge int
	// Invalid says what was wrong with each request that broke a rule of its wire.
	Invalid []string
}

// Stats returns a copy of the counters.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Invalid = slices.Clone(stats.Invalid)
	return stats
}

func (s *Server) record(change func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.stats)
}

// ServeHTTP answers over a real connection.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	resp, err := s.RoundTrip(r)
	if err != nil {
		return
	}
	defer resp.Body.Close()
	for name, values := range resp.Header {
		w.Header()[name] = values
	}
	w.WriteHeader(resp.StatusCode)
	if resp.ContentLength >= 0 {
		_, _ = io.Copy(w, resp.Body) // a client that left needs no answer
		return
	}
	_, _ = io.Copy(flusher{w}, resp.Body)
}

type flusher struct{ w http.ResponseWriter }

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	return n, cmp.Or(err, http.NewResponseController(f.w).Flush())
}

var cheapBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// RoundTrip answers in memory, whatever the URL's host.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	req := Request{Wire: wireOf(r.URL.Path), Purpose: r.Header.Get("Harness-Purpose"), Header: r.Header, URL: r.URL}
	if r.Method != http.MethodPost || req.Wire == "" {
		return s.describe(r), nil
	}
	reply, err := s.receive(r, &req)
	if err == nil {
		err = sleep(r.Context(), reply.Delay)
	}
	if err != nil {
		return nil, err
	}
	return respond(r.Context(), &req, reply), nil
}

func (s *Server) receive(r *http.Request, req *Request) (Reply, error) {
	defer r.Body.Close()
	body := new(bytes.Buffer)
	if s.Cheap {
		body = cheapBuffers.Get().(*bytes.Buffer)
		defer func() { body.Reset(); cheapBuffers.Put(body) }()
	}
	body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if _, err := body.ReadFrom(r.Body); err != nil {
		return Reply{}, err
	}
	if r.ContentLength >= 0 && int64(body.Len()) != r.ContentLength {
		return s.refuse(req, fmt.Errorf("the body has %d bytes and Content-Length says %d", body.Len(), r.ContentLength)), nil
	}
	req.Body = body.Bytes()
	return s.decide(req, r.URL.Path), r.Context().Err()
}

func (s *Server) decide(req *Request, path string) Reply {
	format := formats[req.Wire]
	if s.MaxBytes > 0 && len(req.Body) > s.MaxBytes {
		s.record(func(s *Stats) { s.TooLarge++ })
		return format.tooLarge(s.MaxBytes)
	}
	if !s.Cheap {
		if err := req.parse(path); err != nil {
			return s.refuse(req, err)
		}
	}
	req.Tokens = s.tokens(len(req.Body)-req.imageBytes) + req.images*ImageTokens
	if s.Window > 0 && req.Tokens > s.Window {
		s.record(func(s *Stats) { s.Overflows++ })
		return format.overflow(req.Tokens, s.Window)
	}
	s.record(func(s *Stats) { s.Answered++ })
	reply := s.Answer(*req)
	if reply.Usage == nil {
		size := len(reply.Text) + len(reply.Reasoning)
		for _, call := range reply.Calls {
			size += len(call.Name) + len(call.Arguments)
		}
		reply.Usage = &Usage{Input: req.Tokens}
		if s.Cache && reply.Status == 0 {
			*reply.Usage = s.useCache(req)
		}
		reply.Usage.Output = s.tokens(size) + 1
		// A script may say more than a model could, and must not look cut off for it.
		if req.MaxOutput > 0 {
			reply.Usage.Output = min(reply.Usage.Output, req.MaxOutput-1)
		}
	}
	return reply
}

func (s *Server) refuse(req *Request, err error) Reply {
	s.record(func(s *Stats) { s.Invalid = append(s.Invalid, fmt.Sprintf("%s: %v", req.Wire, err)) })
	return Reply{Status: http.StatusBadRequest, Error: err.Error()}
}

func (s *Server) tokens(size int) int { return int(float64(size) / cmp.Or(s.BytesPerToken, 4)) }

// describe states the window as Anthropic, Gemini and llama.cpp do.
func (s *Server) describe(r *http.Request) *http.Response {
	switch path := r.URL.Path; {
	case !s.Advertise || r.Method != http.MethodGet:
	case strings.Contains(path, "/v1beta/models/"):
		return response(http.StatusOK, "application/json", fmt.Sprintf(`{"inputTokenLimit":%d}`, s.Window))
	case strings.Contains(path, "/v1/models/"):
		return response(http.StatusOK, "application/json", fmt.Sprintf(`{"max_input_tokens":%d}`, s.Window))
	case strings.HasSuffix(path, "/props"):
		return response(http.StatusOK, "application/json", fmt.Sprintf(`{"default_generation_settings":{"n_ctx":%d}}`, s.Window))
	}
	return response(http.StatusNotFound, "text/plain", "not found")
}

func response(status int, contentType, body string) *http.Response {
	return &http.Response{
		StatusCode: status, Header: http.Header{"Content-Type": {contentType}},
		Body: io.NopCloser(strings.NewReader(body)), ContentLength: int64(len(body)),
	}
}

func respond(ctx context.Context, req *Request, reply Reply) *http.Response {
	format := formats[req.Wire]
	if reply.Status != 0 && !reply.InStream {
		resp := response(reply.Status, "application/json", cmp.Or(reply.Raw, format.failure(reply)))
		if reply.RetryAfter > 0 {
			resp.Header.Set("Retry-After", strconv.FormatFloat(reply.RetryAfter.Seconds(), 'f', -1, 64))
		}
		return resp
	}
	reply.Usage = cmp.Or(reply.Usage, &Usage{})
	var out stream
	if out.WriteString(reply.Raw); reply.Raw == "" {
		format.stream(&out, req, reply)
	}
	resp := response(http.StatusOK, "text/event-stream", out.String())
	if reply.Hang || reply.Ping > 0 {
		ctx, cancel := context.WithCancel(ctx)
		resp.Body, resp.ContentLength = &openStream{ctx, cancel, strings.NewReader(out.String()), reply.Ping, format.ping}, -1
	}
	return resp
}

// openStream is a response that never ends.
type openStream struct {
	ctx     context.Context
	cancel  context.CancelFunc
	pending *strings.Reader
	every   time.Duration
	ping    string
}

func (o *openStream) Read(p []byte) (int, error) {
	if o.pending.Len() == 0 {
		if o.every == 0 {
			<-o.ctx.Done()
		}
		if err := sleep(o.ctx, o.every); err != nil {
			return 0, err
		}
		o.pending.Reset(o.ping)
	}
	return o.pending.Read(p)
}

func (o *openStream) Close() error {
	o.cancel()
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
