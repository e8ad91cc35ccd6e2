package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
)

// Fork makes a new session from a step of another, and lets its goal go on.
func (n *Node) Fork(ctx context.Context, from Target, f client.Fork) (events.Session, error) {
	if err := n.checkFork(ctx, from, f); err != nil {
		return events.Session{}, err
	}
	id := events.NewSessionID()
	if from.Key != "" {
		id = events.SessionIDFor("\x00fork\x00" + from.ID + from.Key)
		defer n.creating.lock(id)()
	}
	repeated, err := n.exists(ctx, id)
	if err == nil && !repeated {
		err = n.copySession(ctx, from.ID, id, f)
	}
	if errors.Is(err, journal.ErrFenced) {
		return events.Session{}, refusal.New(refusal.Unavailable, "another node is making this fork: try again")
	} else if err != nil {
		return events.Session{}, err
	}
	// From here on, a caller that hangs up leaves no fork without its goal.
	ctx = context.WithoutCancel(ctx)
	result, err := n.send(ctx, opening(id), firstCommand(f))
	declined := refusal.Is(err, refusal.Invalid) || refusal.Is(err, refusal.Conflict)
	switch {
	case !declined:
		return result.Session, err
	case f.Goal == nil: // there is no goal to resume, or a limit keeps it paused
		if err := n.ensureIndexed(ctx, id); err != nil {
			return events.Session{}, err
		}
		return n.Session(ctx, id)
	case !repeated:
		n.discard(ctx, id)
	}
	return events.Session{}, err
}

func firstCommand(f client.Fork) session.Command {
	if f.Goal != nil {
		return session.PursueGoal{Goal: *f.Goal}
	}
	return session.ResumeGoal{}
}

func (n *Node) checkFork(ctx context.Context, from Target, f client.Fork) error {
	err := cmp.Or(checkID(from.ID), checkLine("idempotency key", from.Key, maxKeyBytes), n.checkModel("model", f.Model))
	if err == nil && f.Goal != nil {
		err = n.checkEvaluator(*f.Goal)
	}
	return cmp.Or(err, n.checkReady(), n.checkRoom())
}

// copySession stores the copied events together with the one that forks them. Without
// that, a crash would leave a twin that goes on with the original's folder and children.
func (n *Node) copySession(ctx context.Context, from, to string, f client.Fork) error {
	source, err := takeCensus(from, n.journalOf(ctx, from, f.Seq))
	if err != nil {
		return err
	}
	if f.Seq > source.Seq {
		return invalid("seq: the session's last event is %d", source.Seq)
	}
	return n.withObjects(ctx, to, func() error {
		place, err := n.copyObjects(ctx, source, to)
		if err != nil {
			return err
		}
		forked := events.Event{SessionID: to, Seq: source.Seq + 1, Time: time.Now().UTC(), Body: &events.SessionForked{From: from, Model: f.Model, Place: place}}
		_, err = n.journal.Import(ctx, to, func(yield func(events.Event, error) bool) {
			for e, err := range n.journalOf(ctx, from, source.Seq) {
				if e.SessionID = to; !yield(e, err) {
					return
				}
			}
			yield(forked, nil)
		})
		return err
	})
}

func (n *Node) copyObjects(ctx context.Context, source *census, to string) (events.Place, error) {
	place := source.Setup.Place
	names, err := source.needs(ctx, n.journal)
	if err == nil {
		err = workspace.CopyObjects(ctx, n.journal, source.ID, n.journal, to, names)
	}
	if err != nil || place.Workdir == "" {
		return place, err
	}
	return n.copyWorkdir(ctx, place, to)
}

// copyWorkdir gives a new session a folder's present files, so that two agents never share one.
func (n *Node) copyWorkdir(ctx context.Context, place events.Place, to string) (events.Place, error) {
	if place.Pin != "" && place.Pin != n.id.Name() && !n.sessions.Peers.Alone() {
		return place, refusal.New(refusal.Conflict, "the session's workdir is on node %s: send the request there", place.Pin)
	}
	base, err := n.workspaces.CopyWorkdir(ctx, place.Workdir, to)
	return events.Place{Base: base}, err
}
