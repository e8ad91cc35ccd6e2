package journal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// One batch is all that a reader holds in memory.
const (
	batchMessages = 1024
	batchBytes    = 1 << 20
)

const (
	// directGet is answered by any replica, and leaderGet by the leader alone.
	directGet = "$JS.API.DIRECT.GET."
	leaderGet = "$JS.API.STREAM.MSG.GET."
)

// everything is the one filter that the server matches without reading what lies ahead.
const everything = ">"

// message is a stored message.
type message struct {
	subject  string
	position Position
	data     []byte
}

// query is JetStream's request for stored messages.
type query struct {
	From     Position `json:"seq,omitzero"`
	Next     string   `json:"next_by_subj,omitzero"`
	Last     string   `json:"last_by_subj,omitzero"`
	Batch    int      `json:"batch,omitzero"`
	MaxBytes int      `json:"max_bytes,omitzero"`
}

// next returns the first message under filter that lies past the position after.
func (s *stream) next(ctx context.Context, filter string, after Position) (message, error) {
	return s.get(ctx, query{From: after + 1, Next: filter})
}

// last returns the last message under filter.
func (s *stream) last(ctx context.Context, filter string) (message, error) {
	return s.get(ctx, query{Last: filter})
}

// get answers q from the leader, and so sees every acknowledged write.
func (s *stream) get(ctx context.Context, q query) (m message, err error) {
	ask := s.askReplica
	if s.replicated {
		ask = s.askLeader
	}
	err = s.retry(ctx, attemptTimeout, func(ctx context.Context) (err error) {
		m, err = ask(ctx, q)
		return err
	})
	return m, err
}

// lastSince is last for a caller that will take any message at or after since.
// The nearest replica usually has one, even during an election.
func (s *stream) lastSince(ctx context.Context, subject string, since Position) (message, error) {
	if s.replicated {
		limited, cancel := context.WithTimeout(ctx, attemptTimeout)
		defer cancel()
		if m, err := s.askReplica(limited, query{Last: subject}); err == nil && m.position >= since {
			return m, nil
		}
	}
	return s.last(ctx, subject)
}

// scan yields all the messages that lie past the position after, up to the true last one.
func (s *stream) scan(ctx context.Context, after Position) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		for at := after; ; {
			// Replicas supply the bulk, but only the leader can say that there is no more.
			first, err := s.next(ctx, everything, at)
			if errors.Is(err, ErrNotFound) || !yield(first, err) || err != nil {
				return
			}
			at = first.position
			for more := true; more; {
				var batch []message
				if batch, more, err = s.batch(ctx, everything, at, batchMessages); err != nil {
					yield(message{}, err)
					return
				}
				for _, m := range batch {
					if !yield(m, nil) {
						return
					}
					at = m.position
				}
			}
			if !s.replicated {
				return
			}
		}
	}
}

// scanEvents is scan for one session's events, up to the one that is last when it starts.
// It never asks for more than there are: to find that there is no next one, the server
// would read all that other sessions have written since.
func (s *stream) scanEvents(ctx context.Context, filter string, after Position) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		last, err := s.last(ctx, filter)
		// Event numbers are contiguous. How many lie after a position shows with the first of them.
		left := 0
		if after == 0 {
			left = int(seqIn(last.data))
		}
		for at := after; err == nil && at < last.position; {
			var batch []message
			batch, err = s.nextMessages(ctx, filter, at, left)
			for _, m := range batch {
				if !yield(m, nil) {
					return
				}
				at, left = m.position, int(seqIn(last.data))-int(seqIn(m.data))
			}
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			yield(message{}, err)
		}
	}
}

// nextMessages returns at least one message, and up to limit of them if a replica has them.
func (s *stream) nextMessages(ctx context.Context, filter string, after Position, limit int) ([]message, error) {
	if limit > 1 {
		if batch, _, err := s.batch(ctx, filter, after, min(limit, batchMessages)); len(batch) > 0 || err != nil {
			return batch, err
		}
	}
	m, err := s.next(ctx, filter, after)
	if err != nil {
		return nil, err
	}
	return []message{m}, nil
}

// batch returns the next messages that some replica has, and whether it has more.
func (s *stream) batch(ctx context.Context, filter string, after Position, limit int) (batch []message, more bool, err error) {
	q := query{From: after + 1, Next: filter, Batch: limit, MaxBytes: batchBytes}
	err = s.retry(ctx, attemptTimeout, func(ctx context.Context) error {
		return s.ask(ctx, q, func(request []byte) error {
			replies := make(chan *nats.Msg, limit+1)
			sub, err := s.nc.ChanSubscribe(s.nc.NewInbox(), replies)
			if err != nil {
				return err
			}
			defer sub.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
			if err := s.nc.PublishRequest(directGet+s.name, sub.Subject, request); err != nil {
				return err
			}
			batch, more, err = collect(ctx, replies)
			return err
		})
	})
	return batch, more, err
}

func collect(ctx context.Context, replies <-chan *nats.Msg) (batch []message, more bool, err error) {
	const endOfBatch = "204"
	var previous Position
	for {
		var reply *nats.Msg
		select {
		case reply = <-replies:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
		// Each reply names the one before it, which shows a loss on the way.
		if positionIn(reply, jetstream.LastSequenceHeader) != previous {
			return nil, false, errInterrupted
		}
		if reply.Header.Get("Status") == endOfBatch {
			return batch, reply.Header.Get("Nats-Num-Pending") != "0", nil
		}
		m, err := messageIn(reply)
		if errors.Is(err, ErrNotFound) {
			return batch, false, nil
		} else if err != nil {
			return nil, false, err
		}
		batch, previous = append(batch, m), m.position
	}
}

func (s *stream) askReplica(ctx context.Context, q query) (m message, err error) {
	err = s.ask(ctx, q, func(request []byte) error {
		reply, err := s.nc.RequestWithContext(ctx, directGet+s.name, request)
		if err == nil {
			m, err = messageIn(reply)
		}
		return err
	})
	return m, err
}

func (s *stream) askLeader(ctx context.Context, q query) (message, error) {
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Subject  string   `json:"subject"`
			Position Position `json:"seq"`
			Data     []byte   `json:"data"`
		} `json:"message"`
	}
	err := s.ask(ctx, q, func(request []byte) error {
		reply, err := s.nc.RequestWithContext(ctx, leaderGet+s.name, request)
		if err != nil {
			return err
		}
		return json.Unmarshal(reply.Data, &answer)
	})
	if answer.Error != nil {
		err = answer.Error
	}
	return message{answer.Message.Subject, answer.Message.Position, answer.Message.Data}, err
}

// ask runs exchange with the encoded query, as one of the stream's maxReads.
func (s *stream) ask(ctx context.Context, q query, exchange func(request []byte) error) error {
	request, err := json.Marshal(&q)
	if err != nil {
		return err
	}
	select {
	case s.reads <- struct{}{}:
		defer func() { <-s.reads }()
		return exchange(request)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// messageIn reads the reply to a direct get, or a republished message.
func messageIn(msg *nats.Msg) (message, error) {
	switch status := msg.Header.Get("Status"); status {
	case "":
		return message{msg.Header.Get(jetstream.SubjectHeader), positionIn(msg, jetstream.SequenceHeader), msg.Data}, nil
	case "404":
		return message{}, ErrNotFound
	case "503":
		return message{}, nats.ErrNoResponders
	default:
		return message{}, fmt.Errorf("direct get: %s %s", status, msg.Header.Get("Description"))
	}
}

// positionIn returns the position that a header holds, or zero.
func positionIn(msg *nats.Msg, header string) Position {
	n, _ := strconv.ParseUint(msg.Header.Get(header), 10, 64)
	return Position(n)
}
