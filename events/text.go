package events

import (
	"bytes"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Text is a string held as its JSON literal. It is escaped once, on arrival;
// the journal and every later model request reuse those bytes, so a session
// keeps no second, encoded copy of its history. The zero value is "".
type Text struct {
	literal string
}

// NewText encodes s. Bytes that are not UTF-8 become U+FFFD.
func NewText(s string) Text {
	if s == "" {
		return Text{}
	}
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	// The only error reports invalid UTF-8, which has been replaced by then.
	*buf, _ = jsontext.AppendQuote((*buf)[:0], s)
	return Text{string(*buf)}
}

// TextLen is NewText(s).Len(), and copies only text that is not UTF-8.
func TextLen[S ~string | ~[]byte](s S) int {
	if !utf8.Valid([]byte(s)) {
		return NewText(string(s)).Len()
	}
	length := len(s)
	for i := range len(s) {
		length += int(escapeBytes[s[i]])
	}
	return length
}

// escapeBytes is how much longer each byte of valid UTF-8 becomes in a literal.
var escapeBytes = func() (extra [256]uint8) {
	for c := range rune(utf8.RuneSelf) {
		extra[c] = uint8(NewText(string(c)).Len() - 1)
	}
	return extra
}()

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// String decodes the text.
func (t Text) String() string {
	s, _ := jsontext.AppendUnquote(make([]byte, 0, t.Len()), t.JSON()) // the literal is always valid
	return string(s)
}

// JSON is the text as a JSON string, quotes included.
func (t Text) JSON() string {
	if t.IsZero() {
		return `""`
	}
	return t.literal
}

// Len is the number of bytes that the text takes in a request.
func (t Text) Len() int { return len(t.JSON()) - len(`""`) }

// IsZero reports whether the text is empty.
func (t Text) IsZero() bool { return t.literal == "" }

// Equal reports whether two texts say the same.
func (t Text) Equal(other Text) bool { return t == other }

// MarshalJSON serves encoding/json.
func (t Text) MarshalJSON() ([]byte, error) { return []byte(t.JSON()), nil }

// MarshalJSONTo writes the literal without allocating.
func (t Text) MarshalJSONTo(enc *jsontext.Encoder) error {
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	*buf = append((*buf)[:0], t.JSON()...)
	return enc.WriteValue(*buf)
}

// UnmarshalJSON takes a valid JSON value, and gives equal texts equal bytes.
func (t *Text) UnmarshalJSON(data []byte) error {
	// These are the only escapes that have another spelling, so most literals can be kept as they are.
	if len(data) > len(`""`) && data[0] == '"' && !bytes.Contains(data, []byte(`\u`)) && !bytes.Contains(data, []byte(`\/`)) && utf8.Valid(data) {
		t.literal = string(data)
		return nil
	}
	var s string
	if err := json.Unmarshal(data, &s); err != nil {
		return fmt.Errorf("must be a string, not %s", jsontext.Value(data).Kind())
	}
	*t = NewText(s)
	return nil
}
