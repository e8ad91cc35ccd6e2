package registry

import (
	"container/list"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

const (
	// maxWait is the longest that a caller waits here. For more it is told when
	// to come back, so that its session can leave memory.
	maxWait = 30 * time.Second
	// A hold that the provider gave no length doubles from minHold to maxHold.
	minHold = 500 * time.Millisecond
	maxHold = 16 * time.Second
	// rampFor is how long after a hold the ramp ends.
	rampFor = time.Minute
)

// limiter keeps a provider's callers from stampeding. While all is well it lets everyone
// through. A call that the provider throttles starts a hold, during which no call begins.
// A ramp follows: one call goes as a probe, and each call that the provider accepts lets
// two more in.
type limiter struct {
	maxRunning int // zero is no cap

	mu      sync.Mutex
	running int
	queue   list.List // of *permit
	// round counts holds. Calls let in before a hold say nothing about the time after it.
	round     int
	heldUntil time.Time
	backoff   time.Duration
	// While ramping, tickets is how many more calls may start.
	ramping bool
	tickets int
	// blocked holds the models that were told to stay away for longer than maxWait.
	// Allowances are per model, and a fallback on the same provider should still work.
	blocked map[string]block
}

type block struct {
	until time.Time
	cause *providers.Error
}

// permit is one call's way through the limiter.
type permit struct {
	limiter *limiter
	model   string
	round   int
	// ticket is true until the provider has accepted a call that started during a ramp.
	ticket bool
	// admitted carries nil to a waiting call that may start.
	admitted chan error
}

// acquire waits for the call's turn. The caller must release the permit that it is given.
func (l *limiter) acquire(ctx context.Context, model string) (*permit, error) {
	p := &permit{limiter: l, model: model}
	l.mu.Lock()
	if err := l.blockedError(model); err != nil {
		l.mu.Unlock()
		return nil, err
	}
	if l.queue.Len() == 0 && l.admit(p) {
		l.mu.Unlock()
		return p, nil
	}
	p.admitted = make(chan error, 1)
	element := l.queue.PushBack(p)
	l.mu.Unlock()
	if err := l.wait(ctx, p, element); err != nil {
		return nil, err
	}
	return p, nil
}

// wait blocks until dispatch answers, ctx ends or maxWait has passed. Before it gives up
// it looks for an answer once more, under the lock: a call that was admitted at that very
// moment counts as running, and would never be released otherwise.
func (l *limiter) wait(ctx context.Context, p *permit, element *list.Element) error {
	var gaveUp error
	select {
	case err := <-p.admitted:
		return err
	case <-ctx.Done():
		gaveUp = ctx.Err()
	case <-time.After(maxWait):
		busy := wire.Errorf(providers.Transient, "%s: the provider is busy, and the call was not sent within %v", p.model, maxWait)
		busy.RetryAfter = maxWait/2 + rand.N(maxWait)
		gaveUp = busy
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case err := <-p.admitted:
		return err
	default:
		l.queue.Remove(element)
		return gaveUp
	}
}

// blockedError repeats the provider's own answer for a model that is blocked.
func (l *limiter) blockedError(model string) error {
	out, ok := l.blocked[model]
	if !ok {
		return nil
	}
	if left := time.Until(out.until); left > 0 {
		again := *out.cause
		again.RetryAfter = left
		return &again
	}
	delete(l.blocked, model)
	l.hold(0) // everyone who was sent away comes back now
	return nil
}

func (l *limiter) admit(p *permit) bool {
	if l.maxRunning > 0 && l.running >= l.maxRunning {
		return false
	}
	if l.ramping {
		since := time.Since(l.heldUntil)
		l.ramping = since < rampFor || l.backoff > 0 || l.queue.Len() > 0
		if l.ramping && (since < 0 || l.tickets == 0) {
			return false
		}
		l.tickets--
	}
	l.running++
	p.round, p.ticket = l.round, l.ramping
	return true
}

// dispatch answers waiting calls in order, as far as it can.
func (l *limiter) dispatch() {
	for l.queue.Len() > 0 {
		p := l.queue.Front().Value.(*permit)
		err := l.blockedError(p.model)
		if err == nil && !l.admit(p) {
			return
		}
		l.queue.Remove(l.queue.Front())
		p.admitted <- err
	}
}

// hold stops new calls for at least d, and starts a ramp.
func (l *limiter) hold(d time.Duration) {
	l.round++
	l.ramping, l.tickets = true, 1
	if until := time.Now().Add(d); until.After(l.heldUntil) {
		l.heldUntil = until
		time.AfterFunc(d, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.dispatch()
		})
	}
}

// accepted says that output has begun, which is as good as success for the ramp.
func (p *permit) accepted() {
	if p.ticket {
		p.limiter.mu.Lock()
		defer p.limiter.mu.Unlock()
		p.returnTicket(true)
		p.limiter.dispatch()
	}
}

// returnTicket gives the call's ticket back, with another if the provider took the call.
func (p *permit) returnTicket(accepted bool) {
	if l := p.limiter; p.ticket && p.round == l.round {
		l.tickets++
		if accepted {
			l.tickets++
			l.backoff = 0
		}
	}
	p.ticket = false
}

func (p *permit) release(err error) {
	l := p.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	p.returnTicket(err == nil)
	if failed, ok := errors.AsType[*providers.Error](err); ok && throttled(failed) {
		l.throttle(p, failed)
	}
	l.dispatch()
}

// throttle starts a hold for a call that the provider turned away. Many calls fail
// together, so only the first failure of a round doubles the backoff. A later one extends
// the hold only if its Retry-After asks for more. A Retry-After beyond maxWait blocks just
// that model.
func (l *limiter) throttle(p *permit, cause *providers.Error) {
	pause := cause.RetryAfter
	if pause > maxWait {
		if l.blocked == nil {
			l.blocked = map[string]block{}
		}
		l.blocked[p.model], pause = block{time.Now().Add(pause), cause}, 0
	}
	if p.round == l.round {
		l.backoff = min(max(2*l.backoff, minHold), maxHold)
		if pause == 0 {
			pause = l.backoff
		}
	}
	if p.round == l.round || pause > 0 && time.Until(l.heldUntil) < pause {
		l.hold(pause)
	}
}

func throttled(err *providers.Error) bool {
	busy := err.Status == http.StatusTooManyRequests || err.Status == http.StatusServiceUnavailable || err.Status == wire.StatusOverloaded
	return err.Class == providers.Quota || err.Class == providers.Transient && busy
}
