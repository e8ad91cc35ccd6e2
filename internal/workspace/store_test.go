//go:build unix

package workspace

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"harness-node/events/journal"
)

// newStore starts a NATS server that syncs every write, and listens on no port.
func newStore(t testing.TB) *journal.Journal {
	embedded := must(server.NewServer(&server.Options{DontListen: true, NoSigs: true, JetStream: true, SyncAlways: true, StoreDir: t.TempDir()}))
	embedded.Start()
	t.Cleanup(func() { embedded.Shutdown(); embedded.WaitForShutdown() })
	if !embedded.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	nc := must(nats.Connect("", nats.InProcessServer(embedded)))
	t.Cleanup(nc.Close)
	store := must(journal.Open(t.Context(), nc, journal.Options{Partitions: 1}))
	t.Cleanup(store.Close)
	return store
}
