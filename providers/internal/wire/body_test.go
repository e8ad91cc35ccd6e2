package wire

import (
	"io"
	"strings"
	"testing"
)

func TestABodyThatIsStillBeingSentShowsNothingOfALaterOne(t *testing.T) {
	long := strings.Repeat("l", noCopyFrom)
	build := func(word string) (*Body, io.Reader, string) {
		b := NewBody()
		for range 1000 {
			b.String(word).Add(long)
		}
		b.finish()
		r, _ := b.open()
		return b, r, strings.Repeat(`"`+word+`"`+long, 1000)
	}
	first, late, _ := build("first")
	if _, err := late.Read(make([]byte, 3)); err != nil {
		t.Fatal(err)
	}
	first.release()
	_, next, want := build("other")
	if rest, err := io.ReadAll(late); len(rest) > 0 || err == nil {
		t.Errorf("after the end of its call, a body gave %.20q and the error %v", rest, err)
	}
	if got, err := io.ReadAll(next); string(got) != want || err != nil {
		t.Errorf("the next body has %d of %d bytes (%v)", len(got), len(want), err)
	}
}
