package resources

import (
	"context"
	"slices"
	"sync"
	"time"
)

// recoveryPace separates the starts after a shortage, so that each command's needs show before the next begins.
const recoveryPace = 100 * time.Millisecond

// Turns lets commands start in the order of their arrival, while fewer than a maximum run and
// the machine is not short. One may always run: nothing else might ever end the shortage.
type Turns struct {
	most  int
	short func() bool

	mu      sync.Mutex
	running int
	waiting []chan struct{}
	// pacing is set from a shortage until nobody waits or the maximum is reached again.
	pacing bool
}

// NewTurns lets at most so many commands run, and fewer while short says so.
func NewTurns(most int, short func() bool) *Turns { return &Turns{most: most, short: short} }

// Take waits for a turn, which lasts until done is first called.
func (t *Turns) Take(ctx context.Context) (done func(), err error) {
	turn := make(chan struct{})
	t.change(func() { t.waiting = append(t.waiting, turn) })
	done = sync.OnceFunc(func() {
		t.change(func() {
			if i := slices.Index(t.waiting, turn); i >= 0 {
				t.waiting = slices.Delete(t.waiting, i, i+1)
			} else {
				t.running--
			}
		})
	})
	select {
	case <-turn:
	case <-ctx.Done():
	}
	select {
	case <-turn: // one that is free is taken, whatever has become of ctx
		return done, nil
	default:
		done()
		return nil, context.Cause(ctx)
	}
}

// change gives out the turns that are free after edit.
func (t *Turns) change(edit func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	edit()
	for t.wanted() {
		if !t.pacing && t.short() {
			t.pacing = true
			time.AfterFunc(recoveryPace, t.pace)
		}
		if t.pacing && t.running > 0 {
			return
		}
		t.startNext()
	}
}

func (t *Turns) pace() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pacing = t.wanted(); t.pacing {
		if !t.short() {
			t.startNext()
		}
		time.AfterFunc(recoveryPace, t.pace)
	}
}

func (t *Turns) wanted() bool { return len(t.waiting) > 0 && t.running < t.most }

func (t *Turns) startNext() {
	close(t.waiting[0])
	t.waiting, t.running = t.waiting[1:], t.running+1
}
