package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/natsd"
	"harness-node/providers/providertest"
)

// The values of journal_sync.
const (
	always   = "always"
	interval = "interval"
)

var (
	// secret is every node's token. Whoever sets it can take profiles while a scenario runs.
	secret = cmp.Or(os.Getenv("HARNESS_RUN_TOKEN"), rand.Text())
	web    = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2000}}
)

// settings are the part of a node's configuration in which scenarios differ.
type settings struct {
	Sync string `json:"journal_sync,omitzero"`
	// Window is by default so large that nothing is compacted.
	Window int          `json:"context_window_tokens"`
	NATS   natsd.Config `json:"nats,omitzero"`
}

// node is one `harness-node serve`, across its restarts.
type node struct {
	*client.Client
	*process
	addr, home string
	settings   settings
}

// newNode configures a node, and does not start it.
func newNode(m *model, s settings) *node {
	type provider struct {
		Type providertest.Wire `json:"type"`
		URL  string            `json:"base_url"`
	}
	s.Window = cmp.Or(s.Window, 1_000_000)
	n := &node{addr: freeAddress(), home: must(os.MkdirTemp(scratch, "node")), settings: s}
	n.Client = &client.Client{URL: "http://" + n.addr, Token: secret, HTTP: web}
	writeFile(n.home, "config.json", must(json.Marshal(struct {
		settings
		Model     string              `json:"model"`
		Providers map[string]provider `json:"providers"`
		Roots     []string            `json:"workdir_roots"`
	}{s, "bench/model", map[string]provider{"bench": {providertest.Chat, m.URL + "/v1"}}, []string{scratch}})))
	return n
}

func startNode(m *model, s settings) *node {
	n := newNode(m, s)
	n.start()
	return n
}

func (n *node) start() {
	n.process = launch(n.command("serve", "--addr", n.addr))
	n.awaitAnswer(func() error { _, err := n.Health(ctx); return err })
}

// startCluster starts three nodes that each hold a replica.
func startCluster(m *model, sync string) []*node {
	peers := []string{freeAddress(), freeAddress(), freeAddress()}
	nodes := make([]*node, len(peers))
	inParallel(len(peers), len(peers), func(i int) {
		nodes[i] = startNode(m, settings{Sync: sync, NATS: natsd.Config{ClusterListen: peers[i], Peers: peers}})
	})
	await("the nodes know each other", func() bool {
		return !slices.ContainsFunc(nodes, func(n *node) bool { return len(must(n.Nodes(ctx))) < len(nodes) })
	})
	return nodes
}

func discard(nodes ...*node) {
	for _, n := range nodes {
		n.end(os.Kill)
		check(os.RemoveAll(n.home))
	}
}

// command runs the CLI, which finds the node as it would a user's.
func (n *node) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, *binary, args...)
	cmd.Dir = notes()
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + n.home, "HARNESS_CONFIG=" + filepath.Join(n.home, "config.json"),
		"HARNESS_RUN_TOKEN=" + secret, natsd.SecretVariable + "=" + secret,
	}
	return cmd
}

func (n *node) dataDir() string { return filepath.Join(n.home, ".harness", "data") }

func (n *node) newSession() string {
	return must(n.Create(ctx, client.NewSession{Workdir: notes()})).ID
}

// work returns when the session has taken so many steps.
func (n *node) work(id string, steps int) {
	must(n.Prompt(ctx, id, client.Text(task(steps))))
	must(n.Wait(ctx, id, client.UntilIdle))
}

// audit fails if a tool call did, since failing is usually the faster way through.
func (n *node) audit(id string) {
	for _, message := range must(n.Messages(ctx, id, false)) {
		for _, part := range message.Parts {
			require(!part.IsError, "a tool call failed: %s", must(json.Marshal(part)))
		}
	}
}

// awaitStatus returns when so many sessions have that status.
func (n *node) awaitStatus(status events.Status, sessions int) {
	await(fmt.Sprintf("%d sessions are %s", sessions, status), func() bool { return must(n.Stats(ctx)).ByStatus[status] == sessions })
}

// open returns the body of a successful GET.
func (n *node) open(path string) io.ReadCloser {
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, n.URL+path, nil))
	request.Header.Set("Authorization", "Bearer "+secret)
	response := must(web.Do(request)) //nolint:bodyclose // the caller does
	require(response.StatusCode == http.StatusOK, "GET %s: %s", path, response.Status)
	return response.Body
}

func (n *node) get(path string) []byte {
	body := n.open(path)
	defer body.Close()
	return must(io.ReadAll(body))
}

func (n *node) metric(name string) (value float64) {
	_, rest, _ := bytes.Cut(n.get("/metrics"), []byte("\n"+name+" "))
	must(fmt.Sscan(string(rest), &value))
	return value
}

// heap is the live heap in bytes, the embedded NATS server's included.
func (n *node) heap() float64 {
	for range 2 { // pools take two collections to empty
		n.get("/debug/pprof/heap?gc=1")
	}
	return n.metric("go_memstats_heap_alloc_bytes")
}

// diskBytes leaves out the room that the node holds in reserve.
func (n *node) diskBytes() (total float64) {
	check(filepath.Walk(n.dataDir(), func(path string, info os.FileInfo, err error) error {
		if err == nil && path != filepath.Join(n.dataDir(), "reserve") { // on an error, NATS has just removed it
			total += float64(info.Size())
		}
		return nil
	}))
	return total
}
