package actors

import (
	"cmp"
	"context"
	"time"

	"harness-node/events"
)

// linger is how long a resting session stays in memory, in case more work follows.
const linger = time.Second

// advance makes all the progress that it can, and then keeps house.
func (a *session) advance() error {
	if a.draining && a.running != nil && !hasSideEffects(a.running) {
		a.interrupt()
	}
	rest, err := a.proceed()
	if err != nil {
		return err
	}
	a.snapshotIfDue(cmp.Or(a.SnapshotEvery, snapshotEvery))
	if a.count(a.handle, a.inFlight > 0); a.inFlight > 0 {
		return a.stay(time.Time{})
	}
	if a.restingSince.IsZero() {
		a.restingSince = now()
	}
	leaveAt := a.restingSince.Add(linger)
	// A waiting session could wake on any node, but its jobs cannot follow it.
	if !a.Peers.Alone() && a.owner() != "" && a.Workspaces.HasJobs(a.id) {
		leaveAt = now().Add(linger)
	}
	// In a cluster another node may take up an idle session at any moment, which would leave this copy stale.
	stale := a.Seq == 0 || a.owner() == "" && !a.Peers.Alone()
	if soon := !rest.Until.IsZero() && rest.Until.Before(leaveAt); !a.draining && !stale && (soon || now().Before(leaveAt)) {
		return a.stay(earliest(leaveAt, rest.Until))
	}
	return a.leave(rest.Until)
}

// proceed is the loop: it journals what Next says until that is a task or rest.
func (a *session) proceed() (Rest, error) {
	for a.running == nil {
		w := a.world()
		if !a.halting() && !a.draining && a.inFlight == 0 && a.unfinished() && a.undiscovered(w) != "" {
			a.start(discover{model: a.undiscovered(w)})
			break
		}
		switch action := Next(a.State, w).(type) {
		case Rest:
			return action, nil
		case Record:
			if err := a.record("", action.Body); err != nil {
				return Rest{}, err
			}
		case task:
			switch _, needsFiles := action.(fileTask); {
			case a.draining || a.inFlight > 0: // a cancelled task is gone before the next one starts
				return Rest{Until: w.Now}, nil
			case a.Released: // the journal names the owner before anything is done
				if err := a.record("", &events.SessionClaimed{}); err != nil {
					return Rest{}, err
				}
			case needsFiles && a.workspace == nil:
				a.start(openWorkspace{place: a.Setup.Place, checkpoint: a.Checkpoint})
			default:
				a.start(action)
			}
		}
	}
	return Rest{}, nil
}

func hasSideEffects(t task) bool {
	tools, ok := t.(runTools)
	return ok && !tools.readOnly
}

func (a *session) start(t task) {
	ctx, cancel := context.WithCancel(a.life)
	a.running, a.cancel = t, cancel
	a.generation = a.generations.Add(1)
	a.inFlight++
	env, generation := taskEnv{a.Config, a.id, a.workspace}, a.generation
	go func() {
		defer cancel()
		outcome := perform(ctx, t, env)
		if a.life.Err() != nil {
			discard(outcome)
			return
		}
		a.post(finished{generation, outcome})
	}()
}

func (a *session) interrupt() {
	a.cancel()
	a.running, a.generation = nil, 0
}

// settle records a task's outcome. Of a stale one, only the cost counts.
func (a *session) settle(done finished) error {
	if done.generation < a.born { // from before a restart
		discard(done.outcome)
		return nil
	}
	a.inFlight--
	bodies := billed(done.outcome)
	if done.generation != a.generation {
		discard(done.outcome)
	} else {
		a.running = nil
		switch o := done.outcome.(type) {
		case crashed:
			return o.err
		case opened:
			a.workspace = o.workspace
		case discover:
			a.discovered[o.model] = true
		}
		bodies = done.outcome.settle(a.State, a.world())
	}
	for _, body := range bodies {
		if err := a.record("", body); err != nil {
			return err
		}
	}
	return nil
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
