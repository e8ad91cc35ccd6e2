package node

import (
	"cmp"
	"context"
	"strings"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/refusal"
)

// Target says what a command is for.
type Target struct {
	// ID names a session or, for Decide, an approval. Create and Submit take none.
	ID string
	// Key, if set, makes the command safe to repeat.
	Key string
}

// opening is for the command that gives a new session its goal. No caller comes upon its key by chance.
func opening(id string) Target { return Target{id, "opening/" + id} }

// send is the one way in which a command reaches a session.
func (n *Node) send(ctx context.Context, to Target, command session.Command) (session.Result, error) {
	if err := cmp.Or(checkID(to.ID), checkLine("idempotency key", to.Key, maxKeyBytes)); err != nil {
		return session.Result{}, err
	}
	result, err := n.router.Send(ctx, to.ID, to.Key, command)
	n.locate(&result.Session)
	return result, err
}

func (n *Node) accept(ctx context.Context, to Target, command session.Command) (client.Accepted, error) {
	result, err := n.send(ctx, to, command)
	return client.Accepted{Seq: result.Seq, Status: result.Session.Status(), Repeated: result.Repeated}, err
}

// start is accept for a command that gives a session work, for which the node needs room.
func (n *Node) start(ctx context.Context, to Target, command session.Command) (client.Accepted, error) {
	if full := n.checkRoom(); full != nil {
		if session, err := n.Session(ctx, to.ID); err != nil || session.State == events.StateIdle {
			return client.Accepted{}, cmp.Or(err, full)
		}
	}
	return n.accept(ctx, to, command)
}

// Session reads a session.
func (n *Node) Session(ctx context.Context, id string) (events.Session, error) {
	result, err := n.send(ctx, Target{ID: id}, session.Status{})
	return result.Session, err
}

// Messages returns the history that the model sees or, with all, also what was folded.
func (n *Node) Messages(ctx context.Context, id string, all bool) ([]events.Message, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	return n.sessions.History(ctx, id, all)
}

// Prompt stores input for the model.
func (n *Node) Prompt(ctx context.Context, to Target, p client.Prompt) (client.Accepted, error) {
	input, err := inputOf(p)
	if err := cmp.Or(checkID(to.ID), err, n.checkModel("model", p.Model)); err != nil {
		return client.Accepted{}, err
	}
	return n.start(ctx, to, session.Prompt{InputQueued: input})
}

// Compact folds an idle session's history, and returns when that is done.
func (n *Node) Compact(ctx context.Context, to Target, c client.Compact) (events.Compaction, error) {
	if err := cmp.Or(checkID(to.ID), n.checkModel("model", c.Model)); err != nil {
		return events.Compaction{}, err
	}
	request := events.CompactionRequested{Model: c.Model}
	if c.KeepTurns != nil {
		if request.KeepTurns = *c.KeepTurns; request.KeepTurns < 1 {
			return events.Compaction{}, invalid("keep_turns: must be at least 1")
		}
	}
	result, err := n.send(ctx, to, session.Compact{CompactionRequested: request})
	return result.Compaction, err
}

// SetGoal sets a goal, or updates and resumes an unfinished one.
func (n *Node) SetGoal(ctx context.Context, to Target, goal events.Goal) (client.Accepted, error) {
	if err := cmp.Or(checkID(to.ID), n.checkEvaluator(goal)); err != nil {
		return client.Accepted{}, err
	}
	return n.start(ctx, to, session.PursueGoal{Goal: goal})
}

// ResumeGoal continues a paused goal.
func (n *Node) ResumeGoal(ctx context.Context, to Target, limits events.Limits) (client.Accepted, error) {
	return n.start(ctx, to, session.ResumeGoal{Limits: limits})
}

// PauseGoal pauses the goal once the running tool has finished.
func (n *Node) PauseGoal(ctx context.Context, to Target) (client.Accepted, error) {
	return n.accept(ctx, to, session.PauseGoal{})
}

// ClearGoal removes the goal and stops the work on it.
func (n *Node) ClearGoal(ctx context.Context, to Target) error {
	_, err := n.send(ctx, to, session.ClearGoal{})
	return err
}

// Abort stops the model call or tool, ends the turn and pauses the goal.
func (n *Node) Abort(ctx context.Context, to Target) error {
	_, err := n.send(ctx, to, session.Abort{})
	return err
}

// Signal ends a wait for a name, now or when that wait starts.
func (n *Node) Signal(ctx context.Context, to Target, s client.Signal) (client.Accepted, error) {
	err := cmp.Or(checkID(to.ID), checkLine("name", s.Name, maxNameBytes), checkSize("text", len(s.Text), maxNoteBytes))
	if err == nil && strings.TrimSpace(s.Name) == "" {
		err = invalid("name: must not be empty")
	}
	if err != nil {
		return client.Accepted{}, err
	}
	return n.accept(ctx, to, session.Signal{SignalReceived: events.SignalReceived(s)})
}

// Decide approves or denies the call that an approval stands for.
func (n *Node) Decide(ctx context.Context, to Target, d client.Decision) (client.Accepted, error) {
	sessionID, ok := events.ApprovalSession(to.ID)
	if !ok || len(to.ID) > maxNameBytes {
		return client.Accepted{}, refusal.New(refusal.NotFound, "no approval %.80q", to.ID)
	}
	if d.Decision != events.DecisionApproved && d.Decision != events.DecisionDenied {
		return client.Accepted{}, invalid("decision: must be %q or %q", events.DecisionApproved, events.DecisionDenied)
	}
	if err := checkSize("note", len(d.Note), maxNoteBytes); err != nil {
		return client.Accepted{}, err
	}
	decided := events.ApprovalDecided{ApprovalID: to.ID, Decision: d.Decision, Note: d.Note}
	return n.accept(ctx, Target{sessionID, to.Key}, session.Decide{ApprovalDecided: decided})
}
