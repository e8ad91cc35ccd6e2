package commands

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node"
	"harness-node/internal/node/request"
	"harness-node/internal/node/sessions"
	"harness-node/internal/refusal"
)

// steeringRows change what a session does.
func steeringRows(n *node.Node) []Command {
	s := steering{n}
	return []Command{{
		Name: "prompt", Summary: "Store input for the model", Role: Submitter,
		Route:   post("/session/{id}/prompt_async", http.StatusAccepted, "prompt"),
		Handler: onSession(s.prompt),
	}, {
		Name: "set_model", Summary: "Have another model make the next call", Role: Submitter,
		Route:   post("/session/{id}/model", http.StatusAccepted, "setModel"),
		Handler: onSession(s.setModel),
	}, {
		Name: "compact", Summary: "Fold an idle session's history", Role: Submitter,
		Route: post("/session/{id}/compact", http.StatusOK, "compact"), Span: Slow,
		Handler: onSession(s.compact),
	}, {
		Name: "abort", Summary: "Stop the model call or tool, and pause the goal", Role: Submitter,
		Route:   post("/session/{id}/abort", http.StatusNoContent, "abort"),
		Handler: action(s.abort),
	}, {
		Name: "signal", Summary: "End a wait for a named signal", Role: Submitter,
		Route:   post("/session/{id}/signal", http.StatusAccepted, "signal"),
		Handler: onSession(s.signal),
	}, {
		Name: "set_goal", Summary: "Set or update the goal", Role: Submitter,
		Route:   post("/session/{id}/goal", http.StatusAccepted, "setGoal"),
		Handler: onSession(s.setGoal),
	}, {
		Name: "clear_goal", Summary: "Remove the goal", Role: Submitter,
		Route:   del("/session/{id}/goal", "clearGoal"),
		Handler: action(s.clearGoal),
	}, {
		Name: "pause_goal", Summary: "Pause once the running tool has finished", Role: Submitter,
		Route: post("/session/{id}/goal/pause", http.StatusAccepted, "pauseGoal"),
		Handler: Call(func(ctx context.Context, r toSession) (client.Accepted, error) {
			return s.pauseGoal(ctx, r.target())
		}),
	}, {
		Name: "resume_goal", Summary: "Continue a paused goal", Role: Submitter,
		Route:   post("/session/{id}/goal/resume", http.StatusAccepted, "resumeGoal"),
		Handler: onSession(s.resumeGoal),
	}, {
		Name: "decide", Summary: "Approve or deny a tool call", Role: Operator,
		Route:   post("/approval/{id}", http.StatusAccepted, "decide"),
		Handler: onApproval(s.decide),
	}}
}

// steering checks each request, and hands it to its session as a command.
type steering struct{ *node.Node }

func (s steering) prompt(ctx context.Context, to request.Target, p client.Prompt) (client.Accepted, error) {
	input, err := inputOf(p)
	if err := cmp.Or(request.CheckID(to.ID), err, s.Models.Check("model", p.Model)); err != nil {
		return client.Accepted{}, err
	}
	return s.Sessions.Accept(ctx, to, session.Prompt{InputQueued: input})
}

func (s steering) setModel(ctx context.Context, to request.Target, change events.ModelChanged) (client.Accepted, error) {
	if change.Model == "" {
		return client.Accepted{}, request.Invalid("model: must not be empty")
	}
	if err := cmp.Or(request.CheckID(to.ID), s.Models.Check("model", change.Model)); err != nil {
		return client.Accepted{}, err
	}
	return s.Sessions.Accept(ctx, to, session.SetModel{ModelChanged: change})
}

func (s steering) compact(ctx context.Context, to request.Target, c client.Compact) (events.Compaction, error) {
	if err := cmp.Or(request.CheckID(to.ID), s.Models.Check("model", c.Model)); err != nil {
		return events.Compaction{}, err
	}
	asked := events.CompactionRequested{Model: c.Model}
	if c.KeepTurns != nil {
		if asked.KeepTurns = *c.KeepTurns; asked.KeepTurns < 1 {
			return events.Compaction{}, request.Invalid("keep_turns: must be at least 1")
		}
	}
	result, err := s.Sessions.Send(ctx, to, session.Compact{CompactionRequested: asked})
	return result.Compaction, err
}

func (s steering) setGoal(ctx context.Context, to request.Target, goal events.Goal) (client.Accepted, error) {
	if err := cmp.Or(request.CheckID(to.ID), s.Models.CheckEvaluator(goal)); err != nil {
		return client.Accepted{}, err
	}
	return s.Sessions.Accept(ctx, to, session.PursueGoal{Goal: goal})
}

func (s steering) resumeGoal(ctx context.Context, to request.Target, r client.Resume) (client.Accepted, error) {
	return s.Sessions.Accept(ctx, to, session.ResumeGoal(r))
}

func (s steering) pauseGoal(ctx context.Context, to request.Target) (client.Accepted, error) {
	return s.Sessions.Accept(ctx, to, session.PauseGoal{})
}

func (s steering) clearGoal(ctx context.Context, to request.Target) error {
	_, err := s.Sessions.Send(ctx, to, session.ClearGoal{})
	return err
}

func (s steering) abort(ctx context.Context, to request.Target) error {
	_, err := s.Sessions.Send(ctx, to, session.Abort{})
	return err
}

func (s steering) signal(ctx context.Context, to request.Target, signal client.Signal) (client.Accepted, error) {
	err := cmp.Or(request.CheckID(to.ID), request.CheckLine("name", signal.Name, request.MaxNameBytes), request.CheckSize("text", len(signal.Text), request.MaxNoteBytes))
	if err == nil && strings.TrimSpace(signal.Name) == "" {
		err = request.Invalid("name: must not be empty")
	}
	if err != nil {
		return client.Accepted{}, err
	}
	result, err := s.Sessions.Send(ctx, to, session.Signal{SignalReceived: events.SignalReceived(signal)})
	if err != nil {
		return client.Accepted{}, err
	}
	accepted := sessions.Accepted(result)
	if w := result.Session.Waiting; w != nil && w.For == events.WaitSignal && w.Detail != signal.Name {
		accepted.Awaits = w.Detail
	}
	return accepted, nil
}

func (s steering) decide(ctx context.Context, to request.Target, d client.Decision) (client.Accepted, error) {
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
	return s.Sessions.Accept(ctx, request.Target{ID: sessionID, Key: to.Key}, session.Decide{ApprovalDecided: decided})
}
