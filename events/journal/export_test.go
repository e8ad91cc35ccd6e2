package journal

import (
	"context"
	"errors"
	"time"
)

// SweepLater does what the sweep will do once every hold has lapsed.
func (j *Journal) SweepLater(ctx context.Context) { j.eraseLapsed(ctx, time.Now().Add(2*holdTime)) }

// ReturnFromOutage does what a node does after an outage that tombstones may not have outlasted.
func (j *Journal) ReturnFromOutage(ctx context.Context) (err error) {
	for _, p := range j.partitions {
		err = errors.Join(err, j.forgetRemoved(ctx, p))
	}
	return err
}
