package sessions

import (
	"context"
	"errors"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
)

// Accept sends a command whose reply only says that it has been stored.
func (s *Service) Accept(ctx context.Context, to request.Target, command session.Command) (client.Accepted, error) {
	result, err := s.Send(ctx, to, command)
	if err != nil {
		return client.Accepted{}, err
	}
	return Accepted(result), nil
}

// Accepted is the reply to a command that has been stored.
func Accepted(result session.Result) client.Accepted {
	return client.Accepted{Seq: result.Seq, Status: result.Session.Status(), Repeated: result.Repeated, Held: result.Session.Held}
}

// Get reads a session.
func (s *Service) Get(ctx context.Context, id string) (*events.Session, error) {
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

// SubmitterOf names a session's owner. It asks the index first, which knows even a session that is too damaged to replay.
func (s *Service) SubmitterOf(ctx context.Context, id string) (string, error) {
	if err := request.CheckID(id); err != nil {
		return "", err
	}
	entry, _, err := s.Store.GetEntry(ctx, id)
	if errors.Is(err, journal.ErrNotFound) {
		found, err := s.Get(ctx, id)
		if err != nil {
			return "", err
		}
		return found.Submitter, nil
	}
	return entry.Session.Submitter, err
}
