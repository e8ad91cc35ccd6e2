//go:build linux

package integration

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// The limits are those that the docs name, so this fails when a stream is added.
func TestANodeServesFromASmallAccountWithLimits(t *testing.T) {
	slow(t)
	o := &server.Options{}
	ok(t, o.ProcessConfigString(`accounts { A { users: [{user: a, password: a}], jetstream { max_bytes_required: true, max_file: 50M, max_streams: 24 } } }`))
	o.Host, o.Port, o.NoSigs, o.JetStream, o.StoreDir, o.JetStreamMaxStore = "127.0.0.1", server.RANDOM_PORT, true, true, t.TempDir(), 1e9
	o.AuthTimeout = patience.Seconds()
	s := try(server.NewServer(o)).in(t)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	f := newFleet(t, lone, 1, chat)
	f.nodes[0].flags = []string{"--nats", "nats://a:a@" + s.Addr().String()}
	f.start()
}
