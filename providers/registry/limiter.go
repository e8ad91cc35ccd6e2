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
	// calm is how long after a hold the ramp ends.
	calm = time.Minute
)

// limiter keeps a provider's callers from stampeding. While all is well it lets
// everyone through. After a throttled call it holds them, sends one as a probe,
// and then lets two more in for each call that the provider accepts.
type limiter struct {
	maxRunning int // zero is no cap

	mu      sync.Mutex
	running int
	queue   list.List // of *pass
	// round counts holds. Calls let in before a hold say nothing about the time after it.
	round     int
	heldUntil time.Time
	backoff   time.Duration
	// While ramping, tickets is how many more calls may start.
	ramping bool
	tickets int
	// spent holds the models that were told to stay away for longer than maxWait.
	// Allowances are per model, and a fallback on the same provider should still work.
	spent map[string]outage
}

type outage struct {
	until time.Time
	cause *providers.Error
}

// pass is one call's way through the limiter.
type pass struct {
	limiter *limiter
	model   string
	round   int
	// ticket is true until the provider has accepted a call that started during a ramp.
	ticket bool
	// verdict carries nil to a waiting call that may start.
	verdict chan error
}

// enter waits for the call's turn. The caller must leave a pass that it was given.
func (l *limiter) enter(ctx context.Context, model string) (*pass, error) {
	p := &pass{limiter: l, model: model}
	l.mu.Lock()
	if err := l.refusal(model); err != nil {
		l.mu.Unlock()
		return nil, err
	}
	if l.queue.Len() == 0 && l.admit(p) {
		l.mu.Unlock()
		return p, nil
	}
	p.verdict = make(chan error, 1)
	place := l.queue.PushBack(p)
	l.mu.Unlock()
	if err := l.wait(ctx, p, place); err != nil {
		return nil, err
	}
	return p, nil
}

func (l *limiter) wait(ctx context.Context, p *pass, place *list.Element) error {
	var gaveUp error
	select {
	case err := <-p.verdict:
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
	case err := <-p.verdict:
		return err
	default:
		l.queue.Remove(place)
		return gaveUp
	}
}

// refusal repeats the provider's own answer for a model that is spent.
func (l *limiter) refusal(model string) error {
	out, ok := l.spent[model]
	if !ok {
		return nil
	}
	if left := time.Until(out.until); left > 0 {
		again := *out.cause
		again.RetryAfter = left
		return &again
	}
	delete(l.spent, model)
	l.hold(0) // everyone who was sent away comes back now
	return nil
}

func (l *limiter) admit(p *pass) bool {
	if l.maxRunning > 0 && l.running >= l.maxRunning {
		return false
	}
	if l.ramping {
		since := time.Since(l.heldUntil)
		l.ramping = since < calm || l.backoff > 0 || l.queue.Len() > 0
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
		p := l.queue.Front().Value.(*pass)
		err := l.refusal(p.model)
		if err == nil && !l.admit(p) {
			return
		}
		l.queue.Remove(l.queue.Front())
		p.verdict <- err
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
func (p *pass) accepted() {
	if p.ticket {
		p.limiter.mu.Lock()
		defer p.limiter.mu.Unlock()
		p.settle(true)
		p.limiter.dispatch()
	}
}

// settle gives the call's ticket back, with another if the provider took the call.
func (p *pass) settle(accepted bool) {
	if l := p.limiter; p.ticket && p.round == l.round {
		l.tickets++
		if accepted {
			l.tickets++
			l.backoff = 0
		}
	}
	p.ticket = false
}

func (p *pass) leave(err error) {
	l := p.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running--
	p.settle(err == nil)
	if failed, ok := errors.AsType[*providers.Error](err); ok && throttled(failed) {
		l.throttle(p, failed)
	}
	l.dispatch()
}

func (l *limiter) throttle(p *pass, cause *providers.Error) {
	pause := cause.RetryAfter
	if pause > maxWait {
		if l.spent == nil {
			l.spent = map[string]outage{}
		}
		l.spent[p.model], pause = outage{time.Now().Add(pause), cause}, 0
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
