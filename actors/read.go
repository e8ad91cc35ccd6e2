package actors

import (
	"context"
	"sync"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
)

// status asks the actor, whose mailbox puts the answer behind any append in progress, or else replays.
func (s *Supervisor) status(ctx context.Context, sessionID string) (*events.Session, error) {
	if h := s.find(sessionID); h != nil {
		if answer, ok := s.ask(ctx, h, request{command: session.Status{}}); ok && answer.err == nil {
			return answer.Session, nil
		}
	}
	return s.storedStatus(ctx, sessionID)
}

func (s *Supervisor) storedStatus(ctx context.Context, sessionID string) (*events.Session, error) {
	state, err := Load(ctx, s.Store, sessionID)
	if err != nil {
		return nil, err
	}
	return new(state.View(s.world())), nil
}

// History returns the messages that the model sees or, with all, every one that it ever saw.
func (s *Supervisor) History(ctx context.Context, sessionID string, all bool) ([]events.Message, error) {
	if all {
		return transcript(ctx, s.Store, sessionID)
	}
	state, err := Load(ctx, s.Store, sessionID)
	if err != nil {
		return nil, err
	}
	return state.History.Messages, nil
}

// Overlay gives the sessions of these entries. Those that this node holds, or held when
// the entry was read, are as they stand now: an actor may have written another and left.
func (s *Supervisor) Overlay(ctx context.Context, entries []journal.Entry) []events.Session {
	sessions := make([]events.Session, len(entries))
	var asking sync.WaitGroup
	for i, entry := range entries {
		if sessions[i] = entry.Session; entry.Owner == s.Node || s.find(entry.Session.ID) != nil {
			asking.Go(func() {
				if present, err := s.status(ctx, entry.Session.ID); err == nil {
					sessions[i] = *present
				}
			})
		}
	}
	asking.Wait()
	return sessions
}

// Reindex makes a session's entry from its journal. An entry that has come meanwhile stays, since it may be newer.
func (s *Supervisor) Reindex(ctx context.Context, sessionID string) error {
	state, err := Load(ctx, s.Store, sessionID)
	if err != nil {
		return err
	}
	return s.Store.AddEntry(ctx, EntryAtRest(state, s.world()))
}

// Refresh has an entry describe its session as the journal does. Its owner and its time to wake stay.
func (s *Supervisor) Refresh(ctx context.Context, entry *journal.Entry) error {
	state, err := Load(ctx, s.Store, entry.Session.ID)
	if err == nil {
		entry.Session, entry.Ticket = state.View(s.world()), state.Ticket(false)
	}
	return err
}
