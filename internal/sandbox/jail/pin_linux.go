package jail

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// anchor keeps the folders on the way to pins from being renamed, which would let others take
// their place. The kernel renames no folder that has a mount on it, even one out of sight. So
// each gets a mount, and then a copy of the writable mount from before is laid over them all:
// files still move in and out of those folders as they do within one file system.
func anchor(plan Plan) error {
	for _, m := range slices.Backward(plan.Mounts) {
		var folders []string
		for _, pin := range plan.Pins {
			for dir := filepath.Dir(pin); m.Kind == Writable && strings.HasPrefix(dir, m.Path+"/"); dir = filepath.Dir(dir) {
				folders = append(folders, dir)
			}
		}
		if len(folders) == 0 {
			continue
		}
		slices.Sort(folders)
		err := mountOnItself(m.Path, false, func() (err error) {
			for _, dir := range slices.Compact(folders) {
				err = errors.Join(err, mountOnItself(dir, false, nil))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// pin makes files, folders and links read-only, and keeps them from being renamed or removed.
func pin(paths []string) (err error) {
	for _, path := range paths {
		err = errors.Join(err, mountOnItself(path, true, nil))
	}
	return err
}

func show(source, path string) error {
	place, err := openItself(path)
	if err != nil {
		return err
	}
	defer unix.Close(place)
	shown, err := openItself(source)
	if err != nil {
		return err
	}
	defer unix.Close(shown)
	mount, err := copyMount(shown, "", false)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return attach(mount, place)
}

// openItself opens what is at path, even a link, and follows none on the way.
func openItself(path string) (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return none, fmt.Errorf("%s: %w", path, err)
	}
	return fd, nil
}

// mountOnItself calls meanwhile, if there is one, between copying what is at path and mounting the copy.
func mountOnItself(path string, readOnly bool, meanwhile func() error) error {
	place, err := openItself(path)
	if err != nil {
		return err
	}
	defer unix.Close(place)
	source, err := copyMount(place, "", readOnly)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer unix.Close(source)
	if meanwhile != nil {
		if err := meanwhile(); err != nil {
			return err
		}
	}
	return attach(source, place)
}
