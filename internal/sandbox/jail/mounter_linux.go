package jail

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Mounter is a process that holds overlays for a node, which may mount nothing itself. Jails
// come and go and get copies of its mounts, so they and the node all see one file system. No
// command runs in its namespaces. It is safe for concurrent use.
type Mounter struct{ jail *Jail }

// NewMounter starts one. It ends with Close, or when this process does.
func NewMounter() (*Mounter, error) {
	j, err := startFirst(true)
	if err != nil {
		return nil, err
	}
	return &Mounter{j}, nil
}

// Alive reports whether its mounts are still there. A process that is killed loses them before it has ended.
func (m *Mounter) Alive() bool { return unix.Access(m.root(), unix.F_OK) == nil && m.jail.Alive() }

func (m *Mounter) root() string { return "/proc/" + strconv.Itoa(m.jail.PID()) + "/root" }

// Close ends its mounts, apart from the copies in jails.
func (m *Mounter) Close() { m.jail.Close() }

// Mount mounts an overlay, and returns the path by which this process reaches it.
// No other mount of the same upper folder may be in use.
func (m *Mounter) Mount(o Overlay) (string, error) {
	root := m.root()
	for _, layer := range o.Layers() {
		ours, err := os.Stat(layer)
		if err != nil {
			return "", err
		}
		if theirs, err := os.Stat(root + layer); err != nil || !os.SameFile(ours, theirs) {
			return "", fmt.Errorf("%s is on a file system that was mounted only lately", layer)
		}
	}
	Unmount(o)
	if _, err := m.jail.call(request{Mount: &o}); err != nil {
		return "", fmt.Errorf("mounting an overlay: %w", err)
	}
	return root + o.mountPoint(), nil
}

// Unmount ends an overlay, once no jail has a copy and none of its files is open. To remove a
// folder unmounts what is on it in all other namespaces.
func Unmount(o Overlay) { _ = os.Remove(o.stage()) } // there may be none

// stage has a small file system of its own, with the mount point. So no empty folder can pass for
// the overlay, neither once that is gone nor for a program that resolves the link in its path.
func (o Overlay) stage() string { return filepath.Join(o.Work, "stage") }

func (o Overlay) mountPoint() string { return filepath.Join(o.stage(), "merged") }

// copyOf returns a detached copy of a mounted overlay.
func (m *Mounter) copyOf(o Overlay) (int, error) {
	fd, err := m.jail.askForFile(request{Copy: &o})
	if err != nil {
		return none, fmt.Errorf("the overlay on %s: %w", o.Dir, err)
	}
	return fd, nil
}

// mountOverlay runs in the mounter. It names the folders by descriptors, since an option holds only 255 bytes.
//
// An overlay that is not volatile syncs the whole disk when it ends. One that is leaves a mark
// in its work folder, which would stop the next. With an index, which some kernels keep by default,
// a folder could not be mounted again while any file of its last mount is open.
func mountOverlay(o Overlay) error {
	if err := errors.Join(os.RemoveAll(filepath.Join(o.Work, "work", "incompat")), os.MkdirAll(o.stage(), 0o700)); err != nil {
		return err
	}
	if err := errors.Join(unix.Mount("", o.stage(), "tmpfs", 0, "mode=700"), os.Mkdir(o.mountPoint(), 0o700)); err != nil {
		return err
	}
	var names []string
	for _, folder := range append([]string{o.Work}, o.Layers()...) {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("%s: %w", folder, err)
		}
		defer unix.Close(fd)
		names = append(names, "/proc/self/fd/"+strconv.Itoa(fd))
	}
	fd, err := newFileSystem("overlay", "userxattr", "volatile", "index=off", "workdir="+names[0], "upperdir="+names[1], "lowerdir="+strings.Join(names[2:], ":"))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.MoveMount(fd, "", unix.AT_FDCWD, o.mountPoint(), unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// overlayOf returns the overlay that m shows, if any.
func (p Plan) overlayOf(m Mount) (Overlay, bool) {
	for _, o := range p.Overlays {
		if m.Kind == Writable && m.Source == o.Dir {
			return o, true
		}
	}
	return Overlay{}, false
}
