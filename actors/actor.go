package actors

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
)

// The messages that a session actor receives.
type (
	// request carries a command. Its reply has room for the one answer.
	request struct {
		// key makes the command safe to repeat, and digest ties the key to this command.
		key, digest string
		// by names the sender.
		by      string
		command session.Command
		reply   chan response
	}
	response struct {
		session.Result
		err error
	}
	// wake has the session look for work, because of the index entry with this revision.
	wake struct{ revision journal.Revision }
	// taskDone is the end of the task of one generation. An error means that its
	// outcome could not be kept, and the session has to start again from its journal.
	taskDone struct {
		generation uint64
		outcome    session.Outcome
		err        error
	}
	// alarm is the session's timer.
	alarm struct{}
	// drain releases the session once no side effect is under way.
	drain struct{}
	// evict stops the session at once, and writes nothing.
	evict struct{}
)

var errEvicted = errors.New("the session was stopped on this node")

// sessionActor is the one writer of a session. Everything in it belongs to Receive.
type sessionActor struct {
	*Supervisor
	*handle
	// life ends with this incarnation of the actor, and with it every task.
	life context.Context
	end  context.CancelFunc
	// firstGeneration is below that of every task that this incarnation starts.
	firstGeneration uint64
	ended           bool

	stored
	entry     indexEntry
	workspace Workspace
	// discovered are the models that the providers have been asked about.
	discovered map[string]bool

	// place is the backlog's last answer, and placedFor the workdir that a granted one covers.
	place     session.Place
	placedFor string

	running    session.Task
	cancel     context.CancelFunc
	generation uint64
	// inFlight counts the tasks that have not come back, cancelled ones too.
	inFlight int
	renewal  renewal

	timer *time.Timer
	// stoppedJobs have been stopped, and the journal does not say so yet.
	stoppedJobs  []string
	restingSince time.Time
	draining     bool
	// handling is the request in hand, and compacting those that wait for a compaction.
	handling   *request
	compacting []*request
	// reverting are the requests that wait for a revert.
	reverting []*request
}

// Receive handles one message, and then does all that can be done without waiting.
// Whatever does wait runs as a task and comes back as a message, so a command never
// queues behind a model call or a tool.
func (a *sessionActor) Receive(ctx actor.Context) {
	switch ctx.Message().(type) {
	case *actor.Started, *actor.Stopped:
		return
	}
	if a.ended {
		return
	}
	defer a.logPanic()

	var err error
	switch msg := ctx.Message().(type) {
	case *request:
		a.handling = msg
		switch msg.command.(type) {
		case session.Prompt, session.PursueGoal: // answered once stored, and carried out afterwards
			err = a.step(a.acceptWork)
		case session.Compact: // answered when the summary is in place
			err = a.step(a.compact)
		case session.Revert: // answered when the files are back
			err = a.step(a.revert)
		default: // Abort, PauseGoal and the others that steer the work above
			err = a.step(a.steer)
		}
	case taskDone:
		err = a.step(func() error { return a.settle(msg) })
	case wake:
		err = a.step(func() error { a.entry.adopt(msg.revision); return nil })
	case drain:
		a.draining = true
		err = a.step(nothing)
	case alarm:
		err = a.step(nothing)
	case *actor.Restarting: // after a panic; the next incarnation starts from the journal
		a.shutDown(errors.New("the session restarted after an internal error"))
		ctx.Send(ctx.Self(), wake{})
	case *actor.Stopping, evict:
		err = errEvicted
	}
	if err != nil {
		a.abandon(err)
	}
}

func nothing() error { return nil }

// step loads the session if need be, handles a message, and goes on from there.
func (a *sessionActor) step(handler func() error) error {
	err := a.life.Err()
	if err == nil && a.State == nil {
		err = a.open()
	}
	if a.place == session.PlaceDenied { // any message may be the news of a place
		a.place = session.PlaceUnasked
	}
	if err == nil {
		err = handler()
	}
	if err == nil {
		err = a.advance()
	}
	return err
}

func (a *sessionActor) logPanic() {
	if p := recover(); p != nil {
		a.Logger.Error("session panicked", "session", a.id, "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
		panic(p)
	}
}

// open replays the session. If its journal names an owner, and that is no live node,
// the owner stopped uncleanly; recording so takes the session over, and fences that owner out.
func (a *sessionActor) open() error {
	read := load
	if a.creating() {
		read = loadWhole // there is seldom anything to find
	}
	loaded, err := read(a.life, a.Store, a.id)
	if err != nil {
		return err
	}
	a.stored = loaded
	if a.Seq == 0 {
		if a.creating() {
			return nil
		}
		return noSession(a.id)
	}
	if err := a.elsewhere(a.State); err != nil {
		return err
	}
	if a.Owner() != "" {
		return a.takeOver()
	}
	if opening := a.Opening(); opening != nil {
		return a.recordOpening(opening)
	}
	return nil
}

func (a *sessionActor) creating() bool {
	if a.handling == nil {
		return false
	}
	_, creates := a.handling.command.(session.Create)
	return creates
}

func (a *sessionActor) record(body events.Body) error { return a.append(events.Event{Body: body}) }

// append stores an event and only then applies it, so that the state is never ahead of
// the journal. After an error it is unknown which of the two is behind, and the actor must end.
func (a *sessionActor) append(e events.Event) error {
	e.SessionID, e.Seq, e.Time, e.Node = a.id, a.Seq+1, now(), a.Node
	if err := a.markOwned(e); err != nil {
		return err
	}
	position, err := a.Store.Append(a.life, e, a.position)
	if err != nil {
		return err
	}
	summary, suspicion := a.Summary, a.Crashes.Suspicion()
	if err := a.Apply(e); err != nil {
		return err
	}
	a.position, a.restingSince = position, time.Time{}
	a.noteStatus()
	a.trackPlace(e.Body)
	if suspicion != "" && a.Crashes.Suspicion() == "" {
		a.admission.cleared(a.id)
	}
	if a.Observe != nil {
		a.Observe(e)
	}
	if session.StopsJobs(e.Body) {
		a.stoppedJobs = append(a.stoppedJobs, a.Workspaces.Jobs(a.id)...)
		a.Workspaces.StopJobs(a.id)
	}
	a.endRenewal(e.Body)
	a.answerCompact(e.Body, summary)
	a.answerRevert(e.Body)
	return nil
}

// world adds to what every session on this node sees what this actor has done so far.
func (a *sessionActor) world() session.World {
	w := a.Supervisor.world()
	w.Place, w.SharedCap = a.place, a.sharesCap(a.Setup.Payer)
	w.Discovered, w.WorkspaceOpen, w.NoTasks = a.discovered, a.workspace != nil, a.leaving() || a.inFlight > 0
	return w
}

// now is the time as it comes back from the journal.
func now() time.Time { return time.Now().UTC() }
