package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// restore writes a checked tree into a new folder. It makes the folders, then writes the
// files' content, and only then makes the links and sets modes and times. No content can
// therefore be written through a link. All access also goes through an os.Root, so nothing
// lands outside.
func restore(ctx context.Context, b blobs, files tree, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return restoreOver(ctx, b, nil, files, dir)
}

// restoreOver is restore for a folder that holds old. It writes only what differs.
func restoreOver(ctx context.Context, b blobs, old, wanted tree, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	files := old.changesTo(wanted)
	for _, p := range files.paths() {
		for p = p.parent(); p != "."; p = p.parent() { // these have to be opened up, and closed again
			if _, listed := files[p]; listed {
				break
			}
			files[p] = wanted[p]
		}
	}
	paths := files.paths()
	for _, p := range paths {
		if old[p].Kind == kindFolder {
			if err := root.Chmod(string(p), 0o700); err != nil {
				return err
			}
		}
	}
	stays := func(p name) bool { return old[p].Kind == kindFolder && files[p].Kind == kindFolder }
	for _, p := range slices.Backward(paths) {
		if !old[p].isZero() && !stays(p) {
			if err := root.RemoveAll(string(p)); err != nil {
				return err
			}
		}
	}
	for _, p := range paths {
		if !stays(p) {
			if err := prepare(root, string(p), files[p]); err != nil {
				return err
			}
		}
	}
	err = unpack(ctx, b, files, func(p piece, data []byte) error { return writeAt(root, string(p.path), data, p.at) })
	if err != nil {
		return err
	}
	// A folder may be read-only, so it is finished after what it holds.
	for _, p := range slices.Backward(paths) {
		if err := finish(root, string(p), files[p]); err != nil {
			return err
		}
	}
	return nil
}

func prepare(root *os.Root, p string, e entry) error {
	switch {
	case e.Kind == kindFolder:
		return root.Mkdir(p, 0o700)
	case e.Kind == kindFile && len(e.Chunks) == 0:
		return root.WriteFile(p, nil, 0o600)
	}
	return nil
}

func writeAt(root *os.Root, p string, data []byte, at int64) error {
	f, err := root.OpenFile(p, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, at)
	return errors.Join(err, f.Close())
}

func finish(root *os.Root, p string, e entry) error {
	switch e.Kind {
	case kindLink:
		return root.Symlink(string(e.Target), p)
	case kindFile:
		return errors.Join(root.Chtimes(p, time.Time{}, time.Unix(0, e.Modified)), root.Chmod(p, e.Mode))
	case kindFolder:
		return root.Chmod(p, e.Mode)
	}
	return nil
}

// removeAll is os.RemoveAll that also gets through read-only folders, such as Go's module cache.
func removeAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer root.Close()
	// What cannot be opened up shows in the second attempt.
	_ = fs.WalkDir(root.FS(), filepath.Base(dir), func(p string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = root.Chmod(p, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
