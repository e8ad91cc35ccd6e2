package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// maxReads bounds the replies in flight from one stream. Without it a crowd of
// readers could overflow the connection, which the writers share.
const maxReads = 8

// stream is one JetStream stream. Its methods keep trying through an election.
type stream struct {
	js     jetstream.JetStream
	nc     *nats.Conn
	handle jetstream.Stream
	name   string
	// root begins each of the stream's subjects, and ends in a dot.
	root string
	// replicated means that a direct get may reach a replica that is behind.
	replicated bool
	reads      chan struct{}
	options    *Options
}

func newStream(js jetstream.JetStream, handle jetstream.Stream, root string, options *Options) *stream {
	config := handle.CachedInfo().Config
	return &stream{js, js.Conn(), handle, config.Name, root, config.Replicas > 1, make(chan struct{}, maxReads), options}
}

// fence is the header that stores a message only if the last one under filter is at after.
func fence(filter string, after Position) nats.Header {
	values := []string{strconv.FormatUint(uint64(after), 10), filter}
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: values[:1:1], jetstream.ExpectedLastSubjSeqSubjHeader: values[1:]}
}

// put stores a message that may safely be stored twice.
func (s *stream) put(ctx context.Context, msg *nats.Msg) (at Position, err error) {
	err = s.retry(ctx, attemptTimeout, func(ctx context.Context) (err error) {
		at, err = s.publish(ctx, msg)
		return err
	})
	return at, err
}

// putAfter stores msg exactly once, if the last message under filter is at the position
// after.
//
// When an acknowledgement is lost, the repeated attempt is refused because of our own
// first one. So a refusal that follows a retry proves nothing yet. putAfter then reads the
// message that did follow after, and reports success if it has our bytes.
func (s *stream) putAfter(ctx context.Context, msg *nats.Msg, filter string, after Position) (at Position, err error) {
	own := msg.Header
	msg.Header = fence(filter, after)
	for name, values := range own {
		msg.Header[name] = values
	}
	attempts := 0
	err = s.retry(ctx, attemptTimeout, func(ctx context.Context) (err error) {
		attempts++
		at, err = s.publish(ctx, msg)
		return err
	})
	if attempts == 1 || !errors.Is(err, ErrFenced) {
		return at, err
	}
	// What came first may be an attempt of our own whose answer was lost.
	first, err := s.next(ctx, filter, after)
	if errors.Is(err, ErrNotFound) || err == nil && !bytes.Equal(first.data, msg.Data) {
		return 0, ErrFenced
	}
	return first.position, err
}

// publish is one attempt to store msg.
func (s *stream) publish(ctx context.Context, msg *nats.Msg) (Position, error) {
	if s.options.Full != nil && s.options.Full() {
		return 0, ErrFull
	}
	reply, err := s.nc.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return 0, err
	}
	// Only a refusal has the sequence zero, or none.
	if at := seqIn(reply.Data); at > 0 {
		if s.options.Acknowledged != nil {
			s.options.Acknowledged(s.name, at)
		}
		return Position(at), nil
	}
	var refusal struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &refusal); err != nil || refusal.Error == nil {
		return 0, fmt.Errorf("stream %s answered %.200q", s.name, reply.Data)
	}
	return 0, refusal.Error
}

// seqIn returns the first "seq" member of an acknowledgement or an event, or zero.
// In both it comes before anything nested, so neither needs decoding.
func seqIn(data []byte) (seq uint64) {
	_, rest, _ := bytes.Cut(data, []byte(`"seq":`))
	for _, c := range bytes.TrimLeft(rest, " ") {
		if c < '0' || c > '9' {
			break
		}
		seq = seq*10 + uint64(c-'0')
	}
	return seq
}

// purge removes every message under filter.
func (s *stream) purge(ctx context.Context, filter string, limits ...jetstream.StreamPurgeOpt) error {
	if s.options.MakeRoom != nil {
		if err := s.options.MakeRoom(); err != nil {
			return err
		}
	}
	return s.retry(ctx, bulkTimeout, func(ctx context.Context) error {
		return s.handle.Purge(ctx, append(limits, jetstream.WithPurgeSubject(filter))...)
	})
}

// state describes the stream as it is now, with the subjects under filter if there is one.
func (s *stream) state(ctx context.Context, filter string) (state jetstream.StreamState, err error) {
	timeout := attemptTimeout
	if filter != "" {
		timeout = bulkTimeout
	}
	err = s.retry(ctx, timeout, func(ctx context.Context) error {
		// Info writes to its handle, so it gets one of its own.
		handle, err := s.js.Stream(ctx, s.name)
		if err != nil {
			return err
		}
		info := handle.CachedInfo()
		if filter != "" {
			if info, err = handle.Info(ctx, jetstream.WithSubjectFilter(filter)); err != nil {
				return err
			}
		}
		state = info.State
		return nil
	})
	return state, err
}
