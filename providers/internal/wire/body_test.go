package wire

import (
	"io"
	"strings"
	"testing"

	"harness-node/internal/util/must"
	"harness-node/providers"
)

func TestAClosedBodyShowsNothingOfALaterOne(t *testing.T) {
	long := strings.Repeat("l", noCopyFrom)
	open := func(word string) (io.ReadCloser, string) {
		r, _ := openBody(func(b *Body, _ *providers.Request) {
			for range 1000 {
				b.String(word).Add(long)
			}
		}, nil)
		return r, strings.Repeat(`"`+word+`"`+long, 1000)
	}
	first, _ := open("first")
	must.Get(first.Read(make([]byte, 3)))
	must.Do(first.Close())
	second, wantSecond := open("second")
	must.Do(first.Close()) // net/http may close a body twice
	third, wantThird := open("third")

	if rest, err := io.ReadAll(first); len(rest) > 0 || err == nil {
		t.Errorf("a closed body gave %.20q and the error %v", rest, err)
	}
	for body, want := range map[io.Reader]string{second: wantSecond, third: wantThird} {
		if got, err := io.ReadAll(body); string(got) != want || err != nil {
			t.Errorf("a later body begins %.20q and has %d of %d bytes (%v)", got, len(got), len(want), err)
		}
	}
}
