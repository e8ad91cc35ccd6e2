package actors

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"harness-node/actors/session"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/refusal"
)

const (
	// A snapshot is taken after so many events, or on leaving memory after fewer.
	snapshotEvery   = 1000
	snapshotOnLeave = 200
)

// stored is a state and its place in the journal.
type stored struct {
	*session.State
	position journal.Position
	// snapshotSeq is the event that the latest snapshot reaches.
	snapshotSeq uint64
}

// Load replays a session from its latest snapshot.
func Load(ctx context.Context, store Store, sessionID string) (*session.State, error) {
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
	snapshot, err := store.LoadSnapshot(ctx, sessionID)
	if err != nil && !errors.Is(err, journal.ErrNotFound) {
		return stored{}, err
	}
	if restored, ok := session.Restore(snapshot.State); ok && restored.ID == sessionID {
		return loadAfter(ctx, store, sessionID, stored{restored, snapshot.Position, restored.Seq})
	}
	return loadWhole(ctx, store, sessionID)
}

// loadWhole is load without a look for a snapshot.
func loadWhole(ctx context.Context, store Store, sessionID string) (stored, error) {
	return loadAfter(ctx, store, sessionID, stored{State: &session.State{}})
}

func loadAfter(ctx context.Context, store Store, sessionID string, loaded stored) (stored, error) {
	err := replay(ctx, store, sessionID, loaded.position, func(e events.Event, at journal.Position) error {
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

func (a *sessionActor) snapshotIfDue(after uint64) {
	if a.Seq-a.snapshotSeq < after {
		return
	}
	a.snapshotSeq = a.Seq
	data, err := a.Snapshot()
	if err == nil {
		err = a.Store.SaveSnapshot(a.life, a.id, journal.Snapshot{Position: a.position, State: data})
	}
	if err != nil { // replay takes longer, and that is all
		a.Logger.Warn("no snapshot was taken", "session", a.id, "error", err)
	}
}

// Verify replays a session from its first event, and checks that its snapshot agrees.
// One that another version of the code made is never used, and so is not compared.
func Verify(ctx context.Context, store Store, sessionID string) error {
	snapshot, err := store.LoadSnapshot(ctx, sessionID)
	if err != nil && !errors.Is(err, journal.ErrNotFound) {
		return err
	}
	state := &session.State{}
	err = replay(ctx, store, sessionID, 0, func(e events.Event, at journal.Position) error {
		if err := state.Apply(e); err != nil || at != snapshot.Position || !session.IsCurrent(snapshot.State) {
			return err
		}
		if replayed, err := state.Snapshot(); err != nil || !bytes.Equal(replayed, snapshot.State) {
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
