package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate makes a file take up size bytes, without writing them where the file system allows.
func allocate(f *os.File, size int64) error {
	if err := unix.Fallocate(int(f.Fd()), 0, 0, size); !errors.Is(err, unix.EOPNOTSUPP) {
		return err
	}
	return fill(f, size)
}
