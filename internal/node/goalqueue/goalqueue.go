// Package goalqueue makes submissions of the messages in the bus's work queue, both
// as they are delivered and from a backup.
package goalqueue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
	"harness-node/internal/node/request"
	"harness-node/internal/node/sessions"
	"harness-node/internal/node/transfer"
)

// Message is one in the queue.
type Message struct {
	Seq      uint64    `json:"seq"`
	QueuedAt time.Time `json:"queued_at"`
	Data     []byte    `json:"data"`
}

// Key makes the message give one session, however often it is delivered or restored.
// The time tells apart messages of one seq, should the stream ever be made anew.
func (m Message) Key() string { return fmt.Sprintf("queue/%d/%d", m.Seq, m.QueuedAt.UnixNano()) }

// Goal decodes the message, or refuses it.
func (m Message) Goal() (goal client.Submission, err error) {
	err = request.Decode(m.Data, &goal)
	return goal, err
}

// Submit puts the message's goal in the backlog.
func (m Message) Submit(ctx context.Context, to *sessions.Service) error {
	goal, err := m.Goal()
	if err == nil {
		_, err = to.Submit(ctx, request.Target{Key: m.Key()}, goal)
	}
	return err
}

// Part puts the messages of the named stream into backups. They are restored straight to the
// backlog, so the node that takes them needs no bus.
func Part(stream string, to *sessions.Service) transfer.Part {
	return transfer.Part{
		Kind: "queue", BecomesSessions: true,
		Save: func(ctx context.Context, add func([]byte) error) error {
			js, err := jetstream.New(to.Conn)
			if err != nil {
				return err
			}
			queue, err := js.Stream(ctx, stream)
			if errors.Is(err, jetstream.ErrStreamNotFound) {
				return nil
			} else if err != nil {
				return err
			}
			return save(ctx, queue, add)
		},
		Restore: func(ctx context.Context, record []byte) error {
			var m Message
			if err := request.Decode(record, &m); err != nil {
				return err
			}
			if err := m.Submit(ctx, to); err != nil {
				return fmt.Errorf("message %d: %w", m.Seq, err)
			}
			return nil
		},
	}
}

// save skips the messages that leave the queue meanwhile, which are sessions by then.
func save(ctx context.Context, queue jetstream.Stream, add func([]byte) error) error {
	state := queue.CachedInfo().State
	for seq := max(1, state.FirstSeq); seq <= state.LastSeq; {
		msg, err := queue.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(">"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		record, err := json.Marshal(Message{msg.Sequence, msg.Time, msg.Data})
		if err == nil {
			err = add(record)
		}
		if seq = msg.Sequence + 1; err != nil {
			return err
		}
	}
	return nil
}
