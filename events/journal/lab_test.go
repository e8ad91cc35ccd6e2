package journal_test

import (
	"context"
	"errors"
	"iter"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/events"
	"harness-node/events/journal"
)

// longEnough bounds waits that a loaded machine may stretch.
const longEnough = time.Minute

// lab is a real NATS server, and one node's journal on it.
type lab struct {
	*journal.Journal
	t      testing.TB
	ctx    context.Context
	server *server.Server
	js     jetstream.JetStream
	// loseReply drops the journal's connection in place of the next acknowledgement of an event.
	loseReply atomic.Bool
}

func newLab(t testing.TB) *lab { return newLabWith(t, server.Options{}) }

func newLabWith(t testing.TB, o server.Options) *lab {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	o.DontListen, o.NoSigs, o.JetStream, o.StoreDir = true, true, true, t.TempDir()
	s, err := server.NewServer(&o)
	check(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	ctx, cancel := context.WithTimeout(t.Context(), longEnough)
	t.Cleanup(cancel)
	l := &lab{t: t, ctx: ctx, server: s}
	l.js, err = jetstream.New(l.connect())
	check(t, err)
	l.Journal = l.anotherNode()
	return l
}

func (l *lab) connect() *nats.Conn {
	conn, err := nats.Connect("", nats.InProcessServer(l), nats.ReconnectWait(time.Millisecond), nats.Timeout(longEnough))
	check(l.t, err)
	l.t.Cleanup(conn.Close)
	return conn
}

func (l *lab) anotherNode() *journal.Journal {
	j, err := journal.Open(l.ctx, l.connect(), journal.Options{Partitions: 2})
	check(l.t, err)
	l.t.Cleanup(j.Close)
	return j
}

func (l *lab) InProcessConn() (net.Conn, error) {
	conn, err := l.server.InProcessConn()
	return lossyConn{conn, &l.loseReply}, err
}

type lossyConn struct {
	net.Conn
	lose *atomic.Bool
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.lose.Load() && strings.Contains(string(p[:n]), `{"stream":"HARNESS_JOURNAL_`) && c.lose.CompareAndSwap(true, false) {
		return 0, errors.Join(net.ErrClosed, c.Close())
	}
	return n, err
}

// stored counts the messages in the streams whose names contain part.
func (l *lab) stored(part string) (n uint64) {
	streams := l.js.ListStreams(l.ctx)
	for info := range streams.Info() {
		if strings.Contains(info.Config.Name, part) {
			n += info.State.Msgs
		}
	}
	check(l.t, streams.Err())
	return n
}

// session starts one with n events.
func (l *lab) session(n int) *writer {
	w := &writer{id: events.NewSessionID()}
	for range n {
		check(l.t, w.append(l.ctx, l.Journal, "hello"))
	}
	return w
}

type writer struct {
	id  string
	seq uint64
	at  journal.Position
}

func (w *writer) append(ctx context.Context, j *journal.Journal, text string) error {
	at, err := j.Append(ctx, said(w.id, w.seq+1, text), w.at)
	if err == nil {
		w.seq, w.at = w.seq+1, at
	}
	return err
}

func said(id string, seq uint64, text string) events.Event {
	e := events.Event{SessionID: id, Seq: seq, Body: &events.MessageAdded{Message: events.UserMessage(text)}}
	if seq == 1 {
		e.Body = &events.SessionCreated{System: events.NewText(text)}
	}
	return e
}

func textOf(t testing.TB, r journal.Record) string {
	t.Helper()
	e, err := r.Event()
	check(t, err)
	if created, ok := e.Body.(*events.SessionCreated); ok {
		return created.System.String()
	}
	return e.Body.(*events.MessageAdded).Message.Text()
}

// bulky is text of about n bytes, in which a misplaced piece would show.
func bulky(n int) string {
	var text []byte
	for i := 0; len(text) < n; i++ {
		text = append(strconv.AppendInt(text, int64(i), 10), " and so on, and on, and on, and on, and on, and on, and on, and on"...)
	}
	return string(text[:n])
}

func all[T any](t testing.TB, seq iter.Seq2[T, error]) (items []T) {
	t.Helper()
	for item, err := range seq {
		check(t, err)
		items = append(items, item)
	}
	return items
}

// pull returns a function that waits for a follower's next item.
func pull[T any](t testing.TB, seq iter.Seq2[T, error]) func() (T, error) {
	next, stop := iter.Pull2(seq)
	t.Cleanup(stop)
	return func() (T, error) {
		item, err, _ := next()
		return item, err
	}
}

func wantRun(t testing.TB, records []journal.Record, first, last uint64) {
	t.Helper()
	if uint64(len(records)) != last+1-first {
		t.Fatalf("got %d events, want %d to %d", len(records), first, last)
	}
	for i, r := range records {
		if r.Seq != first+uint64(i) {
			t.Fatalf("event %d stands where %d should", r.Seq, first+uint64(i))
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// errOf drops a call's value.
func errOf[T any](_ T, err error) error { return err }
