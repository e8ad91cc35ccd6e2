package journal_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/must"
)

// strictAccount connects to an account that requires max_bytes, on a server with room for 1 GB.
func strictAccount(t *testing.T, limits string) *nats.Conn {
	o := &server.Options{}
	check(t, o.ProcessConfigString(`accounts { A { users: [{user: a, password: a}], jetstream { max_bytes_required: true, `+limits+` } } }`))
	o.DontListen, o.NoSigs, o.JetStream, o.StoreDir, o.JetStreamMaxStore = true, true, true, t.TempDir(), 1e9
	s := must.Get(server.NewServer(o))
	s.Start()
	t.Cleanup(s.Shutdown)
	conn := must.Get(nats.Connect("", nats.InProcessServer(s), nats.UserInfo("a", "a"), nats.Timeout(longEnough)))
	t.Cleanup(conn.Close)
	return conn
}

func TestAnAccountThatRequiresMaxBytesIsSharedOut(t *testing.T) {
	t.Parallel()
	for limits, maxBytes := range map[string]int64{"max_file: 20M": 0, "max_file: 900M, store_max_stream_bytes: 5M": 0, "max_streams: 100": 20e6} {
		j, err := journal.Open(t.Context(), strictAccount(t, limits), journal.Options{MaxBytes: maxBytes})
		check(t, err)
		defer j.Close()
		check(t, j.EnsureStream(t.Context(), jetstream.StreamConfig{Name: "HARNESS_OTHER", Subjects: []string{"other.>"}}))
		w := &writer{id: events.NewSessionID()}
		check(t, w.append(t.Context(), j, "hello"))
		if err := j.PutObject(t.Context(), w.id, "large", make([]byte, 11e6)); !errors.Is(err, journal.ErrFull) {
			t.Errorf("%s: an object past the stream's share gave %v", limits, err)
		}
		check(t, w.append(t.Context(), j, "events still have room"))
		check(t, j.Delete(t.Context(), w.id))
	}
	if _, err := journal.Open(t.Context(), strictAccount(t, "max_streams: 100"), journal.Options{}); err == nil || !strings.Contains(err.Error(), "nats.max_bytes") {
		t.Errorf("a server with less room than the default gave %v", err)
	}
}
