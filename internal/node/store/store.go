// Package store adds to the journal what the parts of a node need to know about whole sessions.
package store

import (
	"context"
	"errors"
	"iter"

	"harness-node/events"
	"harness-node/events/journal"
)

// LoginObject names the object that holds a repository's URL with its login, from a goal's
// submission for as long as NeedsLogin says. No reader of events can see an object.
const LoginObject = "repo-login"

// NeedsLogin reports whether a session has yet to clone, or may push.
func NeedsLogin(setup events.SessionCreated) bool { return setup.Submission != nil || setup.Push != "" }

// Store is a journal, with the questions that several parts of a node put to it.
type Store struct{ *journal.Journal }

// Exists reports whether a session has a journal. It replays nothing, so a damaged session exists too.
func (s Store) Exists(ctx context.Context, id string) (bool, error) {
	_, err := s.Last(ctx, id, journal.ByReference)
	if errors.Is(err, journal.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Gone reports whether a session is known not to exist. It is false if the store cannot
// tell, so that it is safe to delete on its word.
func (s Store) Gone(ctx context.Context, id string) bool {
	exists, err := s.Exists(ctx, id)
	return err == nil && !exists
}

// Events yields a session's events up to the one numbered last, or all if that is zero.
func (s Store) Events(ctx context.Context, sessionID string, last uint64) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for record, err := range s.Read(ctx, sessionID, 0) {
			var e events.Event
			if err == nil {
				e, err = record.Event()
			}
			if !yield(e, err) || err != nil || record.Seq == last {
				return
			}
		}
	}
}

// CreateOrCleanUp runs create, which stores a new session's objects and then its journal.
// If no journal came of it, the objects are deleted again. They stay if create was fenced,
// since another node is then making the same session and needs them.
func (s Store) CreateOrCleanUp(ctx context.Context, id string, create func() error) error {
	err := create()
	if err == nil || errors.Is(err, journal.ErrFenced) {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if s.Gone(ctx, id) {
		_ = s.Delete(ctx, id) // they only take up room
	}
	return err
}
