// Package excerpt shortens and quotes text that goes to a model. Lengths are
// those of the text in a request (events.Text.Len), and results are valid UTF-8.
package excerpt

import (
	"fmt"
	"slices"
	"strings"

	"harness-node/events"
)

// Marker opens every message that the runtime writes to a model.
const Marker = "[harness]"

// Ends returns text whole if it fits in limit, else its head and tail around a
// note that ends with hint. The note itself is never cut.
func Ends(text string, limit int, hint string) string {
	return shrink(text, limit, func(keep int) string {
		return fmt.Sprintf("%s\n[... %d of %d bytes left out at offset %d%s ...]\n%s",
			text[:keep/2], len(text)-keep/2*2, len(text), keep/2, hint, text[len(text)-keep/2:])
	})
}

// Head returns as much of the start of text as fits in limit.
func Head(text string, limit int) string {
	return shrink(text, limit, func(keep int) string { return text[:keep] + "..." })
}

// Tail returns as much of the end of text as fits in limit.
func Tail(text string, limit int) string {
	return shrink(text, limit, func(keep int) string { return "..." + text[len(text)-keep:] })
}

// shrink looks for a number of bytes to keep. Escapes make a text longer than its bytes.
func shrink(text string, limit int, cut func(keep int) string) string {
	if len(text) <= limit {
		if whole := strings.ToValidUTF8(text, "\uFFFD"); events.TextLen(whole) <= limit {
			return whole
		}
	}
	for keep := max(0, min(limit, len(text))); ; {
		short := strings.ToValidUTF8(cut(keep), "\uFFFD")
		size := events.TextLen(short)
		if size <= limit || keep == 0 {
			return short
		}
		keep = min(keep-1, keep*limit/size)
	}
}

var lineBreaks = strings.NewReplacer("\r\n", "\n| ", "\n", "\n| ", "\r", "\n| ", "\u0085", "\n| ", "\u2028", "\n| ", "\u2029", "\n| ")

// Quote marks every line of text as data, so that nothing in it can pass for
// the text around it.
func Quote(text string) string { return "| " + lineBreaks.Replace(strings.TrimRight(text, "\n")) }

// QuoteEnds is Ends for text that is quoted: the marks count against the limit.
func QuoteEnds(text string, limit int) string {
	for room := limit; ; {
		quoted := Quote(Ends(text, room, ""))
		size := events.TextLen(quoted)
		if size <= limit || room <= 0 {
			return quoted
		}
		room = min(room-1, room*limit/size)
	}
}

// Disarm keeps text that a model wrote from passing as the runtime's.
func Disarm(text string) string { return strings.ReplaceAll(text, Marker, "(harness)") }

// Share is the greatest length to which texts of these sizes can each be cut so
// that together they fit in total. Short texts leave their room to long ones.
func Share(sizes []int, total int) int {
	left := total
	for i, size := range slices.Sorted(slices.Values(sizes)) {
		if even := left / (len(sizes) - i); size > even {
			return max(0, even)
		}
		left -= size
	}
	return total
}
