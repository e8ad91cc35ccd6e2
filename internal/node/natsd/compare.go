package natsd

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
)

// lackingFor is how long a replica has to lack messages that its leader has. For a moment it
// may do so with nothing lost, as when each server expires a message by its own timer.
const lackingFor = 2 * time.Second

// comparison is how far a replica has come in checking the files that it is unsure of.
type comparison struct {
	sound        map[string]bool
	lackingSince time.Time
}

// compareWithLeaders settles the reports that are unsure, and reports whether none is left.
//
// A file that is gone after a kill may be one that the server had just removed. Every node does that
// at the same time, so if each set its replica aside for it, none would be left. Instead the replica
// counts the stream's deleted messages, which only grow, and then asks the leader for its count.
// If the leader's is lower, the replica has lost some.
func (e *embedded) compareWithLeaders(ctx context.Context, js jetstream.JetStream, c *comparison) (settled bool) {
	reports, err := e.reports()
	if err != nil {
		return false
	}
	s := e.current.Load()
	for _, report := range reports {
		if !report.Pending {
			continue
		} else if !report.Unsure {
			return false // the server is about to be replaced
		}
		for stream := range report.Losses() {
			if c.sound[stream] {
				continue
			}
			lacks, known := s.lacksMessages(ctx, js, stream)
			switch {
			case !known || !lacks:
				c.sound[stream], c.lackingSince = known, time.Time{}
			case c.lackingSince.IsZero():
				c.lackingSince = time.Now()
			case time.Since(c.lackingSince) > lackingFor && report.Confirm() == nil:
				e.Logger.Error("the store was damaged", "found", report.String())
				s.replace()
			}
			if !c.sound[stream] {
				return false
			}
		}
		if report.Dismiss() != nil {
			return false
		}
	}
	return true
}

// lacksMessages compares the server's replica of a stream with the leader's. If it leads the stream itself, it steps down.
func (i *instance) lacksMessages(ctx context.Context, js jetstream.JetStream, name string) (lacks, known bool) {
	streams, _, ok := i.describe()
	at := slices.IndexFunc(streams, func(s server.StreamDetail) bool { return s.Name == name })
	if at < 0 {
		return false, ok
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return false, false
	}
	own, theirs := streams[at].State, stream.CachedInfo()
	switch {
	case theirs.Cluster == nil || theirs.Cluster.Leader == "":
		return false, false
	case theirs.Cluster.Leader == i.Name():
		_ = i.JetStreamStepdownStream(nodeAccount, name) // or else the next look tries again
		return false, len(theirs.Cluster.Replicas) == 0
	}
	return own.LastSeq-own.Msgs > theirs.State.LastSeq-theirs.State.Msgs, true
}
