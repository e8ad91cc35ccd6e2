package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/tools"
	"harness-node/tool"
)

// Try runs a check on a copy of the workspace and of the session's private folders, at the same
// paths and in a sandbox of its own. All that it writes goes to a scratch folder, so nothing
// that the check has seen comes within the agent's reach.
//
// The copies are overlays, which cost the same whatever the folders hold. Whether the file
// system of a workdir allows those shows only in the attempt. If not, the files are copied.
func (w *workspace) Try(ctx context.Context, trial actors.Trial) (output tool.Result, passed bool, err error) {
	if w.manager.bases.overlays().work {
		if output, passed, err = w.try(ctx, trial, true); err == nil || ctx.Err() != nil {
			return output, passed, err
		}
	}
	return w.try(ctx, trial, false)
}

func (w *workspace) try(ctx context.Context, trial actors.Trial, overlay bool) (output tool.Result, passed bool, err error) {
	m := w.manager
	scratch, discard, err := m.Scratch()
	if err != nil {
		return output, false, err
	}
	defer discard()
	copied := tools.Session{ID: events.NewSessionID(), Dir: filesIn(scratch), At: w.Path(), Private: privateIn(scratch), Sealed: trial.Sealed}
	if !w.managed {
		copied.Original = w.dir
	}
	if !trial.Sealed {
		copied.ServersOf = privateIn(w.local.dir)
	}
	defer m.sandbox.SetOverlays(copied.Private, nil)
	if err := w.copyFolders(ctx, scratch, overlay, trial.Sealed); err != nil {
		return output, false, fmt.Errorf("copying the workspace: %w", err)
	}
	runner, err := m.tools.Open(copied)
	if err != nil {
		return output, false, err
	}
	defer runner.Close()
	if err := w.alter(ctx, trial, scratch); err != nil {
		return output, false, fmt.Errorf("preparing a copy of the workspace: %w", err)
	}
	printed, ok, err := runner.Check(ctx, trial.Command)
	return w.MaskResult(ctx, printed), ok, err // the session may know of secrets whose files are gone
}

// copyFolders fills a scratch folder with copies of the session's own.
func (w *workspace) copyFolders(ctx context.Context, scratch string, overlay, sealed bool) error {
	box, own := w.manager.sandbox, privateIn(w.local.dir)
	copies := append(startFolders(scratch), sandbox.CacheDir(privateIn(scratch)))
	var overlays []jail.Overlay
	err := os.Mkdir(privateIn(scratch), 0o700)
	layOver := func(dir, upper string, lower []string) {
		overlays = append(overlays, jail.Overlay{Dir: dir, Upper: upper, Work: workFor(upper), Lower: lower})
		err = errors.Join(err, os.Mkdir(upper, 0o700))
	}
	for i, folder := range w.Folders() {
		if overlay && exists(folder.Dir) {
			layOver(copies[i], copies[i], box.Layers(own, folder.Dir))
			continue
		}
		from, failure := box.Reach(own, folder.Dir)
		if err = errors.Join(err, failure); err == nil {
			err = copyFolder(ctx, from, copies[i])
		}
	}
	if sealed && overlay { // without overlays these are read-only, since they may be too large to copy
		for i, dir := range box.SharedFolders() {
			layOver(dir, filepath.Join(scratch, fmt.Sprint("shared", i)), []string{dir})
		}
	}
	box.SetOverlays(privateIn(scratch), overlays)
	return err
}

// removeFrom removes a path from a copy, if anything is there.
func removeFrom(root *os.Root, p name) error {
	if !exists(filepath.Join(root.Name(), string(p))) {
		return nil
	}
	return errors.Join(clearWayTo(root, p), root.RemoveAll(string(p)))
}

// alter makes a trial's changes to the copies. What it writes has the present time, so that
// no build tool takes the products of the agent's version for up to date.
func (w *workspace) alter(ctx context.Context, trial actors.Trial, scratch string) error {
	var roots []*os.Root
	for _, folder := range startFolders(scratch) {
		dir, err := w.manager.sandbox.Reach(privateIn(scratch), folder)
		if err != nil {
			return err
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		roots = append(roots, root)
	}
	root, home, temp, folders := roots[0], roots[1], roots[2], w.Folders()
	var reset []name
	for _, p := range trial.Reset {
		reset = append(reset, name(p)) // the workspace can have a folder named "~" too
		if err := errors.Join(leaveOut(home, "~", p), leaveOut(home, folders[1].Path, p), leaveOut(temp, folders[2].Path, p)); err != nil {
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

// leaveOut removes a path from the copy of one of the session's own folders, if it lies under dir, a name of that folder.
func leaveOut(root *os.Root, dir, p string) error {
	if inside, ok := strings.CutPrefix(p, dir+"/"); ok {
		return removeFrom(root, name(inside))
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
			if err := removeFrom(root, p); err != nil {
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
