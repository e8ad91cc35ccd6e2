//go:build linux

package integration

import (
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/providers/providertest"
)

const (
	token  = "test-token"
	secret = "a-secret-that-only-these-nodes-share"
)

// store says where a fleet's NATS runs.
type store string

const (
	lone     store = "lone"
	external store = "external"
	embedded store = "embedded"
)

// settings are keys of the configuration file.
type settings = map[string]any

// fleet is some nodes, with the model that they call and the ledger that their tools write.
type fleet struct {
	t      *testing.T
	store  store
	nodes  []*node
	model  *providertest.Server
	ledger ledger
	// settings lie over the defaults at each start of a node.
	settings settings
	modelURL string
	// natsAddress is that of an external server.
	natsAddress string
}

// newFleet starts no node, so that the test can still change the model and the settings.
func newFleet(t *testing.T, store store, size int, answer script) *fleet {
	f := &fleet{t: t, store: store, ledger: newLedger(t), settings: settings{}}
	f.model = &providertest.Server{Answer: func(r request) reply { return answer(f, r) }}
	models := httptest.NewServer(f.model)
	f.modelURL = models.URL
	t.Cleanup(func() {
		models.Close()
		if invalid := f.model.Stats().Invalid; len(invalid) > 0 {
			t.Errorf("invalid model requests: %q", invalid)
		}
	})
	if store == external {
		f.natsAddress = startNATS(t)
	}
	for i := range size {
		f.nodes = append(f.nodes, newNode(f, string(rune('a'+i))))
	}
	for _, n := range f.nodes {
		switch store {
		case external:
			n.flags = []string{"--nats", "nats://" + proxy{target: f.natsAddress, ends: []*node{n}}.start(t)}
		case embedded:
			n.flags = f.clusterFlags(n)
		}
	}
	return f
}

// clusterFlags routes n to each peer through a proxy of its own. Nothing listens
// where a node advertises itself, so the servers find no way around the proxies.
func (f *fleet) clusterFlags(n *node) []string {
	flags := []string{"--cluster-listen", n.at(clusterPort), "--cluster-advertise", n.at(closedPort), "--nats-listen", n.at(busPort)}
	for _, peer := range f.without(n) {
		flags = append(flags, "--peers", proxy{target: peer.at(clusterPort), ends: []*node{n, peer}}.start(f.t))
	}
	return flags
}

func startNATS(t *testing.T) (address string) {
	s := must.Get(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: secret, AuthTimeout: patience.Seconds(),
		JetStream: true, StoreDir: t.TempDir(), SyncAlways: true, NoSigs: true, NoLog: true,
	}))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return s.Addr().String()
}

var hosts atomic.Int32

// newHost gives a loopback address that no other test has, so that a node keeps its ports across restarts.
func newHost() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d", 1+pid>>8%254, pid%256, 1+hosts.Add(1)%254)
}

func (f *fleet) configuration(n *node) settings {
	config := settings{
		"model":       "test/model",
		"providers":   settings{"test": settings{"type": providertest.Messages, "base_url": f.modelURL}},
		"session_dir": n.dir,
		"sandbox":     settings{"mode": sandboxMode(), "write": []string{f.ledger.dir}, "env": []string{"NODE=" + n.name, "LEDGER=" + f.ledger.dir}},
	}
	maps.Copy(config, f.settings)
	return config
}

// start starts the nodes that are down, and returns once all know of each other.
func (f *fleet) start() *fleet {
	f.t.Helper()
	for _, n := range f.nodes {
		if n.process == nil {
			n.launch()
		}
	}
	for _, n := range f.nodes {
		n.awaitHealth()
	}
	for _, n := range f.nodes {
		eventually(f.t, n.name+" knows every node", func() bool {
			known, _ := n.Nodes(f.t.Context())
			return len(known) == len(f.nodes)
		})
	}
	return f
}

// killAll sends every SIGKILL before it waits for any.
func (f *fleet) killAll() {
	var killing sync.WaitGroup
	for _, n := range f.nodes {
		killing.Go(n.kill)
	}
	killing.Wait()
}

func (f *fleet) without(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(f.nodes), func(other *node) bool { return other == n })
}

// writer returns the node that wrote an event, and one that did not.
func (f *fleet) writer(e events.Event) (writer, other *node) {
	writer = f.nodes[slices.IndexFunc(f.nodes, func(n *node) bool { return n.name == e.Node.Name() })]
	return writer, f.without(writer)[0]
}

// owner returns the node that wrote a session's last event, and one that did not.
func (f *fleet) owner(id string) (owner, other *node) {
	f.t.Helper()
	journal := f.nodes[0].journal(id)
	return f.writer(journal[len(journal)-1])
}
