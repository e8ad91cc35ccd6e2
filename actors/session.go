package actors

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
)

// The messages that a session actor receives.
type (
	// request carries a command. Its reply has room for the one answer.
	request struct {
		key     string
		command Command
		reply   chan response
	}
	response struct {
		Result
		err error
	}
	// wake has the session look for work, because of the mark with this revision.
	wake struct{ revision journal.Revision }
	// finished is the outcome of the task of one generation.
	finished struct {
		generation uint64
		outcome    outcome
	}
	// alarm is the session's timer.
	alarm struct{}
	// drain releases the session once no side effect is under way.
	drain struct{}
	// evict stops the session at once, and writes nothing.
	evict struct{}
)

// session is the actor. Everything in it belongs to Receive.
type session struct {
	*Supervisor
	*handle
	// life ends with this incarnation of the actor, and with it every task.
	life context.Context
	end  context.CancelFunc
	// born is below the generation of every task that this incarnation starts.
	born uint64
	over bool

	stored
	listing   listing
	workspace Workspace
	// discovered are the models that the providers have been asked about.
	discovered map[string]bool

	running    task
	cancel     context.CancelFunc
	generation uint64
	// inFlight counts the tasks that have not come back, cancelled ones too.
	inFlight int

	timer        *time.Timer
	restingSince time.Time
	draining     bool
	// handling is the request in hand, and compacting those that wait for a fold.
	handling   *request
	compacting []*request
}

// Receive handles one message and then does whatever can be done without waiting.
func (a *session) Receive(ctx actor.Context) {
	if a.over {
		return
	}
	var err error
	switch msg := ctx.Message().(type) {
	case *actor.Started, *actor.Stopped:
		return
	case *actor.Restarting: // after a panic; the next incarnation starts from the journal
		a.shut(errors.New("the session restarted after an internal error"))
		ctx.Send(ctx.Self(), wake{})
		return
	case *actor.Stopping, evict:
		err = errEvicted
	default:
		defer a.logPanic()
		if err = a.life.Err(); err == nil {
			err = a.receive(msg)
		}
		if err == nil {
			err = a.advance()
		}
	}
	if err != nil {
		a.abandon(err)
	}
}

var errEvicted = errors.New("the session was stopped on this node")

func (a *session) logPanic() {
	if p := recover(); p != nil {
		a.Logger.Error("session panicked", "session", a.id, "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
		panic(p)
	}
}

func (a *session) receive(msg any) error {
	var command Command
	if r, ok := msg.(*request); ok {
		a.handling, command = r, r.command
	}
	if a.State == nil {
		if err := a.open(command); err != nil {
			return err
		}
	}
	switch msg := msg.(type) {
	case *request:
		return a.obey(msg)
	case finished:
		return a.settle(msg)
	case wake:
		a.listing.adopt(msg.revision)
	case drain:
		a.draining = true
	}
	return nil
}

// open replays the session and, if its last owner is gone, takes it over.
func (a *session) open(command Command) (err error) {
	loaded, err := load(a.life, a.Store, a.id)
	if err != nil {
		return err
	}
	a.stored = loaded
	if _, creates := command.(Create); a.Seq == 0 && creates {
		return nil
	} else if a.Seq == 0 {
		return noSession(a.id)
	}
	if err := a.elsewhere(a.State); err != nil {
		return err
	}
	if a.owner() != "" {
		return a.record("", &events.SessionRecovered{})
	}
	return nil
}

// obey journals a command before it is acknowledged.
func (a *session) obey(r *request) error {
	if seq := a.receipt(r.key); seq != 0 {
		a.acknowledge(Result{Seq: seq, Repeated: true}, "this request has already been carried out")
		return nil
	}
	body, err := a.decide(a.world(), r.command)
	if err != nil {
		a.answer(Result{}, err)
		return nil
	} else if body == nil {
		a.acknowledge(Result{}, "the history has no more turns than are to be kept")
		return nil
	}
	if err := a.record(r.key, body); err != nil {
		return err
	}
	if a.running != nil && a.running.yields(a.State, a.world()) {
		a.interrupt()
	}
	// A stop needs no model or tool, so its sender can be told of a session at rest.
	seq := a.Seq
	if a.Stop != nil {
		_, err = a.proceed()
	}
	a.count(a.handle, a.busy())
	a.acknowledge(Result{Seq: seq}, "")
	return err
}

// acknowledge answers the request in hand. A Compact waits for the fold that is under way, or is told why there is none.
func (a *session) acknowledge(result Result, whyNoFold string) {
	if _, compacts := a.handling.command.(Compact); compacts && a.CompactRequest != nil {
		a.compacting, a.handling = append(a.compacting, a.handling), nil
		return
	} else if compacts {
		result.Compaction.SkipReason = whyNoFold
	}
	a.answer(result, nil)
}

func (a *session) answer(result Result, err error) {
	a.respond(a.handling, result, err)
	a.handling = nil
}

func (a *session) respond(r *request, result Result, err error) {
	if err == nil {
		result.Session = a.View(a.world())
	}
	r.reply <- response{result, err}
}

// record appends an event and then applies it. After an error nothing more may be done.
func (a *session) record(key string, body events.Body) error {
	e := events.Event{SessionID: a.id, Seq: a.Seq + 1, Time: now(), Node: a.Node, Key: key, Body: body}
	if err := a.mark(e); err != nil {
		return err
	}
	position, err := a.Store.Append(a.life, e, a.position)
	if err != nil {
		return err
	}
	summary := a.Summary
	if err := a.Apply(e); err != nil {
		return err
	}
	a.position, a.restingSince = position, time.Time{}
	a.noteStatus()
	a.react(e, summary)
	return nil
}

// react does what follows from an event beside the change of state.
func (a *session) react(e events.Event, summary *events.Message) {
	if a.Observe != nil {
		a.Observe(e)
	}
	switch body := e.Body.(type) {
	case *events.HistoryCompacted:
		a.compacted(events.Compaction{TurnsFolded: body.TurnsFolded, FirstID: body.FirstID, LastID: body.LastID, Summary: summary}, nil)
	case *events.CompactionFailed:
		if body.Error == errFreesNothing.Error() {
			a.compacted(events.Compaction{SkipReason: body.Error}, nil)
		}
		a.compacted(events.Compaction{}, refusal.New(refusal.Upstream, "no summary could be had: %s", body.Error))
	case *events.StopRequested:
		a.compacted(events.Compaction{}, refusal.New(refusal.Conflict, "the compaction was aborted"))
		if !body.Gentle {
			a.Workspaces.StopJobs(a.id)
		}
	case *events.GoalAchieved, *events.GoalPaused, *events.GoalCleared:
		a.Workspaces.StopJobs(a.id)
	}
}

func (a *session) compacted(compaction events.Compaction, err error) {
	for _, r := range a.compacting {
		a.respond(r, Result{Seq: a.Seq, Compaction: compaction}, err)
	}
	a.compacting = nil
}

func (a *session) post(msg any) { a.system.Root.Send(a.pid, msg) }

// now is the time as it comes back from the journal.
func now() time.Time { return time.Now().UTC() }
