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

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/tool"
)

// supervision is the strategy for a session's actor that panics. That actor alone is
// restarted, and begins again from its journal. One that keeps panicking is stopped; the
// sweep tries it again later, and its count of recoveries ends that with a crash_loop pause.
var supervision = actor.NewOneForOneStrategy(maxRestarts, restartWindow, actor.DefaultDecider)

const (
	maxRestarts   = 10
	restartWindow = 10 * time.Second
)

// Supervisor holds a node's session actors. It starts one when a command or the
// index calls for it; each leaves by itself when it has nothing to do.
type Supervisor struct {
	*Config
	ownTools   map[string]tool.Tool
	system     *actor.ActorSystem
	goroutines *goroutines
	// rules are Config.Settings and Config.Gate, until Reconfigure replaces them.
	rules       atomic.Pointer[session.World]
	generations atomic.Uint64
	admission   *admission
	// working counts the places that are given out.
	working   atomic.Int64
	suspended atomic.Bool
	// longOutput is held while a long output is in memory.
	longOutput chan struct{}
	// root ends when the supervisor has drained, and with it all that it started.
	root     context.Context
	stopRoot context.CancelFunc

	// mu guards which actors exist, and nothing that is in them.
	mu   sync.Mutex
	held map[string]*handle
	// faulted are the sessions that have just failed here, with the time of their next try.
	faulted map[string]time.Time
	closed  bool
}

// handle is the way to one session's actor, across its restarts.
type handle struct {
	// writing is the reply that the worker is writing, if it is.
	writing atomic.Pointer[liveText]
	id      string
	pid     *actor.PID
	// gone is closed when the actor takes no more messages.
	gone chan struct{}
}

// NewSupervisor starts a supervisor, which resumes marked sessions by itself until it is drained.
func NewSupervisor(config Config) *Supervisor {
	if config.Logger == nil {
		config.Logger = slog.New(slog.DiscardHandler)
	}
	s := &Supervisor{Config: &config, ownTools: ownTools(config.Store), system: newActorSystem(), held: map[string]*handle{}, faulted: map[string]time.Time{}}
	s.Reconfigure(config.Settings, config.Gate)
	s.root, s.stopRoot = context.WithCancel(context.Background())
	s.goroutines = newGoroutines(s.root)
	s.longOutput = make(chan struct{}, 1)
	s.admission = newAdmission(s)
	go s.admission.run()
	return s
}

// Reconfigure takes effect at each session's next decision.
func (s *Supervisor) Reconfigure(settings events.Settings, gate session.Gate) {
	s.rules.Store(&session.World{Settings: settings, Gate: gate})
}

func (s *Supervisor) world() session.World {
	w := *s.rules.Load()
	w.Now, w.Info = now(), s.Models.Info
	return w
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
		return nil, refusal.New(refusal.Unavailable, "the node is draining")
	}
	h := &handle{id: sessionID, gone: make(chan struct{})}
	h.pid = s.system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor {
		a := &sessionActor{Supervisor: s, handle: h, firstGeneration: s.generations.Add(1), discovered: map[string]bool{}}
		a.life, a.end = context.WithCancel(s.root)
		return a
	}, actor.WithGuardian(supervision), actor.WithDispatcher(s.goroutines)))
	s.held[sessionID] = h
	return h, nil
}

// attended reports whether the session is in memory here, or has just failed here.
func (s *Supervisor) attended(sessionID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, faulted := s.faulted[sessionID]
	return s.held[sessionID] != nil || faulted
}

func (s *Supervisor) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

// retire forgets an actor. After a fault the sweep leaves the session alone for a while.
func (s *Supervisor) retire(h *handle, fault bool) {
	if s.find(h.id) != h {
		return
	}
	// In this order, the place that is taken back is never that of the session's next actor.
	s.admission.release(h.id)
	defer s.admission.nudge()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, h.id)
	if fault {
		s.faulted[h.id] = now().Add(faultPause)
	}
	close(h.gone)
	s.system.Root.Stop(h.pid)
}

// elsewhere says which other node has to run a session, if any.
func (s *Supervisor) elsewhere(state *session.State) error {
	switch owner, pin := state.Owner(), state.Setup.Pin; {
	case owner != "" && owner != s.Node && s.Peers.Alive(owner):
		return &ElsewhereError{Owner: owner}
	case pin != "" && pin != s.Node.Name() && !s.Peers.Alone():
		return &ElsewhereError{Pin: pin}
	}
	return nil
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

// EvictTaken stops each session that is at work here although another node has written its last event.
func (s *Supervisor) EvictTaken() {
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.held))
	s.mu.Unlock()
	for _, id := range ids {
		if s.Runs(id) && s.taken(id) {
			_ = s.Evict(s.root, id) // only its context can fail it
		}
	}
}

// taken is false if the journal cannot be read, which leaves the session to the fence.
func (s *Supervisor) taken(id string) bool {
	record, err := s.Store.Last(s.root, id)
	if err != nil {
		return false
	}
	last, err := record.Event()
	return err == nil && last.Node != s.Node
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
	s.admission.lock.Lock()
	defer s.admission.lock.Unlock()
	return s.admission.places[sessionID] != nil
}

// Working is the number of sessions that have a place on this node.
func (s *Supervisor) Working() int { return int(s.working.Load()) }

// Drain takes up no more sessions and releases those that it holds, each once
// its running tool has finished. What is left when ctx ends is stopped as by a crash.
func (s *Supervisor) Drain(ctx context.Context) error {
	s.mu.Lock()
	s.closed = true
	handles := slices.Collect(maps.Values(s.held))
	s.mu.Unlock()
	working := s.Working() > 0
	err := s.dismiss(ctx, handles, drain{})
	if !working { // however little time there was, no work was cut short
		err = nil
	}
	s.stopRoot()
	_ = s.dismiss(context.WithoutCancel(ctx), handles, evict{}) // nothing waits any more, so this ends
	return err
}
