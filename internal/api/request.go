package api

import (
	"io"
	"net/http"

	"harness-node/internal/node/commands"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// maxDiscardedBytes is how much of an oversized body is read before it is refused.
const maxDiscardedBytes = 8 * request.MaxBytes

// readRequest fills a command's request struct from the path, headers, query and body of r.
func readRequest(r *http.Request, c *commands.Command, into any) error {
	query, err := queryOf(r, c)
	if err != nil {
		return err
	}
	for _, p := range c.Request.Params {
		switch p.In {
		case commands.InPath:
			p.Of(into).SetString(r.PathValue(p.Name))
		case commands.InHeader:
			p.Of(into).SetString(r.Header.Get(p.Name))
		case commands.InQuery:
			if err := readParam(p, query[p.Name], p.Of(into)); err != nil {
				return err
			}
		}
	}
	if c.Request.Body.MediaType == "" {
		return nil
	}
	body := c.Request.BodyOf(into)
	if reader, ok := body.(*io.Reader); ok {
		*reader = r.Body
		return nil
	}
	return readJSON(r, body)
}

func readJSON(r *http.Request, v any) error {
	if r.ContentLength > request.MaxBytes {
		return tooLarge(r)
	}
	buf := takeBuffer()
	defer returnBuffer(buf)
	if size, err := buf.ReadFrom(io.LimitReader(r.Body, request.MaxBytes+1)); err != nil {
		return refusal.New(refusal.Invalid, "reading the body: %v", err)
	} else if size > request.MaxBytes {
		return tooLarge(r)
	}
	return request.Decode(buf.Bytes(), v)
}

// tooLarge refuses a body. It first throws away the rest of it, up to a point, because
// a client that is cut off while it sends never reads the refusal. A client that
// sent "Expect" is still waiting for leave to send, so there is nothing to throw away.
func tooLarge(r *http.Request) error {
	if r.Header.Get("Expect") == "" {
		_, _ = io.CopyN(io.Discard, r.Body, maxDiscardedBytes)
	}
	return refusal.New(refusal.TooLarge, "the body is larger than %d MiB", request.MaxBytes>>20)
}
