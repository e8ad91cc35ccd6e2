package actors

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"harness-node/actors/backlog"
	"harness-node/actors/budget"
	"harness-node/events"
)

const (
	// sweepEvery is how often the backlog is searched for timers that are due and owners that are gone.
	sweepEvery = 100 * time.Millisecond
	// faultPause keeps the sweep from a session that has just failed here.
	faultPause = 2 * time.Second
)

// MaxClones is how many repositories a node fetches at once.
func MaxClones() int { return max(4, 2*runtime.NumCPU()) }

// admission is the one way in which a session comes to work on this node. The backlog
// decides; this feeds it, takes what a plan needs of the shared limits, and wakes the sessions.
type admission struct {
	*Supervisor
	// nudged asks for a plan before the next sweep.
	nudged chan struct{}
	// queued counts the sessions that want a place.
	queued atomic.Int64

	// lock comes before the supervisor's mu.
	lock    sync.Mutex
	backlog *backlog.Backlog
	places  map[string]*place
}

// place is one that the backlog has given out.
type place struct {
	workdir   string
	suspicion events.Suspicion
	// confirmed says that the shared limits have counted it too, until leave is called.
	confirmed bool
	leave     func()
}

func newAdmission(s *Supervisor) *admission {
	return &admission{Supervisor: s, nudged: make(chan struct{}, 1), backlog: backlog.New(), places: map[string]*place{}}
}

// run plans until the supervisor has drained.
func (a *admission) run() {
	ticks := time.NewTicker(sweepEvery)
	defer ticks.Stop()
	for a.sweep(); ; {
		select {
		case <-ticks.C:
			a.sweep()
		case <-a.nudged:
			began := time.Now()
			a.with(func(w backlog.World) { a.start(a.backlog.Plan(w), "") })
			// A plan may pass over a long backlog, and a burst of submissions is not to pay for one each.
			time.Sleep(min(sweepEvery, 4*time.Since(began)))
		case <-a.root.Done():
			return
		}
	}
}

func (a *admission) nudge() {
	select {
	case a.nudged <- struct{}{}:
	default:
	}
}

func (a *admission) sweep() {
	at := now()
	a.mu.Lock()
	maps.DeleteFunc(a.faulted, func(_ string, until time.Time) bool { return !at.Before(until) })
	a.mu.Unlock()
	a.with(func(w backlog.World) {
		placed, unplaced := a.backlog.Tick(w)
		a.start(placed, "")
		for _, due := range unplaced {
			if !a.Suspended() || due.Owner == a.Node {
				a.wake(due)
			}
		}
	})
}

// with brings the backlog up to date with the index, and runs use under the lock.
func (a *admission) with(use func(backlog.World)) {
	a.lock.Lock()
	defer a.lock.Unlock()
	changes, loaded := a.Store.TakeMarks()
	a.backlog.Note(changes)
	a.queued.Store(int64(a.backlog.Queued()))
	places := a.Capacity
	if a.Suspended() || a.isClosed() {
		places = 0
	} else if places == 0 {
		places = math.MaxInt
	}
	use(backlog.World{
		Now: now(), Self: a.Node, Places: places, Clones: MaxClones(), Loaded: loaded, Attended: a.attended, Peers: a.Peers,
		Allowance: func(payer events.Payer) backlog.Allowance { return a.Ledger.Allowance(a.limits(payer)) },
	})
}

// start wakes the sessions that have been given a place, but for asker, which is awake.
// Where other nodes count towards a limit too, the ledger has the last word.
func (a *admission) start(starts []backlog.Start, asker string) {
	for _, s := range starts {
		p, shared := &place{workdir: s.Workdir, suspicion: s.Suspicion, leave: func() {}}, a.sharedCounts(s)
		a.places[s.SessionID] = p
		if p.confirmed = len(shared) == 0; !p.confirmed {
			go a.confirm(s, p, shared)
		} else if s.SessionID != asker {
			a.wake(s)
		}
	}
	a.working.Store(int64(len(a.places)))
}

// sharedCounts lists the limits on how many sessions work at once that other nodes can reach too.
func (a *admission) sharedCounts(s backlog.Start) []budget.Limit {
	if a.Peers.Alone() {
		return nil
	}
	limits := slices.DeleteFunc(a.limits(s.Payer), func(l budget.Limit) bool { return l.MaxRunning == 0 })
	if sharesWorkdir(s) {
		limits = append(limits, budget.Limit{Name: "workdir/" + s.Workdir, MaxRunning: 1})
	}
	return limits
}

// confirm asks the ledger for a place. If another node was quicker, the session is back in line
// at the next sweep, or when it next asks.
//
// The ledger counts only who is at work, and a goal keeps its workdir while it waits. That goal
// has said so in the index before it left the ledger, so the index is read after the entry.
func (a *admission) confirm(s backlog.Start, p *place, shared []budget.Limit) {
	leave, entered := a.Ledger.Enter(shared)
	granted := entered && (!sharesWorkdir(s) || a.Store.CatchUp(a.root) == nil)
	a.with(func(backlog.World) {
		wanted := a.places[s.SessionID] == p
		if wanted && granted && !a.backlog.Contested(s.SessionID) {
			p.confirmed, p.leave = true, leave
			a.wake(s)
			return
		}
		if entered {
			leave()
		}
		if wanted {
			a.takeBack(s.SessionID)
		}
	})
}

func sharesWorkdir(s backlog.Start) bool { return s.Workdir != "" && s.Pin == "" }

func (a *admission) wake(s backlog.Start) {
	if h, err := a.activate(s.SessionID); err == nil {
		a.system.Root.Send(h.pid, wake{s.Revision})
	} else {
		a.takeBack(s.SessionID)
	}
}

// ask reports whether a session in this node's memory has a place for its ticket. If
// not, it is in line, and is woken when it gets one.
func (a *admission) ask(sessionID string, ticket events.Ticket, pin string) (granted bool) {
	a.with(func(w backlog.World) {
		if p := a.places[sessionID]; p == nil || p.suspicion != ticket.Suspicion || ticket.Workdir != "" && ticket.Workdir != p.workdir {
			a.takeBack(sessionID)
			a.backlog.Ask(sessionID, ticket, pin)
			a.start(a.backlog.Plan(w), sessionID)
		}
		p := a.places[sessionID]
		granted = p != nil && p.confirmed
	})
	return granted
}

// release ends a session's place, or its wait for one.
func (a *admission) release(sessionID string) {
	a.with(func(backlog.World) { a.takeBack(sessionID) })
	a.nudge()
}

func (a *admission) takeBack(sessionID string) {
	if p := a.places[sessionID]; p != nil {
		p.leave()
		delete(a.places, sessionID)
		a.working.Store(int64(len(a.places)))
	}
	a.backlog.Release(sessionID)
}

func (a *admission) cloned(sessionID string) {
	a.with(func(backlog.World) { a.backlog.Cloned(sessionID) })
	a.nudge()
}

func (a *admission) cleared(sessionID string) {
	a.with(func(backlog.World) {
		if p := a.places[sessionID]; p != nil {
			p.suspicion = ""
			a.backlog.Cleared(sessionID)
		}
	})
	a.nudge()
}

// Queued is the number of sessions that want a place, on all nodes.
func (s *Supervisor) Queued() int { return int(s.admission.queued.Load()) }

// Explain has a queued session say what it waits for.
func (s *Supervisor) Explain(found *events.Session) {
	if found.Status() == events.StatusQueued {
		s.admission.with(func(w backlog.World) { found.Waiting = s.admission.backlog.Why(found.ID, w) })
	}
}

// Activity says how the sessions of a batch stand, on all nodes.
func (s *Supervisor) Activity(batch string) (activity backlog.Activity) {
	s.admission.with(func(backlog.World) {
		activity = s.admission.backlog.Activity(func(payer events.Payer) bool { return payer.Batch == batch })
	})
	return activity
}

// After lists the goals that a queued session comes after.
func (s *Supervisor) After(sessionID string) (earlier []string) {
	s.admission.with(func(backlog.World) { earlier = s.admission.backlog.After(sessionID) })
	return earlier
}

// limits are those that the payer's sessions share.
func (s *Supervisor) limits(payer events.Payer) []budget.Limit {
	if payer == (events.Payer{}) || s.Limits == nil {
		return nil
	}
	return s.Limits(payer)
}

func (s *Supervisor) sharesCap(payer events.Payer) bool {
	return slices.ContainsFunc(s.limits(payer), func(l budget.Limit) bool { return l.MaxUSD > 0 })
}
