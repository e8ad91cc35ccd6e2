package watch

import "time"

// The clock of a file system moves in ticks: coarse ones where it counts whole seconds, and else fine ones.
const (
	coarseTick = 2 * time.Second
	fineTick   = 20 * time.Millisecond
)

// Settled reports whether a file's next change will move this time of its. Within one tick it may not.
func Settled(changed time.Time) bool {
	tick := fineTick
	if changed.Nanosecond() == 0 {
		tick = coarseTick
	}
	return time.Since(changed).Abs() >= tick
}
