package jail

import (
	"errors"
	"fmt"
	"os"
	"runtime"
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

// rootCapabilities let root's commands own files and change user, as they expect to. They hold
// only inside the jail's user namespace, and no read-only mount yields to them.
const rootCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID

// Landlock is a version of the kernel's Landlock ABI. Zero is none.
type Landlock int

// KernelLandlock returns the version that this kernel offers.
func KernelLandlock() Landlock {
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return Landlock(abi)
}

// Usable is false for the first version, under which no file can move between folders.
func (l Landlock) Usable() bool { return l >= abiRename }

// Gaps lists what this version alone cannot stop, and later ones can.
func (l Landlock) Gaps() (gaps []string) {
	if l < abiTruncate {
		gaps = append(gaps, "commands can truncate files outside the workspace")
	}
	if l < abiScopes {
		gaps = append(gaps, "commands can signal the user's other processes")
	}
	return gaps
}

// Confine calls start, which starts a process, on a thread that is confined for the purpose. This
// needs no namespace. The child could signal or trace that thread, and through it the node, so it
// must stay idle until Confine returns: by then the thread is gone.
func (l Landlock) Confine(rules Rules, start func() error) error {
	return onDisposableThread(func() error {
		// Where Landlock cannot tell one Unix socket from another, all must go, because Docker's or D-Bus's is a way out.
		err := errors.Join(l.restrict(rules, nil), dropCapabilities(0), filterSyscalls(l >= abiUnixSockets, rules.Network))
		if err != nil {
			return fmt.Errorf("entering the sandbox: %w", err)
		}
		return start()
	})
}

// confineInJail is the second layer: it repeats for this thread what the mounts already say.
func confineInJail(rules Rules) (err error) {
	if l := KernelLandlock(); l.Usable() {
		err = l.restrict(rules, []string{"/"})
	}
	keep := uint32(0)
	if os.Geteuid() == 0 {
		keep = rootCapabilities
	}
	return errors.Join(err, dropCapabilities(keep), filterSyscalls(true, true))
}

// restrict applies the rules to this thread, which may also list the folders under listable.
func (l Landlock) restrict(rules Rules, listable []string) error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_REFER<<1 - 1}
	if l >= abiTruncate {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	if l >= abiScopes {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	if l >= abiUnixSockets {
		attr.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return fmt.Errorf("landlock: %w", errno)
	}
	ruleset := int(fd)
	defer unix.Close(ruleset)
	err := errors.Join(
		allow(ruleset, listable, unix.LANDLOCK_ACCESS_FS_READ_DIR),
		allow(ruleset, rules.Read, readAccess),
		allow(ruleset, rules.Write, attr.Handled_access_fs),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0); errno != 0 {
		return fmt.Errorf("landlock: %w", errno)
	}
	return nil
}

// allow leaves closed a path that leads through a link, as Mount does.
func allow(ruleset int, paths []string, access uint64) error {
	for _, path := range paths {
		fd, err := openReal(unix.AT_FDCWD, path)
		if leftOut(err) {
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

func capabilities() unix.CapUserData {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // a failure reads as none
	return sets[0]
}

// dropCapabilities leaves this thread only those in keep, and no way to gain others.
func dropCapabilities(keep uint32) error {
	// This also keeps root from regaining its capabilities at the next exec.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("no_new_privs: %w", err)
	}
	sets := [2]unix.CapUserData{{Effective: keep, Permitted: keep}}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("capset: %w", err)
	}
	return nil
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
