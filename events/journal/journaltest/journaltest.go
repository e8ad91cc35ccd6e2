// Package journaltest gives tests a real journal.
package journaltest

import (
	"testing"

	"harness-node/events/journal"
	"harness-node/internal/node/natsd"
)

// Open returns an empty journal on an embedded server, which keeps it in a temporary
// folder, syncs every write and opens no port. Both end with the test.
func Open(t testing.TB) *journal.Journal {
	t.Helper()
	link, err := natsd.Start(t.Context(), natsd.Options{Dir: t.TempDir(), SyncAlways: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(link.Close)
	j, err := journal.Open(t.Context(), link.Conn, journal.Options{Partitions: 2, Full: link.Full})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(j.Close)
	return j
}
