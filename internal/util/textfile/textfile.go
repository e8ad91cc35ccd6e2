// Package textfile reads text files as people save them.
package textfile

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's text with LF line endings. The file is UTF-8, or what
// its byte order mark says; bytes that are neither become U+FFFD.
func Decode(data []byte) string { return strings.ReplaceAll(string(Append(nil, data)), "\r\n", "\n") }

// Append adds a whole file's text to a buffer, and leaves its line endings alone.
func Append(buffer, data []byte) []byte {
	buffer, _, _ = transform.Append(decoder(), buffer, data) // it replaces, and never fails
	return buffer
}

// NewReader decodes a file too large to hold, and leaves its line endings alone.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

func decoder() transform.Transformer { return unicode.BOMOverride(unicode.UTF8.NewDecoder()) }

// BadLine is the number of the first line in which Decode would have to replace bytes, or zero.
func BadLine(data []byte) int {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		return 0
	}
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) {
			return number
		}
	}
	return 0
}
