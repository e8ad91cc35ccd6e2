package natsd

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"harness-node/events/journal"
)

var firstStream = journal.StreamName(journal.DefaultPrefix, 0)

func listening(t *testing.T) *node {
	return start(t, Config{Listen: freeAddress(t), Secret: testSecret}, t.TempDir()).open(t)
}

func subscribe(t *testing.T, conn *nats.Conn, subject string) *nats.Subscription {
	sub, err := conn.SubscribeSync(subject)
	check(t, errors.Join(err, conn.Flush()))
	return sub
}

func next(t *testing.T, sub *nats.Subscription) *nats.Msg {
	t.Helper()
	msg, err := sub.NextMsg(longEnough)
	check(t, err)
	return msg
}

// observeDurably reads and acknowledges all of w's events through a durable consumer.
func observeDurably(t *testing.T, conn *nats.Conn, w *writer) {
	t.Helper()
	js, err := jetstream.New(conn)
	check(t, err)
	var consumer jetstream.Consumer
	eventually(t, "the consumer is made", func() bool {
		consumer, err = js.CreateConsumer(t.Context(), firstStream, jetstream.ConsumerConfig{Durable: "audit", FilterSubject: "harness.journal.*." + w.id + ".>"})
		return err == nil
	})
	batch, err := consumer.Fetch(int(w.seq), jetstream.FetchMaxWait(longEnough))
	check(t, err)
	for msg := range batch.Messages() {
		check(t, msg.DoubleAck(t.Context()))
	}
	info, err := consumer.Info(t.Context())
	if check(t, err); info.AckFloor.Consumer != w.seq {
		t.Errorf("%d of %d events were acknowledged", info.AckFloor.Consumer, w.seq)
	}
	check(t, js.DeleteConsumer(t.Context(), firstStream, "audit"))
}

func TestNobodyGetsInWithoutTheirPassword(t *testing.T) {
	t.Parallel()
	n := listening(t)
	for _, user := range []Role{"", roleNode, Submitter} {
		_, err := nats.Connect(n.embedded.Config.Listen, nats.UserInfo(string(user), n.embedded.secret.password(Observer)), nats.Timeout(longEnough))
		if !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("user %q with the observer's password: %v", user, err)
		}
	}
}

func TestGuestsWatchEventsAndObserversReadThemDurably(t *testing.T) {
	t.Parallel()
	n, w := listening(t), newWriter()
	for _, role := range []Role{Observer, Submitter} {
		conn := n.guest(t, role)
		stored, live := subscribe(t, conn, "harness.events.>"), subscribe(t, conn, "harness.live.*")
		check(t, errors.Join(w.append(t.Context(), n, "hello"), n.Conn.Publish("harness.live."+w.id, nil)))
		if got := next(t, stored).Subject; got != "harness.events."+w.id+".message" {
			t.Errorf("the %s got %s", role, got)
		}
		next(t, live)
	}
	observeDurably(t, n.guest(t, Observer), w)
}

func TestASubmitterReachesTheBus(t *testing.T) {
	t.Parallel()
	n := listening(t)
	for range 2 {
		_, err := micro.AddService(n.Conn, micro.Config{Name: "harness", Version: "1.0.0", Endpoint: &micro.EndpointConfig{
			Subject: "harness.>", Handler: micro.HandlerFunc(func(r micro.Request) { _ = r.Respond([]byte(r.Subject())) }),
		}})
		check(t, errors.Join(err, n.Conn.Flush()))
	}
	conn := n.guest(t, Submitter)
	for _, subject := range []string{"harness.goals.submit", "harness.goals.queue", "harness.cmd.session.abort"} {
		reply, err := conn.Request(subject, nil, longEnough)
		if check(t, err); string(reply.Data) != subject {
			t.Errorf("%s arrived as %s", subject, reply.Data)
		}
	}
	pongs := subscribe(t, conn, nats.NewInbox())
	check(t, conn.PublishRequest("$SRV.PING", pongs.Subject, nil))
	next(t, pongs)
	next(t, pongs)
}

func TestGuestsAreRefusedWhatIsNotTheirs(t *testing.T) {
	t.Parallel()
	n := listening(t)
	private := []string{
		"harness.journal.0.x.message", "harness.events.x.message", "harness.live.x", "harness.index.0.x", "_INBOX.x", createGuarded + "x.y",
		"$JS.API.STREAM.PURGE." + firstStream, "$JS.API.STREAM.DELETE." + firstStream, "$JS.API.STREAM.MSG.DELETE." + firstStream,
		"$JS.API.STREAM.UPDATE." + firstStream, "$JS.API.DIRECT.GET.HARNESS_OBJECTS", createConsumer + "HARNESS_OBJECTS.x",
	}
	for role, subjects := range map[Role][]string{
		Observer:  append([]string{"harness.goals.submit", "harness.goals.queue", "harness.cmd.session.abort"}, private...),
		Submitter: append([]string{createConsumer + firstStream + ".x"}, private...),
	} {
		conn := n.guest(t, role, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		for _, subject := range subjects {
			check(t, errors.Join(conn.Publish(subject, nil), conn.Flush()))
			wantError(t, conn.LastError(), fmt.Sprintf("Publish to %q", subject))
		}
		subscribe(t, conn, "harness.cmd.>")
		wantError(t, conn.LastError(), `Subscription to "harness.cmd.>"`)
	}
}

func TestAnObserverSeesNoInboxButItsOwn(t *testing.T) {
	t.Parallel()
	n := listening(t)
	observer := n.guest(t, Observer)
	inboxes := subscribe(t, observer, "_INBOX.>")
	_, err := n.Conn.Subscribe("harness.goals.submit", func(msg *nats.Msg) { _ = msg.Respond(nil) })
	check(t, errors.Join(err, newWriter().append(t.Context(), n, "hello")))
	_, err = n.guest(t, Submitter).Request("harness.goals.submit", nil, longEnough)
	check(t, errors.Join(err, observer.PublishRequest("$JS.API.INFO", "_INBOX.own", nil)))
	if got := next(t, inboxes).Subject; got != "_INBOX.own" {
		t.Errorf("it read %s", got)
	}
}

func TestAnObserverCannotHaveTheServerSendForIt(t *testing.T) {
	t.Parallel()
	n, w := listening(t), newWriter()
	check(t, w.append(t.Context(), n, "hello"))
	observer := n.guest(t, Observer)
	heard := []*nats.Subscription{subscribe(t, n.Conn, "harness.>"), subscribe(t, n.guest(t, Submitter), "harness.events.>")}

	for _, config := range []string{`"deliver_subject":"harness.cmd.x"`, `"Deliver_Subject":"harness.cmd.x"`, `"direct":true`} {
		for _, api := range []string{createConsumer, "$JS.API.CONSUMER.DURABLE.CREATE."} {
			reply, err := observer.Request(api+firstStream+".push", fmt.Appendf(nil, `{"stream_name":%q,"config":{"durable_name":"push",%s}}`, firstStream, config), longEnough)
			if check(t, err); !strings.Contains(string(reply.Data), "pull consumers only") {
				t.Errorf("%s: %s", config, reply.Data)
			}
		}
	}
	for _, reply := range []string{"harness.cmd.x", "harness.events.x.message", "harness.journal.0." + w.id + ".message", "$JS.API.STREAM.DELETE." + firstStream} {
		check(t, observer.PublishRequest("$JS.API.INFO", reply, nil))
	}
	observeDurably(t, observer, w)

	w.verify(t, n)
	check(t, n.Conn.Publish("harness.events.end", nil))
	for _, sub := range heard {
		if got := next(t, sub).Subject; got != "harness.events.end" {
			t.Errorf("a message arrived on %s", got)
		}
	}
}
