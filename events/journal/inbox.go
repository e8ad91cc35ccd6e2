package journal

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// maxSpareInboxes is how many a stream keeps while no write uses them.
	maxSpareInboxes = 256
	// inboxRoom is for a reply, and for any that come too late for earlier requests.
	inboxRoom    = 8
	noResponders = "503"
)

// inbox receives the replies to one write at a time. The connection's own Request would do, but
// it hands every reply to one more goroutine, under the lock that all writers need to send.
type inbox struct {
	prefix  string
	sub     *nats.Subscription
	replies chan *nats.Msg
	timer   *time.Timer
	// requests numbers the reply subjects, so that a late reply is never taken for that of a later write.
	requests uint64
}

// request sends msg and returns its reply. Like the connection's Request,
// it fails with nats.ErrNoResponders, or context.DeadlineExceeded after timeout.
func (s *stream) request(ctx context.Context, msg *nats.Msg, timeout time.Duration) (*nats.Msg, error) {
	in, err := s.takeInbox()
	if err != nil {
		return nil, err
	}
	defer s.returnInbox(in)
	in.requests++
	msg.Reply = in.prefix + strconv.FormatUint(in.requests, 10)
	if err := s.nc.PublishMsg(msg); err != nil {
		return nil, err
	}
	in.timer.Reset(timeout)
	for {
		select {
		case reply := <-in.replies:
			if reply.Subject != msg.Reply {
				continue
			} else if len(reply.Data) == 0 && reply.Header.Get("Status") == noResponders {
				return nil, nats.ErrNoResponders
			}
			return reply, nil
		case <-in.timer.C:
			return nil, context.DeadlineExceeded
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *stream) takeInbox() (in *inbox, err error) {
	select {
	case in = <-s.inboxes:
	default:
		in = &inbox{prefix: s.nc.NewInbox() + ".", replies: make(chan *nats.Msg, inboxRoom), timer: time.NewTimer(attemptTimeout)}
		in.sub, err = s.nc.ChanSubscribe(in.prefix+"*", in.replies)
	}
	return in, err
}

func (s *stream) returnInbox(in *inbox) {
	in.timer.Stop()
	select {
	case s.inboxes <- in:
	default:
		_ = in.sub.Unsubscribe() // it fails only on a closed connection
	}
}
