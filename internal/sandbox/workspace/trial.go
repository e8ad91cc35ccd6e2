package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/tools"
)

// Try runs a check on a copy of the workspace and of the session's private folders. They lie in
// a scratch folder, so nothing that the check reads or writes comes within the agent's reach.
func (w *workspace) Try(ctx context.Context, trial actors.Trial) (output string, passed bool, err error) {
	scratch, discard, err := w.manager.Scratch()
	if err != nil {
		return "", false, err
	}
	defer discard()
	private := privateIn(scratch)
	if err := os.Mkdir(private, 0o700); err != nil {
		return "", false, err
	}
	for to, from := range map[string]string{
		filesIn(scratch):          w.dir,
		sandbox.HomeDir(private):  sandbox.HomeDir(privateIn(w.local.dir)),
		sandbox.TempDir(private):  sandbox.TempDir(privateIn(w.local.dir)),
		sandbox.CacheDir(private): w.CacheDir(),
	} {
		if err := copyFolder(ctx, from, to); err != nil {
			return "", false, fmt.Errorf("copying the workspace: %w", err)
		}
	}
	if err := w.alter(ctx, filesIn(scratch), sandbox.HomeDir(private), trial); err != nil {
		return "", false, fmt.Errorf("preparing a copy of the workspace: %w", err)
	}
	copied := tools.Session{ID: events.NewSessionID(), Dir: filesIn(scratch), Private: private}
	runner, err := w.manager.tools.Open(copied)
	if err != nil {
		return "", false, err
	}
	defer runner.Close()
	defer w.manager.tools.StopJobs(copied.ID)
	return runner.Check(ctx, trial.Command)
}

// alter makes a trial's changes to the copies. What it writes has the present time, so that
// no build tool takes the products of the agent's version for up to date.
func (w *workspace) alter(ctx context.Context, dir, home string, trial actors.Trial) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var reset []name
	for _, p := range trial.Reset {
		if inHome, ok := strings.CutPrefix(p, "~/"); !ok {
			reset = append(reset, name(p))
		} else if err := removeIn(home, inHome); err != nil {
			return err
		}
	}
	if err := w.reset(ctx, root, trial.Baseline, reset); err != nil {
		return err
	}
	for _, file := range trial.Files {
		if err := errors.Join(clearWayTo(root, name(file.Path)), writeGiven(root, file)); err != nil {
			return err
		}
	}
	return nil
}

func (w *workspace) reset(ctx context.Context, root *os.Root, baseline string, paths []name) error {
	if len(paths) == 0 {
		return nil
	}
	s, err := w.sides(ctx, baseline, nil)
	if err != nil {
		return err
	}
	wanted := tree{}
	for _, p := range paths {
		switch e := s.before[p]; {
		case e.isLeaf() && e.Omitted != "":
			return fmt.Errorf("the baseline has no copy of %.200q: %s", p, w.manager.limits.explain(e.Omitted))
		case e.isLeaf():
			wanted[p] = e
		case s.after[p].isLeaf():
			if err := errors.Join(clearWayTo(root, p), root.RemoveAll(string(p))); err != nil {
				return err
			}
		}
	}
	contents, err := w.manager.spool(ctx, s.blobs, wanted)
	if err != nil {
		return err
	}
	defer contents.close()
	for p, e := range wanted {
		if err = clearWayTo(root, p); err == nil && e.Kind == kindLink {
			err = errors.Join(root.RemoveAll(string(p)), root.Symlink(string(e.Target), string(p)))
		} else if err == nil {
			err = replace(root, string(p), contents.open(p), e.Mode)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// clearWayTo makes real, writable folders of all that lies above p, whatever the agent has put there.
func clearWayTo(root *os.Root, p name) error {
	folder := p.parent()
	if folder == p || !fs.ValidPath(strings.ToValidUTF8(string(p), "?")) {
		return fmt.Errorf("%.200q is not a plain path inside the workspace", p)
	} else if folder == "." {
		return nil
	}
	if err := clearWayTo(root, folder); err != nil {
		return err
	}
	if info, err := root.Lstat(string(folder)); err == nil && info.IsDir() {
		return root.Chmod(string(folder), info.Mode()|0o700)
	}
	return errors.Join(root.RemoveAll(string(folder)), root.Mkdir(string(folder), 0o755))
}

func removeIn(dir, p string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(clearWayTo(root, name(p)), root.RemoveAll(p))
}

// copyFolder copies files, folders and links with their modes and times. It passes over what
// vanishes meanwhile or cannot be read, as a command could not read that either.
func copyFolder(ctx context.Context, from, to string) error {
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	source, err := os.OpenRoot(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer target.Close()
	return copyEntries(ctx, source, target)
}

func copyEntries(ctx context.Context, source, target *os.Root) error {
	infos, err := (&scan{root: source}).list(".")
	for _, info := range infos {
		if err = copyEntry(ctx, source, target, info); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		if err = ctx.Err(); err != nil {
			break
		}
	}
	return err
}

func copyEntry(ctx context.Context, source, target *os.Root, info fs.FileInfo) error {
	p := info.Name()
	switch mode := info.Mode(); {
	case mode.IsDir():
		from, err := source.OpenRoot(p)
		if err != nil {
			return err
		}
		defer from.Close()
		if err := target.Mkdir(p, 0o700); err != nil {
			return err
		}
		to, err := target.OpenRoot(p)
		if err != nil {
			return err
		}
		defer to.Close()
		return errors.Join(copyEntries(ctx, from, to), target.Chmod(p, mode.Perm()))
	case mode.IsRegular():
		from, err := source.OpenFile(p, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer from.Close()
		return errors.Join(replace(target, p, io.LimitReader(from, info.Size()), mode.Perm()), target.Chtimes(p, time.Time{}, info.ModTime()))
	case mode&fs.ModeSymlink != 0:
		link, err := source.Readlink(p)
		if err != nil {
			return err
		}
		return target.Symlink(link, p)
	}
	return nil
}
