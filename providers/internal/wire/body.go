package wire

import (
	"io"
	"strconv"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/providers"
)

// noCopyFrom is the size from which a piece is referred to rather than copied.
const noCopyFrom = 128

// Body builds a request out of pieces that are JSON already. Large pieces stay
// where they are until they are sent, so a call holds no copy of the history.
type Body struct {
	pieces []string
	// small gathers the small pieces. Up to flushed it is part of pieces, and must not be rewritten.
	small   []byte
	flushed int
	last    byte
}

// Add appends pieces as they are.
func (b *Body) Add(pieces ...string) *Body {
	for _, piece := range pieces {
		switch {
		case piece == "":
			continue
		case len(piece) < noCopyFrom:
			b.small = append(b.small, piece...)
		default:
			b.flush()
			b.pieces = append(b.pieces, piece)
		}
		b.last = piece[len(piece)-1]
	}
	return b
}

func (b *Body) flush() {
	if len(b.small) > b.flushed {
		b.pieces, b.flushed = append(b.pieces, stringNoCopy(b.small[b.flushed:])), len(b.small)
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
	b.small, _ = jsontext.AppendQuote(b.small, s) // invalid UTF-8 is replaced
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
	b.small = b.small[:len(b.small)-len(`"`)]
	return b.Add(data, `"`)
}

// stringNoCopy shares its memory with data, which must not change while the string is in use.
func stringNoCopy(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

// Encoder writes a request into an empty body. It is called again each time that the request
// has to be sent anew, and must then write the same.
type Encoder func(b *Body, req *providers.Request)

var spareBodies = sync.Pool{New: func() any { return new(Body) }}

// openBody encodes a request. Its memory goes to the next request as soon as it has been read
// to its end, or closed. So a call that waits for its model holds no body.
func openBody(encode Encoder, req *providers.Request) (_ *bodyReader, size int64) {
	b := spareBodies.Get().(*Body)
	encode(b, req)
	b.flush()
	for _, piece := range b.pieces {
		size += int64(len(piece))
	}
	return &bodyReader{body: b}, size
}

type bodyReader struct {
	// mu keeps Read apart from Close, which net/http may call at the same time.
	mu sync.Mutex
	// body is nil once released, and Read then returns ended.
	body  *Body
	ended error
	// piece is what is left of the one before next.
	piece string
	next  int
}

// Read fills p, so that many pieces leave in one write.
func (r *bodyReader) Read(p []byte) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.body == nil {
		return 0, r.ended
	}
	for pieces := r.body.pieces; n < len(p); {
		if r.piece == "" {
			if r.next == len(pieces) {
				r.release(io.EOF) // HTTP/2 would not close it before the reply has ended
				return n, io.EOF
			}
			r.piece, r.next = pieces[r.next], r.next+1
		}
		copied := copy(p[n:], r.piece)
		r.piece, n = r.piece[copied:], n+copied
	}
	return n, nil
}

func (r *bodyReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.body != nil {
		r.release(io.ErrClosedPipe)
	}
	return nil
}

// release keeps the body's room unless most was unused, or else every request would in time hold as much as the largest has needed.
func (r *bodyReader) release(ended error) {
	if b := r.body; cap(b.small) <= max(4*len(b.small), 16<<10) {
		clear(b.pieces)
		*b = Body{pieces: b.pieces[:0], small: b.small[:0]}
		spareBodies.Put(b)
	}
	r.body, r.piece, r.ended = nil, "", ended
}
