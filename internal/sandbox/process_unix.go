//go:build unix

package sandbox

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/resources"
)

// drainTime is how long children may go on writing after their command has exited.
const drainTime = 100 * time.Millisecond

// Process is a running command, the leader of its own session and process group.
type Process struct {
	ctx     context.Context
	timeout time.Duration
	group   group
	outputs []*output
	// box is nil for a trusted program. endWatch says what the box's limits did.
	box      *box
	endWatch func() resources.Outcome
	// theirs are the command's ends of its pipes, which the node closes once it has started.
	theirs []*os.File
	// finish undoes the start.
	finish []func()
	// guarded ends the watch on the user's git.
	guarded func() (note string)
}

// group is a command and all that it starts, in a jail or on the host.
type group interface {
	// Wait returns how the command itself ended.
	Wait() syscall.WaitStatus
	// Kill reports whether there was anything to kill.
	Kill() bool
}

// launch starts c, whose Env is complete, in a box, or unconfined if there is none.
func (s *Sandbox) launch(ctx context.Context, c Command, b *box) (*Process, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("no program to run")
	} else if err := ctx.Err(); err != nil {
		return nil, err
	}
	p := &Process{ctx: ctx, timeout: c.Timeout, box: b, guarded: func() string { return "" }}
	defer func() {
		for _, file := range p.theirs {
			file.Close()
		}
	}()
	files, err := p.connect(c)
	if err != nil {
		return nil, err
	}
	if b != nil && b.git != nil {
		if p.guarded, err = b.git.during(); err != nil {
			for _, undo := range p.finish {
				undo()
			}
			return nil, err
		}
	}
	tag := s.reaper.newTag()
	cmd := &exec.Cmd{Path: "/bin/sh", Dir: c.Dir, Env: append(c.Env, tag)}
	joined := func(int) {}
	if b != nil {
		p.endWatch = b.group.Watch()
		joined = func(pid int) { p.finish = append(p.finish, b.group.AddCommand(pid)) }
	}
	switch {
	case b != nil && b.jail != nil:
		argv := append([]string{cmd.Path, "-c", b.group.Prelude() + `exec "$@"`, "sh"}, c.Argv...)
		p.group, err = b.jail.Start(jail.Program{Argv: argv, Env: cmd.Environ(), Dir: c.Dir, Tag: tag}, files)
	case b != nil && s.config.Mode == ModePartial:
		p.group, err = s.startOnHost(cmd, c.Argv, tag, files, joined, func() error { return s.landlock.Confine(b.view.rules, cmd.Start) })
	default:
		p.group, err = s.startOnHost(cmd, c.Argv, tag, files, joined, cmd.Start)
	}
	if err != nil {
		p.guarded()
		p.end()
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { p.group.Kill() })
	p.finish = append(p.finish, func() { stop() })
	if b == nil || b.jail == nil {
		p.finish = append(p.finish, func() { s.reaper.forget(tag) })
	}
	if b != nil {
		p.finish = append(p.finish, b.leave)
	}
	return p, nil
}

// gate holds a command back until the node writes a line to descriptor 3, which it does
// once the reaper knows the group. If the node dies before that, the command never runs.
var gate = []string{"sh", "-c", `read -r _ <&3 && exec "$@" 3<&-`, "sh"}

// hostGroup is a command outside any jail, which the reaper has to watch.
type hostGroup struct{ cmd *exec.Cmd }

func (s *Sandbox) startOnHost(cmd *exec.Cmd, argv []string, tag string, files [3]*os.File, joined func(pid int), start func() error) (group, error) {
	held, release, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	defer release.Close()
	cmd.Args, cmd.ExtraFiles = slices.Concat(gate, argv), []*os.File{held}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = files[0], files[1], files[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // also parts it from the operator's terminal
	if err := start(); err != nil {
		return nil, err
	}
	g := hostGroup{cmd}
	joined(cmd.Process.Pid)
	if err = s.reaper.watch(tag, cmd.Process.Pid); err == nil {
		_, err = release.WriteString("\n")
	}
	if err != nil {
		g.Kill()
		g.Wait()
		s.reaper.forget(tag)
	}
	return g, err
}

func (g hostGroup) Kill() bool { return syscall.Kill(-g.cmd.Process.Pid, syscall.SIGKILL) == nil }

func (g hostGroup) Wait() syscall.WaitStatus {
	if _ = g.cmd.Wait(); g.cmd.ProcessState == nil { // the state says all that the error does
		return syscall.WaitStatus(syscall.SIGKILL)
	}
	return g.cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// connect returns the command's stdin, stdout and stderr.
func (p *Process) connect(c Command) (files [3]*os.File, err error) {
	if files[0], err = p.pipeFrom(c.Stdin); err != nil {
		return files, err
	}
	if files[1], err = p.pipeTo(c.Stdout); err != nil || c.Stderr == c.Stdout {
		files[2] = files[1]
		return files, err
	}
	files[2], err = p.pipeTo(c.Stderr)
	return files, err
}

// pipeFrom gives an empty pipe for no input. The host's /dev/null would be a file whose mode root could change.
func (p *Process) pipeFrom(r io.Reader) (*os.File, error) {
	if file, isFile := r.(*os.File); isFile {
		return file, nil
	}
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.theirs = append(p.theirs, read)
	p.finish = append(p.finish, func() { write.Close() })
	go func() {
		defer write.Close()
		if r != nil {
			_, _ = io.Copy(write, r) // a command need not read all of its input
		}
	}()
	return read, nil
}

func (p *Process) pipeTo(w io.Writer) (*os.File, error) {
	if file, isFile := w.(*os.File); isFile {
		return file, nil
	} else if w == nil {
		w = io.Discard
	}
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &output{read: read, done: make(chan struct{})}
	p.outputs, p.theirs = append(p.outputs, o), append(p.theirs, write)
	go o.copyTo(w)
	return write, nil
}

// Wait returns once the command itself has exited, and kills what it left behind.
func (p *Process) Wait() (result Result, err error) {
	var timer *time.Timer
	if p.timeout > 0 {
		timer = time.AfterFunc(p.timeout, func() { p.group.Kill() })
	}
	status := p.group.Wait()
	result.TimedOut = timer != nil && !timer.Stop()
	for _, o := range p.outputs {
		_ = o.read.SetReadDeadline(time.Now().Add(drainTime)) // fails only if the copy has ended
	}
	for _, o := range p.outputs {
		<-o.done
		err = errors.Join(err, o.err)
	}
	result.Leftovers = p.group.Kill() && !result.TimedOut
	result.GitNote = p.guarded()
	result.Outcome = p.end()

	if result.ExitCode = status.ExitStatus(); status.Signaled() {
		result.ExitCode = 128 + int(status.Signal())
	}
	if p.ctx.Err() != nil {
		return result, p.ctx.Err()
	}
	return result, err
}

// end undoes the start.
func (p *Process) end() (outcome resources.Outcome) {
	if p.box != nil {
		outcome = p.endWatch()
	}
	if outcome.Excess != "" { // its jail may be dying, and the next command must not find it
		p.box.close()
	}
	for _, undo := range p.finish {
		undo()
	}
	return outcome
}

// output is a pipe from a command.
type output struct {
	read *os.File
	done chan struct{}
	err  error
}

func (o *output) copyTo(w io.Writer) {
	defer close(o.done)
	defer o.read.Close()
	if _, o.err = io.Copy(w, o.read); !errors.Is(o.err, os.ErrDeadlineExceeded) {
		return
	}
	// A child holds the pipe open, or w was slow. One last read, which does not
	// wait, takes all that the pipe still holds, so the command's own output is whole.
	const maxPipeBytes = 1 << 20
	rest, n := make([]byte, maxPipeBytes), 0
	raw, err := o.read.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), rest) })
	}
	if n > 0 {
		_, err = w.Write(rest[:n])
	}
	o.err = err
}
