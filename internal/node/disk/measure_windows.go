package disk

import "golang.org/x/sys/windows"

// Measure returns the usage of the disk that holds dir.
func Measure(dir string) (Usage, error) {
	var free, total uint64
	path, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		err = windows.GetDiskFreeSpaceEx(path, &free, &total, nil)
	}
	return Usage{Free: int64(free), Total: int64(total)}, err
}
