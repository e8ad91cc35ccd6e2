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
// The copies are overlays, which cost the same whatever the folders hold. Whether the machine
// and its file systems allow those shows only in the attempt. If not, the files are copied.
func (w *workspace) Try(ctx context.Context, trial actors.Trial) (output tool.Result, passed bool, err error) {
	if w.manager.sandbox.Status().Mode == sandbox.ModeOn {
		if output, passed, err = w.try(ctx, trial, true); err == nil || ctx.Err() != nil {
			return output, passed, err
		}
	}
	return w.try(ctx, trial, false)
}

func (w *workspace) try(ctx context.Context, trial actors.Trial, overlay bool) (output tool.Result, passed bool, err error) {
	scratch, discard, err := w.manager.Scratch()
	if err != nil {
		return output, false, err
	}
	defer discard()
	copied := tools.Session{ID: events.NewSessionID(), Dir: filesIn(scratch), At: w.Path(), Private: privateIn(scratch), Sealed: trial.Sealed}
	if !w.managed {
		copied.Original = w.dir
	}
	if err := os.Mkdir(copied.Private, 0o700); err != nil {
		return output, false, err
	}
	if !trial.Sealed {
		copied.ServersOf = privateIn(w.local.dir)
	}
	layers := w.Layers(copied)
	if trial.Sealed && overlay { // without overlays these are read-only, since they may be too large to copy
		for i, dir := range w.manager.sandbox.SharedFolders() {
			layers = append(layers, jail.Overlay{Path: dir, Lower: dir, Upper: filepath.Join(scratch, fmt.Sprint("shared", i))})
		}
	}
	for i, layer := range layers {
		if overlay && exists(layer.Lower) || len(layer.Below) > 0 {
			layer.Work = filepath.Join(scratch, fmt.Sprint("work", i))
			copied.Overlays = append(copied.Overlays, layer)
			err = errors.Join(os.Mkdir(layer.Upper, 0o700), os.Mkdir(layer.Work, 0o700))
		} else {
			err = copyFolder(ctx, layer.Lower, layer.Upper)
		}
		if err != nil {
			return output, false, fmt.Errorf("copying the workspace: %w", err)
		}
	}
	if err := w.alter(ctx, trial, layers, overlay); err != nil {
		return output, false, fmt.Errorf("preparing a copy of the workspace: %w", err)
	}
	runner, err := w.manager.tools.Open(copied)
	if err != nil {
		return output, false, err
	}
	defer runner.Close()
	printed, ok, err := runner.Check(ctx, trial.Command)
	return w.MaskResult(ctx, printed), ok, err // the folder of an overlay lacks the .env files that its commands see
}

// altered is the folder that takes a trial's changes: a copy, or the upper layer over lower.
type altered struct {
	root    *os.Root
	lower   string
	overlay bool
}

func (a altered) remove(p name) error {
	if !exists(filepath.Join(a.lower, string(p))) {
		return nil
	}
	if err := errors.Join(clearWayTo(a.root, p), a.root.RemoveAll(string(p))); err != nil || !a.overlay {
		return err
	}
	return whiteOut(filepath.Join(a.root.Name(), string(p)))
}

// alter makes a trial's changes to the copies. What it writes has the present time, so that
// no build tool takes the products of the agent's version for up to date.
func (w *workspace) alter(ctx context.Context, trial actors.Trial, layers []jail.Overlay, overlay bool) error {
	files, home, temp := layers[0], layers[1], layers[2]
	var reset []name
	for _, p := range trial.Reset {
		reset = append(reset, name(p)) // the workspace can have a folder named "~" too
		if err := errors.Join(leaveOut(home, "~", p, overlay), leaveOut(home, home.Path, p, overlay), leaveOut(temp, temp.Path, p, overlay)); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(files.Upper)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := w.reset(ctx, altered{root, files.Lower, overlay}, trial.Baseline, reset); err != nil {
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
func leaveOut(layer jail.Overlay, dir, p string, overlay bool) error {
	inside, ok := strings.CutPrefix(p, dir+"/")
	if !ok {
		return nil
	}
	root, err := os.OpenRoot(layer.Upper)
	if err != nil {
		return err
	}
	defer root.Close()
	return altered{root, layer.Lower, overlay}.remove(name(inside))
}

func (w *workspace) reset(ctx context.Context, to altered, baseline string, paths []name) error {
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
			if err := to.remove(p); err != nil {
				return err
			}
		}
	}
	contents, err := w.manager.spool(ctx, s.blobs, wanted)
	if err != nil {
		return err
	}
	defer contents.close()
	root := to.root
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
