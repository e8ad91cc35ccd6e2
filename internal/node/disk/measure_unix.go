//go:build unix

package disk

import (
	"time"

	"golang.org/x/sys/unix"
)

// Measure returns the usage of the disk that holds dir.
func Measure(dir string) (Usage, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return Usage{Free: int64(stat.Bavail) * int64(stat.Bsize), Total: int64(stat.Blocks) * int64(stat.Bsize)}, err //nolint:unconvert // the types differ by system
}

// roomTaken returns what a file takes of its disk, and when it last changed.
// A program can set neither at will, unlike the file's length and its time of modification.
func roomTaken(path string, follow bool) (bytes int64, changed time.Time, err error) {
	var stat unix.Stat_t
	if follow {
		err = unix.Stat(path, &stat)
	} else {
		err = unix.Lstat(path, &stat)
	}
	return stat.Blocks * 512, time.Unix(stat.Ctim.Unix()), err
}
