package journal

import (
	"context"
	"time"
)

// SweepLater does what the sweep will do once every hold has lapsed.
func (j *Journal) SweepLater(ctx context.Context) { j.eraseLapsed(ctx, time.Now().Add(2*holdTime)) }
