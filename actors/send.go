package actors

import (
	"context"
	"time"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
)

// Send gives a command to a session. A non-empty key makes it idempotent. The
// error is a *refusal.Error, an *ElsewhereError, or a failure of the store, after
// which the command may or may not have been stored.
func (s *Supervisor) Send(ctx context.Context, sessionID, key string, command session.Command) (session.Result, error) {
	if !events.ValidSessionID(sessionID) {
		return session.Result{}, refusal.New(refusal.NotFound, "there is no such session")
	}
	if _, reads := command.(session.Status); reads {
		view, err := s.status(ctx, sessionID)
		return session.Result{Session: view}, err
	}
	r := request{key: key, by: Sender(ctx), command: command}
	if key != "" {
		var err error
		if r.digest, err = session.Digest(command); err != nil {
			return session.Result{}, refusal.New(refusal.Invalid, "%v", err)
		}
	}
	s.discover(ctx, sessionID, command)
	// An actor that is leaving, or was fenced, passes the command on to the next.
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, sweepEvery) {
		h, err := s.activate(sessionID)
		if err != nil {
			return session.Result{}, err
		}
		if answer, ok := s.ask(ctx, h, r); ok {
			return answer.Result, answer.err
		}
		if clock.Sleep(ctx, pause) != nil {
			return session.Result{}, ctx.Err()
		}
	}
}

// discover learns the models whose window or price a command will be judged by,
// here where waiting holds up nobody else.
func (s *Supervisor) discover(ctx context.Context, sessionID string, command session.Command) {
	load := func() (*session.State, error) { return Load(ctx, s.Store, sessionID) }
	for _, model := range session.ModelsToDiscover(s.world(), command, load) {
		if model != "" {
			s.Models.Discover(ctx, model)
		}
	}
}

// ask reports false if the actor left without having taken the request in hand.
func (s *Supervisor) ask(ctx context.Context, h *handle, r request) (response, bool) {
	r.reply = make(chan response, 1)
	s.system.Root.Send(h.pid, &r)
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
