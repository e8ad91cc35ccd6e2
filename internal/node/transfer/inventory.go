package transfer

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"harness-node/actors/session"
	"harness-node/compaction"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/sandbox/workspace"
)

// inventory is a replayed session, with the stored objects that its events refer to:
// every checkpoint that it ever had, and every tool output that was kept apart.
type inventory struct {
	session.State
	checkpoints []string
	outputs     map[string]bool
}

// takeInventory replays a journal from its first event.
func takeInventory(sessionID string, journal iter.Seq2[events.Event, error]) (*inventory, error) {
	inv := &inventory{outputs: map[string]bool{}}
	for e, err := range journal {
		if err == nil && e.SessionID != sessionID {
			err = fmt.Errorf("event %d belongs to %.64q", e.Seq, e.SessionID)
		}
		if err == nil {
			err = inv.add(e)
		}
		if err != nil {
			return nil, err
		}
	}
	if inv.Seq == 0 {
		return nil, request.NoSession(sessionID)
	}
	return inv, nil
}

func (inv *inventory) add(e events.Event) error {
	before := inv.Checkpoint
	if err := inv.Apply(e); err != nil {
		return err
	}
	if inv.Checkpoint != before {
		inv.checkpoints = append(inv.checkpoints, inv.Checkpoint)
	}
	if fork, ok := e.Body.(*events.SessionForked); ok && fork.Baseline != nil {
		inv.checkpoints = append(inv.checkpoints, *fork.Baseline)
	}
	if added, ok := e.Body.(*events.MessageAdded); ok {
		for _, part := range added.Message.Parts {
			if strings.HasPrefix(part.Handle, compaction.OutputHandlePrefix) {
				inv.outputs[part.Handle] = true
			}
		}
	}
	return nil
}

// needs names the objects without which the session, at any of its steps, is not whole.
func (inv *inventory) needs(ctx context.Context, objects workspace.Reader) ([]string, error) {
	names, err := workspace.Needs(ctx, objects, inv.ID, inv.checkpoints)
	return append(names, slices.Sorted(maps.Keys(inv.outputs))...), err
}

// checkObjects fails if the sorted names in have lack one that the session needs.
func (inv *inventory) checkObjects(ctx context.Context, objects workspace.Reader, have []string) error {
	needed, err := inv.needs(ctx, objects)
	for _, name := range needed {
		if _, found := slices.BinarySearch(have, name); !found {
			return fmt.Errorf("object %.200q is missing", name)
		}
	}
	return err
}
