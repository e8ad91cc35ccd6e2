//go:build unix

package disk

import "golang.org/x/sys/unix"

// Measure returns the usage of the disk that holds dir.
func Measure(dir string) (Usage, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return Usage{Free: int64(stat.Bavail) * int64(stat.Bsize), Total: int64(stat.Blocks) * int64(stat.Bsize)}, err //nolint:unconvert // the types differ by system
}
