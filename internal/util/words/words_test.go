package words

import (
	"testing"
	"time"
)

func TestNumbersAsPeopleReadThem(t *testing.T) {
	for _, c := range [][2]string{
		{Compact(999), "999"}, {Compact(12_340), "12.3k"}, {Compact(999_999), "1.0M"},
		{Count(1, "turn"), "1 turn"}, {Count(2000, "step"), "2,000 steps"},
		{Dollars(0.0012), "$0.0012"}, {Dollars(1234.5), "$1,234.50"},
		{Span(-time.Second), "0s"}, {Span(90 * time.Minute), "90m"}, {Span(72 * time.Hour), "3d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
