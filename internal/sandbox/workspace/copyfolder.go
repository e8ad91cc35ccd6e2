package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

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
