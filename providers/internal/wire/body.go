package wire

import (
	"io"
	"strconv"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// noCopyFrom is the size from which a piece is referred to rather than copied.
const noCopyFrom = 128

// Body builds a request out of pieces that are JSON already. Large pieces stay
// where they are until they are sent, so a call holds no copy of the history.
type Body struct {
	// mu keeps a read apart from release, since net/http may still be sending when a call has ended.
	mu sync.Mutex
	// contents is nil once released.
	*contents
	last byte
}

// contents are used again by a later request.
type contents struct {
	pieces []string
	// small gathers the small pieces. Up to flushed it is part of pieces, and must not be rewritten.
	small   []byte
	flushed int
}

var spareContents = sync.Pool{New: func() any { return new(contents) }}

// NewBody returns an empty body, for one call of Endpoint.Stream.
func NewBody() *Body { return &Body{contents: spareContents.Get().(*contents)} }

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

// finish returns the size of the body, which can be opened from then on.
func (b *Body) finish() (size int64) {
	b.flush()
	for _, piece := range b.pieces {
		size += int64(len(piece))
	}
	return size
}

func (b *Body) open() (io.ReadCloser, error) { return &bodyReader{body: b}, nil }

// release ends the body. Its room is kept unless most was unused, or else
// every request would in time hold as much as the largest has needed.
func (b *Body) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.contents; cap(c.small) <= max(4*len(c.small), 16<<10) {
		clear(c.pieces)
		*c = contents{pieces: c.pieces[:0], small: c.small[:0]}
		spareContents.Put(c)
	}
	b.contents = nil
}

// stringNoCopy shares its memory with data, which must not change while the string is in use.
func stringNoCopy(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

type bodyReader struct {
	body *Body
	// piece is what is left of the one before next.
	piece string
	next  int
}

// Read fills p, so that many pieces leave in one write.
func (r *bodyReader) Read(p []byte) (n int, err error) {
	r.body.mu.Lock()
	defer r.body.mu.Unlock()
	if r.body.contents == nil {
		return 0, io.ErrClosedPipe
	}
	for pieces := r.body.pieces; n < len(p); {
		if r.piece == "" {
			if r.next == len(pieces) {
				return n, io.EOF
			}
			r.piece, r.next = pieces[r.next], r.next+1
		}
		copied := copy(p[n:], r.piece)
		r.piece, n = r.piece[copied:], n+copied
	}
	return n, nil
}

func (*bodyReader) Close() error { return nil }
