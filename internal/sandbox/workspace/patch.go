package workspace

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"

	"harness-node/actors"
	"harness-node/events"
)

// sides are a workspace's files at two moments.
type sides struct {
	manager       *Manager
	blobs         blobs
	before, after tree
}

// Patch writes what changed between two checkpoints of a session, for git apply.
// It needs no local copy, and fetches only the files that differ.
func (m *Manager) Patch(ctx context.Context, sessionID, base, checkpoint string, w io.Writer) error {
	s, err := m.between(ctx, sessionID, base, checkpoint)
	if err != nil {
		return err
	}
	return s.patch(ctx, m.limits, w)
}

func (m *Manager) between(ctx context.Context, sessionID, base, checkpoint string) (sides, error) {
	before, err := m.load(ctx, sessionID, base)
	if err != nil {
		return sides{}, err
	}
	after, err := m.load(ctx, sessionID, checkpoint)
	if err != nil {
		return sides{}, err
	}
	return sides{m, m.blobs(sessionID).withPackCache(), before.tree(), after.tree()}, nil
}

// patch ends with comments on the changes that it does not hold. git apply passes over them,
// and whoever reads the patch learns that it is not all.
func (s sides) patch(ctx context.Context, limits Limits, w io.Writer) error {
	changes, err := s.changes(ctx)
	if err != nil {
		return err
	}
	var shown []name
	var leftOut []string
	for _, c := range changes {
		switch p := name(c.Path); {
		case c.Unsaved:
			leftOut = append(leftOut, fmt.Sprintf("%.200q: %s", p, limits.explain(max(s.before[p].Omitted, s.after[p].Omitted))))
		case !c.Ignored:
			shown = append(shown, p)
		case c.Kind != events.FileAdded:
			leftOut = append(leftOut, fmt.Sprintf("%.200q: %s, but ignored by git", p, c.Kind))
		}
	}
	out := bufio.NewWriter(w)
	if err := s.each(ctx, shown, func(p name, old, fresh version) error { return writeChange(out, p, old, fresh, true) }); err != nil {
		return err
	}
	for _, line := range abridge(leftOut) {
		fmt.Fprintln(out, "# Left out:", line)
	}
	return out.Flush()
}

// changes lists what differs, without counting lines.
func (s sides) changes(ctx context.Context) (changes []actors.Change, err error) {
	ignoredBefore, ignoredAfter := newIgnorer(ctx, s.blobs, s.before), newIgnorer(ctx, s.blobs, s.after)
	for _, p := range s.before.changesTo(s.after).paths() {
		old, fresh := s.before[p], s.after[p]
		unlisted := fresh.Kind == kindFolder && fresh.Omitted != "" // its files cannot be known
		if inRepository(p) || old.same(fresh) || !old.isLeaf() && !fresh.isLeaf() && !unlisted {
			continue
		}
		c := actors.Change{
			FileChange: events.FileChange{Path: string(p), Kind: events.FileModified},
			Sum:        fresh.sum(),
			Ignored:    !unlisted && ignoredBefore.hides(p) && ignoredAfter.hides(p),
			Unsaved:    unlisted || old.isLeaf() && old.Omitted != "" || fresh.isLeaf() && fresh.Omitted != "",
		}
		switch {
		case unlisted:
		case !old.isLeaf():
			c.Kind = events.FileAdded
		case !fresh.isLeaf():
			c.Kind, c.Sum = events.FileDeleted, ""
		}
		changes = append(changes, c)
	}
	return changes, errors.Join(ignoredBefore.err, ignoredAfter.err)
}

func (e entry) sum() string {
	sum := sha256.New()
	fmt.Fprintln(sum, e.Kind, e.Mode, e.Omitted, e.Stamp, e.Target)
	for _, c := range e.Chunks {
		sum.Write(c.Sum[:])
	}
	return digest(sum.Sum(nil)).String()
}

// countLines fills in the lines that were added and removed.
func (s sides) countLines(ctx context.Context, changes []actors.Change) error {
	var paths []name
	byPath := map[name]*actors.Change{}
	for i, c := range changes {
		p := name(c.Path)
		if !c.Ignored && !c.Unsaved && max(s.before[p].size(), s.after[p].size()) <= maxTextBytes {
			paths, byPath[p] = append(paths, p), &changes[i]
		}
	}
	return s.each(ctx, paths, func(p name, old, fresh version) error {
		text, _, err := hunks(old, fresh)
		byPath[p].Added, byPath[p].Removed = bytes.Count(text, []byte("\n+")), bytes.Count(text, []byte("\n-"))
		return err
	})
}

// excerptBatch is how many files an excerpt fetches before it sees whether it has enough.
const excerptBatch = 64

// excerpt is a patch for a reader. It begins no further file once it has limit bytes.
func (s sides) excerpt(ctx context.Context, paths []string, limit int) (string, error) {
	var out bytes.Buffer
	for batch := range slices.Chunk(paths, excerptBatch) {
		if out.Len() >= limit {
			break
		}
		err := s.each(ctx, names(batch), func(p name, old, fresh version) (err error) {
			switch {
			case out.Len() >= limit:
			case s.before[p].Omitted != "" || s.after[p].Omitted != "":
				fmt.Fprintf(&out, "# Changed, but too large or not readable: %q\n", p)
			default:
				err = writeChange(&out, p, old, fresh, false)
			}
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return string(bytes.ToValidUTF8(out.Bytes(), []byte("\ufffd"))), nil
}

// each fetches both versions of some files, and gives them to use in order.
func (s sides) each(ctx context.Context, paths []name, use func(p name, old, fresh version) error) error {
	if len(paths) == 0 {
		return nil
	}
	both := tree{}
	for _, p := range paths {
		both["a/"+p], both["b/"+p] = s.before[p], s.after[p]
	}
	contents, err := s.manager.spool(ctx, s.blobs, both)
	if err != nil {
		return err
	}
	defer contents.close()
	at := func(p name) version { return version{gitMode(both[p]), contents.blob(p)} }
	for _, p := range paths {
		if err := errors.Join(ctx.Err(), use(p, at("a/"+p), at("b/"+p))); err != nil {
			return err
		}
	}
	return nil
}

func names(paths []string) []name {
	all := make([]name, len(paths))
	for i, p := range paths {
		all[i] = name(p)
	}
	return all
}
