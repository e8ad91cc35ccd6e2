package workspace

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"harness-node/actors"
	"harness-node/internal/refusal"
)

// Copy gives a new session a checkpoint of another, under the same ID.
func (m *Manager) Copy(ctx context.Context, from, to, checkpoint string) error {
	names, err := Needs(ctx, m.objects, from, []string{checkpoint})
	if err != nil {
		return err
	}
	m.Inherit(ctx, from, to)
	return m.objects.ShareObjects(ctx, from, to, names)
}

// CopyObjects copies the named objects from a source, such as an archive, to a session.
func CopyObjects(ctx context.Context, source Reader, from string, target actors.Objects, to string, names []string) error {
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(transfers)
	for _, name := range names {
		copies.Go(func() error {
			data, err := source.GetObject(ctx, from, name)
			if err != nil {
				return fmt.Errorf("object %s: %w", name, err)
			}
			return target.PutObject(ctx, to, name, data)
		})
	}
	return copies.Wait()
}

// CopyWorkdir stores a workdir's present files as a checkpoint of a new session.
func (m *Manager) CopyWorkdir(ctx context.Context, workdir, to string) (checkpoint string, err error) {
	if workdir, err = m.guard.check("workdir", workdir); err != nil {
		return "", err
	}
	scratch, discard, err := m.Scratch()
	if err != nil {
		return "", err
	}
	defer discard()
	t, err := m.saveWhole(ctx, to, "workdir", workdir, scratch)
	if err != nil {
		return "", err
	}
	return t.saved.id(), nil
}

// saveWhole makes a session's first checkpoint. No session starts with files missing for their size.
func (m *Manager) saveWhole(ctx context.Context, sessionID, field, dir, clock string) (*tracker, error) {
	t := m.newTracker(sessionID)
	t.whole = true
	omissions, err := t.save(ctx, dir, clock)
	t.whole = false
	switch {
	case errors.Is(err, errTooMany):
		return nil, refusal.New(refusal.TooLarge, "%s: %v", field, err)
	case errors.Is(err, errNoRoom):
		return nil, refusal.New(refusal.TooLarge, "%s: too large for a managed workspace: %s", field, strings.Join(omissions, "; "))
	}
	return t, err
}
