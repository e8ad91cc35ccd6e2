package jail

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// place is a name in an open folder.
type place struct {
	dir  int
	name string
}

func (p place) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstatat(p.dir, p.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

// mayMove reports whether this process's user could rename a folder without the capabilities that
// only this process has. To give it another parent is to write in the folder itself too.
func mayMove(from, to place) bool {
	allows := func(dir int, name string, access uint32) bool { return unix.Faccessat(dir, name, access, 0) == nil }
	var old, now unix.Stat_t
	return allows(from.dir, ".", unix.W_OK|unix.X_OK) && allows(to.dir, ".", unix.W_OK|unix.X_OK) &&
		(allows(from.dir, from.name, unix.W_OK) || unix.Fstat(from.dir, &old) == nil && unix.Fstat(to.dir, &now) == nil && old.Ino == now.Ino)
}

// oneMount reports whether all of the places lie on the same mount.
func oneMount(places ...place) bool {
	mounts := map[uint64]bool{}
	for _, p := range places {
		var stat unix.Statx_t
		if unix.Statx(p.dir, p.name, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &stat) != nil {
			return false
		}
		mounts[stat.Mnt_id] = true
	}
	return len(mounts) == 1
}

func (p place) openFolder() (int, error) {
	return unix.Openat(p.dir, p.name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
}

// each calls visit for what the folder at p holds. It passes over what vanishes meanwhile.
func (p place) each(visit func(place) error) error {
	fd, err := p.openFolder()
	if err != nil {
		return err
	}
	folder := os.NewFile(uintptr(fd), p.name)
	defer folder.Close()
	names, err := folder.Readdirnames(-1)
	for _, name := range names {
		if err := visit(place{fd, name}); err != nil && !errors.Is(err, unix.ENOENT) {
			return err
		}
	}
	return err
}

func (p place) setTimes(stat unix.Stat_t) error {
	return unix.UtimesNanoAt(p.dir, p.name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

// moveFolder renames a folder of an overlay piece by piece. The part that takes time and room
// comes first, and changes nothing that shows. In the rest each file is always in one of the two places.
func moveFolder(from, to place) error {
	stop := errors.New("it holds something")
	if errors.Is(to.each(func(place) error { return stop }), stop) {
		return unix.ENOTEMPTY
	}
	if err := copyUp(from); err != nil {
		return err
	}
	if err := unix.Unlinkat(to.dir, to.name, unix.AT_REMOVEDIR); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return moveEntries(from, to)
}

// copyUp brings all at p into the upper layer, by giving it the times that it has.
func copyUp(p place) error {
	stat, err := p.stat()
	if err == nil && !oneMount(p, place{p.dir, "."}) {
		err = unix.EXDEV
	} else if err == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		err = p.each(copyUp)
	}
	if err != nil {
		return err
	}
	return p.setTimes(stat)
}

func moveEntries(from, to place) error {
	stat, err := from.stat()
	if err == nil {
		err = unix.Mkdirat(to.dir, to.name, 0o700)
	}
	if err != nil {
		return err
	}
	target, err := to.openFolder()
	if err != nil {
		return err
	}
	defer unix.Close(target)
	move := func(p place) error {
		err := unix.Renameat(p.dir, p.name, target, p.name)
		if errors.Is(err, unix.EXDEV) {
			return moveEntries(p, place{target, p.name})
		}
		return err
	}
	const tries = 10 // another command may be adding files
	for range tries {
		if err = from.each(move); err == nil {
			err = unix.Unlinkat(from.dir, from.name, unix.AT_REMOVEDIR)
		}
		if !errors.Is(err, unix.ENOTEMPTY) {
			break
		}
	}
	_ = unix.Fchown(target, int(stat.Uid), int(stat.Gid)) // only root's jail knows other owners
	return errors.Join(err, unix.Fchmod(target, stat.Mode&^unix.S_IFMT), to.setTimes(stat))
}
