package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/archive"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
)

// bulkSessions is how many sessions an import or a verification works on at once.
const bulkSessions = 8

// Import stores the sessions of an export or a backup that are not here yet.
// It stores nothing before it has read and replayed all of them.
func (n *Node) Import(ctx context.Context, r io.Reader) (client.Imported, error) {
	scratch, discard, err := n.workspaces.Scratch()
	if err != nil {
		return client.Imported{}, err
	}
	defer discard()
	spool, err := os.Create(filepath.Join(scratch, "spool"))
	if err != nil {
		return client.Imported{}, err
	}
	defer spool.Close()
	sessions, err := archive.Read(r, spool)
	switch {
	case errors.Is(err, archive.ErrInvalid):
		err = invalid("%v", err)
	case errors.Is(err, archive.ErrTooLarge):
		err = refusal.New(refusal.TooLarge, "%v", err)
	case err == nil:
		err = inBulk(ctx, len(sessions), func(ctx context.Context, i int) error { return checkArchived(ctx, sessions[i]) })
	}
	if err != nil {
		return client.Imported{}, err
	}
	// From here on, a caller that hangs up does not leave the import half done.
	return n.importAll(context.WithoutCancel(ctx), sessions)
}

// inBulk calls do with each number below count, until one fails.
func inBulk(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(bulkSessions)
	for i := 0; i < count && running.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func checkArchived(ctx context.Context, s *archive.Session) (err error) {
	defer func() {
		// These events were not written by an actor, and no panic that they cause may end the node.
		if p := recover(); p != nil {
			err = fmt.Errorf("it cannot be replayed: %v", p)
		}
		if err != nil {
			err = invalid("session %s in the archive is damaged: %v", s.ID, err)
		}
	}()
	c, err := takeCensus(s.ID, s.Events())
	if err != nil {
		return err
	}
	return c.checkObjects(ctx, s, s.Objects())
}

// importAll indexes last, which is what sets sessions going: none is to miss its parent or child.
func (n *Node) importAll(ctx context.Context, sessions []*archive.Session) (imported client.Imported, err error) {
	stored := make([]bool, len(sessions))
	err = inBulk(ctx, len(sessions), func(ctx context.Context, i int) (err error) {
		stored[i], err = n.importOne(ctx, sessions[i])
		return err
	})
	if err == nil {
		err = inBulk(ctx, len(sessions), func(ctx context.Context, i int) error { return n.ensureIndexed(ctx, sessions[i].ID) })
	}
	if err != nil {
		return imported, fmt.Errorf("the import is incomplete, and sending it again completes it: %w", err)
	}
	for i, s := range sessions {
		if stored[i] {
			imported.Sessions = append(imported.Sessions, s.ID)
		} else {
			imported.Skipped = append(imported.Skipped, s.ID)
		}
	}
	return imported, nil
}

func (n *Node) importOne(ctx context.Context, s *archive.Session) (stored bool, err error) {
	if exists, err := n.exists(ctx, s.ID); err != nil || exists {
		return false, err
	}
	// Files that an earlier life of the session left here would pass for work in progress.
	if err := n.workspaces.Remove(s.ID); err != nil {
		return false, err
	}
	err = n.withObjects(ctx, s.ID, func() error {
		if err := workspace.CopyObjects(ctx, s, s.ID, n.journal, s.ID, s.Objects()); err != nil {
			return err
		}
		_, err := n.journal.Import(ctx, s.ID, s.Events())
		return err
	})
	if errors.Is(err, journal.ErrFenced) { // another import came first
		return false, nil
	}
	return err == nil, err
}
