package workspace

import (
	"io/fs"
	"syscall"
)

func inodeAndChange(info fs.FileInfo) (inode uint64, changed int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return stat.Ino, stat.Ctimespec.Nano()
}

func readBootID() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
}

func ownerOf(info fs.FileInfo) (user, group int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
