package cli

import (
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"harness-node/internal/node/natsd"
	"harness-node/internal/util/must"
)

func TestDoctorSaysThatAnAccountRequiresMaxBytes(t *testing.T) {
	t.Parallel()
	o := &natsserver.Options{}
	must.Do(o.ProcessConfigString(`accounts { A { users: [{user: a, password: a}], jetstream { max_bytes_required: true, max_file: 20M } } }`))
	o.Host, o.Port, o.NoSigs, o.JetStream, o.StoreDir = "127.0.0.1", natsserver.RANDOM_PORT, true, true, t.TempDir()
	s := must.Get(natsserver.NewServer(o))
	s.Start()
	defer s.Shutdown()
	s.ReadyForConnections(time.Minute)
	f := checkNATS(t.Context(), natsd.Config{URL: "nats://a:a@" + s.Addr().String()})
	if f.Level != levelOK || !strings.Contains(f.Detail, "nats.max_bytes") {
		t.Errorf("got %+v", f)
	}
}
