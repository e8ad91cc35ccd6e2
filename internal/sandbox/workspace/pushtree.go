package workspace

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"path/filepath"
	"slices"

	"harness-node/internal/refusal"
)

// pathList is a list of paths as git reads it with -z: each is ended by a NUL.
type pathList []byte

func (l pathList) with(p name) pathList { return append(append(l, p...), 0) }

func (l pathList) names() (all []name) {
	for p := range bytes.SplitSeq(l, []byte{0}) {
		if len(p) > 0 {
			all = append(all, name(p))
		}
	}
	return all
}

// Carry adds to a list of paths, as in events.Checkout, those that a session has changed.
func (m *Manager) Carry(ctx context.Context, carried []byte, sessionID, base, checkpoint string) ([]byte, error) {
	s, err := m.between(ctx, sessionID, base, checkpoint)
	if err != nil {
		return nil, err
	}
	paths, err := s.pathsToPush(ctx, carried)
	var list pathList
	for _, p := range paths {
		list = list.with(p)
	}
	return list, err
}

func (s sides) pathsToPush(ctx context.Context, carried pathList) ([]name, error) {
	changes, err := s.changes(ctx)
	paths := carried.names()
	for _, c := range changes {
		if !c.Ignored {
			paths = append(paths, name(c.Path))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// writeTrees returns the git tree that the session began from, and that tree with the session's changes. Git reads
// the files itself, so that .gitattributes has its effect on line ends. It has no login and no
// filter then, and the files are gone before it has a login again.
func (p push) writeTrees(ctx context.Context) (before, after string, err error) {
	s, err := p.manager.between(ctx, p.sessionID, p.Base, p.Checkpoint)
	if err != nil {
		return "", "", err
	}
	files, written, removed, err := s.filesToPush(ctx, p.Checkout.Carried)
	if err != nil {
		return "", "", err
	}
	if _, err := p.git(ctx, "read-tree", cmp.Or(p.Checkout.Commit, "--empty")); err != nil {
		return "", "", err
	}
	if before, err = p.git(ctx, "write-tree"); err != nil {
		return "", "", err
	}
	const folder = "changed"
	dir := filepath.Join(filesIn(p.scratch), folder)
	update := func(how string, paths pathList) error {
		if len(paths) == 0 {
			return nil
		}
		c := gitCommand("--git-dir=.", "--work-tree="+folder, "update-index", how, "-z", "--stdin")
		c.Stdin = bytes.NewReader(paths)
		return p.manager.runGit(ctx, p.scratch, c)
	}
	if err := restore(ctx, s.blobs, files, dir); err != nil {
		return "", "", err
	}
	// Removals come first, since a file may have given way to a folder.
	if err := cmp.Or(update("--force-remove", removed), update("--add", written), removeAll(dir)); err != nil {
		return "", "", err
	}
	after, err = p.git(ctx, "write-tree")
	return before, after, err
}

// filesToPush gives the changed files with their folders, and lists them and those that are gone.
func (s sides) filesToPush(ctx context.Context, carried pathList) (files tree, written, removed pathList, err error) {
	paths, err := s.pathsToPush(ctx, carried)
	files = tree{}
	for _, p := range paths {
		e := s.after[p]
		if e.Omitted != "" && e.Omitted != omitSpecial {
			return nil, nil, nil, refusal.New(refusal.TooLarge, "push: %.200q is not saved, so the commit would lack it: %s", p, s.manager.limits.explain(e.Omitted))
		}
		if !e.isLeaf() {
			removed = removed.with(p)
			continue
		}
		e.Mode |= fs.FileMode(0o400)
		files[p], written = e, written.with(p)
		for folder := p.parent(); folder != "."; folder = folder.parent() {
			files[folder] = entry{Kind: kindFolder, Mode: 0o700}
		}
	}
	return files, written, removed, err
}
