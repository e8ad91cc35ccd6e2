//go:build !linux

package resources

// Without /proc no process is ever found, so these have nothing to do.

func kill(int)               {}
func usedBytes(string) int64 { return 0 }
func delegated(string) bool  { return false }
