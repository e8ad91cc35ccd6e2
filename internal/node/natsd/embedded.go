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
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"harness-node/internal/util/clock"
)

const (
	// minFreeSpace is the free space without which a server is not started.
	minFreeSpace = 1 << 20
	// maxReleases of room give back all of a reserve.
	maxReleases   = 5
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
	// store is the server's jetstream folder.
	store   string
	witness *witness
	// stalled counts the calls to the server that are overdue.
	stalled atomic.Int32
	// usable ends, with the reason, when no server will be started again.
	usable context.Context
	giveUp context.CancelCauseFunc

	stop      context.CancelFunc
	restarter sync.WaitGroup
}

// instance is one run of the server.
type instance struct {
	*server.Server
	log *serverLog
	// outdated is closed by replace, to have the files checked again and another server started.
	outdated chan struct{}
	replace  func()
}

func (e *embedded) failure() error { return context.Cause(e.usable) }

func startEmbedded(ctx context.Context, o Options) (_ *embedded, err error) {
	if o.MakeRoom != nil && checkFreeSpace(o.Dir) != nil {
		o.MakeRoom()
	}
	e := &embedded{Options: o, witness: newWitness(o.Dir)}
	e.usable, e.giveUp = context.WithCancelCause(context.Background())
	dir, err := storeDir(o.Dir, o.Config.Clustered())
	if err != nil {
		return nil, err
	}
	e.store = filepath.Join(dir, server.JetStreamStoreDir)
	if e.secret, err = o.Config.embeddedSecret(o.Dir); err != nil {
		return nil, err
	}
	if err := e.launch(ctx); err != nil {
		e.witness.close()
		return nil, err
	}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.restarter.Go(func() { e.restart(ctx) })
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
	// Mending a file takes room for two copies of it.
	err = e.checkFiles()
	for tries := 0; errors.Is(err, syscall.ENOSPC) && e.MakeRoom != nil && tries < maxReleases; tries++ {
		e.MakeRoom()
		err = e.checkFiles()
	}
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return fmt.Errorf("nats: %w", err)
	}
	run := &instance{Server: s, log: newServerLog(e.Logger), outdated: make(chan struct{})}
	run.replace = sync.OnceFunc(func() { close(run.outdated) })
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

// endServer ends the current server, and reports false if that has locked up.
func (e *embedded) endServer() bool {
	s := e.current.Load()
	if s.log.ending.Load() { // a check may have changed the files since
		return !e.locked()
	}
	if !e.unlessLocked(s.end) {
		return false
	}
	e.witness.noteLayout(e.store, true)
	return true
}

// restart replaces the server after each failed write, and when it is outdated, until ctx ends.
// The old server stays up until the disk has room for a new one, and has shut down
// before that one opens the same files. The node's connection then reconnects by itself.
func (e *embedded) restart(ctx context.Context) {
	for {
		old := e.current.Load()
		select {
		case <-ctx.Done():
			return
		case <-old.outdated:
		case <-old.log.writeFailed:
			e.Logger.Error("the journal cannot be written; what was acknowledged is safe, and work goes on once its disk has room", "dir", e.Dir)
		}
		for e.current.Load() == old {
			if clock.Sleep(ctx, freeSpacePoll) != nil {
				return
			}
			if checkFreeSpace(e.Dir) != nil {
				continue
			}
			if !e.endServer() {
				return
			}
			if err := e.launch(ctx); errors.Is(err, errNeedsRepair) {
				e.giveUp(err)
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
func (e *embedded) InProcessConn() (net.Conn, error) {
	conn, err := e.current.Load().InProcessConn()
	if err != nil {
		return nil, err
	}
	return newBufferedPipe(conn), nil
}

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
		var settled bool
		var err error
		if !e.unlessLocked(func() { settled, err = s.handOver() }) {
			return errLocked
		}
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

// close reports false if the server has locked up, and so still has its files open.
func (e *embedded) close() (ended bool) {
	e.stop()
	e.restarter.Wait()
	defer e.witness.close()
	var streams []server.StreamDetail
	var storing bool
	s := e.current.Load()
	if !e.unlessLocked(func() { streams, _, storing = s.describe() }) || !e.endServer() {
		return false
	}
	if storing && !s.log.broken.Load() {
		e.witness.update(positionsOf(streams))
		e.witness.trust(stoppedCleanly)
	}
	return true
}
