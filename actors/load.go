package actors

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
)

// stored is a state and its place in the journal.
type stored struct {
	*State
	position journal.Position
	// snapshotSeq is the event that the latest snapshot reaches.
	snapshotSeq uint64
}

// Load replays a session from its latest snapshot.
func Load(ctx context.Context, store Store, sessionID string) (*State, error) {
	loaded, err := load(ctx, store, sessionID)
	if err == nil && loaded.Seq == 0 {
		err = noSession(sessionID)
	}
	return loaded.State, err
}

func noSession(sessionID string) error {
	return refusal.New(refusal.NotFound, "there is no session %s", sessionID)
}

// load gives an empty state for a session that does not exist.
func load(ctx context.Context, store Store, sessionID string) (stored, error) {
	loaded := stored{State: &State{}}
	snapshot, err := store.LoadSnapshot(ctx, sessionID)
	if err != nil && !errors.Is(err, journal.ErrNotFound) {
		return loaded, err
	}
	// A snapshot only saves time, so one that cannot be read is passed over.
	if restored := new(State); err == nil && json.Unmarshal(snapshot.State, restored) == nil && restored.ID == sessionID {
		loaded = stored{restored, snapshot.Position, restored.Seq}
	}
	err = replay(ctx, store, sessionID, loaded.position, func(e events.Event, at journal.Position) error {
		loaded.position = at
		return loaded.Apply(e)
	})
	return loaded, err
}

func replay(ctx context.Context, log Log, sessionID string, after journal.Position, visit func(events.Event, journal.Position) error) error {
	for record, err := range log.Read(ctx, sessionID, after) {
		if err != nil {
			return err
		}
		e, err := record.Event()
		if err == nil {
			err = visit(e, record.Position)
		}
		if err != nil {
			return fmt.Errorf("the journal of %s is damaged: %w", sessionID, err)
		}
	}
	return nil
}

func (s *State) encode() ([]byte, error) { return json.Marshal(s, json.Deterministic(true)) }

// Verify replays a session from its first event, and checks that its snapshot agrees.
func Verify(ctx context.Context, store Store, sessionID string) error {
	snapshot, err := store.LoadSnapshot(ctx, sessionID)
	if err != nil && !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	state := &State{}
	err = replay(ctx, store, sessionID, 0, func(e events.Event, at journal.Position) error {
		if err := state.Apply(e); err != nil || at != snapshot.Position {
			return err
		}
		if replayed, err := state.encode(); err != nil || !bytes.Equal(replayed, snapshot.State) {
			return fmt.Errorf("the snapshot at event %d differs from the replayed state", e.Seq)
		}
		return nil
	})
	if err == nil && state.Seq == 0 {
		return noSession(sessionID)
	}
	return err
}

// transcript is every message that was ever in the history, in the order of the journal.
func transcript(ctx context.Context, log Log, sessionID string) ([]events.Message, error) {
	messages, exists := []events.Message{}, false
	var summary events.Message
	err := replay(ctx, log, sessionID, 0, func(e events.Event, _ journal.Position) error {
		exists = true
		switch body := e.Body.(type) {
		case *events.MessageAdded:
			if summary = body.Message; !summary.Summary {
				messages = append(messages, body.Message)
			}
		case *events.HistoryCompacted:
			messages = append(messages, summary)
		}
		return nil
	})
	if err == nil && !exists {
		err = noSession(sessionID)
	}
	return messages, err
}
