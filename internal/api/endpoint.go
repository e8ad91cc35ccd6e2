package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"

	"harness-node/internal/api/protocol"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

const (
	jsonType = "application/json"
	// maxPooledBytes keeps one long history from holding its buffer for good.
	maxPooledBytes = 256 << 10

	maxDiscardedBytes = 8 * request.MaxBytes
)

// endpoint is a handler together with the types that it reads and writes. Both
// come from one signature, so the OpenAPI document cannot drift from the code.
type endpoint struct {
	// serve returns an error only if it has written nothing.
	serve          func(http.ResponseWriter, *http.Request) error
	status         int
	request, reply content
}

// content is a body: none if zero, and opaque bytes without a schema.
type content struct {
	mediaType string
	schema    reflect.Type
}

func jsonOf[T any]() content { return content{jsonType, reflect.TypeFor[T]()} }

// answer serves a request that has no body.
func answer[Reply any](status int, run func(*http.Request) (Reply, error)) endpoint {
	return endpoint{status: status, reply: jsonOf[Reply](), serve: func(w http.ResponseWriter, r *http.Request) error {
		reply, err := run(r)
		if err != nil {
			return err
		}
		return writeJSON(w, status, &reply)
	}}
}

// report serves something that the node says of itself.
func report[Reply any](run func(context.Context) (Reply, error)) endpoint {
	return answer(http.StatusOK, func(r *http.Request) (Reply, error) { return run(r.Context()) })
}

// command serves a request with a JSON body. An absent body is an empty object.
func command[Request, Reply any](status int, run func(context.Context, request.Target, Request) (Reply, error)) endpoint {
	e := answer(status, func(r *http.Request) (reply Reply, err error) {
		var body Request
		if err := readJSON(r, &body); err != nil {
			return reply, err
		}
		return run(r.Context(), targetOf(r), body)
	})
	e.request = jsonOf[Request]()
	return e
}

// action serves a command that has neither a body nor a reply.
func action(run func(context.Context, request.Target) error) endpoint {
	return endpoint{status: http.StatusNoContent, serve: func(w http.ResponseWriter, r *http.Request) error {
		if err := run(r.Context(), targetOf(r)); err != nil {
			return err
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	}}
}

// download serves a file that is written as it is made.
func (s *Server) download(mediaType string, write func(ctx context.Context, id string, w io.Writer) error) endpoint {
	return endpoint{status: http.StatusOK, reply: content{mediaType: mediaType}, serve: func(w http.ResponseWriter, r *http.Request) error {
		setContentType(w, mediaType)
		out := newStreamWriter(w)
		err := write(r.Context(), r.PathValue("id"), out)
		if err != nil && out.begun {
			s.abort(r, err)
		}
		return err
	}}
}

func targetOf(r *http.Request) request.Target {
	return request.Target{ID: r.PathValue("id"), Key: r.Header.Get("Idempotency-Key")}
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func release(buf *bytes.Buffer) {
	if buf.Cap() <= maxPooledBytes {
		buf.Reset()
		buffers.Put(buf)
	}
}

// tooLarge throws away the rest of a body, up to a point: a client that is cut off while it sends never reads the refusal.
func tooLarge(r *http.Request) error {
	if r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscardedBytes)
	}
	return refusal.New(refusal.TooLarge, "the body is larger than %d MiB", request.MaxBytes>>20)
}

func readJSON(r *http.Request, v any) error {
	if r.ContentLength > request.MaxBytes {
		return tooLarge(r)
	}
	buf := buffers.Get().(*bytes.Buffer)
	defer release(buf)
	if size, err := buf.ReadFrom(io.LimitReader(r.Body, request.MaxBytes+1)); err != nil {
		return refusal.New(refusal.Invalid, "reading the body: %v", err)
	} else if size > request.MaxBytes {
		return tooLarge(r)
	}
	return protocol.Decode(buf.Bytes(), v)
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	buf := buffers.Get().(*bytes.Buffer)
	defer release(buf)
	if err := json.MarshalWrite(buf, v, protocol.ReplyOptions); err != nil {
		return err
	}
	buf.WriteByte('\n')
	setContentType(w, jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(buf.Len()))
	w.WriteHeader(status)
	_, _ = w.Write(buf.Bytes()) // nobody is left to tell
	return nil
}

// setContentType also keeps browsers from running, and proxies from keeping, what an agent wrote.
func setContentType(w http.ResponseWriter, mediaType string) {
	h := w.Header()
	h.Set("Content-Type", mediaType)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
}
