package sessions

import (
	"cmp"
	"context"
	"strings"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// accept sends a command whose reply only says that it has been stored.
func (s *Service) accept(ctx context.Context, to request.Target, command session.Command) (client.Accepted, error) {
	result, err := s.Send(ctx, to, command)
	return client.Accepted{Seq: result.Seq, Status: result.Session.Status(), Repeated: result.Repeated}, err
}

// startWork is accept for a command that gives a session work. Only an idle session needs room
// for that: any other has been let in already.
func (s *Service) startWork(ctx context.Context, to request.Target, command session.Command) (client.Accepted, error) {
	if full := s.Cluster.CheckRoom(); full != nil {
		if session, err := s.Get(ctx, to.ID); err != nil || session.State == events.StateIdle {
			return client.Accepted{}, cmp.Or(err, full)
		}
	}
	return s.accept(ctx, to, command)
}

// Get reads a session.
func (s *Service) Get(ctx context.Context, id string) (events.Session, error) {
	result, err := s.Send(ctx, request.Target{ID: id}, session.Status{})
	return result.Session, err
}

// Messages returns the history that the model sees or, with all, also what was folded.
func (s *Service) Messages(ctx context.Context, id string, all bool) ([]events.Message, error) {
	if err := request.CheckID(id); err != nil {
		return nil, err
	}
	return s.Supervisor.History(ctx, id, all)
}

// Prompt stores input for the model.
func (s *Service) Prompt(ctx context.Context, to request.Target, p client.Prompt) (client.Accepted, error) {
	input, err := inputOf(p)
	if err := cmp.Or(request.CheckID(to.ID), err, s.Models.Check("model", p.Model)); err != nil {
		return client.Accepted{}, err
	}
	return s.startWork(ctx, to, session.Prompt{InputQueued: input})
}

// Compact folds an idle session's history, and returns when that is done.
func (s *Service) Compact(ctx context.Context, to request.Target, c client.Compact) (events.Compaction, error) {
	if err := cmp.Or(request.CheckID(to.ID), s.Models.Check("model", c.Model)); err != nil {
		return events.Compaction{}, err
	}
	asked := events.CompactionRequested{Model: c.Model}
	if c.KeepTurns != nil {
		if asked.KeepTurns = *c.KeepTurns; asked.KeepTurns < 1 {
			return events.Compaction{}, request.Invalid("keep_turns: must be at least 1")
		}
	}
	result, err := s.Send(ctx, to, session.Compact{CompactionRequested: asked})
	return result.Compaction, err
}

// SetGoal sets a goal, or updates and resumes an unfinished one.
func (s *Service) SetGoal(ctx context.Context, to request.Target, goal events.Goal) (client.Accepted, error) {
	if err := cmp.Or(request.CheckID(to.ID), s.Models.CheckEvaluator(goal)); err != nil {
		return client.Accepted{}, err
	}
	return s.startWork(ctx, to, session.PursueGoal{Goal: goal})
}

// ResumeGoal continues a paused goal.
func (s *Service) ResumeGoal(ctx context.Context, to request.Target, limits events.Limits) (client.Accepted, error) {
	return s.startWork(ctx, to, session.ResumeGoal{Limits: limits})
}

// PauseGoal pauses the goal once the running tool has finished.
func (s *Service) PauseGoal(ctx context.Context, to request.Target) (client.Accepted, error) {
	return s.accept(ctx, to, session.PauseGoal{})
}

// ClearGoal removes the goal and stops the work on it.
func (s *Service) ClearGoal(ctx context.Context, to request.Target) error {
	_, err := s.Send(ctx, to, session.ClearGoal{})
	return err
}

// Abort stops the model call or tool, ends the turn and pauses the goal.
func (s *Service) Abort(ctx context.Context, to request.Target) error {
	_, err := s.Send(ctx, to, session.Abort{})
	return err
}

// Signal ends a wait for a name, now or when that wait starts.
func (s *Service) Signal(ctx context.Context, to request.Target, signal client.Signal) (client.Accepted, error) {
	err := cmp.Or(request.CheckID(to.ID), request.CheckLine("name", signal.Name, request.MaxNameBytes), request.CheckSize("text", len(signal.Text), request.MaxNoteBytes))
	if err == nil && strings.TrimSpace(signal.Name) == "" {
		err = request.Invalid("name: must not be empty")
	}
	if err != nil {
		return client.Accepted{}, err
	}
	return s.accept(ctx, to, session.Signal{SignalReceived: events.SignalReceived(signal)})
}

// Decide approves or denies the call that an approval stands for.
func (s *Service) Decide(ctx context.Context, to request.Target, d client.Decision) (client.Accepted, error) {
	sessionID, ok := events.ApprovalSession(to.ID)
	if !ok || len(to.ID) > request.MaxNameBytes {
		return client.Accepted{}, refusal.New(refusal.NotFound, "no approval %.80q", to.ID)
	}
	if d.Decision != events.DecisionApproved && d.Decision != events.DecisionDenied {
		return client.Accepted{}, request.Invalid("decision: must be %q or %q", events.DecisionApproved, events.DecisionDenied)
	}
	if err := request.CheckSize("note", len(d.Note), request.MaxNoteBytes); err != nil {
		return client.Accepted{}, err
	}
	decided := events.ApprovalDecided{ApprovalID: to.ID, Decision: d.Decision, Note: d.Note}
	return s.accept(ctx, request.Target{ID: sessionID, Key: to.Key}, session.Decide{ApprovalDecided: decided})
}
