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
)

// drainTime is how long children may go on writing after their command has exited.
const drainTime = 100 * time.Millisecond

// gate holds a command back until the node writes a line to descriptor 3, which it does
// once the reaper knows the group. If the node dies before that, the command never runs.
var gate = []string{"-c", `read -r _ <&3 && exec "$@" 3<&-`, "sh"}

// Process is a running command, the leader of its own session and process group.
type Process struct {
	ctx     context.Context
	cmd     *exec.Cmd
	timeout time.Duration
	outputs []*output
	reaper  *reaper
	tag     string
}

// launch starts c, whose Env is complete, by means of start.
func (s *Sandbox) launch(ctx context.Context, c Command, start func(*exec.Cmd) error) (*Process, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("no program to run")
	}
	held, release, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer held.Close()
	defer release.Close()

	cmd := exec.CommandContext(ctx, "/bin/sh", slices.Concat(gate, c.Argv)...)
	p := &Process{ctx: ctx, cmd: cmd, timeout: c.Timeout, reaper: s.reaper, tag: s.reaper.newTag()}
	cmd.Dir, cmd.Env, cmd.Stdin = c.Dir, slices.Concat(c.Env, []string{p.tag}), c.Stdin
	cmd.ExtraFiles = []*os.File{held}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // also parts it from the operator's terminal
	cmd.Cancel = func() error { p.kill(); return nil }
	cmd.WaitDelay = drainTime
	defer func() {
		for _, o := range p.outputs {
			o.write.Close()
		}
	}()
	if err := p.connect(c.Stdout, c.Stderr); err != nil {
		return nil, err
	}
	if err := start(cmd); err != nil {
		return nil, err
	}
	if err = s.reaper.watch(p.tag, cmd.Process.Pid); err == nil {
		_, err = release.WriteString("\n")
	}
	if err != nil {
		p.kill()
		_, _ = p.Wait()
		return nil, err
	}
	return p, nil
}

func (p *Process) connect(stdout, stderr io.Writer) (err error) {
	if p.cmd.Stdout, err = p.pipeTo(stdout); err != nil {
		return err
	}
	if stderr == stdout {
		p.cmd.Stderr = p.cmd.Stdout
		return nil
	}
	p.cmd.Stderr, err = p.pipeTo(stderr)
	return err
}

func (p *Process) pipeTo(w io.Writer) (io.Writer, error) {
	if _, isFile := w.(*os.File); isFile || w == nil {
		return w, nil
	}
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	o := &output{read: read, write: write, done: make(chan struct{})}
	p.outputs = append(p.outputs, o)
	go o.copyTo(w)
	return write, nil
}

// kill kills the process group, and reports whether anything was in it.
func (p *Process) kill() bool { return syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) == nil }

// Wait returns once the command itself has exited, and kills what it left behind.
func (p *Process) Wait() (Result, error) {
	var result Result
	var timer *time.Timer
	if p.timeout > 0 {
		timer = time.AfterFunc(p.timeout, func() { p.kill() })
	}
	err := p.cmd.Wait()
	result.TimedOut = timer != nil && !timer.Stop()
	if _, exited := errors.AsType[*exec.ExitError](err); exited || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	for _, o := range p.outputs {
		_ = o.read.SetReadDeadline(time.Now().Add(drainTime)) // fails only if the copy has ended
	}
	for _, o := range p.outputs {
		<-o.done
		err = errors.Join(err, o.err)
	}
	result.Leftovers = p.kill() && !result.TimedOut
	p.reaper.forget(p.tag)

	result.ExitCode = p.cmd.ProcessState.ExitCode()
	if state := p.cmd.ProcessState; state != nil && !state.Exited() {
		result.ExitCode = 128 + int(state.Sys().(syscall.WaitStatus).Signal())
	}
	if p.ctx.Err() != nil {
		return result, p.ctx.Err()
	}
	return result, err
}

// output is a pipe from a command.
type output struct {
	read, write *os.File
	done        chan struct{}
	err         error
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
