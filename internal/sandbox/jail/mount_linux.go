package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// stage is where the new root is put together. Any folder would do, and every host has this one.
const stage = "/dev"

// builder puts a root together from detached mounts. It follows no link on the way to a place,
// since some places lie in folders that earlier commands could write.
type builder struct {
	root int
	// spare is a file system for the files that Text and Empty mounts show.
	spare int
	// scaffolds become read-only once they hold the places of the mounts inside them.
	scaffolds []int
}

// buildRoot replaces this namespace's mounts with those of the plan. It is given
// a detached mount for each of them that shows an overlay, in their order.
func buildRoot(plan Plan, overlays []int) (err error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return onHost("making mounts private", err)
	}
	var b builder
	if b.spare, err = newFileSystem("tmpfs"); err != nil {
		return err
	} else if b.root, err = newFileSystem("tmpfs", "mode=755"); err != nil {
		return err
	}
	b.scaffolds = []int{b.root}
	defer func() { closeAll(append(b.scaffolds, b.spare)) }()

	// Sources are opened first, because the stage covers some of them.
	sources := make([]int, len(plan.Mounts))
	for i, m := range plan.Mounts {
		if _, layered := plan.overlayOf(m); layered {
			sources[i], overlays = overlays[0], overlays[1:]
		} else if sources[i], err = openSource(m); err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	// Older kernels copy from a file system only while it is attached.
	for _, fd := range []int{b.spare, b.root} {
		if err := unix.MoveMount(fd, "", unix.AT_FDCWD, stage, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
			return onHost("mounting the root", err)
		}
	}
	for i, m := range plan.Mounts {
		if err := b.add(m, sources[i]); err != nil {
			return fmt.Errorf("%s: %w", m.Path, err)
		}
	}
	for _, fd := range b.scaffolds {
		err = errors.Join(err, unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
	}
	if err != nil {
		return err
	}
	return onHost("changing the root", errors.Join(unix.Fchdir(b.root), unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/")))
}

// none stands for a source that is left out, or not needed.
const none = -1

// openSource returns the detached mount that m shows.
func openSource(m Mount) (int, error) {
	switch m.Kind {
	case Memory:
		return newFileSystem("tmpfs", "mode=1777")
	case Processes:
		return newFileSystem("proc")
	case Terminals:
		return newFileSystem("devpts", "ptmxmode=666", "mode=620")
	case Link, Text, Empty:
		return none, nil
	}
	fd, err := openReal(unix.AT_FDCWD, m.Source)
	if leftOut(err) && !m.Required {
		return none, nil
	} else if err != nil {
		return none, err
	}
	defer unix.Close(fd)
	return copyMount(fd, "", m.Kind == ReadOnly)
}

// openReal opens a path that leads through no link.
func openReal(dir int, path string) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func leftOut(err error) bool {
	return slices.Contains([]error{unix.ENOENT, unix.EACCES, unix.ENOTDIR, unix.ELOOP}, err)
}

func copyMount(dir int, name string, readOnly bool) (int, error) {
	fd, err := unix.OpenTree(dir, name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	if err == nil && readOnly {
		err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	return fd, err
}

func newFileSystem(kind string, options ...string) (fd int, err error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err == nil {
		defer unix.Close(context)
		for _, option := range options {
			if key, value, hasValue := strings.Cut(option, "="); hasValue {
				err = errors.Join(err, unix.FsconfigSetString(context, key, value))
			} else {
				err = errors.Join(err, unix.FsconfigSetFlag(context, key))
			}
		}
	}
	if err == nil {
		err = unix.FsconfigCreate(context)
	}
	if err == nil {
		fd, err = unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, mountFlags[kind])
	}
	if kind == "overlay" { // which also depends on the folders that it is given
		return fd, err
	}
	return fd, onHost("mounting "+kind, err)
}

var mountFlags = map[string]int{"proc": unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC}

func (b *builder) add(m Mount, source int) (err error) {
	switch m.Kind {
	case Link:
		if dir, err := b.place(filepath.Dir(m.Path), true); err == nil {
			_ = unix.Symlinkat(m.Source, dir, filepath.Base(m.Path)) // a private folder may have it from last time
			unix.Close(dir)
		}
		return nil
	case Text, Empty:
		return b.cover(m)
	}
	if source == none {
		return nil
	}
	defer unix.Close(source)
	place, err := b.place(m.Path, isFolder(source))
	if err != nil {
		return err
	}
	defer unix.Close(place)
	if err := attach(source, place); err != nil || m.Kind != Processes {
		return err
	}
	return protectKernel(source)
}

// cover lays a file or an empty folder over what is at m.Path, if anything is.
func (b *builder) cover(m Mount) error {
	place, err := openReal(b.root, m.Path[1:])
	if leftOut(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(place)
	name, folder := strconv.Itoa(len(b.scaffolds)), isFolder(place)
	if folder {
		err = unix.Mkdirat(b.spare, name, 0o755)
	} else {
		err = writeAt(b.spare, name, m.Source)
	}
	if err != nil {
		return err
	}
	source, err := copyMount(b.spare, name, false)
	if err != nil {
		return err
	}
	b.scaffolds = append(b.scaffolds, source)
	return attach(source, place)
}

func writeAt(dir int, name, text string) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// place opens a mount's place, which it makes if need be. Whatever a command has put in
// the way, in its private /tmp or home, is removed.
func (b *builder) place(path string, folder bool) (int, error) {
	fd, err := openReal(b.root, "."+path)
	if err == nil && isFolder(fd) == folder {
		return fd, nil
	} else if err == nil {
		unix.Close(fd)
	}
	dir, err := b.place(filepath.Dir(path), true)
	if err != nil {
		return none, err
	}
	defer unix.Close(dir)
	name := filepath.Base(path)
	_ = unix.Unlinkat(dir, name, 0) // most often there is nothing
	if folder {
		err = unix.Mkdirat(dir, name, 0o755)
	} else {
		err = unix.Mknodat(dir, name, unix.S_IFREG|0o644, 0)
	}
	if err != nil {
		return none, err
	}
	return openReal(dir, name)
}

// protectKernel makes all of /proc read-only but the processes. Root owns the kernel's
// settings there, and needs no capability to change them.
func protectKernel(proc int) error {
	if os.Geteuid() != 0 {
		return nil
	}
	entries, err := os.ReadDir("/proc") // still the host's, which has the same entries
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err == nil || entry.Type() == os.ModeSymlink {
			continue
		}
		fd, err := copyMount(proc, entry.Name(), true)
		if err == nil {
			err = unix.MoveMount(fd, "", proc, entry.Name(), unix.MOVE_MOUNT_F_EMPTY_PATH)
			unix.Close(fd)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", entry.Name(), err)
		}
	}
	return nil
}

func attach(source, place int) error {
	return unix.MoveMount(source, "", place, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func isFolder(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
