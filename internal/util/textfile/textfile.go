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
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(decoder(), data) // it replaces, and never fails
	return strings.ReplaceAll(string(text), "\r\n", "\n")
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
