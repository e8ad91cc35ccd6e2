package natsd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"harness-node/internal/util/clock"
)

const (
	// minFreeSpace is the free space without which a server is not started.
	minFreeSpace  = 1 << 20
	freeSpacePoll = 250 * time.Millisecond
	readyPoll     = 5 * time.Millisecond
	stepDownLimit = 2 * time.Second
)

// embedded is the node's own server. JetStream takes no more writes once one has
// failed, so a server that meets a full disk is replaced when there is room again.
type embedded struct {
	Options
	secret  secret
	current atomic.Pointer[instance]
	witness *witness
	// needsRestart says that no server will be started again.
	needsRestart atomic.Bool

	stop      context.CancelFunc
	restarter sync.WaitGroup
}

// instance is one run of the server.
type instance struct {
	*server.Server
	log *serverLog
}

func startEmbedded(ctx context.Context, o Options) (_ *embedded, err error) {
	if o.MakeRoom != nil && checkFreeSpace(o.Dir) != nil {
		o.MakeRoom()
	}
	e := &embedded{Options: o, witness: newWitness(o.Dir)}
	if e.secret, err = o.Config.embeddedSecret(o.Dir); err != nil {
		return nil, err
	}
	if err := e.launch(ctx); err != nil {
		e.witness.close()
		return nil, err
	}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.restarter.Go(func() { e.restartAfterFailedWrites(ctx) })
	return e, nil
}

func (e *embedded) launch(ctx context.Context) error {
	if err := checkFreeSpace(e.Dir); err != nil {
		return err
	}
	options, err := e.serverOptions()
	if err != nil {
		return err
	}
	if err := e.checkFiles(options.StoreDir); err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("nats: %w", err)
	}
	run := &instance{s, newServerLog(e.Logger)}
	s.SetLoggerV2(run.log, false, false, false)
	s.Start()
	if err := run.awaitReady(ctx); err != nil {
		run.end()
		return err
	}
	e.current.Store(run)
	return nil
}

func (i *instance) awaitReady(ctx context.Context) error {
	for {
		ready := i.ReadyForConnections(time.Millisecond)
		select {
		case reason := <-i.log.fatal:
			return fmt.Errorf("nats: the embedded server cannot start: %s", reason)
		default:
		}
		if ready {
			return nil
		}
		if clock.Sleep(ctx, readyPoll) != nil {
			return ctx.Err()
		}
	}
}

func (i *instance) end() {
	i.log.ending.Store(true)
	i.Shutdown()
	i.WaitForShutdown()
}

// restartAfterFailedWrites replaces the server after each failed write, until ctx ends.
// The broken server stays up until the disk has room for a new one, and has shut down
// before that one opens the same files. The node's connection then reconnects by itself.
func (e *embedded) restartAfterFailedWrites(ctx context.Context) {
	for {
		broken := e.current.Load()
		select {
		case <-ctx.Done():
			return
		case <-broken.log.writeFailed:
		}
		e.Logger.Error("the journal cannot be written; what was acknowledged is safe, and work goes on once its disk has room", "dir", e.Dir)
		for e.current.Load() == broken {
			if clock.Sleep(ctx, freeSpacePoll) != nil {
				return
			}
			if checkFreeSpace(e.Dir) != nil {
				continue
			}
			broken.end()
			if err := e.launch(ctx); errors.Is(err, ErrNeedsRestart) {
				e.needsRestart.Store(true)
				e.Logger.Error(err.Error())
				return
			} else if err != nil {
				e.Logger.Error("cannot restart the embedded NATS server yet", "error", err)
			}
		}
		e.Logger.Info("the journal can be written again")
	}
}

// checkFreeSpace writes a file, since that alone takes account of quotas and read-only mounts.
func checkFreeSpace(dir string) error {
	probe := filepath.Join(dir, "room")
	defer os.Remove(probe)
	if err := os.WriteFile(probe, make([]byte, minFreeSpace), 0o600); err != nil {
		return fmt.Errorf("session_dir: %s needs at least %d MiB of room: %w", dir, minFreeSpace>>20, errors.Unwrap(err))
	}
	return nil
}

// InProcessConn reaches whichever server is current, so a connection outlives a restart.
func (e *embedded) InProcessConn() (net.Conn, error) { return e.current.Load().InProcessConn() }

func (e *embedded) connect() (*nats.Conn, error) {
	conn, err := nats.Connect("", append(reconnectOptions(e.Options),
		nats.InProcessServer(e), nats.UserInfo(string(roleNode), e.secret.password(roleNode)))...)
	if err == nil && e.Config.Listen != "" {
		err = guardConsumers(conn)
	}
	return conn, err
}

// stepDown returns once each stream and consumer that this server led has another leader.
// Without it, the other nodes could not write to those streams until they had noticed that
// this one is gone and held an election.
func (e *embedded) stepDown(ctx context.Context) error {
	s := e.current.Load()
	if !s.JetStreamIsClustered() || s.NumRemotes() == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stepDownLimit)
	defer cancel()
	for {
		settled, err := s.handOver()
		if settled || err != nil {
			return err
		}
		if clock.Sleep(ctx, 4*readyPoll) != nil {
			return fmt.Errorf("no other node has taken over the streams: %w", ctx.Err())
		}
	}
}

// handOver gives up what the server leads, and reports whether others lead everything.
func (i *instance) handOver() (settled bool, err error) {
	info, err := i.Jsz(&server.JSzOptions{Account: nodeAccount, Streams: true, Consumer: true})
	if err != nil {
		return false, err
	}
	settled = true
	yield := func(group *server.ClusterInfo, stepDown func() error) {
		if group == nil || len(group.Replicas) == 0 {
			return // nobody else has it
		}
		if group.Leader == i.Name() {
			_ = stepDown() // it fails only for what has just been deleted
		}
		settled = settled && group.Leader != i.Name() && group.Leader != ""
	}
	for _, account := range info.AccountDetails {
		for _, stream := range account.Streams {
			yield(stream.Cluster, func() error { return i.JetStreamStepdownStream(nodeAccount, stream.Name) })
			for _, consumer := range stream.Consumer {
				yield(consumer.Cluster, func() error { return i.JetStreamStepdownConsumer(nodeAccount, stream.Name, consumer.Name) })
			}
		}
	}
	return settled, nil
}

func (e *embedded) close() {
	e.stop()
	e.restarter.Wait()
	s := e.current.Load()
	streams, _, ok := s.describe()
	if s.end(); ok && !s.log.broken.Load() {
		e.witness.update(positionsOf(streams))
		e.witness.trust(stoppedCleanly)
	}
	e.witness.close()
}
