package jail

import (
	"encoding/gob"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// The node and a jail's first process share a control socket, whose end tells the process that
// the node has died. For each request the node sends a new socket over it, followed by the files
// that go with the request. The request and its replies travel on that new socket.

// request has one field set, or Socket and its type.
type request struct {
	// Build comes with a mount for each place that shows an overlay.
	Build *Plan
	// Start comes with stdin, stdout and stderr. Its second reply has the Status.
	Start *Program
	Kill  *target
	Pin   []string
	// Guard comes with the record of a usergit.Guard.
	Guard bool
	// Show has the path to show and the path to show it at.
	Show []string
	// Socket asks for a socket of this address family, which comes back in place of a reply.
	Socket     int
	SocketType int
	// Mount and Copy are for a mounter. The copy comes back in place of a reply.
	Mount, Copy *Overlay
}

// target is a command and all that it started.
type target struct {
	Group int
	Tag   string
}

// everyCommand is the Group that stands for all.
const everyCommand = -1

type reply struct {
	Error  string
	Denied bool
	PID    int
	Status uint32
	Found  bool
	// Empty says that no process is left but the first.
	Empty bool
}

// controlFD is where the first process finds the control socket.
const controlFD = 3

// maxFiles is the most that the kernel lets one message carry.
const maxFiles = 253

// exchange is one request's socket.
type exchange struct {
	*os.File
	decoder *gob.Decoder
	encoder *gob.Encoder
}

func newExchange(fd int) exchange {
	_ = unix.SetNonblock(fd, true) // so that waiting holds no thread
	file := os.NewFile(uintptr(fd), "sandbox")
	return exchange{file, gob.NewDecoder(file), gob.NewEncoder(file)}
}

func socketPair(kind int) ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
}

func sendFiles(socket *os.File, fds ...int) (err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	failed := raw.Write(func(fd uintptr) bool {
		err = unix.Sendmsg(int(fd), []byte{0}, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(failed, err)
}

func receiveFiles(socket *os.File) ([]int, error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	rights, size := make([]byte, unix.CmsgSpace(4*maxFiles)), 0
	failed := raw.Read(func(fd uintptr) bool {
		_, size, _, _, err = unix.Recvmsg(int(fd), make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = errors.Join(failed, err); err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) == 0 {
		return nil, io.EOF
	}
	return unix.ParseUnixRights(&messages[0])
}

func closeAll(fds []int) {
	for _, fd := range fds {
		unix.Close(fd)
	}
}
