package jail

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Jail is the node's hold on a set of namespaces. It is safe for concurrent use.
type Jail struct {
	first   *os.Process
	control *os.File
}

// New makes a jail. It ends with Close, or when this process does. A plan without overlays needs no mounter.
func New(plan Plan, mounter *Mounter) (*Jail, error) {
	var overlays []int
	defer func() { closeAll(overlays) }()
	for _, m := range plan.Mounts {
		if o, layered := plan.overlayOf(m); layered {
			fd, err := mounter.copyOf(o)
			if err != nil {
				return nil, err
			}
			overlays = append(overlays, fd)
		}
	}
	j, err := startFirst(plan.Rules.Network)
	if err != nil {
		return nil, err
	}
	if _, err := j.call(request{Build: &plan}, overlays...); err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// startFirst starts a first process in new namespaces.
func startFirst(nodeNetwork bool) (*Jail, error) {
	ends, err := socketPair(unix.SOCK_SEQPACKET | unix.SOCK_NONBLOCK)
	if err != nil {
		return nil, err
	}
	j, theirs := &Jail{control: os.NewFile(uintptr(ends[0]), "sandbox")}, os.NewFile(uintptr(ends[1]), "sandbox")
	j.first, err = os.StartProcess("/proc/self/exe", []string{processName}, &os.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=1", "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH")},
		Files: []*os.File{controlFD: theirs},
		Sys:   namespaces(nodeNetwork),
	})
	theirs.Close()
	if err != nil {
		j.control.Close()
		if errors.Is(err, unix.ENOSPC) { // whose own text would blame the disk
			err = fmt.Errorf("%w (their number is limited)", ErrDenied)
		} else if denied(err) {
			err = fmt.Errorf("%w (%w)", ErrDenied, errors.Unwrap(err))
		}
		return nil, err
	}
	return j, nil
}

// denied tells a host that forbids something from one that is short of resources. A limit of
// zero namespaces, the usual way to turn them off, gives ENOSPC.
func denied(err error) bool {
	return slices.ContainsFunc([]error{unix.EPERM, unix.EACCES, unix.ENOSPC, unix.ENOSYS, unix.EINVAL}, func(e error) bool { return errors.Is(err, e) })
}

func namespaces(nodeNetwork bool) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{
		Setsid:      true, // parts it from the operator's terminal
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN, unix.CAP_SYS_PTRACE},
	}
	if !nodeNetwork {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	// Root's commands expect to unpack other users' files, and to work in their folders.
	if os.Geteuid() == 0 && capabilities().Effective&rootCapabilities == rootCapabilities {
		attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = allIDs("uid_map"), allIDs("gid_map"), mayChangeGroups()
	}
	return attr
}

// allIDs maps every ID that this process knows to itself.
func allIDs(file string) (ids []syscall.SysProcIDMap) {
	text, _ := os.ReadFile("/proc/self/" + file) // without it the process does not start
	for line := range strings.Lines(string(text)) {
		var first, outside, size int
		if _, err := fmt.Sscan(line, &first, &outside, &size); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ids
}

func mayChangeGroups() bool {
	text, _ := os.ReadFile("/proc/self/setgroups")
	return strings.HasPrefix(string(text), "allow")
}

// PID is that of the jail's first process, from which all the others descend.
func (j *Jail) PID() int { return j.first.Pid }

// Alive reports whether the first process is still there.
func (j *Jail) Alive() bool {
	var info unix.Siginfo
	return unix.Waitid(unix.P_PID, j.first.Pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil && info.Signo == 0
}

// Close returns once every process in the jail is gone.
func (j *Jail) Close() {
	_ = j.first.Kill() // the kernel kills the rest
	_, _ = j.first.Wait()
	j.control.Close()
}

// Process is a command in a jail, the leader of its own session and process group.
type Process struct {
	jail   *Jail
	target target
	socket exchange
}

// Start starts a program with the three files as its input and output. The caller must call Wait.
func (j *Jail) Start(p Program, files [3]*os.File) (*Process, error) {
	socket, err := j.send(request{Start: &p}, int(files[0].Fd()), int(files[1].Fd()), int(files[2].Fd()))
	if err != nil {
		return nil, err
	}
	// If the jail ends now, the program may have begun. So it counts as killed, and not as never started.
	started, err := socket.answer()
	if err != nil && !errors.Is(err, ErrEnded) {
		socket.Close()
		return nil, err
	}
	return &Process{j, target{started.PID, p.Tag}, socket}, nil
}

// Wait returns how the program itself ended.
func (p *Process) Wait() syscall.WaitStatus {
	defer p.socket.Close()
	ended, err := p.socket.answer()
	if err != nil {
		return syscall.WaitStatus(syscall.SIGKILL) // with its jail
	}
	return syscall.WaitStatus(ended.Status)
}

// Kill kills the program and all that it started, and reports whether there was anything to kill.
func (p *Process) Kill() bool {
	killed, _ := p.jail.call(request{Kill: &p.target}) // a jail that has ended holds nothing
	return killed.Found
}

// KillAll kills every command, and leaves the jail ready for the next. It reports whether all are known to be gone.
func (j *Jail) KillAll() (gone bool) {
	killed, _ := j.call(request{Kill: &target{Group: everyCommand}}) // an ending jail may still hold some
	return killed.Empty
}

// Guard has the first process finish the work of a usergit.Guard if the node dies.
func (j *Jail) Guard(record *os.File) error {
	socket, err := j.send(request{Guard: true}, int(record.Fd()))
	if err != nil {
		return err
	}
	defer socket.Close()
	_, err = socket.answer()
	return err
}

// Pin makes paths read-only again, after they were replaced from outside.
func (j *Jail) Pin(paths []string) error {
	_, err := j.call(request{Pin: paths})
	return err
}

// Show mounts what is at source over a pin. Both are paths inside the jail, and a link may cover a file.
func (j *Jail) Show(source, pin string) error {
	_, err := j.call(request{Show: []string{source, pin}})
	return err
}

// Listen returns a TCP socket that listens on the jail's network. The address has 4 or 16 bytes.
func (j *Jail) Listen(ip []byte, port int) (*os.File, error) {
	return j.socket(unix.SOCK_STREAM, ip, port, func(fd int, address unix.Sockaddr) (err error) {
		if len(ip) == 4 && ip[0] != 127 && ip[0] != 0 {
			err = addToLoopback(fd, ip)
		}
		if err == nil { // or a connection of a server that has ended would keep the port for a minute
			err = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
		}
		if err == nil {
			err = unix.Bind(fd, address)
		}
		if err == nil {
			err = unix.Listen(fd, unix.SOMAXCONN)
		}
		return err
	})
}

// Connect returns a TCP socket that is connected on the jail's network.
func (j *Jail) Connect(ip []byte, port int) (*os.File, error) {
	return j.socket(unix.SOCK_STREAM, ip, port, unix.Connect)
}

// ListenUDP returns a UDP socket at a loopback address of the jail's network.
func (j *Jail) ListenUDP(ip []byte, port int) (*os.File, error) {
	return j.socket(unix.SOCK_DGRAM, ip, port, unix.Bind)
}

func (j *Jail) socket(kind int, ip []byte, port int, prepare func(fd int, address unix.Sockaddr) error) (*os.File, error) {
	family, address := unix.AF_INET, unix.Sockaddr(&unix.SockaddrInet4{Port: port, Addr: [4]byte(ip)})
	if len(ip) == 16 {
		family, address = unix.AF_INET6, &unix.SockaddrInet6{Port: port, Addr: [16]byte(ip)}
	}
	fd, err := j.askForFile(request{Socket: family, SocketType: kind})
	if err != nil {
		return nil, err
	}
	if err := prepare(fd, address); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

// addToLoopback gives an IPv4 address to the loopback of a socket's network. The node may do
// that, since its user owns the jail's namespaces.
func addToLoopback(socket int, ip []byte) error {
	alias, _ := unix.NewIfreq(fmt.Sprintf("lo:%x", ip)) // fails only on a long name
	set := func(request uint, value []byte) error {
		return errors.Join(alias.SetInet4Addr(value), unix.IoctlIfreq(socket, request, alias))
	}
	return errors.Join(set(unix.SIOCSIFADDR, ip), set(unix.SIOCSIFNETMASK, []byte{255, 255, 255, 255}))
}

// askForFile makes a request whose answer is a descriptor.
func (j *Jail) askForFile(r request) (int, error) {
	socket, err := j.send(r)
	if err != nil {
		return none, err
	}
	defer socket.Close()
	fds, err := receiveFiles(socket.File)
	if err != nil {
		return none, fmt.Errorf("the sandbox gave no descriptor: %w", err)
	}
	return fds[0], nil
}

func (j *Jail) call(r request, fds ...int) (reply, error) {
	socket, err := j.send(r, fds...)
	if err != nil {
		return reply{}, err
	}
	defer socket.Close()
	return socket.answer()
}

func (j *Jail) send(r request, fds ...int) (exchange, error) {
	ends, err := socketPair(unix.SOCK_STREAM)
	if err != nil {
		return exchange{}, err
	}
	socket := newExchange(ends[0])
	err = sendFiles(j.control, append([]int{ends[1]}, fds...)...)
	unix.Close(ends[1])
	if err == nil {
		err = socket.encoder.Encode(r)
	}
	if err != nil {
		socket.Close()
		return exchange{}, fmt.Errorf("%w: %w", ErrEnded, err)
	}
	return socket, nil
}

func (e exchange) answer() (r reply, err error) {
	switch err = e.decoder.Decode(&r); {
	case err != nil:
		return r, fmt.Errorf("%w: %w", ErrEnded, err)
	case r.Denied:
		return r, fmt.Errorf("%w (%s)", ErrDenied, r.Error)
	case r.Error != "":
		return r, errors.New(r.Error)
	}
	return r, nil
}
