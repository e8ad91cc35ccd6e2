// Package natsd gives a node its NATS connection: to a server of its own, alone or
// in a cluster with those of other nodes, or to an external one.
package natsd

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
)

const flushTimeout = time.Second

// Options are the configuration, and what the node decides.
type Options struct {
	Config Config
	// Dir is the node's data folder. Only one node at a time may have it.
	Dir  string
	Name string
	// SyncAlways has an embedded server sync every write.
	SyncAlways bool
	// MakeRoom, if set, is called when the disk is too full for an embedded server to start.
	MakeRoom func()
	Logger   *slog.Logger

	// lockStep lets a test shorten the wait for a server that has locked up.
	lockStep time.Duration
}

// Link is a connection that reconnects for ever, and the embedded server behind it, if any.
type Link struct {
	Conn     *nats.Conn
	embedded *embedded
	lock     *flock.Flock

	js           jetstream.JetStream
	trouble      atomic.Pointer[client.Trouble]
	stopWatching context.CancelFunc
	watching     sync.WaitGroup
}

// Start locks the data folder, starts a server in it unless there is an external one,
// and connects. It does not wait for a cluster to form: journal.Open does.
func Start(ctx context.Context, o Options) (_ *Link, err error) {
	if err := o.Config.Validate(); err != nil {
		return nil, err
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	l := &Link{}
	if l.lock, err = lockFolder(o.Dir); err != nil {
		return nil, err
	}
	if o.Config.External() {
		l.Conn, err = connectExternal(o)
	} else if l.embedded, err = startEmbedded(ctx, o); err == nil {
		l.Conn, err = l.embedded.connect()
	}
	if err == nil && o.Config.Clustered() {
		err = l.embedded.awaitPeers(ctx)
	}
	if err == nil {
		err = l.startWatching(ctx, o.Config)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Link) startWatching(ctx context.Context, c Config) (err error) {
	if l.js, err = jetstream.New(l.Conn); err != nil {
		return err
	}
	if l.trouble.Store(&client.Trouble{}); c.Clustered() {
		l.trouble.Store(&catchingUp)
	}
	ctx, l.stopWatching = context.WithCancel(context.WithoutCancel(ctx))
	l.watching.Go(func() { l.watch(ctx) })
	return nil
}

func lockFolder(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("session_dir: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("session_dir: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("session_dir: another node is using %s", dir)
	}
	return lock, nil
}

// StepDown hands the streams that this node's server leads to other nodes, which spares
// them an election when it stops. Outside an embedded cluster it does nothing.
func (l *Link) StepDown(ctx context.Context) error {
	if l.embedded == nil {
		return nil
	}
	return l.embedded.stepDown(ctx)
}

// Full reports whether a lone server has stopped taking writes, for which it sends no
// refusal. It starts again by itself once its disk has room.
func (l *Link) Full() bool { return l.Broken() && l.embedded.Config.Alone() }

// StopReplica has a server in a cluster stop storing, as a failed write would, until its disk has room.
// It is for a disk that is about to fail a write: a purge from another node could lock the server up.
func (l *Link) StopReplica() {
	if l.embedded == nil || !l.embedded.Config.Clustered() || l.Broken() {
		return
	}
	s := l.embedded.current.Load()
	s.log.failWrites()
	go s.ShutdownJetStream() //nolint:errcheck // it gives no error
}

// Acknowledged tells a lone node's witness, at once, of a message that its server has stored.
func (l *Link) Acknowledged(stream string, position uint64) {
	if l.embedded != nil && l.embedded.Config.Alone() {
		l.embedded.witness.raise(stream, position)
	}
}

// Close ends the connection and the server, and frees the data folder.
func (l *Link) Close() {
	if l.stopWatching != nil {
		l.stopWatching()
		l.watching.Wait()
	}
	if l.Conn != nil {
		if l.Conn.IsConnected() {
			_ = l.Conn.FlushTimeout(flushTimeout) // nothing that was acknowledged depends on it
		}
		l.Conn.Close()
	}
	if l.embedded == nil || l.embedded.close() {
		_ = l.lock.Unlock() // the lock ends with the process in any case
	}
}

// reconnectOptions are the options of a connection that outlives any outage, and logs it.
func reconnectOptions(o Options) []nats.Option {
	return []nats.Option{
		nats.Name("harness-node " + o.Name),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { o.Logger.Warn("lost NATS; reconnecting", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { o.Logger.Info("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			o.Logger.Warn("NATS reports an error", "error", err)
		}),
	}
}
