package storetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// MountDisk puts a disk of its own on dir, until the test ends. That takes the right to mount.
func MountDisk(t testing.TB, dir string, mib int) error {
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mib)); err != nil {
		return err
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return nil
}

// SmallDisk returns a folder on a disk of its own, or skips the test.
func SmallDisk(t testing.TB, mib int) string {
	dir := t.TempDir()
	if err := MountDisk(t, dir, mib); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	return dir
}

// Fill takes all the room on a disk from MountDisk, until undo is called.
func Fill(t testing.TB, dir string) (undo func()) {
	t.Helper()
	filler, err := os.CreateTemp(dir, "filler")
	for zeros := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(zeros)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling %s gave %v", filepath.Base(dir), err)
	}
	return func() {
		if err := errors.Join(filler.Close(), os.Remove(filler.Name())); err != nil {
			t.Error(err)
		}
	}
}
