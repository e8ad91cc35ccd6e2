//go:build !linux && !darwin

package workspace

import (
	"io/fs"
)

// inodeAndChange makes do with the time of modification.
func inodeAndChange(info fs.FileInfo) (inode uint64, changed int64) {
	return 0, info.ModTime().UnixNano()
}

func readBootID() string { return "" }

func ownerOf(fs.FileInfo) (user, group int) { return -1, -1 }
