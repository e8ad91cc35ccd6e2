//go:build linux

package integration

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
)

// A node's ports, on its own host. All lie below the range that the kernel hands out.
const (
	apiPort     = "17777"
	busPort     = "14222"
	clusterPort = "16222"
	closedPort  = "16223"
)

// node is one `harness-node serve`, across its restarts.
type node struct {
	*client.Client
	t          *testing.T
	fleet      *fleet
	name, host string
	// dir is the session_dir, and work the folder in which the node starts.
	home, dir, work string
	// disk is the small disk that holds dir, if there is one.
	disk  string
	flags []string
	// isolated holds up all of the node's NATS traffic.
	isolated atomic.Bool

	// process is nil while the node is down.
	process *os.Process
	exited  chan struct{}
}

func newNode(f *fleet, name string) *node {
	n := &node{t: f.t, fleet: f, name: name, host: newHost(), home: f.t.TempDir(), work: f.t.TempDir()}
	n.dir = filepath.Join(n.home, "data")
	n.Client = client.New(n.at(apiPort), token)
	// A kept connection could be one to the process before.
	n.HTTP = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	f.t.Cleanup(func() {
		n.kill()
		log, _ := os.ReadFile(n.logFile()) // a node that never started has none
		if strings.Contains(string(log), "panic") {
			f.t.Errorf("node %s panicked", name)
		}
		if f.t.Failed() {
			f.t.Logf("the log of node %s ends:\n%s", name, log[max(0, len(log)-6000):])
		}
	})
	return n
}

func (n *node) at(port string) string { return net.JoinHostPort(n.host, port) }

func (n *node) logFile() string { return filepath.Join(n.home, "log") }

// sandboxMode is the default wherever the kernel allows it.
var sandboxMode = sync.OnceValue(func() sandbox.Mode {
	box := must.Get(sandbox.New(sandbox.Config{}))
	defer box.Close()
	if box.Status().Refusal != "" {
		return sandbox.ModeOff
	}
	return sandbox.ModeOn
})

func (n *node) launch() {
	config := filepath.Join(n.home, "config.json")
	must.Do(os.WriteFile(config, must.Get(json.Marshal(n.fleet.configuration(n))), 0o600))
	log := must.Get(os.OpenFile(n.logFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()

	cmd := exec.Command(binary(), append([]string{"serve", "--addr", n.at(apiPort), "--name", n.name}, n.flags...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = n.work, log, log
	cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + n.home, "HARNESS_CONFIG=" + config, "HARNESS_RUN_TOKEN=" + token, "HARNESS_NATS_TOKEN=" + secret}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must.Do(cmd.Start())
	exited := make(chan struct{})
	n.process, n.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // most of them are killed
		close(exited)
	}()
}

func (n *node) awaitHealth() {
	n.t.Helper()
	eventually(n.t, n.name+" is healthy", func() bool {
		select {
		case <-n.exited:
			n.t.Fatalf("node %s has exited", n.name)
		default:
		}
		ctx, cancel := context.WithTimeout(n.t.Context(), time.Second)
		defer cancel()
		_, err := n.Health(ctx)
		return err == nil
	})
}

func (n *node) start() {
	n.t.Helper()
	n.launch()
	n.awaitHealth()
}

func (n *node) signal(s syscall.Signal) { _ = n.process.Signal(s) } // it fails only if the node has exited

func (n *node) end(s syscall.Signal) {
	if n.process == nil {
		return
	}
	n.signal(s)
	select {
	case <-n.exited:
	case <-time.After(patience):
		n.t.Errorf("node %s outlived the signal %q", n.name, s)
		n.signal(syscall.SIGKILL)
	}
	n.process = nil
}

func (n *node) kill()   { n.end(syscall.SIGKILL) }
func (n *node) drain()  { n.end(syscall.SIGTERM) }
func (n *node) freeze() { n.signal(syscall.SIGSTOP) }
func (n *node) thaw()   { n.signal(syscall.SIGCONT) }
