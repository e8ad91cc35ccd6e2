package feed

import (
	"context"
	"sync/atomic"
)

// progress is how far a feed has got through a session's events. One goroutine may wait on it.
type progress struct {
	seq   atomic.Uint64
	moved chan struct{}
}

func newProgress(seq uint64) *progress {
	p := &progress{moved: make(chan struct{}, 1)}
	p.seq.Store(seq)
	return p
}

func (p *progress) reach(seq uint64) {
	p.seq.Store(seq)
	offer(p.moved, struct{}{})
}

// await waits until seq is reached, and reports false if ctx ends first.
func (p *progress) await(ctx context.Context, seq uint64) bool {
	for p.seq.Load() < seq {
		select {
		case <-p.moved:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
