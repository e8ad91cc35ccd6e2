package bus

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/natsd"
	"harness-node/internal/util/must"
)

func TestTheQueueHoldsGoalsWhileNoNodeIsUp(t *testing.T) {
	l := newLab(t, external)
	l.stop()
	for _, id := range []string{"a", "b", "a"} {
		l.enqueue(goalCalled(id, "done"))
	}
	l.start()
	l.awaitAchieved("a")
	l.awaitAchieved("b")
	must.Eventually(l, "an empty queue", func() bool { return l.queued() == 0 })
}

func TestAFullNodeMovesQueuedGoalsToItsBacklog(t *testing.T) {
	l := newLab(t, embedded, withRoomFor(1))
	busy := decode[client.Submitted](l.do("submit", object{"condition": "HANG"})).SessionID
	ids := []string{"a", "b", "c"}
	for _, id := range ids {
		l.enqueue(goalCalled(id, "done"))
	}
	must.Eventually(l, "three goals in the backlog", func() bool {
		return l.queued() == 0 && decode[client.Stats](l.do("stats", object{})).ByStatus[events.StatusQueued] == 3
	})
	l.do("abort", object{"session_id": busy})
	for _, id := range ids {
		l.awaitAchieved(id)
	}
}

func TestAGoalWithoutAnIDStartsOnceThoughItIsDeliveredTwice(t *testing.T) {
	l := newLab(t, external)
	js := must.Get(jetstream.New(l.conn))
	l.service.Close(patience)
	created := l.subscribe(l.conn, "lab.events.*.session.created")
	l.enqueue(`{"condition":"done"}`)

	// This is a node that dies between storing the goal and acknowledging its message.
	config := jetstream.ConsumerConfig{Durable: "nodes", AckWait: 100 * time.Millisecond}
	msg := must.Get(must.Get(js.CreateOrUpdateConsumer(l.Ctx, natsd.QueueStream(prefix), config)).Next(jetstream.FetchContext(l.Ctx)))
	dying := queue{Service: &Service{node: l.Node, alive: l.Ctx}}
	l.OK(dying.start(msg.Data(), must.Get(msg.Metadata())))
	l.OK(msg.Nak())

	l.service = must.Get(Start(l.Ctx, l.Node, l.service.log))
	must.Eventually(l, "an empty queue", func() bool { return l.queued() == 0 })
	last := l.create()
	must.Get(created.NextMsgWithContext(l.Ctx))
	if second := must.Get(created.NextMsgWithContext(l.Ctx)); !strings.Contains(second.Subject, last) {
		t.Error("the goal got a second session")
	}
}

func TestBadMessagesAreSetAsideAndBlockNothing(t *testing.T) {
	onEitherNATS(t, func(l *lab) {
		live := l.subscribe(connect(l, l.Config, natsd.Observer), "lab."+rejectedSubject)
		bad := []struct{ body, words string }{
			{``, "condition"},
			{`{"condition":`, "invalid JSON"},
			{`{"condition":"x","colour":1}`, "colour: unknown field"},
			{`{"condition":"x","max_cost_usd":0}`, "max_cost_usd: must be above 0"},
			{`{"condition":"x","model":"nobody/m"}`, "model"},
			{`{"condition":"x","workdir":"/"}`, "workdir"},
			{`{"condition":"x","deadline":"2001-01-01T00:00:00Z"}`, "deadline"},
			{strings.Repeat("\x00", int(l.conn.MaxPayload())-1000), "invalid JSON"},
		}
		for _, c := range bad {
			l.enqueue(c.body)
		}
		l.enqueue(goalCalled("good", "done"))
		l.awaitAchieved("good")
		must.Eventually(l, "an empty queue", func() bool { return l.queued() == 0 })
		l.OK(conforms("rejection", must.Get(live.NextMsgWithContext(l.Ctx)).Data))

		for _, role := range []natsd.Role{natsd.Observer, natsd.Submitter} {
			js := must.Get(jetstream.New(connect(l, l.Config, role)))
			reader := must.Get(js.CreateConsumer(l.Ctx, natsd.RejectedStream(prefix), jetstream.ConsumerConfig{}))
			for range bad {
				r := decode[Rejection](must.Get(reader.Next(jetstream.FetchContext(l.Ctx))).Data())
				c := bad[r.QueueSeq-1]
				if !strings.Contains(r.Error, c.words) || !strings.HasPrefix(c.body, r.Payload) || r.Truncated == (r.Payload == c.body) {
					l.Errorf("%.50q was set aside as %.200v", c.body, r)
				}
			}
		}
	})
}

func TestARejectionHoldsNoPassword(t *testing.T) {
	l := newLab(t, embedded)
	rejections := l.subscribe(connect(l, l.Config, natsd.Observer), "lab."+rejectedSubject)
	for _, body := range []string{
		`{"repo":"https://me:hunter2@git.example.com/a.git"}`,
		`{"condition":"x","repo":"https:\/\/hunter2\u0040git.example.com/a.git?q"}`,
		`{"condition":"x","repo":"https://me:p@ss/hunter2@git.example.com/a.git","colour":1}`,
		`{"condition":"x","repo":"https://me:hunter2@git.exa`,
	} {
		l.enqueue(body)
		if got := string(must.Get(rejections.NextMsgWithContext(l.Ctx)).Data); strings.Contains(got, "hunter2") || !strings.Contains(got, "git.exa") {
			t.Errorf("%s was set aside as %s", body, got)
		}
	}
}

func TestABriefLossOfTheQueueIsNoWarning(t *testing.T) {
	l := newLab(t, external)
	l.service.Close(patience)
	var log strings.Builder
	l.service = must.Get(Start(l.Ctx, l.Node, slog.New(slog.NewTextHandler(&log, nil))))
	l.enqueue(goalCalled("before", "done"))
	l.awaitAchieved("before")
	l.OK(must.Get(jetstream.New(l.conn)).DeleteConsumer(l.Ctx, natsd.QueueStream(prefix), "nodes"))
	l.enqueue(goalCalled("after", "done"))
	l.awaitAchieved("after")
	if l.service.Close(patience); log.Len() > 0 {
		t.Error(log.String())
	}
}
