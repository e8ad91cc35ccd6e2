package webhooks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/clock"
)

const (
	// roundEvery separates the rounds. After a failure the pause doubles, up to maxPause.
	roundEvery = 500 * time.Millisecond
	maxPause   = 30 * time.Second
	// Refused notices are tried again after a pause that doubles up to maxRefusedPause.
	// Once maxRefused of them wait, the receiver is taken to refuse everything, and the rest wait too.
	maxRefusedPause = 10 * time.Minute
	maxRefused      = 100
	// storeTimeout bounds a write of the progress that a stop must not cut short.
	storeTimeout = 2 * time.Second
	// stopGrace is how long a stop waits for the answer to a notice, which would otherwise be sent again.
	stopGrace = 2 * time.Second
)

var errTakenOver = errors.New("another node delivers")

// courier delivers to one receiver, one notice at a time.
type courier struct {
	*Service
	to Receiver
	// progress is ahead of the table by at most the events that needed no notice.
	progress     Progress
	refusedPause time.Duration
	retryAt      time.Time
}

func (c *courier) run(ctx context.Context) {
	for pause := roundEvery; ; {
		switch err := c.round(ctx); {
		case err == nil || ctx.Err() != nil || errors.Is(err, errTakenOver):
			pause = roundEvery
		default:
			pause = min(2*pause, maxPause)
			c.Log.Warn("a webhook's notices are held up", "host", c.to.host(), "error", err, "next_try", pause)
		}
		if clock.Sleep(ctx, pause) != nil {
			break
		}
	}
	if c.progress.Node == c.Node {
		c.progress.Node = ""
		_ = c.save(ctx) // or else the others take over once this node is gone
	}
}

// round delivers all that is due.
//
// A batch is looked at before the events are read, and reported after, unless one of those
// events gave it work. So its notice follows those of its goals, and comes once.
func (c *courier) round(ctx context.Context) error {
	if err := c.claim(ctx); err != nil {
		return err
	}
	if err := c.retryRefused(ctx); err != nil {
		return err
	}
	changed, err := c.changedBatches(ctx)
	if err != nil {
		return err
	}
	err = c.readEvents(ctx, changed)
	if err == nil {
		err = c.reportBatches(ctx, changed)
	}
	return errors.Join(err, c.save(ctx))
}

// claim makes this node the one that delivers, unless a live one does.
func (c *courier) claim(ctx context.Context) error {
	return c.Table.Update(ctx, c.to.key(), func(stored *Progress) (*Progress, error) {
		c.progress = Progress{}
		if stored == nil || stored.Node != "" && stored.Node != c.Node && c.Alive(stored.Node) {
			return nil, errTakenOver
		}
		c.progress = stored.clone()
		c.progress.Node = c.Node
		return c.rowAfter(stored), nil
	})
}

func (c *courier) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
	defer cancel()
	return c.Table.Update(ctx, c.to.key(), func(stored *Progress) (*Progress, error) {
		if stored.Node != c.Node {
			return nil, errTakenOver
		}
		return c.rowAfter(stored), nil
	})
}

// rowAfter is stored itself if nothing has changed, which spares an idle node the write.
func (c *courier) rowAfter(stored *Progress) *Progress {
	p := c.progress.clone()
	if p.Node == stored.Node && p.Cursor == stored.Cursor && maps.Equal(p.Batches, stored.Batches) && slices.Equal(p.Refused, stored.Refused) {
		return stored
	}
	return &p
}

func (c *courier) readEvents(ctx context.Context, changed map[string]client.BatchStatus) error {
	items, err := c.Journal.ReadAll(ctx, c.progress.Cursor, journal.ByReference)
	if errors.Is(err, journal.ErrBadCursor) {
		c.Log.Error("the store has lost events, so a webhook goes on from its end", "host", c.to.host())
		end, err := c.Journal.End(ctx)
		if err == nil {
			c.progress.Cursor = end
		}
		return err
	} else if err != nil {
		return err
	}
	for item, err := range items {
		if err == nil {
			err = c.take(ctx, item, changed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take moves the cursor past one event.
func (c *courier) take(ctx context.Context, item journal.Item, changed map[string]client.BatchStatus) error {
	wanted := c.to.wants(item.Type)
	batch, err := c.batchAtWork(ctx, item.Record)
	delete(changed, batch)
	watch := batch != "" && c.progress.Batches[batch] == ""
	if err == nil && (wanted || watch) {
		var copied bool
		copied, err = c.Journal.IsCopy(ctx, item.Record)
		wanted, watch = wanted && !copied, watch && !copied
	}
	if err == nil && watch {
		c.noteBatch(batch, client.BatchRunning)
	}
	if err == nil && wanted {
		err = c.deliver(ctx, subject{Session: item.SessionID, Seq: item.Seq})
	}
	if err != nil && !isGone(err) {
		return err
	}
	if c.progress.Cursor = item.Cursor; wanted {
		return c.save(ctx)
	}
	return nil
}

// deliver sets a refused notice aside, so that one which a receiver cannot take holds up no other.
func (c *courier) deliver(ctx context.Context, about subject) error {
	err := c.send(ctx, about)
	if errors.Is(err, errRefused) && len(c.progress.Refused) < maxRefused {
		c.Log.Warn("a webhook's notice will be sent again later", "host", c.to.host(), "error", err)
		c.progress.Refused = append(c.progress.Refused, about)
		return nil
	}
	return err
}

func (c *courier) retryRefused(ctx context.Context) error {
	if len(c.progress.Refused) == 0 {
		c.refusedPause = 0
	}
	if len(c.progress.Refused) == 0 || time.Now().Before(c.retryAt) {
		return nil
	}
	for _, about := range slices.Clone(c.progress.Refused) {
		err := c.send(ctx, about)
		if err == nil {
			c.progress.Refused = slices.DeleteFunc(c.progress.Refused, func(s subject) bool { return s == about })
			err = c.save(ctx)
		}
		if err != nil && !errors.Is(err, errRefused) {
			return err
		}
	}
	c.refusedPause = min(2*c.refusedPause+time.Second, maxRefusedPause)
	c.retryAt = time.Now().Add(c.refusedPause)
	return nil
}

// batchAtWork names the batch in which an event shows work, if the receiver wants to hear of batches.
func (c *courier) batchAtWork(ctx context.Context, record journal.Record) (string, error) {
	signs := []events.Type{events.TypeSessionCreated, events.TypeGoalResumed, events.TypeGoalAchieved, events.TypeGoalPaused}
	if !slices.Contains(signs, record.Type) || !c.to.wants(client.NoticeBatchDone) && !c.to.wants(client.NoticeBatchPaused) {
		return "", nil
	}
	if record.Type != events.TypeSessionCreated {
		entry, _, err := c.Journal.GetEntry(ctx, record.SessionID)
		if isGone(err) { // a fork or an import has no entry yet
			err = nil
		}
		return entry.Session.Batch, err
	}
	if e, err := record.Event(); err == nil {
		return e.Body.(*events.SessionCreated).Batch, nil
	}
	return "", nil
}
