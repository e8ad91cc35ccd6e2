package api

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"

	"harness-node/internal/api/protocol"
	"harness-node/internal/node/commands"
)

// writeReply sends what a command answered; ctx is the one that it ran in. It returns
// an error only if it has written nothing, so that the caller can still send a refusal.
func (s *Server) writeReply(ctx context.Context, w http.ResponseWriter, r *http.Request, c *commands.Command, reply commands.Reply) error {
	switch reply := reply.(type) {
	case commands.Value:
		return writeJSON(w, c.Route.Status, reply.JSON)
	case commands.Nothing:
		w.WriteHeader(c.Route.Status)
	case commands.Page:
		if reply.Next != "" {
			query := r.URL.Query()
			query.Set("after", reply.Next)
			w.Header().Set("Link", "<"+r.URL.Path+"?"+query.Encode()+`>; rel="next"`)
		}
		return writeJSON(w, c.Route.Status, reply.Items)
	case commands.File:
		setContentType(w, c.Reply.MediaType)
		out := newStreamWriter(w)
		err := reply(out)
		if err != nil && out.begun {
			s.abort(r, err)
		}
		return err
	case commands.Events:
		s.writeEvents(ctx, w, r, reply)
	}
	return nil
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	buf := takeBuffer()
	defer returnBuffer(buf)
	if err := json.MarshalWrite(buf, v, protocol.ReplyOptions); err != nil {
		return err
	}
	buf.WriteByte('\n')
	setContentType(w, commands.JSONType)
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

// maxPooledBytes keeps one long history from holding its buffer for good.
const maxPooledBytes = 256 << 10

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func takeBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func returnBuffer(buf *bytes.Buffer) {
	if buf.Cap() <= maxPooledBytes {
		buf.Reset()
		buffers.Put(buf)
	}
}
