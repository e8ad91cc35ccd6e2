//go:build !linux

package disk

import "os"

// allocate makes a file take up size bytes.
func allocate(f *os.File, size int64) error { return fill(f, size) }
