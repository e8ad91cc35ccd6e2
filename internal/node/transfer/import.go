package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"harness-node/client"
	"harness-node/events/journal"
	"harness-node/internal/node/archive"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/workspace"
	"harness-node/internal/util/parallel"
)

// Import stores the sessions of an export or a backup that are not here yet.
// It stores nothing before it has read and replayed all of them.
func (s *Service) Import(ctx context.Context, r io.Reader) (client.Imported, error) {
	scratch, discard, err := s.Workspaces.Scratch()
	if err != nil {
		return client.Imported{}, err
	}
	defer discard()
	spool, err := os.Create(filepath.Join(scratch, "spool"))
	if err != nil {
		return client.Imported{}, err
	}
	defer spool.Close()
	content, err := archive.Read(r, spool)
	switch {
	case errors.Is(err, archive.ErrInvalid):
		err = request.Invalid("%v", err)
	case errors.Is(err, archive.ErrTooLarge):
		err = refusal.New(refusal.TooLarge, "%v", err)
	case err == nil:
		err = s.checkKinds(content.Records)
	}
	if err != nil {
		return client.Imported{}, err
	}
	batches := make([]string, len(content.Sessions))
	err = parallel.Each(ctx, len(batches), parallelSessions, func(i int) (err error) {
		batches[i], err = checkArchived(ctx, content.Sessions[i])
		return err
	})
	if err != nil {
		return client.Imported{}, err
	}
	// From here on, a caller that hangs up does not leave the import half done.
	imported, err := s.importContent(context.WithoutCancel(ctx), content, batches)
	if err != nil {
		return client.Imported{}, fmt.Errorf("the import is incomplete, and sending it again completes it: %w", err)
	}
	return imported, nil
}

// importContent stores each thing after those that it depends on. batches are those of the sessions.
func (s *Service) importContent(ctx context.Context, content *archive.Content, batches []string) (imported client.Imported, err error) {
	before, err := s.restoreParts(ctx, content.Records, false)
	for _, batch := range batches {
		if err == nil && batch != "" {
			err = s.EnsureBatch(ctx, batch)
		}
	}
	if err == nil {
		imported, err = s.importAll(ctx, content.Sessions)
	}
	if err != nil {
		return imported, err
	}
	after, err := s.restoreParts(ctx, content.Records, true)
	imported.Refused = slices.Concat(before, after)
	return imported, err
}

// checkArchived replays a session, and gives its batch.
func checkArchived(ctx context.Context, archived *archive.Session) (batch string, err error) {
	defer func() {
		// These events were not written by an actor, and no panic that they cause may end the node.
		if p := recover(); p != nil {
			err = fmt.Errorf("it cannot be replayed: %v", p)
		}
		if err != nil {
			err = request.Invalid("session %s in the archive is damaged: %v", archived.ID, err)
		}
	}()
	inv, err := takeInventory(archived.ID, archived.Events())
	if err != nil {
		return "", err
	}
	return inv.Setup.Batch, inv.checkObjects(ctx, archived, archived.Objects())
}

// importAll indexes last, which is what sets sessions going: none is to miss its parent or child.
func (s *Service) importAll(ctx context.Context, sessions []*archive.Session) (imported client.Imported, err error) {
	stored := make([]bool, len(sessions))
	err = parallel.Each(ctx, len(sessions), parallelSessions, func(i int) (err error) {
		stored[i], err = s.importOne(ctx, sessions[i])
		return err
	})
	if err == nil {
		err = parallel.Each(ctx, len(sessions), parallelSessions, func(i int) error { return s.Sessions.EnsureIndexed(ctx, sessions[i].ID) })
	}
	if err != nil {
		return imported, err
	}
	for i, archived := range sessions {
		if stored[i] {
			imported.Sessions = append(imported.Sessions, archived.ID)
		} else {
			imported.Skipped = append(imported.Skipped, archived.ID)
		}
	}
	return imported, nil
}

func (s *Service) importOne(ctx context.Context, archived *archive.Session) (stored bool, err error) {
	if exists, err := s.Store.Exists(ctx, archived.ID); err != nil || exists {
		return false, err
	}
	// Files that an earlier life of the session left here would pass for work in progress.
	if err := s.Workspaces.Remove(archived.ID); err != nil {
		return false, err
	}
	err = s.Store.CreateOrCleanUp(ctx, archived.ID, func() error {
		if err := workspace.CopyObjects(ctx, archived, archived.ID, s.Store, archived.ID, archived.Objects()); err != nil {
			return err
		}
		_, err := s.Store.Import(ctx, archived.ID, archived.Events())
		return err
	})
	if errors.Is(err, journal.ErrFenced) { // another import came first
		return false, nil
	}
	return err == nil, err
}
