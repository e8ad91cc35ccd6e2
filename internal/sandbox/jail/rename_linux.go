package jail

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// An overlay that a user has mounted cannot rename a folder that its lower layers have, and says
// EXDEV. mv then moves the files one by one, but git mv and most programs just fail. So in a jail
// with overlays the kernel shows each rename to the first process, which carries out those of
// folders. This is no part of the confinement: the overlays are the commands' own to change.

// These are the older forms of renameat2, which newer kinds of machine lack.
var (
	renameCall   = map[string]uint32{"amd64": 82}
	renameatCall = map[string]uint32{"amd64": 264, "arm64": 38}
)

// notice and response are the kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notice struct {
		id      uint64
		pid, _  uint32
		call, _ uint32
		_       uint64
		args    [6]uint64
	}
	response struct {
		id, _ uint64
		errno int32
		flags uint32
	}
)

// renamer answers the renames of a jail's commands.
type renamer struct {
	listener int
	// devices are those of the overlays.
	devices []uint64
	// moving lets one folder move at a time, as the kernel does.
	moving sync.Mutex
}

// helpRenames covers this thread and all that it starts. A process can have only one such helper.
// Where the node has one already, as in some containers, renames stay as the overlay makes them.
func helpRenames(devices []uint64) {
	program := []unix.SockFilter{load(numberOffset)}
	for _, call := range []uint32{renameCall[runtime.GOARCH], renameatCall[runtime.GOARCH], unix.SYS_RENAMEAT2} {
		if call != 0 {
			program = append(program, when(unix.BPF_JEQ, call), answer(unix.SECCOMP_RET_USER_NOTIF))
		}
	}
	program = append(program, answer(unix.SECCOMP_RET_ALLOW))
	fd, err := install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
	if errors.Is(err, unix.EINVAL) { // before Linux 5.19
		fd, err = install(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	}
	if err == nil {
		go (&renamer{listener: fd, devices: devices}).serve()
	}
}

// serve waits in the kernel, and not in Go's poller. Until a notice is received, a signal can make
// its rename fail with EINTR, which few programs expect, so that time has to be as short as it can.
func (r *renamer) serve() {
	// Since Linux 6.6 the caller can hand its own processor to this thread.
	_ = unix.IoctlSetInt(r.listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		n := new(notice)
		if err := ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, n); errors.Is(err, unix.ENOENT) { // the caller has gone meanwhile
			continue
		} else if err != nil {
			unix.Close(r.listener) // so that renames fail, and do not hang
			return
		}
		if rename := r.ours(n); rename != nil {
			go func() { r.respond(response{id: n.id, errno: -int32(rename())}) }()
		} else {
			r.respond(response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
		}
	}
}

func (r *renamer) respond(with response) {
	_ = ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &with) // the caller may have been killed
}

func ioctl[T notice | response | uint64](fd int, request uintptr, value *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(value))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// ours returns nil, and so leaves to the kernel, all but the rename of a folder within an overlay, by a user who may do that.
func (r *renamer) ours(n *notice) (rename func() unix.Errno) {
	cwd := int32(unix.AT_FDCWD)
	args := n.args // as those of renameat2
	switch n.call {
	case renameCall[runtime.GOARCH]:
		args = [6]uint64{uint64(cwd), args[0], uint64(cwd), args[1]}
	case renameatCall[runtime.GOARCH]:
		args[4] = 0
	}
	flags := uint(uint32(args[4]))
	from, ok := n.place(args[0], args[1])
	if !ok {
		return nil
	}
	folder, err := from.stat()
	var to place
	if ok = err == nil && folder.Mode&unix.S_IFMT == unix.S_IFDIR && slices.Contains(r.devices, folder.Dev) && flags&^unix.RENAME_NOREPLACE == 0; ok {
		to, ok = n.place(args[2], args[3])
	}
	if !ok {
		unix.Close(from.dir)
		return nil
	}
	opened := []int{from.dir, to.dir}
	if !oneMount(from, place{from.dir, "."}, place{to.dir, "."}) || !n.bySameUser() || !mayMove(from, to) ||
		ioctl(r.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &n.id) != nil {
		closeAll(opened)
		return nil
	}
	return func() unix.Errno {
		defer closeAll(opened)
		r.moving.Lock()
		defer r.moving.Unlock()
		err := unix.Renameat2(from.dir, from.name, to.dir, to.name, flags)
		if errors.Is(err, unix.EXDEV) {
			err = moveFolder(from, to)
		}
		if errno, known := errors.AsType[unix.Errno](err); known || err == nil {
			return errno
		}
		return unix.EIO
	}
}

// bySameUser is false for a command of root's that has become another user.
func (n *notice) bySameUser() bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.pid)) // the caller may be gone
	return bytes.Contains(status, []byte("\nUid:"+strings.Repeat(fmt.Sprint("\t", os.Geteuid()), 4)+"\n"))
}

// place finds what the caller means by a folder's descriptor and the address of a path.
func (n *notice) place(dir, address uint64) (p place, ok bool) {
	text := make([]byte, unix.PathMax)
	first := os.Getpagesize() - int(address%uint64(os.Getpagesize())) // the next page may be absent
	size, _ := unix.ProcessVMReadv(int(n.pid), []unix.Iovec{{Base: &text[0], Len: unix.PathMax}},
		[]unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: unix.PathMax}}, 0)
	path, _, ok := bytes.Cut(text[:max(size, 0)], []byte{0})
	above, name := filepath.Split(strings.TrimRight(string(path), "/"))
	if !ok || name == "" || name == "." || name == ".." {
		return p, false
	}
	start, how := "cwd", unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if filepath.IsAbs(above) {
		start, how.Resolve = "root", how.Resolve|unix.RESOLVE_IN_ROOT
	} else if int32(dir) != unix.AT_FDCWD {
		start = fmt.Sprint("fd/", int32(dir))
	}
	from, err := unix.Open(fmt.Sprintf("/proc/%d/%s", n.pid, start), int(how.Flags), 0)
	if err != nil {
		return p, false
	}
	defer unix.Close(from)
	fd, err := unix.Openat2(from, above+".", &how)
	return place{fd, name}, err == nil
}
