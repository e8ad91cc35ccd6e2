package journal_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"harness-node/events"
	"harness-node/events/journal"
)

func TestOfRacingWritersExactlyOneWins(t *testing.T) {
	l := newLab(t)
	nodes, w := []*journal.Journal{l.Journal, l.anotherNode()}, l.session(0)
	published, err := l.js.Conn().SubscribeSync("harness.events." + w.id + ".>")
	check(t, errors.Join(err, l.js.Conn().Flush()))
	for range 30 {
		var racers sync.WaitGroup
		winners := make(chan string, 8)
		for i := range cap(winners) {
			rival, name := *w, fmt.Sprint("racer ", i)
			racers.Go(func() {
				if err := rival.append(l.ctx, nodes[i%2], name); err == nil {
					winners <- name
				} else if !errors.Is(err, journal.ErrFenced) {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		last, err := l.Last(l.ctx, w.id)
		if check(t, err); len(winners) != 1 || textOf(t, last) != <-winners {
			t.Fatalf("event %d is not the one winner's", last.Seq)
		}
		w.seq, w.at = last.Seq, last.Position
	}
	records := all(t, l.Read(l.ctx, w.id, 0))
	wantRun(t, records, 1, 30)
	for _, r := range records {
		msg, err := published.NextMsg(longEnough)
		if check(t, err); string(msg.Data) != string(r.Data) || !strings.HasSuffix(msg.Subject, "."+string(r.Type)) {
			t.Fatalf("%s published %s, and %s is stored", msg.Subject, msg.Data, r.Data)
		}
	}
}

func TestAnAppendWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	l := newLab(t)
	w := l.session(1)
	l.loseReply.Store(true)
	check(t, w.append(l.ctx, l.Journal, "unanswered"))
	check(t, w.append(l.ctx, l.Journal, "next"))
	if l.loseReply.Load() {
		t.Error("no answer was lost")
	}
	wantRun(t, all(t, l.Read(l.ctx, w.id, 0)), 1, 3)
}

// Hosted servers limit a connection's subscriptions, and refuse one without a word to its caller.
func TestWritersDoNotEachNeedASubscription(t *testing.T) {
	l := newLabWith(t, server.Options{MaxSubs: 20, SyncAlways: true})
	j, err := journal.Open(l.ctx, l.connect(), journal.Options{Partitions: 2})
	check(t, err)
	defer j.Close()
	var writers errgroup.Group
	for range 200 {
		writers.Go(func() error { return (&writer{id: events.NewSessionID()}).append(l.ctx, j, "hello") })
	}
	check(t, writers.Wait())
}

func TestLargeEventsComeBackWhole(t *testing.T) {
	l := newLab(t)
	w := l.session(1)
	stale, next := *w, pull(t, l.Follow(l.ctx, w.id, 1))
	for _, text := range []string{bulky(100 << 10), bulky(1<<20 - 4300), bulky(1 << 20), bulky(5 << 19), `,"event_object":"x"`} {
		check(t, w.append(l.ctx, l.Journal, text))
		got, err := l.Get(l.ctx, w.id, w.seq)
		followed, followErr := next()
		if check(t, errors.Join(err, followErr)); textOf(t, got) != text || string(followed.Data) != string(got.Data) {
			t.Errorf("an event of %d bytes changed", len(text))
		}
	}
	wantRun(t, all(t, l.Read(l.ctx, w.id, 0)), 1, w.seq)

	before := l.stored("OBJECTS")
	wantErr(t, stale.append(l.ctx, l.Journal, bulky(3<<19)), journal.ErrFenced)
	if after := l.stored("OBJECTS"); after != before {
		t.Errorf("a refused event left %d messages behind", after-before)
	}
}

func TestAStoreAtItsLimitRefusesWritesUntilASessionIsDeleted(t *testing.T) {
	l := newLabWith(t, server.Options{JetStreamMaxStore: 1 << 20, JetStreamMaxMemory: 1 << 20})
	w, err := l.session(0), error(nil)
	for err == nil {
		err = w.append(l.ctx, l.Journal, bulky(100<<10))
	}
	wantErr(t, err, journal.ErrFull)
	wantRun(t, all(t, l.Read(l.ctx, w.id, 0)), 1, w.seq)
	check(t, l.Delete(l.ctx, w.id))
	check(t, l.session(0).append(l.ctx, l.Journal, bulky(100<<10)))
}

func TestAMalformedIDReachesNoSubject(t *testing.T) {
	l := newLab(t)
	w := l.session(1)
	for _, id := range []string{"", "*", ">", w.id + ".message", w.id + "\n", strings.ToUpper(w.id)} {
		wantErr(t, errOf(l.Append(l.ctx, said(id, 1, ""), 0)), journal.ErrNotFound)
		wantErr(t, l.Delete(l.ctx, id), journal.ErrNotFound)
		wantErr(t, errOf(l.ListObjects(l.ctx, id)), journal.ErrNotFound)
		wantRun(t, all(t, l.Read(l.ctx, id, 0)), 1, 0)
	}
	for _, body := range []events.Body{nil, &events.Unknown{Name: "a b"}} {
		if _, err := l.Append(l.ctx, events.Event{SessionID: w.id, Seq: 2, Body: body}, w.at); err == nil {
			t.Errorf("the body %v was stored", body)
		}
	}
	wantRun(t, all(t, l.Read(l.ctx, w.id, 0)), 1, 1)
}

func TestAStoreKeepsItsShapeAndItsPrefixToItself(t *testing.T) {
	l := newLab(t)
	w := l.session(1)
	for prefix, want := range map[string]struct{ partitions, events int }{"": {2, 1}, "other": {3, 0}} {
		j, err := journal.Open(l.ctx, l.connect(), journal.Options{Prefix: prefix, Partitions: 3})
		check(t, err)
		if got := len(all(t, j.Read(l.ctx, w.id, 0))); j.Partitions() != want.partitions || got != want.events {
			t.Errorf("prefix %q has %d partitions and %d events, want %v", prefix, j.Partitions(), got, want)
		}
		j.Close()
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	l := newLab(t)
	stream, err := l.js.Stream(l.ctx, "HARNESS_OBJECTS")
	check(t, err)
	config := stream.CachedInfo().Config
	config.Metadata["harness.format"] = fmt.Sprint(events.FormatVersion + 1)
	check(t, errOf(l.js.UpdateStream(l.ctx, config)))
	wantErr(t, errOf(journal.Open(l.ctx, l.connect(), journal.Options{})), journal.ErrNewerFormat)
}
