package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// revertWriters is how many files a revert syncs at once.
const revertWriters = 16

// rewrite changes some paths of a folder that is in use.
type rewrite struct {
	root        *os.Root
	now, wanted tree
	contents    *spool

	mu       sync.Mutex
	failures map[name]error
}

// run does all that it can, and returns the paths at which it failed. It removes files last,
// so that git's references never name an object that is gone.
func (r *rewrite) run(ctx context.Context) map[name]error {
	r.failures = map[name]error{}
	paths, folders := r.wanted.paths(), r.folders()
	for _, p := range folders.paths() {
		if e := r.now[p]; e.Kind == kindFolder && e.Mode&0o700 != 0o700 {
			r.note(p, r.root.Chmod(string(p), e.Mode|0o700))
		}
	}
	for _, p := range paths {
		r.note(p, r.makeFolder(p))
	}
	var writers errgroup.Group
	writers.SetLimit(revertWriters)
	for _, p := range paths {
		if r.wanted[p].isLeaf() && r.now[p].Kind != kindFolder && ctx.Err() == nil {
			writers.Go(func() error { r.note(p, r.write(p)); return nil })
		}
	}
	_ = writers.Wait() // failures are noted
	for _, p := range slices.Backward(paths) {
		if e := r.wanted[p]; ctx.Err() == nil && (e.isZero() || e.isLeaf() && r.now[p].Kind == kindFolder) {
			r.note(p, r.replaceOrRemove(p))
		}
	}
	for _, p := range slices.Backward(folders.paths()) {
		if info, err := r.root.Lstat(string(p)); err == nil && info.IsDir() && folders[p].Kind == kindFolder && info.Mode().Perm() != folders[p].Mode {
			r.note(p, r.root.Chmod(string(p), folders[p].Mode|info.Mode()&(fs.ModeSetgid|fs.ModeSticky)))
		}
	}
	return r.failures
}

// folders are those that are changed or hold a change, as they are to be afterwards.
func (r *rewrite) folders() tree {
	folders := tree{}
	for p := range r.wanted {
		for ; p != "."; p = p.parent() {
			if e, planned := r.wanted[p]; !planned {
				folders[p] = r.now[p]
			} else if e.Kind == kindFolder || r.now[p].Kind == kindFolder {
				folders[p] = e
			}
		}
	}
	return folders
}

func (r *rewrite) note(p name, err error) {
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failures[p] = err
	}
}

func (r *rewrite) makeFolder(p name) error {
	if r.wanted[p].Kind != kindFolder || r.now[p].Kind == kindFolder {
		return nil
	}
	if err := r.root.Remove(string(p)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer r.adopt(string(p))
	return r.root.Mkdir(string(p), 0o700)
}

// replaceOrRemove never removes a folder that still holds something.
func (r *rewrite) replaceOrRemove(p name) error {
	if err := r.root.Remove(string(p)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if r.wanted[p].isLeaf() {
		return r.write(p)
	}
	return nil
}

// write replaces a file or link in one step. A file that was gone gets its old time back. One
// that was changed gets the present time, so that build tools see that it has changed again.
func (r *rewrite) write(p name) (err error) {
	e, draft := r.wanted[p], path.Join(string(p.parent()), ".revert-"+rand.Text())
	if e.Kind == kindLink {
		err = r.root.Symlink(string(e.Target), draft)
	} else if err = r.writeFile(draft, r.contents.open(p), e.Mode); err == nil && r.now[p].isZero() {
		err = r.root.Chtimes(draft, time.Time{}, time.Unix(0, e.Modified))
	}
	if err == nil {
		r.adopt(draft)
		err = r.root.Rename(draft, string(p))
	}
	if err != nil {
		_ = r.root.Remove(draft) // else the next revert does
	}
	return err
}

func (r *rewrite) writeFile(p string, content io.Reader, mode fs.FileMode) error {
	f, err := r.root.OpenFile(p, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chmod(mode), f.Sync(), f.Close())
}

// adopt gives a path to the owner of its folder, which only a node that runs as root has to do or can.
func (r *rewrite) adopt(p string) {
	if folder, err := r.root.Stat(path.Dir(p)); err == nil && os.Geteuid() == 0 {
		user, group := ownerOf(folder)
		_ = r.root.Lchown(p, user, group) // some file systems have no owners
	}
}
