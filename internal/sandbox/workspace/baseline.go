package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"harness-node/actors"
	"harness-node/events"
	"harness-node/goal/checkfiles"
	"harness-node/internal/refusal"
)

var _ actors.Evidence = (*workspace)(nil)

// Baseline puts a goal's input files into the workspace, and names the workspace as it then is.
func (w *workspace) Baseline(ctx context.Context, files []events.File) (string, error) {
	if !w.managed {
		return w.history.baseline(ctx, files)
	}
	root, err := w.Root()
	if err == nil {
		err = attach(root.Name(), files)
	}
	if err != nil {
		return "", err
	}
	id, err := w.present(ctx, nil, nil)
	if errors.Is(err, errTooMany) {
		return "", refusal.New(refusal.TooLarge, "the workspace has no baseline: %v", err)
	}
	return id, err
}

// attach writes a goal's input files.
func attach(dir string, files []events.File) error {
	if len(files) == 0 {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range files {
		info, _ := root.Lstat(file.Path)
		switch {
		case !fs.ValidPath(file.Path) || inRepository(name(strings.ToLower(file.Path))):
			err = errors.New("it is not a plain path inside the workspace and outside .git")
		case info != nil && info.IsDir():
			err = errors.New("a folder has that name")
		default:
			if err = root.MkdirAll(path.Dir(file.Path), 0o755); err == nil {
				err = writeGiven(root, file)
			}
		}
		if err != nil {
			return refusal.New(refusal.Invalid, "files: cannot write %.200q: %v", file.Path, err)
		}
	}
	return nil
}

func writeGiven(root *os.Root, file events.File) error {
	mode := fs.FileMode(0o644)
	if file.Executable {
		mode = 0o755
	}
	return replace(root, file.Path, bytes.NewReader(file.Content()), mode)
}

// present saves a managed workspace, and returns its checkpoint. It also gives its files, if asked to.
func (w *workspace) present(ctx context.Context, reread func(string) bool, files *tree) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.local.withTracker(func(t *tracker) { t.distrust(reread) })
	id, omissions, err := w.manager.save(ctx, w.local, w.reported)
	w.omissions = append(w.omissions, omissions...)
	if files != nil {
		w.local.withTracker(func(t *tracker) { *files = t.saved.tree() })
	}
	return id, err
}

// unknownError says why a workspace cannot be compared with its baseline.
type unknownError string

func (e unknownError) Error() string { return string(e) }

// sides returns a baseline and the present files.
func (w *workspace) sides(ctx context.Context, baseline string, reread func(string) bool) (sides, error) {
	if !w.managed {
		return w.history.sides(ctx, baseline, reread)
	}
	var after tree
	id, err := w.present(ctx, reread, &after)
	if baseline == "" {
		baseline = w.base
	}
	s := sides{w.manager, w.manager.blobs(w.sessionID).withPackCache(), after, after}
	switch {
	case err != nil || baseline == id:
		return s, err
	case IsLocal(baseline):
		return s, unknownError("the baseline is that of the workdir from which the session was forked")
	}
	before, err := w.manager.load(ctx, w.sessionID, baseline)
	if err == nil {
		s.before = before.tree()
	}
	return s, err
}

// Compare says how the files differ from a baseline, or from the session's start.
func (w *workspace) Compare(ctx context.Context, baseline string, reread func(path string) bool) (actors.Comparison, error) {
	s, err := w.sides(ctx, baseline, reread)
	if errors.Is(err, errTooMany) || errors.As(err, new(unknownError)) {
		return actors.Comparison{Unknown: err.Error()}, nil
	} else if err != nil {
		return actors.Comparison{}, err
	}
	outside, err := w.outside()
	if err != nil {
		return actors.Comparison{}, err
	}
	changes, err := s.changes(ctx)
	if err != nil {
		return actors.Comparison{}, err
	}
	for _, c := range changes {
		// A command can still open the files in such a folder by their names.
		if e := s.after[name(c.Path)]; e.Kind == kindFolder && e.Omitted != "" {
			return actors.Comparison{Unknown: fmt.Sprintf("the folder %.200q can no longer be listed", c.Path)}, nil
		}
	}
	return actors.Comparison{
		Files:   changes,
		Before:  newTreeFS(ctx, s.blobs, s.before),
		After:   newTreeFS(ctx, s.blobs, s.after),
		Outside: outside,
		Diff: func(paths []string, limit int) (string, error) {
			diff, err := s.excerpt(ctx, paths, limit)
			return w.Mask(ctx, diff), err
		},
	}, s.countLines(ctx, changes)
}

// outside has the home folder, and the folders above a workdir that lies where the session
// sees a folder of its own, as under /tmp.
func (w *workspace) outside() (checkfiles.Outside, error) {
	outside := checkfiles.Outside{Above: map[string]fs.FS{}}
	for i, own := range w.Folders()[1:3] {
		reached, err := w.manager.sandbox.Reach(privateIn(w.local.dir), own.Dir)
		if err != nil {
			return outside, err
		} else if i == 0 {
			outside.Home = folderFS(reached)
		}
		for dir := path.Dir(w.Path()); dir != path.Dir(dir); dir = path.Dir(dir) {
			if inside, ok := strings.CutPrefix(dir+"/", own.Path+"/"); ok {
				outside.Above[dir], _ = fs.Sub(folderFS(reached), path.Clean(inside)) // the path is clean
			}
		}
	}
	return outside, nil
}
