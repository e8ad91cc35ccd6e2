package cli

import "testing"

func TestRoomForGarbageFollowsWhatIsScanned(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		heap          string
		live, scanned uint64
		backlogGrows  bool
		want          int
	}{
		{"before the first collection", 0, 0, false, 800},
		{"small", 16 * mib, 8 * mib, false, 200},
		{"mostly text", 1000 * mib, 300 * mib, false, 45},
		{"all text", 10_000 * mib, 4 * mib, false, 25},
		{"mostly pointers", 200 * mib, 180 * mib, false, 100},
		{"small, while a backlog grows", 12 * mib, 8 * mib, true, 100},
		{"large, while a backlog grows", 200 * mib, 180 * mib, true, 50},
	} {
		if got := gcPercent(c.live, c.scanned, c.backlogGrows); got != c.want {
			t.Errorf("%s: it may grow by %d%%, not %d%%", c.heap, got, c.want)
		}
	}
}
