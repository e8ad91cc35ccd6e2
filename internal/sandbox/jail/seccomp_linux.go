package jail

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

var auditArch = map[string]uint32{
	"amd64":   unix.AUDIT_ARCH_X86_64,
	"arm64":   unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64,
}

const numberOffset, archOffset, firstArgOffset = 0, 4, 16 // in struct seccomp_data

// Supported reports whether commands can be confined on this kind of machine.
func Supported() bool { return auditArch[runtime.GOARCH] != 0 }

// filterSyscalls closes, for this thread, what namespaces and Landlock leave open: the user's kernel
// keyrings, a virtual machine's host, and the kinds of socket that it is told to. It also forbids
// mounts, with which a nested namespace could get around the read-only ones.
func filterSyscalls(unixSockets, network bool) error {
	const (
		x32Calls = 0x40000000
		absent   = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	)
	verdict := map[bool]uint32{true: unix.SECCOMP_RET_ALLOW, false: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
	program := []unix.SockFilter{
		load(archOffset), unless(unix.BPF_JEQ, auditArch[runtime.GOARCH]), answer(absent),
		load(numberOffset), when(unix.BPF_JGE, x32Calls), answer(absent),
		when(unix.BPF_JEQ, unix.SYS_KEYCTL), answer(absent),
		when(unix.BPF_JEQ, unix.SYS_ADD_KEY), answer(absent),
		when(unix.BPF_JEQ, unix.SYS_REQUEST_KEY), answer(absent),
		when(unix.BPF_JEQ, unix.SYS_IO_URING_SETUP), answer(absent), // a ring can open sockets unseen
	}
	for _, call := range []uint32{unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_OPEN_TREE_ATTR, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN} {
		program = append(program, when(unix.BPF_JEQ, call), answer(unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM)))
	}
	program = append(program,
		unless(unix.BPF_JEQ, unix.SYS_SOCKET), answer(verdict[true]),
		load(firstArgOffset), when(unix.BPF_JEQ, unix.AF_UNIX), answer(verdict[unixSockets]),
		when(unix.BPF_JEQ, unix.AF_VSOCK), answer(verdict[false]),
		answer(verdict[network]),
	)
	_, err := install(program, 0)
	return err
}

// install adds a filter to this thread. It returns the listener, if flags ask for one.
func install(program []unix.SockFilter, flags uintptr) (int, error) {
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&filter)))
	if errno != 0 {
		return none, fmt.Errorf("seccomp: %w", errno)
	}
	return int(fd), nil
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// when runs the next instruction only if the test holds.
func when(test uint16, value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jf: 1}
}

// unless runs the next instruction only if the test fails.
func unless(test uint16, value uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test, K: value, Jt: 1}
}

func answer(verdict uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET, K: verdict} }
