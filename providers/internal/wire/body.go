package wire

import (
	"io"
	"strconv"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/providers"
)

const (
	// noCopyFrom is the size from which a piece is referred to rather than copied.
	noCopyFrom = 128
	chunkBytes = 2 << 10
)

// Body builds a request out of pieces that are JSON already. Large pieces stay
// where they are until they are sent, so a call holds no copy of the history.
type Body struct {
	pieces []string
	// tail gathers small pieces, in chunks that are never grown or rewritten.
	tail []byte
	last byte
}

// NewBody has room for a usual request of this length.
func NewBody(req *providers.Request) *Body {
	pieces := 2*len(req.Tools) + 4
	for i := range req.Messages {
		pieces += len(req.Messages[i].Parts)
	}
	return &Body{pieces: make([]string, 0, 2*pieces)}
}

// Add appends pieces as they are.
func (b *Body) Add(pieces ...string) *Body {
	for _, piece := range pieces {
		switch {
		case piece == "":
			continue
		case len(piece) < noCopyFrom:
			b.reserve(len(piece))
			b.tail = append(b.tail, piece...)
		default:
			b.flushTail()
			b.pieces = append(b.pieces, piece)
		}
		b.last = piece[len(piece)-1]
	}
	return b
}

func (b *Body) reserve(n int) {
	if cap(b.tail)-len(b.tail) < n {
		b.flushTail()
		b.tail = make([]byte, 0, max(n, chunkBytes))
	}
}

func (b *Body) flushTail() {
	if len(b.tail) > 0 {
		b.pieces, b.tail = append(b.pieces, stringNoCopy(b.tail)), b.tail[len(b.tail):]
	}
}

// Next starts an element or a member, with a comma unless it is the first.
func (b *Body) Next(pieces ...string) *Body {
	if b.last != '[' && b.last != '{' {
		b.Add(",")
	}
	return b.Add(pieces...)
}

// Value appends JSON, which must not change while the body is in use.
func (b *Body) Value(v jsontext.Value) *Body { return b.Add(stringNoCopy(v)) }

// Members splices in the members of a compact object, if it has any.
func (b *Body) Members(object jsontext.Value) *Body {
	if len(object) > len("{}") && object[0] == '{' {
		b.Next().Value(object[1 : len(object)-1])
	}
	return b
}

// String appends s as a JSON string.
func (b *Body) String(s string) *Body {
	b.reserve(len(s) + len(s)/4 + len(`""`))
	b.tail, _ = jsontext.AppendQuote(b.tail, s) // invalid UTF-8 is replaced
	b.last = '"'
	return b
}

// Quoted appends JSON as a JSON string, which is how OpenAI's wires carry arguments.
func (b *Body) Quoted(v jsontext.Value) *Body { return b.String(stringNoCopy(v)) }

// Int appends a number.
func (b *Body) Int(n int) *Body { return b.Add(strconv.Itoa(n)) }

// DataURL appends base64 data as a JSON string that holds a data URL.
func (b *Body) DataURL(mediaType, data string) *Body {
	b.String("data:" + mediaType + ";base64,")
	b.tail = b.tail[:len(b.tail)-len(`"`)]
	return b.Add(data, `"`)
}

// finish returns the size of the body, which can be opened from then on.
func (b *Body) finish() (size int64) {
	b.flushTail()
	for _, piece := range b.pieces {
		size += int64(len(piece))
	}
	return size
}

func (b *Body) open() (io.ReadCloser, error) { return &bodyReader{rest: b.pieces}, nil }

// stringNoCopy shares its memory with data, which must never change afterwards.
func stringNoCopy(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

type bodyReader struct {
	piece string
	rest  []string
}

// Read fills p, so that many pieces leave in one write.
func (r *bodyReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if r.piece == "" {
			if len(r.rest) == 0 {
				return n, io.EOF
			}
			r.piece, r.rest = r.rest[0], r.rest[1:]
		}
		copied := copy(p[n:], r.piece)
		r.piece, n = r.piece[copied:], n+copied
	}
	return n, nil
}

func (*bodyReader) Close() error { return nil }
