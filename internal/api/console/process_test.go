//go:build linux

package console_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/must"
)

var prebuilt = flag.String("binary", "", "where a test needs real processes, run this harness-node instead of building one")

// process is one `harness-node serve`, which calls the lab's model. Unlike the lab's own node, it can be killed or frozen.
type process struct {
	*client.Client
	lab *lab
	// work is a folder in which it accepts workdirs.
	work string
	cmd  *exec.Cmd
}

// binary builds the program, unless one was given.
func (l *lab) binary() string {
	if *prebuilt != "" {
		return *prebuilt
	}
	path := filepath.Join(l.TempDir(), "harness-node")
	if output, err := exec.Command("go", "build", "-o", path, "harness-node/cmd/harness-node").CombinedOutput(); err != nil {
		l.Fatalf("go build: %v\n%s", err, output)
	}
	return path
}

// freeAddress is below the ports that the kernel hands out, so that no connection takes it before its node does.
func freeAddress() string {
	for {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(10000))); err == nil {
			defer listener.Close()
			return listener.Addr().String()
		}
	}
}

// launch starts a node with room for capacity sessions, and does not wait for it.
func (l *lab) launch(binary string, capacity int, flags ...string) *process {
	home, address := l.TempDir(), freeAddress()
	p := &process{Client: client.New(address, token), lab: l, work: l.TempDir()}
	settings := fmt.Sprintf(`{"model": %q, "providers": {"test": {"type": "anthropic", "base_url": %q}}, "context_window_tokens": 200000,
		"models": {%[1]q: {"price": {"input": 3, "output": 15}}}, "approvals": [{"command": "git push"}], "sandbox": {"mode": "off"},
		"journal_sync": "interval", "max_active_sessions": %[3]d, "workdir_roots": %s}`,
		l.Config.Model, l.Config.Providers["test"].BaseURL, capacity, must.Get(json.Marshal([]string{p.work})))
	config := filepath.Join(home, "config.json")
	l.OK(os.WriteFile(config, []byte(settings), 0o600))
	p.cmd = exec.Command(binary, append([]string{"serve", "--addr", address}, flags...)...)
	p.cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "HARNESS_CONFIG=" + config, "HARNESS_RUN_TOKEN=" + token, "HARNESS_NATS_TOKEN=the-secret-of-a-test-cluster"}
	p.cmd.Dir, p.cmd.Stderr, p.cmd.SysProcAttr = home, l.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	l.OK(p.cmd.Start())
	l.Cleanup(p.kill)
	return p
}

// startCluster starts a node of each name, and returns once all know of each other.
func (l *lab) startCluster(capacity int, names ...string) (nodes []*process) {
	binary, routes := l.binary(), map[string]string{}
	for _, name := range names {
		routes[name] = freeAddress()
	}
	for _, name := range names {
		flags := []string{"--name", name, "--cluster-listen", routes[name]}
		for peer, route := range routes {
			if peer != name {
				flags = append(flags, "--peers", route)
			}
		}
		nodes = append(nodes, l.launch(binary, capacity, flags...))
	}
	for _, p := range nodes {
		p.awaitNodes(len(nodes))
	}
	return nodes
}

func (p *process) awaitNodes(want int) *process {
	must.Eventually(p.lab, "the node is up, and knows its peers", func() bool {
		known, _ := p.Nodes(p.lab.Context())
		return len(known) == want
	})
	return p
}

func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) } // it fails only if the node has exited

func (p *process) kill() {
	p.signal(syscall.SIGKILL)
	_ = p.cmd.Wait() // it has been killed
}

// submit is the lab's own, on this node.
func (p *process) submit(s client.Submission, until events.Status, replies ...reply) (session events.Session) {
	l := p.lab
	l.teach(s.Condition, script{replies: replies})
	id := must.Get(p.Submit(l.Context(), s)).SessionID
	must.Eventually(l, s.Condition+" is "+string(until), func() bool {
		session, _ = p.Session(l.Context(), id)
		return session.Status() == until
	})
	return session
}
