package actors

import (
	"context"
	"time"

	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/util/clock"
)

// Send gives a command to a session. A non-empty key makes it idempotent. The
// error is a *refusal.Error, an *ElsewhereError, or a failure of the store, after
// which the command may or may not have been stored.
func (s *Supervisor) Send(ctx context.Context, sessionID, key string, command Command) (Result, error) {
	if !events.ValidSessionID(sessionID) {
		return Result{}, refusal.New(refusal.NotFound, "there is no such session")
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
		if clock.Sleep(ctx, pause) != nil {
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
