package resources

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// kill takes a negative number for a process group.
func kill(pid int) { _ = unix.Kill(pid, unix.SIGKILL) } // it may have ended by itself

// usedBytes is what the files of the file system at path take.
func usedBytes(path string) int64 {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil {
		return 0
	}
	return int64(fs.Blocks-fs.Bfree) * int64(fs.Bsize) //nolint:unconvert // its type differs between processors
}

// delegated reports whether systemd has marked a cgroup so, or it alone was handed to this user.
func delegated(dir string) bool {
	owns := func(dir string) bool {
		var stat unix.Stat_t
		return unix.Stat(dir, &stat) == nil && int(stat.Uid) == os.Geteuid()
	}
	_, err := unix.Getxattr(dir, "user.delegate", nil)
	return owns(dir) && (err == nil || !owns(filepath.Dir(dir)))
}
