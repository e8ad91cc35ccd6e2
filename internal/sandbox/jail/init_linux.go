package jail

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"harness-node/internal/sandbox/usergit"
)

// processName is the whole command line of a jail's first process.
const processName = "harness-sandbox"

func init() {
	if os.Getpid() == 1 && slices.Equal(os.Args, []string{processName}) {
		serve()
		syscall.Exit(0) // and the kernel kills all that is left in the jail
	}
}

// first is the state of a jail's first process.
type first struct {
	// confined runs functions on the one thread that is as confined as a command, so that
	// commands inherit that. They share its Landlock domain, and so can signal each other.
	confined chan func()

	// mu is held while a command starts, so that it is neither reaped nor killed unknown.
	mu      sync.Mutex
	running map[int]chan syscall.WaitStatus
	// record is that of the guard of the user's git, in a workdir.
	record *os.File
}

// serve returns when the node is gone.
func serve() {
	// Commands run as the same user, and must not read this process's memory or files.
	if unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) != nil || unix.SetNonblock(controlFD, true) != nil {
		return
	}
	_ = os.WriteFile("/proc/self/comm", []byte(processName), 0) // or ps would show "exe"
	f := &first{confined: make(chan func()), running: map[int]chan syscall.WaitStatus{}}
	// Any signal that a command sends here only makes it look for children that have ended.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT,
		unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS, unix.SIGSTKFLT)
	go func() {
		for range signals {
			f.mu.Lock()
			f.reap()
			f.mu.Unlock()
		}
	}()
	unix.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	for {
		fds, err := receiveFiles(control)
		if err != nil {
			f.outlive()
			return
		}
		go f.handle(newExchange(fds[0]), fds[1:])
	}
}

// outlive does what the node would have done at the end of a command. It keeps the lock, so that no other starts.
func (f *first) outlive() {
	if f.mu.Lock(); f.record != nil {
		f.killAll()
		_ = usergit.Finish(f.record) // the node tries again when it is back
	}
}

func (f *first) handle(socket exchange, files []int) {
	defer socket.Close()
	respond := func(r reply, err error) {
		if err != nil {
			r.Error, r.Denied = err.Error(), errors.As(err, new(hostError))
		}
		_ = socket.encoder.Encode(r) // fails if the node no longer cares
	}
	give := func(fd int, err error) {
		if err == nil {
			_ = sendFiles(socket.File, fd)
			unix.Close(fd)
		}
	}
	var r request
	switch err := socket.decoder.Decode(&r); {
	case err != nil:
		closeAll(files)
	case r.Build != nil:
		respond(reply{}, f.build(*r.Build, files))
	case r.Start != nil:
		pid, ended, err := f.start(*r.Start, files)
		if respond(reply{PID: pid}, err); err == nil {
			respond(reply{Status: uint32(<-ended)}, nil)
		}
	case r.Socket != 0:
		give(unix.Socket(r.Socket, r.SocketType|unix.SOCK_CLOEXEC, 0))
	case r.Mount != nil:
		respond(reply{}, mountOverlay(*r.Mount))
	case r.Copy != nil:
		give(copyMount(unix.AT_FDCWD, r.Copy.mountPoint(), false))
	case r.Pin != nil:
		respond(reply{}, pin(r.Pin))
	case r.Show != nil:
		respond(reply{}, show(r.Show[0], r.Show[1]))
	case r.Kill != nil:
		found := f.kill(*r.Kill)
		respond(reply{Found: found, Empty: unix.Kill(-1, 0) != nil}, nil)
	case r.Guard:
		f.mu.Lock()
		f.record = os.NewFile(uintptr(files[0]), "record")
		f.mu.Unlock()
		respond(reply{}, nil)
	}
}

// hostError is a failure that any jail would meet on this host.
type hostError struct{ error }

// onHost names a step that depends on nothing but what the host allows.
func onHost(step string, err error) error {
	if err == nil {
		return nil
	} else if err = fmt.Errorf("%s: %w", step, err); denied(err) {
		return hostError{err}
	}
	return err
}

func (f *first) build(plan Plan, overlays []int) error {
	var devices []uint64
	for _, fd := range overlays {
		stat, _ := place{fd, "."}.stat() // a mount that is broken fails below
		devices = append(devices, stat.Dev)
	}
	if !plan.Rules.Network {
		if err := onHost("starting the loopback", startLoopback()); err != nil {
			return err
		}
	}
	if err := buildRoot(plan, overlays); err != nil {
		return err
	}
	if err := errors.Join(anchor(plan), pin(plan.Pins)); err != nil {
		return err
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := confineInJail(plan.Rules)
		if len(devices) > 0 {
			helpRenames(devices)
		}
		done <- err
		for run := range f.confined {
			run()
		}
	}()
	return <-done
}

func startLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	lo, _ := unix.NewIfreq("lo") // fails only on a long name
	lo.SetUint16(unix.IFF_UP)
	// Ports below 1024 are the session's own too. In some containers the setting is read-only.
	_ = os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}

func (f *first) start(p Program, files []int) (pid int, ended chan syscall.WaitStatus, err error) {
	defer closeAll(files)
	attr := &syscall.ProcAttr{Dir: p.Dir, Env: p.Env, Sys: &syscall.SysProcAttr{Setsid: true}}
	for _, fd := range files {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	done := make(chan struct{})
	f.confined <- func() {
		defer close(done)
		pid, err = syscall.ForkExec(p.Argv[0], p.Argv, attr)
	}
	if <-done; err != nil {
		return 0, nil, fmt.Errorf("starting %s: %w", p.Argv[0], err)
	}
	f.running[pid] = make(chan syscall.WaitStatus, 1)
	return pid, f.running[pid], nil
}

// reap collects every child that has ended, orphans included.
func (f *first) reap() {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if pid <= 0 {
			return
		}
		if ended, isCommand := f.running[pid]; isCommand {
			ended <- status
			delete(f.running, pid)
		}
	}
}

// dyingTime bounds the wait for processes that were killed. One that waits for a disk may take longer.
const dyingTime = time.Second

// killAll waits for the processes to be gone, since until then they may still change files.
func (f *first) killAll() (found bool) {
	for start := time.Now(); time.Since(start) < dyingTime && unix.Kill(-1, unix.SIGKILL) == nil; found = true {
		time.Sleep(100 * time.Microsecond)
		f.reap()
	}
	return found
}

// kill takes everything when no other command is running, which is exact. Otherwise it knows
// the target's processes by their group or their tag, and any others go with the last command.
func (f *first) kill(t target) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reap()
	others := len(f.running)
	if _, running := f.running[t.Group]; running {
		others--
	}
	if t.Group == everyCommand || others == 0 {
		return f.killAll()
	}
	found := unix.Kill(-t.Group, unix.SIGKILL) == nil
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			environ, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
			found = bytes.Contains(environ, []byte(t.Tag+"\x00")) && unix.Kill(pid, unix.SIGKILL) == nil || found
		}
	}
	return found
}
