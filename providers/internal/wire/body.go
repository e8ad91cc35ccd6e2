package wire

import (
	"io"
	"strconv"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// aliasFrom is the size from which a piece is referred to rather than copied.
const aliasFrom = 128

// Body builds a request out of pieces that are JSON already. Large pieces stay
// where they are until they are sent, so a call holds no copy of the history.
type Body struct {
	small   []byte
	aliases []alias
	aliased int
	last    byte
}

// alias is a large piece that belongs before small[at].
type alias struct {
	at   int
	text string
}

// Add appends pieces as they are.
func (b *Body) Add(pieces ...string) *Body {
	for _, piece := range pieces {
		switch {
		case piece == "":
			continue
		case len(piece) < aliasFrom:
			b.small = append(b.small, piece...)
		default:
			b.aliases = append(b.aliases, alias{len(b.small), piece})
			b.aliased += len(piece)
		}
		b.last = piece[len(piece)-1]
	}
	return b
}

// Next starts an element or a member, with a comma unless it is the first.
func (b *Body) Next(pieces ...string) *Body {
	if b.last != '[' && b.last != '{' {
		b.Add(",")
	}
	return b.Add(pieces...)
}

// Value appends JSON, which must not change while the body is in use.
func (b *Body) Value(v jsontext.Value) *Body { return b.Add(view(v)) }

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
func (b *Body) Quoted(v jsontext.Value) *Body { return b.String(view(v)) }

// Int appends a number.
func (b *Body) Int(n int) *Body { return b.Add(strconv.Itoa(n)) }

// DataURL appends base64 data as a JSON string that holds a data URL.
func (b *Body) DataURL(mediaType, data string) *Body {
	b.String("data:" + mediaType + ";base64,")
	b.small = b.small[:len(b.small)-len(`"`)]
	return b.Add(data, `"`)
}

func (b *Body) size() int64 { return int64(len(b.small) + b.aliased) }

func (b *Body) open() (io.ReadCloser, error) { return &bodyReader{rest: *b}, nil }

func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

type bodyReader struct {
	rest Body
	// at is how much of rest.small has been taken, and piece what is left of the last taking.
	at    int
	piece string
}

// Read fills p, so that many pieces leave in one write.
func (r *bodyReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if r.piece == "" && !r.advance() {
			return n, io.EOF
		}
		copied := copy(p[n:], r.piece)
		r.piece, n = r.piece[copied:], n+copied
	}
	return n, nil
}

func (r *bodyReader) advance() bool {
	end := len(r.rest.small)
	if aliases := r.rest.aliases; len(aliases) > 0 {
		if end = aliases[0].at; end == r.at {
			r.piece, r.rest.aliases = aliases[0].text, aliases[1:]
			return true
		}
	}
	r.piece, r.at = view(r.rest.small[r.at:end]), end
	return r.piece != ""
}

func (*bodyReader) Close() error { return nil }
