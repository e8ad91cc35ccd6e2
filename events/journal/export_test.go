package journal

import (
	"context"
	"errors"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"harness-node/events"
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

// Partitions is how many streams hold events.
func (j *Journal) Partitions() int { return len(j.partitions) }

// WriteObject is PutObject from a reader, so that a test can break off an upload.
func (j *Journal) WriteObject(ctx context.Context, sessionID, name string, r io.Reader) error {
	o, err := j.named(sessionID, name)
	if err != nil {
		return err
	}
	return j.write(ctx, o, r)
}

// Marks lists, of those that TakeMarks would return, the ones that need a node by now.
func (j *Journal) Marks(now time.Time) iter.Seq[Mark] {
	j.indexCache.mu.RLock()
	defer j.indexCache.mu.RUnlock()
	return slices.Values(slices.DeleteFunc(slices.Collect(maps.Values(j.indexCache.marks)), func(m Mark) bool { return !m.NeedsNode() || m.WakeAt.After(now) }))
}

// Counts is how many sessions have each status.
func (j *Journal) Counts(ctx context.Context) (map[events.Status]int, error) {
	totals, err := j.Totals(ctx, Query{})
	return totals.ByStatus, err
}
