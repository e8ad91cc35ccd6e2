package webhooks

import (
	"cmp"
	"context"
	"errors"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// subject is what a notice is about: an event, or a batch that was found with some status.
type subject struct {
	Session string `json:"session,omitzero"`
	Seq     uint64 `json:"seq,omitzero"`

	Batch string      `json:"batch,omitzero"`
	Type  events.Type `json:"type,omitzero"`
}

func isGone(err error) bool {
	return errors.Is(err, journal.ErrNotFound) || refusal.Is(err, refusal.NotFound)
}

// send makes one attempt at a notice. Of what has been deleted there is nothing left to tell.
func (c *courier) send(ctx context.Context, about subject) error {
	compose := c.eventNotice
	if about.Batch != "" {
		compose = c.batchNotice
	}
	id, notice, err := compose(ctx, about)
	if isGone(err) {
		return nil
	} else if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	attempt, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()
	return c.to.post(attempt, "msg_"+id, notice)
}

func (c *courier) eventNotice(ctx context.Context, about subject) (id string, notice client.Notice, err error) {
	record, err := c.Journal.Get(ctx, about.Session, about.Seq)
	if err != nil {
		return "", notice, err
	}
	e, err := record.Event()
	if err != nil {
		return "", notice, errors.Join(errRefused, err) // damage to one session must not hold up the others
	}
	session, err := c.Session(ctx, about.Session)
	if err != nil && !isGone(err) {
		err = errors.Join(errRefused, err)
	}
	// A session that is deleted and submitted again has the same ID and seqs, but not the same times.
	id = request.Digest([]string{request.Digest(about), e.Time.String()})
	return id, client.Notice{Type: record.Type, Timestamp: e.Time, Data: client.NoticeData{Event: &e, Session: session}}, err
}

func (c *courier) batchNotice(ctx context.Context, about subject) (id string, notice client.Notice, err error) {
	batch, err := c.Batches.Get(ctx, about.Batch)
	id = request.Digest([]string{string(about.Type), request.Digest(batch)})
	return id, client.Notice{Type: about.Type, Timestamp: time.Now().UTC(), Data: client.NoticeData{Batch: &batch}}, err
}

// changedBatches gives the watched batches whose status is not the one last seen.
func (c *courier) changedBatches(ctx context.Context) (map[string]client.BatchStatus, error) {
	changed := map[string]client.BatchStatus{}
	for id, seen := range c.progress.Batches {
		switch status, err := c.Batches.Status(ctx, id); {
		case isGone(err):
			delete(c.progress.Batches, id)
		case err != nil:
			return nil, err
		case status != seen:
			changed[id] = status
		}
	}
	return changed, nil
}

func (c *courier) reportBatches(ctx context.Context, changed map[string]client.BatchStatus) error {
	for id, status := range changed {
		if t := events.Type("batch." + status); c.to.wants(t) {
			if err := c.deliver(ctx, subject{Batch: id, Type: t}); err != nil {
				return err
			}
		}
		c.noteBatch(id, status)
	}
	return nil
}

func (c *courier) noteBatch(id string, status client.BatchStatus) {
	if c.progress.Batches == nil {
		c.progress.Batches = map[string]client.BatchStatus{}
	}
	if c.progress.Batches[id] = status; status == client.BatchDone {
		delete(c.progress.Batches, id)
	}
}
