package bus

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/internal/api/protocol"
	"harness-node/internal/node/goalqueue"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/request"
	"harness-node/internal/node/sessions"
	"harness-node/internal/refusal"
)

const (
	queueSubject    = "goals.queue"
	rejectedSubject = "goals.rejected"

	// Past maxQueued goals, the queue refuses more.
	maxQueued = 1_000_000
	// Past either of these, the oldest rejections go.
	maxRejected      = 10_000
	maxRejectedBytes = 64 << 20

	// maxTaking is how many goals one node moves to the backlog at once.
	maxTaking = 32
	// ackWait is how long a goal stays with a node that died while it stored it.
	ackWait = 5 * time.Second
	// pullFor bounds one request for goals, which an election can lose.
	pullFor     = 2 * time.Second
	lookForRoom = 100 * time.Millisecond
	// warnAfter outlasts an election, which every cluster holds as it starts.
	warnAfter = 15 * time.Second
	// A goal that did not start waits retryStep longer each time.
	retryStep     = 250 * time.Millisecond
	maxRetryDelay = 30 * time.Second
)

// Rejection is a queued message that can never start a goal.
type Rejection struct {
	Error  string `json:"error"`
	Status int    `json:"status"`
	// QueueSeq is the seq with which the queue acknowledged the message.
	QueueSeq uint64    `json:"queue_seq"`
	QueuedAt time.Time `json:"queued_at"`
	// Payload is the message or, if Truncated, as much of its start as there was room for.
	// The logins of its URLs are left out.
	Payload   string `json:"payload"`
	Truncated bool   `json:"truncated,omitzero"`
}

// queue moves goals from the work queue to the backlog.
type queue struct {
	*Service
	js jetstream.JetStream
	// taking has a token for each goal that is being stored, and taken hears when one is done.
	taking, taken chan struct{}
}

func (s *Service) openQueue(ctx context.Context) error {
	for _, config := range []jetstream.StreamConfig{{
		Name: natsd.QueueStream(s.prefix), Subjects: []string{s.prefix + "." + queueSubject},
		Retention: jetstream.WorkQueuePolicy, MaxMsgs: maxQueued, Discard: jetstream.DiscardNew,
	}, {
		Name: natsd.RejectedStream(s.prefix), Subjects: []string{s.prefix + "." + rejectedSubject},
		MaxMsgs: maxRejected, MaxBytes: maxRejectedBytes,
	}} {
		if err := s.node.OpenStream(ctx, config); err != nil {
			return err
		}
	}
	js, err := jetstream.New(s.conn)
	if err != nil {
		return err
	}
	s.spawn(queue{s, js, make(chan struct{}, maxTaking), make(chan struct{}, 1)}.run)
	return nil
}

// run outlasts any outage, and the deletion of its consumer.
func (q queue) run() {
	for succeededAt := time.Now(); ; {
		err := q.consume(func() { succeededAt = time.Now() })
		if q.serving.Err() != nil {
			return
		}
		if time.Since(succeededAt) > warnAfter {
			q.log.Warn("the goal queue cannot be read; trying again", "error", err)
		}
		q.pause(time.Second)
	}
}

// consume reads the queue up to the first error, and calls onSuccess after each round without one.
func (q queue) consume(onSuccess func()) error {
	ctx, cancel := context.WithTimeout(q.serving, pullFor)
	defer cancel()
	// No number of goals that wait for another try may hold up those behind them.
	config := jetstream.ConsumerConfig{Durable: "nodes", AckWait: ackWait, MaxAckPending: -1}
	consumer, err := q.js.CreateOrUpdateConsumer(ctx, natsd.QueueStream(q.prefix), config)
	for err == nil && q.serving.Err() == nil {
		if room := maxTaking - len(q.taking); room > 0 {
			err = q.pull(consumer, room)
		} else {
			q.pause(lookForRoom)
		}
		if err == nil {
			onSuccess()
		}
	}
	return err
}

// pause ends early when a goal has been dealt with, or the service stops.
func (q queue) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-q.taken:
	case <-q.serving.Done():
	}
}

func (q queue) pull(consumer jetstream.Consumer, count int) error {
	ctx, cancel := context.WithTimeout(q.serving, pullFor)
	defer cancel()
	batch, err := consumer.Fetch(count, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		q.taking <- struct{}{}
		if !q.spawn(func() { q.take(msg); q.release() }) {
			_ = msg.Nak() // or else ackWait brings it back
			q.release()
		}
	}
	if err := batch.Error(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

func (q queue) release() {
	<-q.taking
	select {
	case q.taken <- struct{}{}:
	default:
	}
}

// take removes a message from the queue only once its goal, or its rejection, is stored.
// An acknowledgement that is lost does no harm: the message comes again, and changes nothing.
func (q queue) take(msg jetstream.Msg) {
	meta, err := msg.Metadata()
	if err != nil {
		return // it is not from the queue
	}
	stop := keepInProgress(msg)
	err = q.recoverPanic(func() error { return q.start(msg.Data(), meta) })
	stop()
	if err == nil {
		_ = msg.Ack()
		return
	}
	if _, refused := protocol.Status(err); !refused && q.alive.Err() == nil {
		q.log.Warn("a queued goal did not start, and stays in the queue", "queue_seq", meta.Sequence.Stream, "error", err)
	}
	_ = msg.NakWithDelay(min(time.Duration(meta.NumDelivered)*retryStep, maxRetryDelay))
}

// keepInProgress keeps msg from other nodes until stop, however long the store takes.
func keepInProgress(msg jetstream.Msg) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(ackWait / 3):
				_ = msg.InProgress()
			case <-done:
				return
			}
		}
	}()
	return func() { close(done) }
}

// start submits a goal or sets it aside. An error means that it needs another try.
func (q queue) start(data []byte, meta *jetstream.MsgMetadata) error {
	message := goalqueue.Message{Seq: meta.Sequence.Stream, QueuedAt: meta.Timestamp, Data: data}
	if err := q.awaitEarlier(message); err != nil {
		return err
	}
	err := message.Submit(request.WithCaller(q.alive, request.BusCaller), q.node.Sessions)
	status, _ := protocol.Status(err)
	if status != http.StatusBadRequest && status != http.StatusConflict && status != http.StatusRequestEntityTooLarge {
		return err
	}
	// Observers can read a rejection, and may not learn a repository's password.
	return q.reject(message.Key(), Rejection{
		Error: request.HideLogins(brief(err)), Status: status, QueueSeq: meta.Sequence.Stream, QueuedAt: meta.Timestamp.UTC(), Payload: request.HideLogins(string(data)),
	})
}

// awaitEarlier keeps back a goal that comes after one which does not exist, for as long as that may
// be in an earlier message. Messages are taken several at a time, and by several nodes.
func (q queue) awaitEarlier(message goalqueue.Message) error {
	goal, _ := message.Goal() // its submission says what is wrong with it
	if !slices.ContainsFunc(goal.After, func(id string) bool { return q.node.Sessions.Store.Gone(q.alive, sessions.Scope{}.Earlier(id)) }) {
		return nil
	}
	stream, err := q.js.Stream(q.alive, natsd.QueueStream(q.prefix))
	if err == nil && stream.CachedInfo().State.FirstSeq < message.Seq {
		err = refusal.New(refusal.Unavailable, "earlier messages are still in the queue")
	}
	return err
}

func (q queue) reject(key string, r Rejection) error {
	const headerRoom = 256
	for {
		data, err := json.Marshal(r, protocol.ReplyOptions)
		if err != nil {
			return err
		}
		if len(data)+headerRoom > int(q.conn.MaxPayload()) && r.Payload != "" {
			r.Payload, r.Truncated = r.Payload[:len(r.Payload)/2], true
			continue
		}
		if _, err = q.js.Publish(q.alive, q.prefix+"."+rejectedSubject, data, jetstream.WithMsgID(key)); err == nil {
			q.log.Warn("a queued message was set aside", "queue_seq", r.QueueSeq, "stream", natsd.RejectedStream(q.prefix))
		}
		return err
	}
}
