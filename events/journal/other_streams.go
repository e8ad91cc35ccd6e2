package journal

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// EnsureStream creates a stream unless it exists. The stream is no part of the journal, but
// gets the same storage and number of replicas, so it is as durable.
func (j *Journal) EnsureStream(ctx context.Context, config jetstream.StreamConfig) error {
	config.Storage, config.Replicas = jetstream.FileStorage, j.replicas
	_, err := j.ensure(ctx, j.objects.js, config)
	return err
}
