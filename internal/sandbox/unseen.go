package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// MayWriteUnseen reports whether the commands that are running for a Private folder could change a
// file of the workspace with no notice from the kernel. That takes a shared mapping of it, or a
// descriptor from which one can be made. Only in a jail is it known who the processes are.
func (s *Sandbox) MayWriteUnseen(private string) bool {
	root := s.boxes.busyRoot(private)
	b := s.boxes.find(private)
	if root == "" || b == nil || b.readyJail() == nil {
		return true
	}
	processes, err := os.ReadDir(filepath.Join(root, "proc"))
	for _, p := range processes {
		if pid, _ := strconv.Atoi(p.Name()); pid > 1 {
			holds, err := holdsForMapping(filepath.Join(root, "proc", p.Name()), b.view.Workspace+"/")
			if holds || err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ESRCH) {
				return true
			}
		}
	}
	return err != nil
}

// holdsForMapping reads the descriptors first, since a file may be mapped and closed in between.
func holdsForMapping(process, prefix string) (bool, error) {
	descriptors, err := os.ReadDir(filepath.Join(process, "fd"))
	if err != nil {
		return false, err
	}
	for _, fd := range descriptors {
		const readAndWrite = 0o600 // the link's mode shows how its file was opened
		if target, _ := os.Readlink(filepath.Join(process, "fd", fd.Name())); strings.HasPrefix(target, prefix) {
			if info, err := fd.Info(); err == nil && info.Mode()&readAndWrite == readAndWrite {
				return true, nil
			}
		}
	}
	mappings, err := os.ReadFile(filepath.Join(process, "maps"))
	for line := range strings.Lines(string(mappings)) {
		if _, rights, _ := strings.Cut(line, " "); len(rights) > 4 && rights[3] == 's' && strings.Contains(line, " "+prefix) {
			return true, nil
		}
	}
	return false, err
}
