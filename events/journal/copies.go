package journal

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// copyHeader marks the events that Import stores, whose JSON is that of their originals.
const copyHeader = "Harness-Copy"

// IsCopy reports whether a record is history that came by Import, and did not happen here.
// It gives ErrNotFound once the session is deleted.
func (j *Journal) IsCopy(ctx context.Context, record Record) (bool, error) {
	s, err := j.locate(record.SessionID)
	if err != nil {
		return false, err
	}
	stream, err := j.objects.js.Stream(ctx, s.events.name)
	if err != nil {
		return false, err
	}
	stored, err := stream.GetMsg(ctx, uint64(record.Position))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		// A replica that trails says the same, so the leader has to confirm it.
		if _, err := j.Get(ctx, record.SessionID, record.Seq); err != nil {
			return false, err
		}
	}
	return err == nil && stored.Header.Get(copyHeader) != "", err
}
