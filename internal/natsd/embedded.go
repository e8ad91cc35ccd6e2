package natsd

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

type embedded struct {
	Options
	server *server.Server
}

func startEmbedded(_ context.Context, o Options) (*embedded, error) {
	s, err := server.NewServer(&server.Options{
		ServerName: o.Name, DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: o.Dir, SyncAlways: o.SyncAlways, JetStreamMaxStore: math.MaxInt64 / 4, JetStreamMaxMemory: 1 << 20,
	})
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		return nil, errors.New("the embedded NATS server did not start")
	}
	return &embedded{o, s}, nil
}

func (e *embedded) connect() (*nats.Conn, error) {
	return nats.Connect("", append(lasting(e.Options), nats.InProcessServer(e.server))...)
}

func (e *embedded) stepDown(context.Context) error { return nil }

func (e *embedded) close() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}
