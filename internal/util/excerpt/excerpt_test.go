package excerpt

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"harness-node/events"
)

func TestAnExcerptIsValidAndFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		piece := rapid.SampledFrom([]string{"a", "\n", "\x00", `"`, "語", "\xff", "😀"})
		text := strings.Repeat(strings.Join(rapid.SliceOf(piece).Draw(t, "pieces"), ""), rapid.IntRange(1, 50).Draw(t, "times"))
		limit := rapid.IntRange(80, 600).Draw(t, "limit")
		for _, short := range []string{Ends(text, limit, "; hint"), Head(text, limit), Tail(text, limit)} {
			if !utf8.ValidString(short) || events.NewText(short).Len() > limit {
				t.Fatalf("%q does not fit %d", short, limit)
			}
			if utf8.ValidString(text) && events.NewText(text).Len() <= limit && short != text {
				t.Fatalf("%q was cut though it fits", text)
			}
		}
	})
}

func TestEndsSaysWhatIsMissing(t *testing.T) {
	got := Ends("start"+strings.Repeat("-", 992)+"end", 80, "; see x")
	if !strings.HasPrefix(got, "start") || !strings.HasSuffix(got, "end") || !strings.Contains(got, " of 1000 bytes left out") {
		t.Errorf("got %q", got)
	}
}

func TestShortTextsLeaveTheirRoomToLongOnes(t *testing.T) {
	if got := Share([]int{500, 10, 900, 20}, 230); got != 100 {
		t.Errorf("got %d, want 100", got)
	}
}
