package main

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/prometheus/procfs"
)

var children sync.WaitGroup

// process is a server that the benchmark started.
type process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

func launch(cmd *exec.Cmd) *process {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.output, &p.output, time.Second
	check(cmd.Start())
	children.Go(func() {
		_ = cmd.Wait() // most of them are killed
		close(p.exited)
	})
	return p
}

func (p *process) awaitAnswer(ask func() error) {
	await("a server answers", func() bool {
		select {
		case <-p.exited:
			require(false, "%v has exited:\n%s", p.cmd, &p.output)
		default:
		}
		return ask() == nil
	})
}

func (p *process) end(with os.Signal) {
	check(p.cmd.Process.Signal(with))
	<-p.exited
}

func (p *process) proc() procfs.Proc { return must(procfs.NewProc(p.cmd.Process.Pid)) }

// cpu is user and system time, without that of child processes.
func (p *process) cpu() time.Duration {
	return time.Duration(must(p.proc().Stat()).CPUTime() * float64(time.Second))
}

func (p *process) peakBytes() float64 { return float64(must(p.proc().NewStatus()).VmHWM) }

func execute(cmd *exec.Cmd) {
	output, err := cmd.CombinedOutput()
	require(err == nil, "%v: %v\n%s", cmd, err, output[max(0, len(output)-4000):])
}

// freeAddress finds a port on loopback.
func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func writeFile(dir, name string, data []byte) string {
	path := filepath.Join(dir, name)
	check(os.WriteFile(path, data, 0o600))
	return path
}
