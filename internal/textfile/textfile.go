// Package textfile reads text files as people save them.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's text with LF line endings. The file is UTF-8, or what
// its byte order mark says; bytes that are neither become U+FFFD.
func Decode(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // these decoders replace, and never fail
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
