package tools

import (
	"io/fs"
	"os"
)

// keepOwner has nothing to do: a new file takes its folder's access list.
func keepOwner(*os.File, fs.FileInfo) {}
