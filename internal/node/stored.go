package node

import (
	"context"
	"errors"
	"iter"

	"harness-node/events"
	"harness-node/events/journal"
)

func (n *Node) exists(ctx context.Context, id string) (bool, error) {
	_, err := n.journal.Last(ctx, id)
	if errors.Is(err, journal.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// gone is false in case of doubt.
func (n *Node) gone(ctx context.Context, id string) bool {
	exists, err := n.exists(ctx, id)
	return err == nil && !exists
}

// journalOf yields a session's events up to the one numbered last, or all if that is zero.
func (n *Node) journalOf(ctx context.Context, sessionID string, last uint64) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		for record, err := range n.journal.Read(ctx, sessionID, 0) {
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

// withObjects runs what stores a new session's objects and then its journal,
// and takes the objects away again if no journal came of it.
func (n *Node) withObjects(ctx context.Context, id string, create func() error) error {
	err := create()
	if err == nil || errors.Is(err, journal.ErrFenced) {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	if n.gone(ctx, id) {
		_ = n.journal.Delete(ctx, id) // they only take up room
	}
	return err
}

func (n *Node) ensureIndexed(ctx context.Context, id string) error {
	_, _, err := n.journal.GetEntry(ctx, id)
	if errors.Is(err, journal.ErrNotFound) {
		return n.sessions.Reindex(ctx, id)
	}
	return err
}
