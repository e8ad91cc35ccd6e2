package tools

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"harness-node/internal/util/textfile"
)

const maxLinks = 8

var errFolder = errors.New("is a folder")

// openRegular opens a file without blocking, as opening a FIFO would.
func openRegular(root *os.Root, name string) (file *os.File, size int64, err error) {
	file, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, named(name, err)
	}
	info, err := file.Stat()
	if err == nil {
		err = regular(name, info)
	}
	if err != nil {
		file.Close()
		return nil, 0, err
	}
	return file, info.Size(), nil
}

func regular(name string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s %w", name, errFolder)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a pipe, socket or device, not a file", name)
	}
	return nil
}

// named words an error by the file that was asked for, without system calls or temporary names.
func named(name string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// readInto reads as much of the start of a file as data holds.
func readInto(file *os.File, data []byte) ([]byte, error) {
	read, err := file.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:read], err
}

func readWhole(root *os.Root, name string, limit int64) ([]byte, error) {
	file, size, err := openRegular(root, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > limit {
		return nil, fmt.Errorf("%s has %d bytes and the limit is %d", name, size, limit)
	}
	return readInto(file, make([]byte, size))
}

func readText(root *os.Root, name string, limit int64) (string, error) {
	data, err := readWhole(root, name, limit)
	return textfile.Decode(data), err
}

// replaceFile writes beside the file and renames, so a crash or a full disk leaves the old one whole.
func replaceFile(root *os.Root, name string, data []byte) error {
	target, old, err := followLinks(root, name)
	if err != nil {
		return named(name, err)
	}
	if old != nil {
		if err := regular(name, old); err != nil {
			return err
		}
		if old.Mode()&0o200 == 0 {
			return fmt.Errorf("%s is read-only", name)
		}
	}
	dir, base := filepath.Split(target)
	if base == "" {
		return fmt.Errorf("%s %w", name, errFolder)
	}
	temp := dir + ".harness-" + rand.Text()
	if err = root.MkdirAll(dir+".", 0o777); err == nil {
		err = createLike(root, temp, data, old)
	}
	if err == nil {
		err = root.Rename(temp, target)
	}
	if err != nil {
		_ = root.Remove(temp) // it may never have been made
		return named(name, err)
	}
	return nil
}

// followLinks returns the file that name stands for, with nil info if there is none yet.
func followLinks(root *os.Root, name string) (string, fs.FileInfo, error) {
	for range maxLinks {
		info, err := root.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			return name, nil, nil
		} else if err != nil || info.Mode().Type() != fs.ModeSymlink {
			return name, info, err
		}
		link, err := root.Readlink(name)
		if err != nil {
			return "", nil, err
		} else if filepath.IsAbs(link) {
			return "", nil, fmt.Errorf("links to the absolute path %s", link)
		}
		dir, _ := filepath.Split(name)
		name = dir + link // not cleaned, since dir may hold links of its own
	}
	return "", nil, errors.New("too many links")
}

// createLike makes a file with the mode and owner of old, if there is one.
func createLike(root *os.Root, name string, data []byte, old fs.FileInfo) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if old != nil {
		keepOwner(file, old)
		err = file.Chmod(old.Mode().Perm())
	}
	if err == nil {
		_, err = file.Write(data)
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
