package disk

import (
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// Measure returns the usage of the disk that holds dir.
func Measure(dir string) (Usage, error) {
	var free, total uint64
	path, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &free, &total, nil)
	}
	return Usage{Free: int64(free), Total: int64(total)}, err
}

// roomTaken returns what a file takes of its disk, and when it last changed.
func roomTaken(path string, _ bool) (bytes int64, changed time.Time, err error) {
	info, err := os.Lstat(path)
	if err != nil {
		return 0, changed, err
	}
	return info.Size(), info.ModTime(), nil
}
