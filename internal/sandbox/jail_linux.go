package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Landlock ABI versions that brought what the sandbox relies on.
const (
	abiRename      = 2 // Linux 5.19
	abiTruncate    = 3 // Linux 6.2
	abiScopes      = 6 // Linux 6.12
	abiUnixSockets = 9
)

const (
	readAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	// fileAccess is all that a rule for something other than a folder may hold.
	fileAccess = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
)

// jail confines processes with Landlock and seccomp.
type jail struct {
	abi    int
	config Config
}

func newJail(config Config) jail {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		abi = 0
	}
	return jail{int(abi), config}
}

func (j jail) usable() error {
	switch {
	case auditArch[runtime.GOARCH] == 0:
		return fmt.Errorf("there is no sandbox for %s; pass --sandbox off to run commands unconfined", runtime.GOARCH)
	case j.abi < abiRename:
		return errors.New("the sandbox needs Linux 5.19 or later with Landlock enabled; pass --sandbox off to run commands unconfined")
	case j.abi < abiScopes && j.config.Mode != ModePartial:
		return errors.New("before Linux 6.12 the sandbox cannot stop commands from signalling your other processes; " +
			"pass --sandbox partial to accept that, or --sandbox off to run commands unconfined")
	}
	return nil
}

func (j jail) gaps() []string {
	var gaps []string
	if j.abi < abiTruncate {
		gaps = append(gaps, "commands can truncate files outside the workspace")
	}
	if j.abi < abiScopes {
		gaps = append(gaps, "commands can signal the user's other processes")
	}
	if os.Geteuid() == 0 {
		gaps = append(gaps, "the node runs as root, so commands can change the modes and times of system files")
	}
	return gaps
}

// start starts cmd from a thread that is confined for the purpose, so that no helper
// program has to be loaded. The child could signal or trace that thread, and through it
// the node, so it must stay idle until start returns: by then the thread is gone.
func (j jail) start(cmd *exec.Cmd, read, write []string) error {
	ruleset, err := j.ruleset(read, write)
	if err != nil {
		return fmt.Errorf("sandbox rules: %w", err)
	}
	defer unix.Close(ruleset)
	return onDisposableThread(func() error {
		if err := j.confineThread(ruleset); err != nil {
			return fmt.Errorf("entering the sandbox: %w", err)
		}
		return cmd.Start()
	})
}

// ruleset is built for each command, because a rule holds an inode and files get replaced.
func (j jail) ruleset(read, write []string) (int, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if j.abi >= abiTruncate {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if j.abi >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if j.abi >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return 0, errno
	}
	ruleset := int(fd)
	if err := errors.Join(allow(ruleset, read, readAccess), allow(ruleset, write, attr.Handled_access_fs)); err != nil {
		unix.Close(ruleset)
		return 0, err
	}
	return ruleset, nil
}

// allow takes real paths, and leaves closed one that now leads through a link: it may lie
// in a workspace, as a folder on PATH often does, where an agent chose the link's target.
func allow(ruleset int, paths []string, access uint64) error {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	for _, path := range paths {
		fd, err := unix.Openat2(unix.AT_FDCWD, path, &how)
		if slices.Contains([]error{unix.ENOENT, unix.EACCES, unix.ENOTDIR, unix.ELOOP}, err) {
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		err = addRule(ruleset, fd, access)
		if errors.Is(err, unix.EINVAL) {
			err = addRule(ruleset, fd, access&fileAccess)
		}
		unix.Close(fd)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func addRule(ruleset, fd int, access uint64) error {
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(ruleset), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

func (j jail) confineThread(ruleset int) error {
	// This also keeps root from regaining its capabilities at the next exec.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("no_new_privs: %w", err)
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("capset: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return fmt.Errorf("landlock: %w", errno)
	}
	return filterSyscalls(j.abi >= abiUnixSockets, j.config.network())
}

// onDisposableThread runs f on a thread of its own, and returns once that thread has ended.
func onDisposableThread(f func() error) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Go ends a thread whose goroutine returns while locked to it,
		if unix.Gettid() == os.Getpid() {
			// except the main thread. While it is held here, the next try cannot land on it.
			defer runtime.UnlockOSThread()
			done <- onDisposableThread(f)
			return
		}
		thread = unix.Gettid()
		done <- f()
	}()
	err := <-done
	for thread != 0 && !errors.Is(unix.Tgkill(os.Getpid(), thread, 0), unix.ESRCH) {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) // time.Sleep would take a millisecond
	}
	return err
}
