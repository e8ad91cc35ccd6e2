package journal

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
)

// OpenBeside makes sure of a stream that is no part of the journal, and as durable.
func (j *Journal) OpenBeside(ctx context.Context, config jetstream.StreamConfig) error {
	config.Storage, config.Replicas = jetstream.FileStorage, j.replicas
	_, err := j.ensure(ctx, j.objects.js, config)
	return err
}
