package actors

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"harness-node/events"
	"harness-node/events/journal"
)

const (
	// sweepEvery is how often the index is searched for sessions that need this node.
	sweepEvery = 100 * time.Millisecond
	// faultPause keeps the sweep from a session that has just failed here.
	faultPause = 2 * time.Second
)

// Supervisor holds a node's session actors. It starts one when a command or the
// index calls for it; each leaves by itself when it has nothing to do.
type Supervisor struct {
	*Config
	system      *actor.ActorSystem
	generations atomic.Uint64
	working     atomic.Int64
	// root ends when the supervisor has drained, and with it all that it started.
	root     context.Context
	stopRoot context.CancelFunc

	// mu guards which actors exist, and nothing that is in them.
	mu      sync.Mutex
	held    map[string]*handle
	resting map[string]time.Time
	closed  bool
}

// handle is the way to one session's actor, across its restarts.
type handle struct {
	id  string
	pid *actor.PID
	// gone is closed when the actor takes no more messages.
	gone chan struct{}
	// working says that the session counts against the node's capacity.
	working atomic.Bool
}

// NewSupervisor starts a supervisor, which resumes marked sessions by itself until it is drained.
func NewSupervisor(config Config) *Supervisor {
	// protoactor logs the messages that it cannot deliver, prompts and all.
	quiet := actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) })
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Supervisor{Config: &config, system: actor.NewActorSystem(quiet), held: map[string]*handle{}, resting: map[string]time.Time{}}
	s.root, s.stopRoot = context.WithCancel(context.Background())
	go func() {
		for s.sweep(); sleep(s.root, sweepEvery); {
			s.sweep()
		}
	}()
	return s
}

func (s *Supervisor) world() World {
	return World{Now: now(), Settings: s.Settings, Info: s.Models.Info, Gate: s.Gate}
}

// Send gives a command to a session. A non-empty key makes it idempotent. The
// error is a *Refusal, an *ElsewhereError, or a failure of the store, after
// which the command may or may not have been stored.
func (s *Supervisor) Send(ctx context.Context, sessionID, key string, command Command) (Result, error) {
	if !events.ValidSessionID(sessionID) {
		return Result{}, Refuse(NotFound, "there is no such session")
	}
	if _, reads := command.(Status); reads {
		view, err := s.status(ctx, sessionID)
		return Result{Session: view}, err
	}
	s.learn(ctx, sessionID, command)
	// An actor that is leaving, or was fenced, passes the command on to the next.
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, sweepEvery) {
		h, err := s.activate(sessionID)
		if err != nil {
			return Result{}, err
		}
		if answer, ok := s.ask(ctx, h, key, command); ok {
			return answer.Result, answer.err
		}
		if !sleep(ctx, pause) {
			return Result{}, ctx.Err()
		}
	}
}

// learn discovers the models whose window or price a command will be judged by,
// here where waiting holds up nobody else.
func (s *Supervisor) learn(ctx context.Context, sessionID string, command Command) {
	var models []string
	var terms events.Goal
	switch c := command.(type) {
	case Create:
		models = []string{c.Setup.Model}
	case Prompt:
		models = []string{c.Model}
	case PursueGoal:
		terms = c.Goal
	case ResumeGoal:
		terms.Limits = c.Limits
	}
	if terms.MaxCostUSD > 0 {
		if state, err := Load(ctx, s.Store, sessionID); err == nil { // else the command reports it
			models = state.withJudge(s.world(), state.models(s.world()), terms)
		}
	}
	for _, model := range models {
		if model != "" {
			s.Models.Discover(ctx, model)
		}
	}
}

// ask reports false if the actor left without having taken the request in hand.
func (s *Supervisor) ask(ctx context.Context, h *handle, key string, command Command) (response, bool) {
	r := &request{key, command, make(chan response, 1)}
	s.system.Root.Send(h.pid, r)
	select {
	case answer := <-r.reply:
		return answer, true
	case <-ctx.Done():
		return response{err: ctx.Err()}, true
	case <-h.gone:
		if len(r.reply) > 0 {
			return <-r.reply, true
		}
		return response{}, false
	}
}

func (s *Supervisor) find(sessionID string) *handle {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[sessionID]
}

func (s *Supervisor) activate(sessionID string) (*handle, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.held[sessionID]; h != nil {
		return h, nil
	}
	if s.closed {
		return nil, Refuse(Unavailable, "the node is draining")
	}
	h := &handle{id: sessionID, gone: make(chan struct{})}
	h.pid = s.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor {
		a := &session{Supervisor: s, handle: h, born: s.generations.Add(1), discovered: map[string]bool{}}
		a.life, a.end = context.WithCancel(s.root)
		return a
	}))
	s.held[sessionID] = h
	s.count(h, true)
	return h, nil
}

func (s *Supervisor) count(h *handle, working bool) {
	switch was := h.working.Swap(working); {
	case working && !was:
		s.working.Add(1)
	case was && !working:
		s.working.Add(-1)
	}
}

// retire forgets an actor. After a fault the sweep leaves the session alone for a while.
func (s *Supervisor) retire(h *handle, fault bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[h.id] != h {
		return
	}
	delete(s.held, h.id)
	s.count(h, false)
	if fault {
		s.resting[h.id] = now().Add(faultPause)
	}
	close(h.gone)
	s.system.Root.Stop(h.pid)
}

// elsewhere says which other node has to run a session, if any.
func (s *Supervisor) elsewhere(state *State) error {
	switch owner, pin := state.owner(), state.Setup.Pin; {
	case s.Peers == nil:
	case owner != "" && owner != s.Node && s.Peers.Alive(owner):
		return &ElsewhereError{Owner: owner}
	case pin != "" && pin != s.Node.Name():
		return &ElsewhereError{Pin: pin}
	}
	return nil
}

// sweep wakes the sessions whose time has come or whose owner is gone.
func (s *Supervisor) sweep() {
	at := now()
	s.mu.Lock()
	maps.DeleteFunc(s.resting, func(_ string, until time.Time) bool { return !at.Before(until) })
	s.mu.Unlock()
	for mark := range s.Store.Marks(at) {
		if s.Capacity > 0 && s.Working() >= s.Capacity {
			return
		}
		if s.neglected(mark.SessionID) && s.inCharge(mark) {
			if h, err := s.activate(mark.SessionID); err == nil {
				s.system.Root.Send(h.pid, wake{mark.Revision})
			}
		}
	}
}

func (s *Supervisor) neglected(sessionID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, resting := s.resting[sessionID]
	return s.held[sessionID] == nil && !resting
}

func (s *Supervisor) inCharge(mark journal.Mark) bool {
	if s.Peers == nil || mark.Owner == s.Node {
		return true
	}
	return (mark.Owner == "" || !s.Peers.Alive(mark.Owner)) && s.Peers.Chosen(mark)
}

// status asks the actor, whose mailbox puts the answer behind any append in progress, or else replays.
func (s *Supervisor) status(ctx context.Context, sessionID string) (events.Session, error) {
	if h := s.find(sessionID); h != nil {
		if answer, ok := s.ask(ctx, h, "", Status{}); ok && answer.err == nil {
			return answer.Session, nil
		}
	}
	state, err := Load(ctx, s.Store, sessionID)
	if err != nil {
		return events.Session{}, err
	}
	return state.View(s.world()), nil
}

// History returns the messages that the model sees or, with all, every one that it ever saw.
func (s *Supervisor) History(ctx context.Context, sessionID string, all bool) ([]events.Message, error) {
	if all {
		return transcript(ctx, s.Store, sessionID)
	}
	state, err := Load(ctx, s.Store, sessionID)
	if err != nil {
		return nil, err
	}
	return state.History.Messages, nil
}

// Overlay replaces entries of the index with the present view of the sessions held here.
func (s *Supervisor) Overlay(ctx context.Context, sessions []events.Session) {
	var asking sync.WaitGroup
	for i := range sessions {
		if h := s.find(sessions[i].ID); h != nil {
			asking.Go(func() {
				if answer, ok := s.ask(ctx, h, "", Status{}); ok && answer.err == nil {
					sessions[i] = answer.Session
				}
			})
		}
	}
	asking.Wait()
}

// Reindex writes a session's entry from its journal.
func (s *Supervisor) Reindex(ctx context.Context, sessionID string) error {
	state, err := Load(ctx, s.Store, sessionID)
	if err != nil {
		return err
	}
	entry := journal.Entry{Session: state.View(s.world())}
	if state.unfinished() {
		entry.WakeAt = now()
	}
	_, err = s.Store.PutEntry(ctx, entry, 0)
	return err
}

// Evict stops a session's actor, tools and jobs on this node, and writes nothing.
func (s *Supervisor) Evict(ctx context.Context, sessionID string) error {
	h := s.find(sessionID)
	if h == nil {
		s.Workspaces.StopJobs(sessionID)
		return nil
	}
	return s.dismiss(ctx, []*handle{h}, evict{})
}

// dismiss sends a message to each actor, and waits until all have left.
func (s *Supervisor) dismiss(ctx context.Context, handles []*handle, msg any) error {
	for _, h := range handles {
		s.system.Root.Send(h.pid, msg)
	}
	for _, h := range handles {
		select {
		case <-h.gone:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Runs reports whether the session is at work here. One that has just been created is not.
func (s *Supervisor) Runs(sessionID string) bool {
	h := s.find(sessionID)
	return h != nil && h.working.Load()
}

// Working is the number of sessions that are loading or have a task under way.
func (s *Supervisor) Working() int { return int(s.working.Load()) }

// Held is the number of sessions in memory.
func (s *Supervisor) Held() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held)
}

// Drain takes up no more sessions and releases those that it holds, each once
// its running tool has finished. What is left when ctx ends is stopped as by a crash.
func (s *Supervisor) Drain(ctx context.Context) error {
	s.mu.Lock()
	s.closed = true
	handles := slices.Collect(maps.Values(s.held))
	s.mu.Unlock()
	err := s.dismiss(ctx, handles, drain{})
	s.stopRoot()
	_ = s.dismiss(context.WithoutCancel(ctx), handles, evict{}) // nothing waits any more, so this ends
	return err
}
