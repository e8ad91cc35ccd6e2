package actors

import (
	"cmp"
	"context"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
)

// linger is how long a resting session stays in memory, in case more work follows.
const linger = time.Second

// proceed is the loop: it carries out what Next says until that is a task or rest.
func (a *sessionActor) proceed() (session.Rest, error) {
	for a.running == nil {
		switch action := session.Next(a.State, a.world()).(type) {
		case session.Record:
			if err := a.record(action.Body); err != nil {
				return session.Rest{}, err
			}
		case session.AskForPlace:
			if err := a.askForPlace(); err != nil {
				return session.Rest{}, err
			}
		case session.Task:
			a.startTask(action)
		case session.Rest:
			return action, nil
		}
	}
	return session.Rest{}, nil
}

// advance makes all the progress that it can, and then decides whether the session
// stays in memory. It stays while a task is out, and for a moment after. A session
// that waits for longer leaves, and the index wakes it on any node when its time comes.
func (a *sessionActor) advance() error {
	if a.leaving() && a.running != nil && !hasSideEffects(a.running) {
		a.cancelTask()
	}
	rest, err := a.proceed()
	if err != nil {
		return err
	}
	if jobs := a.stoppedJobs; len(jobs) > 0 && a.running == nil {
		a.stoppedJobs = nil
		if err := a.record(&events.JobsStopped{Commands: jobs}); err != nil {
			return err
		}
	}
	a.snapshotIfDue(cmp.Or(a.SnapshotEvery, snapshotEvery))
	if a.inFlight > 0 {
		return a.stay(a.keepCache())
	}
	a.restWithoutPlace()
	if leaveAt := a.leaveAt(); now().Before(leaveAt) || !rest.Until.IsZero() && rest.Until.Before(leaveAt) {
		return a.stay(earliest(leaveAt, rest.Until))
	}
	return a.leave(rest.Until)
}

// leaveAt is when a resting session leaves memory. The zero time means now.
func (a *sessionActor) leaveAt() time.Time {
	if a.restingSince.IsZero() {
		a.restingSince = now()
	}
	switch {
	case a.leaving() || a.Seq == 0:
		return time.Time{}
	case a.Submitted && !a.Busy() && a.Owner() == "": // other goals may wait to see its end in the index
		return time.Time{}
	case a.Peers.Alone():
	case a.Owner() == "": // another node may take it up at any moment, which would leave this copy stale
		return time.Time{}
	case a.Workspaces.HasJobs(a.id): // it could wake on any node, but its jobs cannot follow it
		return now().Add(linger)
	}
	return a.restingSince.Add(linger)
}

func hasSideEffects(t session.Task) bool {
	tools, ok := t.(session.RunTools)
	return ok && !tools.ReadOnly
}

// startTask runs a task in a goroutine of its own. Its generation tells its outcome
// from that of a task which was cancelled, or belonged to the actor before a restart.
func (a *sessionActor) startTask(t session.Task) {
	ctx, cancel := context.WithCancel(a.life)
	a.running, a.cancel = t, cancel
	a.generation = a.launch(ctx, cancel, t)
}

func (a *sessionActor) launch(ctx context.Context, cancel context.CancelFunc, t session.Task) (generation uint64) {
	generation = a.generations.Add(1)
	a.inFlight++
	env := &taskEnv{Supervisor: a.Supervisor, sessionID: a.id, seq: a.Seq, workspace: a.workspace, payer: a.Setup.Payer}
	done := taskDone{generation: generation}
	if env.payer != (events.Payer{}) {
		env.likely, _ = a.LikelyCost(a.world(), t)
	}
	a.goroutines.Schedule(func() {
		defer cancel()
		if done.outcome, done.err = env.perform(ctx, t); a.life.Err() != nil {
			discard(done.outcome)
			return
		}
		awaitSuspension(ctx, done.outcome)
		a.system.Root.Send(a.pid, done)
	})
	return generation
}

func (a *sessionActor) cancelTask() {
	a.cancel()
	a.running, a.generation = nil, 0
}

// settle records a task's outcome. Of a cancelled task, only the cost counts.
func (a *sessionActor) settle(done taskDone) error {
	if done.generation < a.firstGeneration {
		discard(done.outcome)
		return nil
	}
	a.inFlight--
	if done.generation != a.generation {
		discard(done.outcome)
		return a.recordAll(session.Bill(done.outcome))
	}
	if done.err != nil {
		return a.taskFailed(done.err)
	}
	if discover, ok := a.running.(session.Discover); ok {
		a.discovered[discover.Model] = true
	}
	if opened, ok := done.outcome.(workspaceOpened); ok {
		a.workspace = opened.workspace
	}
	a.running = nil
	return a.recordAll(a.Settle(a.world(), done.outcome))
}

func (a *sessionActor) recordAll(bodies []events.Body) error {
	for _, body := range bodies {
		if err := a.record(body); err != nil {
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
