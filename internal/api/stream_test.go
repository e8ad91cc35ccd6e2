package api_test

import (
	"iter"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

// pull reads a stream one update at a time.
func (l *lab) pull(s client.Stream) func() client.Update {
	next, stop := iter.Pull2(l.Follow(l.Ctx, s))
	l.Cleanup(stop)
	return func() client.Update {
		update, err, _ := next()
		return must.Get(update, err)
	}
}

func TestStreamsResumeAcrossARestartWithNoGapOrRepeat(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	streams := []func() client.Update{l.pull(client.Stream{Session: id}), l.pull(client.Stream{})}
	var seen uint64
	for range 3 {
		l.Turn(id, "hello")
		last := must.Get(l.Session(l.Ctx, id)).Seq
		for _, next := range streams {
			for want := seen + 1; want <= last; want++ {
				if got := next().Event; got.Seq != want || got.SessionID != id {
					t.Fatalf("got event %d, want %d", got.Seq, want)
				}
			}
		}
		seen = last
		l.Restart()
	}
}

func TestAStreamStartsBehindItsCursor(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	l.Turn(id, "hello")
	path := "/event?follow=false&session=" + id
	if _, body := l.Raw(http.MethodGet, path+"&from=1", "", "Last-Event-ID", "2"); !strings.HasPrefix(body, "id: 2\n\nid: 3\ndata: {") {
		t.Errorf("got %.80q", body)
	}
	for _, from := range []string{"999", client.FromNow} {
		if rest := nodetest.All(l.Follow(l.Ctx, client.Stream{Session: id, From: from, StoredOnly: true})); len(rest) != 0 {
			t.Errorf("from %s: %d events", from, len(rest))
		}
	}
}

func TestNotesAreAddedOnRequestAndChangeNothingElse(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	l.Turn(id, "hello")
	path := "/event?follow=false&session=" + id
	_, plain := l.Raw(http.MethodGet, path, "")
	_, noted := l.Raw(http.MethodGet, path+"&notes=true", "")
	notes := regexp.MustCompile(`(?m)^notes: .*\n`)
	if got := notes.FindAllString(noted, -1); len(got) != 1 || !strings.Contains(got[0], `"title":"Session created"`) {
		t.Errorf("the notes are %q", got)
	}
	if notes.ReplaceAllString(noted, "") != plain {
		t.Errorf("with notes:\n%s\nwithout:\n%s", noted, plain)
	}
}

func TestALiveStreamCarriesTextBeforeItIsStored(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	next := l.pull(client.Stream{Session: id, Live: true})
	next()
	must.Get(l.Prompt(l.Ctx, id, client.Text("HANG")))
	nextDelta := func() *events.Delta {
		for {
			if delta := next().Delta; delta != nil {
				return delta
			}
		}
	}
	first := nextDelta()
	if first.SessionID != id || !strings.HasPrefix(first.Text, "t") {
		t.Errorf("got %+v", first)
	}
	l.OK(l.Abort(l.Ctx, id))
	for delta := first; !delta.Withdrawn; delta = nextDelta() {
		if delta.Attempt != first.Attempt {
			t.Fatalf("got %+v", delta)
		}
	}
}

func TestDeletingASessionEndsItsStream(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	var end error
	for _, end = range l.Follow(l.Ctx, client.Stream{Session: id}) {
		if end == nil {
			l.OK(l.Delete(l.Ctx, id))
		}
	}
	l.Refused(end, http.StatusNotFound, id)
}

func TestTheStoredEventsOfAllSessionsCanBeReadToTheirEnd(t *testing.T) {
	l := newLab(t)
	var stored uint64
	for range 3 {
		id := l.NewSession()
		l.Turn(id, "hello")
		stored += must.Get(l.Session(l.Ctx, id)).Seq
	}
	if got := nodetest.All(l.Follow(l.Ctx, client.Stream{StoredOnly: true})); uint64(len(got)) != stored {
		t.Errorf("got %d of %d events", len(got), stored)
	}
}

func TestAStreamFromNowNamesItsCursorBeforeAnyEvent(t *testing.T) {
	l := newLab(t)
	l.NewSession()
	_, body := l.Raw(http.MethodGet, "/event?follow=false&from=now", "")
	missed := l.NewSession()
	cursor := strings.TrimSpace(strings.TrimPrefix(body, "id: "))
	got := nodetest.All(l.Follow(l.Ctx, client.Stream{From: cursor, StoredOnly: true}))
	if len(got) != 1 || got[0].Event.SessionID != missed {
		t.Errorf("behind %q came %+v", body, got)
	}
}
