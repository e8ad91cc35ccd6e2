package node

import (
	"context"
	"errors"

	"harness-node/actors"
	"harness-node/client"
	"harness-node/events/journal"
)

// Verify replays one journal or all of them, and reports what is damaged. It repairs nothing.
func (n *Node) Verify(ctx context.Context, _ Target, v client.Verify) (client.Verified, error) {
	ids, err := n.toVerify(ctx, v.SessionID)
	if err != nil {
		return client.Verified{}, err
	}
	damage := make([]error, len(ids))
	err = inBulk(ctx, len(ids), func(ctx context.Context, i int) error {
		err := n.verify(ctx, ids[i])
		if errors.Is(err, journal.ErrUnavailable) {
			return err
		}
		if err != nil && !n.gone(ctx, ids[i]) {
			damage[i] = err
		}
		return nil
	})
	verified := client.Verified{Sessions: len(ids)}
	for i, err := range damage {
		if err != nil {
			verified.Damaged = append(verified.Damaged, client.Damage{SessionID: ids[i], Error: err.Error()})
		}
	}
	return verified, err
}

func (n *Node) toVerify(ctx context.Context, id string) ([]string, error) {
	if id == "" {
		return n.journal.Sessions(ctx)
	}
	if checkID(id) != nil || n.gone(ctx, id) {
		return nil, noSession(id)
	}
	return []string{id}, nil
}

func (n *Node) verify(ctx context.Context, id string) error {
	if err := actors.Verify(ctx, n.journal, id); err != nil {
		return err
	}
	c, err := takeCensus(id, n.journalOf(ctx, id, 0))
	if err != nil {
		return err
	}
	have, err := n.journal.ListObjects(ctx, id)
	if err != nil {
		return err
	}
	if err := c.checkObjects(ctx, n.journal, have); err != nil {
		return err
	}
	if _, _, err = n.journal.GetEntry(ctx, id); errors.Is(err, journal.ErrNotFound) {
		return errors.New("it has no entry in the index, so it is not listed and would not resume")
	}
	return err
}
