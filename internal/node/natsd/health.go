package natsd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
	"harness-node/internal/util/clock"
)

const (
	// A healthy link is looked at every second, and one in trouble more often, so that it is soon ready.
	healthyPoll  = time.Second
	troubledPoll = 200 * time.Millisecond
	probeTimeout = 2 * time.Second
)

// Trouble says why the store cannot be written from this node, or why its replica must not
// be counted on. It is zero if all is well. It does not wait, and may be a second old.
func (l *Link) Trouble() client.Trouble {
	switch failure := l.Failure(); {
	case errors.Is(failure, errNeedsRepair):
		return client.Trouble{Kind: client.TroubleDamaged, Detail: failure.Error()}
	case failure != nil:
		return client.Trouble{Kind: client.TroubleUnreachable, Detail: failure.Error()}
	case l.Broken():
		return client.Trouble{Kind: client.TroubleDiskFull, Detail: "the node's store cannot be written, as when its disk is full"}
	case !l.Conn.IsConnected():
		return client.Trouble{Kind: client.TroubleUnreachable, Detail: "the node has lost its connection to NATS"}
	case l.embedded != nil && l.embedded.stalled.Load() > 0:
		return client.Trouble{Kind: client.TroubleUnreachable, Detail: "the node's NATS server does not answer"}
	}
	return *l.trouble.Load()
}

// Failure says why the link is past mending itself, so that the process has to be restarted. It is nil until then.
func (l *Link) Failure() error {
	if l.embedded == nil {
		return nil
	}
	return l.embedded.failure()
}

// Failed is closed once there is a Failure.
func (l *Link) Failed() <-chan struct{} {
	if l.embedded == nil {
		return nil
	}
	return l.embedded.usable.Done()
}

// Broken reports whether an embedded server has stopped taking writes. It starts again by itself once its disk has room.
func (l *Link) Broken() bool { return l.embedded != nil && l.embedded.current.Load().log.broken.Load() }

// watch keeps Trouble and the witness up to date until ctx ends.
func (l *Link) watch(ctx context.Context) {
	var caughtUp catchUp
	for {
		var trouble client.Trouble
		if l.embedded == nil {
			trouble = l.Probe(ctx)
		} else if !l.embedded.unlessLocked(func() { trouble = l.embedded.probe(ctx, l.js, &caughtUp) }) {
			return
		}
		l.trouble.Store(&trouble)
		pause := healthyPoll
		if trouble.Kind != "" {
			pause = troubledPoll
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// Probe asks a question that JetStream answers only while it has a leader.
func (l *Link) Probe(ctx context.Context) client.Trouble {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if _, err := l.js.AccountInfo(ctx); err != nil {
		return client.Trouble{Kind: client.TroubleUnreachable, Detail: "JetStream does not answer: " + err.Error()}
	}
	return client.Trouble{}
}

// RequiresMaxBytes reports whether the account makes no stream without a limit on its size.
func (l *Link) RequiresMaxBytes(ctx context.Context) (required bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	account, err := l.js.AccountInfo(ctx)
	if err != nil {
		return false
	}
	for _, tier := range account.Tiers {
		required = required || tier.Limits.MaxBytesRequired
	}
	return required || account.Limits.MaxBytesRequired
}

// catchUp is a replica's way to what its peers have.
type catchUp struct {
	// of is the run of the server that this is about.
	of *instance
	// target holds the positions that the streams' leaders gave when the replica was first seen to be well.
	target map[string]uint64
	comparison
	done bool
}

var catchingUp = client.Trouble{Kind: client.TroubleCatchingUp, Detail: "the node's replica is catching up with its peers"}

// probe looks at the server. The server's own check passes streams that it has yet to start,
// so after any trouble a replica also has to reach the position that each leader reports.
func (e *embedded) probe(ctx context.Context, js jetstream.JetStream, state *catchUp) client.Trouble {
	s := e.current.Load()
	streams, clusterSize, ok := s.describe()
	if ok {
		e.witness.update(positionsOf(streams))
		e.witness.noteLayout(e.store, false)
	}
	if !e.Config.Clustered() {
		return client.Trouble{}
	}
	trouble := s.replicaTrouble(streams, clusterSize)
	if state.of != s {
		*state = catchUp{of: s, comparison: comparison{sound: map[string]bool{}}}
	}
	switch {
	case trouble.Kind != "":
		state.target, state.done = nil, false
		return trouble
	case state.done:
		return trouble
	case state.target == nil:
		if state.target = s.leadersPositions(ctx, js); state.target == nil {
			return catchingUp
		}
	}
	positions := s.positions()
	if state.done = reached(positions, state.target) && e.compareWithLeaders(ctx, js, &state.comparison); !state.done {
		if len(positions) < len(state.target) {
			state.target = nil // a stream may have been deleted since
		}
		return catchingUp
	}
	e.dropReplaced(positions)
	return trouble
}

func (i *instance) replicaTrouble(streams []server.StreamDetail, clusterSize int) client.Trouble {
	if up := 1 + i.NumRemotes(); up <= max(clusterSize, 3)/2 {
		return client.Trouble{Kind: client.TroubleNoQuorum, Detail: fmt.Sprintf("there is no quorum: the node reaches only %d of the cluster's servers, itself included", up)}
	}
	for _, stream := range streams {
		if stream.Cluster == nil || stream.Cluster.Leader == "" {
			return client.Trouble{Kind: client.TroubleNoQuorum, Detail: "there is no quorum: stream " + stream.Name + " has no leader"}
		}
	}
	if health := i.Healthz(&server.HealthzOptions{}); health.Error != "" {
		return client.Trouble{Kind: client.TroubleCatchingUp, Detail: catchingUp.Detail + ": " + health.Error}
	}
	return client.Trouble{}
}

// leadersPositions asks the leaders of the streams of which this server is to hold a replica.
// It returns nil unless all of them answer.
func (i *instance) leadersPositions(ctx context.Context, js jetstream.JetStream) map[string]uint64 {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	names, positions := js.StreamNames(ctx), map[string]uint64{}
	count := 0
	for name := range names.Name() {
		count++
		stream, err := js.Stream(ctx, name)
		if err != nil || stream.CachedInfo().Cluster == nil || stream.CachedInfo().Cluster.Leader == "" {
			return nil
		}
		info := stream.CachedInfo()
		if info.Cluster.Leader == i.Name() || slices.ContainsFunc(info.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return p.Name == i.Name() }) {
			positions[name] = info.State.LastSeq
		}
	}
	if names.Err() != nil || count == 0 {
		return nil
	}
	return positions
}

// describe returns the streams that this server holds. It reports false if the server has stopped storing.
func (i *instance) describe() (streams []server.StreamDetail, clusterSize int, ok bool) {
	info, err := i.Jsz(&server.JSzOptions{Account: nodeAccount, Streams: true})
	if err != nil || info.Disabled || i.log.broken.Load() || i.log.ending.Load() {
		return nil, 0, false
	}
	for _, account := range info.AccountDetails {
		streams = append(streams, account.Streams...)
	}
	if info.Meta != nil {
		clusterSize = info.Meta.Size
	}
	return streams, clusterSize, true
}

func (i *instance) positions() map[string]uint64 {
	streams, _, _ := i.describe()
	return positionsOf(streams)
}

func positionsOf(streams []server.StreamDetail) map[string]uint64 {
	positions := map[string]uint64{}
	for _, stream := range streams {
		positions[stream.Name] = stream.State.LastSeq
	}
	return positions
}
