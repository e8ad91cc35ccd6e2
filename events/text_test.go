package events

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestTextLenIsTheLengthOfTheLiteral(t *testing.T) {
	pieces := []string{"a", `"`, `\`, "\n", "\t", "\x00", "\x1f", "\x7f", "<", "é", "\u2028", "\uFFFD", "😀", "\xff", "\xe2\x82"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var s strings.Builder
		for range random.IntN(12) {
			s.WriteString(pieces[random.IntN(len(pieces))])
		}
		if text, want := s.String(), NewText(s.String()).Len(); TextLen(text) != want || TextLen([]byte(text)) != want {
			t.Fatalf("%q: got %d and %d, want %d", text, TextLen(text), TextLen([]byte(text)), want)
		}
	}
}
