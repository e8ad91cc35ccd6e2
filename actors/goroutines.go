package actors

import (
	"context"
	"sync"
)

const (
	// maxIdle is how many goroutines are kept while they have nothing to run.
	maxIdle = 32
	// messagesPerRun is protoactor's default for how many messages an actor handles before it yields.
	messagesPerRun = 300
)

// goroutines runs the actors' mailboxes and their tasks, each at once and beside all others.
//
// It uses a goroutine again because a new one has a small stack, which is copied each time that
// it doubles on the way down to an append or a model call. A step would pay for that four times.
type goroutines struct {
	mu sync.Mutex
	// idle has the way to each goroutine that waits. The last has the warmest stack.
	idle   []chan func()
	closed bool
}

// newGoroutines keeps idle goroutines until ctx ends.
func newGoroutines(ctx context.Context) *goroutines {
	g := &goroutines{}
	context.AfterFunc(ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, next := range g.idle {
			close(next)
		}
		g.idle, g.closed = nil, true
	})
	return g
}

// Schedule is like a go statement. With Throughput, it makes an actor.Dispatcher.
func (g *goroutines) Schedule(work func()) {
	g.mu.Lock()
	last := len(g.idle) - 1
	if last < 0 {
		g.mu.Unlock()
		go g.run(work)
		return
	}
	next := g.idle[last]
	g.idle = g.idle[:last]
	g.mu.Unlock()
	next <- work
}

func (*goroutines) Throughput() int { return messagesPerRun }

func (g *goroutines) run(work func()) {
	for next := make(chan func(), 1); work != nil; work = <-next {
		work()
		if !g.keep(next) {
			return
		}
	}
}

func (g *goroutines) keep(next chan func()) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || len(g.idle) == maxIdle {
		return false
	}
	g.idle = append(g.idle, next)
	return true
}
