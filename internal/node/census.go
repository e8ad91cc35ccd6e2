package node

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
	"harness-node/internal/sandbox/workspace"
)

// census replays a journal, and notes which objects its events refer to.
type census struct {
	session.State
	checkpoints []string
	outputs     map[string]bool
}

func takeCensus(sessionID string, journal iter.Seq2[events.Event, error]) (*census, error) {
	c := &census{outputs: map[string]bool{}}
	for e, err := range journal {
		if err == nil && e.SessionID != sessionID {
			err = fmt.Errorf("event %d belongs to %.64q", e.Seq, e.SessionID)
		}
		if err == nil {
			err = c.add(e)
		}
		if err != nil {
			return nil, err
		}
	}
	if c.Seq == 0 {
		return nil, noSession(sessionID)
	}
	return c, nil
}

func (c *census) add(e events.Event) error {
	before := c.Checkpoint
	if err := c.Apply(e); err != nil {
		return err
	}
	if c.Checkpoint != before {
		c.checkpoints = append(c.checkpoints, c.Checkpoint)
	}
	if added, ok := e.Body.(*events.MessageAdded); ok {
		for _, part := range added.Message.Parts {
			if strings.HasPrefix(part.Handle, compaction.OutputHandlePrefix) {
				c.outputs[part.Handle] = true
			}
		}
	}
	return nil
}

// needs names the objects without which the session, at any of its steps, is not whole.
func (c *census) needs(ctx context.Context, objects workspace.Reader) ([]string, error) {
	names, err := workspace.Needs(ctx, objects, c.ID, c.checkpoints)
	return append(names, slices.Sorted(maps.Keys(c.outputs))...), err
}

// checkObjects fails if the sorted names in have lack one that the session needs.
func (c *census) checkObjects(ctx context.Context, objects workspace.Reader, have []string) error {
	needed, err := c.needs(ctx, objects)
	for _, name := range needed {
		if _, found := slices.BinarySearch(have, name); !found {
			return fmt.Errorf("object %.200q is missing", name)
		}
	}
	return err
}
