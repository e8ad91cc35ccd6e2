package watch

import (
	"io/fs"
	"syscall"
)

// versionOf goes by the one time of a file that its owner cannot set.
func versionOf(info fs.FileInfo) version {
	stat := info.Sys().(*syscall.Stat_t)
	return version{stat.Ino, stat.Ctim.Nano()}
}
