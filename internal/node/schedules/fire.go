package schedules

import (
	"context"
	"errors"
	"fmt"
	"time"

	"harness-node/client"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

const (
	// Poll is how often a node should call FireDue, which reads only memory unless something is due.
	Poll = 250 * time.Millisecond
	// takeOverAfter is how long a node has to store the batch of a firing that it took, before any
	// node may. It only saves work: the batch's ID is fixed, so storing it twice starts it once.
	takeOverAfter = 3 * time.Second
)

// FireDue starts the batch of every schedule whose time has come.
func (s *Service) FireDue(ctx context.Context) (err error) {
	for name, record := range s.Records.All() {
		if record.due(time.Now()) {
			if failed := s.fire(ctx, name); failed != nil {
				err = errors.Join(err, fmt.Errorf("schedule %s: %w", name, failed))
			}
		}
	}
	return err
}

func (r *Record) due(now time.Time) bool {
	if !r.TakenAt.IsZero() {
		return now.Sub(r.TakenAt) >= takeOverAfter
	}
	return !r.NextAt.IsZero() && !now.Before(r.NextAt)
}

// fire records a firing before it stores the batch, and records its end afterwards. So of
// all the nodes that find it due, one takes it, and if that one dies another finishes it.
func (s *Service) fire(ctx context.Context, name string) error {
	var taken *Record
	err := s.Records.Update(ctx, name, func(old *Record) (_ *Record, err error) {
		if taken = nil; old == nil || !old.due(time.Now()) {
			return old, nil
		}
		taken, err = s.take(ctx, *old)
		return taken, err
	})
	if err != nil || taken == nil || taken.TakenAt.IsZero() {
		return err
	}
	_, err = s.Batches.Submit(ctx, request.Target{}, batchOf(taken.Schedule, taken.LastBatch))
	refused, _ := errors.AsType[*refusal.Error](err)
	if err != nil && (refused == nil || refused.Kind == refusal.Unavailable || refused.Kind == refusal.Full) {
		return err // the firing stays taken, and so is tried again
	}
	return errors.Join(err, s.Records.Update(ctx, name, func(old *Record) (*Record, error) {
		if old == nil || old.LastBatch != taken.LastBatch {
			return old, nil
		}
		record := *old
		if record.TakenAt = (time.Time{}); refused != nil {
			record.Error = refused.Message
		}
		return &record, nil
	}))
}

// take gives a due record as it is once this node has taken its firing, or has skipped it.
func (s *Service) take(ctx context.Context, record Record) (*Record, error) {
	now := time.Now().UTC()
	if !record.TakenAt.IsZero() {
		record.TakenAt = now
		return &record, nil
	}
	times, err := parseTimetable(record.Cron, record.Timezone)
	if err != nil {
		return nil, err
	}
	previous, err := s.Batches.Get(ctx, record.LastBatch)
	if err != nil && !refusal.Is(err, refusal.NotFound) {
		return nil, err
	}
	if previous.Status == client.BatchRunning {
		record.Skipped++
	} else {
		record.LastBatch, record.TakenAt, record.Skipped, record.Error = batchID(record.Name, record.NextAt), now, 0, ""
	}
	record.NextAt = times.following(record.NextAt, now)
	return &record, nil
}
