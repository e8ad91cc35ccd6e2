package budget

import (
	"context"
	"errors"
	"sync"
	"time"

	"harness-node/actors/backlog"
	"harness-node/events"
	"harness-node/internal/util/clock"
)

const (
	// askAgain separates the tries of a call that has to wait for others, and writeAgain those of a failed write.
	askAgain   = 50 * time.Millisecond
	writeAgain = time.Second
)

// ErrClosed says that a limit allows no further call, until someone raises or opens it.
var ErrClosed = errors.New("a shared limit allows no further model call")

// Table holds the rows that all nodes share. A journal.Table is one.
type Table interface {
	Get(name string) *Row
	Update(ctx context.Context, name string, change func(*Row) (*Row, error)) error
}

// Ledger is one node's part in all limits. It is safe for concurrent use.
type Ledger struct {
	node  events.NodeID
	alive func(events.NodeID) bool
	table Table

	life    context.Context
	end     context.CancelFunc
	writing sync.WaitGroup

	mu       sync.Mutex
	accounts map[string]*account
	// closed starts no further writer. A call that ends later stays counted at its likely cost.
	closed bool
}

// account is this node's share of one limit. One write of it is under way at a time, and
// carries all the claims and changes that have come since the last.
type account struct {
	share  Share
	claims []*claim
	// unwritten says that the table is behind share, and writing that a goroutine sees to it.
	unwritten, writing bool
}

type claim struct {
	limit  Limit
	amount Share
	// verdict is set before done is closed.
	verdict verdict
	done    chan struct{}
}

// New returns the ledger of a node. alive reports whether another node may still be running.
// The caller must call Close.
func New(node events.NodeID, alive func(events.NodeID) bool, table Table) *Ledger {
	l := &Ledger{node: node, alive: alive, table: table, accounts: map[string]*account{}}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// Close writes what is left to write, unless ctx ends first.
func (l *Ledger) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, l.end)()
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.writing.Wait()
	l.end()
}

// Reserve returns once a model call of that likely cost fits under all the limits, which it
// reads anew for each try. The caller must then give settle the call's true cost.
func (l *Ledger) Reserve(ctx context.Context, limits func() []Limit, likelyUSD float64) (settle func(costUSD float64), err error) {
	amount := Share{Calls: 1, InFlight: 1, ReservedUSD: likelyUSD}
	for {
		current := limits()
		switch l.takeAll(current, amount) {
		case refused:
			return nil, ErrClosed
		case granted:
			return func(costUSD float64) {
				l.addAll(current, Share{SpentUSD: costUSD, InFlight: -1, ReservedUSD: -likelyUSD})
			}, nil
		case notYet:
		}
		if err := clock.Sleep(ctx, askAgain); err != nil {
			return nil, err
		}
	}
}

// Enter counts one more session as running under the limits, if all of them have room. The caller must then call leave.
func (l *Ledger) Enter(limits []Limit) (leave func(), ok bool) {
	return func() { l.addAll(limits, Share{Running: -1}) }, l.takeAll(limits, Share{Running: 1}) == granted
}

// Allowance says what the limits leave, as far as this node has heard.
func (l *Ledger) Allowance(limits []Limit) (a backlog.Allowance) {
	for _, limit := range limits {
		row := l.table.Get(limit.Name)
		others := row.others(l.node, l.alive)
		used := others.plus(l.share(limit.Name))
		if a.Closed == nil {
			a.Closed = limit.closed(row, used)
		}
		if limit.MaxRunning > 0 {
			a.MaxRunning, a.Elsewhere = limit.MaxRunning, others.Running
		}
		if left := limit.MaxUSD - used.SpentUSD - used.ReservedUSD; limit.MaxUSD > 0 && (!a.Capped || left < a.LeftUSD) {
			a.Capped, a.LeftUSD, a.CallUSD = true, left, used.meanCall()
		}
	}
	return a
}

// Spent is what has been spent under the limit of that name, as far as this node has heard.
func (l *Ledger) Spent(name string) float64 {
	return l.table.Get(name).others(l.node, l.alive).plus(l.share(name)).SpentUSD
}

func (l *Ledger) share(name string) Share {
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.accounts[name]; a != nil {
		return a.share
	}
	return Share{}
}

// takeAll takes the amount under every limit, or under none.
func (l *Ledger) takeAll(limits []Limit, amount Share) verdict {
	for i, limit := range limits {
		if v := l.take(limit, amount); v != granted {
			l.addAll(limits[:i], Share{0, -amount.Calls, -amount.InFlight, -amount.ReservedUSD, -amount.Running})
			return v
		}
	}
	return granted
}

func (l *Ledger) take(limit Limit, amount Share) verdict {
	switch {
	case limit.Closed != nil:
		return refused
	case limit.MaxUSD == 0 && amount.Running == 0: // there is nothing to decide, so the call need not wait for a write
		l.addAll([]Limit{limit}, amount)
		return granted
	}
	c := &claim{limit: limit, amount: amount, done: make(chan struct{})}
	l.edit(limit.Name, func(a *account) { a.claims = append(a.claims, c) })
	<-c.done
	return c.verdict
}

// addAll changes this node's shares at once, and the table soon after.
func (l *Ledger) addAll(limits []Limit, change Share) {
	for _, limit := range limits {
		l.edit(limit.Name, func(a *account) { a.share, a.unwritten = a.share.plus(change), true })
	}
}

func (l *Ledger) edit(name string, change func(*account)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accounts[name]
	if a == nil {
		a = &account{}
		l.accounts[name] = a
	}
	switch change(a); {
	case a.writing:
	case l.closed:
		for _, c := range a.claims {
			c.verdict = notYet
			close(c.done)
		}
		a.claims = nil
	default:
		a.writing = true
		l.writing.Go(func() {
			for l.write(name, a) {
			}
		})
	}
}

// write makes one write of an account, and reports false if there was nothing to write.
func (l *Ledger) write(name string, a *account) bool {
	l.mu.Lock()
	share, claims := a.share, a.claims
	a.writing = len(claims) > 0 || a.unwritten && l.life.Err() == nil
	a.claims, a.unwritten = nil, false
	if !a.writing {
		l.mu.Unlock()
		return false
	}
	l.mu.Unlock()

	var taken Share
	err := l.table.Update(l.life, name, func(row *Row) (*Row, error) {
		used, stoppedAt := row.others(l.node, l.alive).plus(share), 0.0
		taken = Share{}
		for _, c := range claims {
			switch c.verdict = c.limit.judge(used.plus(taken), c.amount); c.verdict {
			case granted:
				taken = taken.plus(c.amount)
			case refused:
				stoppedAt = c.limit.MaxUSD
			case notYet:
			}
		}
		return row.with(l.node, share.plus(taken), stoppedAt), nil
	})

	l.mu.Lock()
	if err == nil {
		a.share = a.share.plus(taken)
	} else {
		a.unwritten = true
	}
	l.mu.Unlock()
	for _, c := range claims {
		if err != nil {
			c.verdict = notYet
		}
		close(c.done)
	}
	if err != nil {
		_ = clock.Sleep(l.life, writeAgain) // it fails only at Close, which ends the writing
	}
	return true
}
