package journal

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// EnsureStream creates a stream unless it exists. The stream is no part of the journal, but
// gets the same storage and number of replicas, so it is as durable. Where the store's
// room is divided among the streams, its MaxBytes is cut to its share.
func (j *Journal) EnsureStream(ctx context.Context, config jetstream.StreamConfig) error {
	config.Storage, config.Replicas = jetstream.FileStorage, j.replicas
	if room := j.dividedRoom(); room > 0 {
		config.MaxBytes = min(config.MaxBytes, room/100*otherShare)
	}
	_, err := j.ensure(ctx, j.objects.js, config)
	return err
}
