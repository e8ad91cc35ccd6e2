package transfer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"harness-node/actors"
	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Fork makes a new session from a step of another, and lets its goal go on.
//
// It takes two steps: the journal is copied, and then the copy is given its first command.
// With an idempotency key, the fork's ID follows from the key, so that a repeated request
// finds the copy and does only what is left.
func (s *Service) Fork(ctx context.Context, from request.Target, f client.Fork) (*events.Session, error) {
	if err := s.checkFork(ctx, from, f); err != nil {
		return nil, err
	}
	id := events.NewSessionID()
	if from.Key != "" {
		id = events.SessionIDFor("\x00fork\x00" + from.ID + request.KeyOf(request.CallerOf(ctx).Submitter(), from.Key))
		defer s.Sessions.LockID(id)()
	}
	repeated, err := s.Store.Exists(ctx, id)
	if err == nil && !repeated {
		err = s.copySession(ctx, from.ID, id, f)
	} else if err == nil {
		err = s.checkRepeat(ctx, id, f)
	}
	if errors.Is(err, journal.ErrFenced) {
		return nil, refusal.New(refusal.Unavailable, "another node is making this fork: try again")
	} else if err != nil {
		return nil, err
	}
	// From here on, a caller that hangs up leaves no fork without its goal.
	ctx = context.WithoutCancel(ctx)
	result, err := s.Sessions.SendFirst(ctx, id, firstCommand(f))
	declined := refusal.Is(err, refusal.Invalid) || refusal.Is(err, refusal.Conflict)
	switch {
	case !declined:
		return result.Session, err
	case f.Goal == nil: // there is no goal to resume
		if err := s.Sessions.EnsureIndexed(ctx, id); err != nil {
			return nil, err
		}
		return s.Sessions.Get(ctx, id)
	case !repeated:
		s.Sessions.Discard(ctx, id)
	}
	return nil, err
}

func (s *Service) checkRepeat(ctx context.Context, id string, f client.Fork) error {
	fork, err := actors.Load(ctx, s.Store, id)
	if err != nil {
		return err
	}
	return request.CheckRepeat(id, fork.Setup.TermsDigest, request.Digest(f))
}

func firstCommand(f client.Fork) session.Command {
	if f.Goal != nil {
		return session.PursueGoal{Goal: *f.Goal}
	}
	return session.ResumeFork{}
}

func (s *Service) checkFork(ctx context.Context, from request.Target, f client.Fork) error {
	err := cmp.Or(request.CheckID(from.ID), request.CheckKey(from.Key), s.Models.Check("model", f.Model))
	if err == nil && f.Goal != nil {
		err = s.Models.CheckEvaluator(*f.Goal)
	}
	return cmp.Or(err, s.Sessions.CheckReady())
}

// copySession stores the copied events together with the one that forks them. Without
// that, a crash would leave a twin that goes on with the original's folder and children.
func (s *Service) copySession(ctx context.Context, from, to string, f client.Fork) error {
	source, err := takeInventory(from, s.Store.Events(ctx, from, f.Seq))
	if err != nil {
		return err
	}
	if f.Seq > source.Seq {
		return request.Invalid("seq: the session's last event is %d", source.Seq)
	}
	return s.Store.CreateOrCleanUp(ctx, to, func() error {
		place, err := s.copyObjects(ctx, source, to, f.Seq > 0)
		if err != nil {
			return err
		}
		baseline, err := s.copyBaseline(ctx, source, to)
		if err != nil {
			return err
		}
		body := &events.SessionForked{From: from, Model: f.Model, Place: place, Baseline: baseline, Submitter: request.CallerOf(ctx).Submitter(), TermsDigest: request.Digest(f)}
		forked := events.Event{SessionID: to, Seq: source.Seq + 1, Time: time.Now().UTC(), By: actors.Sender(ctx), Body: body}
		_, err = s.Store.Import(ctx, to, func(yield func(events.Event, error) bool) {
			for e, err := range s.Store.Events(ctx, from, source.Seq) {
				if e.SessionID = to; !yield(e, err) {
					return
				}
			}
			yield(forked, nil)
		})
		return err
	})
}

// copyObjects gives the fork of a workdir the files of the step that it asks for, or else the present ones.
func (s *Service) copyObjects(ctx context.Context, source *inventory, to string, atStep bool) (events.Place, error) {
	place := source.Setup.Place
	names, err := source.needs(ctx, s.Store)
	if err == nil {
		err = s.Store.ShareObjects(ctx, source.ID, to, names)
	}
	if err != nil {
		return place, err
	} else if place.Workdir == "" {
		s.Workspaces.Inherit(ctx, source.ID, to)
		return place, nil
	}
	if atStep {
		return s.Sessions.CopyWorkdirAt(ctx, &source.State, to)
	}
	return s.Sessions.CopyWorkdir(ctx, place, to)
}

// copyBaseline lets the fork of a workdir be judged against its goal's own baseline. If this
// node has no copy to give, the fork goes on without, and its evidence says so.
func (s *Service) copyBaseline(ctx context.Context, source *inventory, to string) (*string, error) {
	if source.Setup.Workdir == "" || source.Goal == nil || source.Goal.Start == nil {
		return nil, nil
	}
	id, err := s.Workspaces.CopyWorkdirAt(ctx, source.ID, source.Setup.Workdir, source.Goal.Start.Baseline, to)
	if errors.As(err, new(*refusal.Error)) {
		return nil, nil
	}
	return &id, err
}
