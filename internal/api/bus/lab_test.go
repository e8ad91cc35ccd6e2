package bus

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

const (
	prefix   = "lab"
	patience = time.Minute
)

type object = map[string]any

// lab adds the bus to a node, and a NATS client with a submitter's rights. Every
// request that succeeds, and every reply, is checked against the AsyncAPI document.
type lab struct {
	*nodetest.Lab
	service *Service
	conn    *nats.Conn
}

// A setting chooses the lab's NATS, or changes its configuration.
type setting func(testing.TB, *config.Config)

func embedded(_ testing.TB, c *config.Config) {
	free := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	defer free.Close()
	c.NATS.Listen = free.Addr().String()
}

func external(t testing.TB, c *config.Config) {
	s := must.Get(server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true, Authorization: c.NATS.Secret}))
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	c.NATS.URL = s.ClientURL()
}

func newLab(t *testing.T, settings ...setting) *lab {
	t.Parallel()
	l := &lab{Lab: nodetest.New(t, nodetest.Obey)}
	l.Config.NATS = natsd.Config{Prefix: prefix, Secret: "a-secret-for-these-tests"}
	for _, apply := range settings {
		apply(t, &l.Config)
	}
	l.start()
	t.Cleanup(l.stop)
	l.conn = connect(t, l.Config, natsd.Submitter)
	return l
}

// onEitherNATS runs test on an embedded server and on an external one.
func onEitherNATS(t *testing.T, test func(*lab)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(newLab(t, embedded)) })
	t.Run("external", func(t *testing.T) { test(newLab(t, external)) })
}

func (l *lab) start() {
	l.Start()
	l.service = must.Get(Start(l.Ctx, l.Node, l.Options.Logger))
}

func (l *lab) stop() {
	l.service.Close(patience)
	l.Stop()
}

func connect(t testing.TB, c config.Config, role natsd.Role) *nats.Conn {
	url, login := c.NATS.URL, nats.Token(c.NATS.Secret)
	if url == "" {
		user := must.Get(c.NATS.Credentials(c.SessionDir, role))
		url, login = user.URL, nats.UserInfo(user.User, user.Password)
	}
	conn := must.Get(nats.Connect(url, login, nats.Timeout(patience), nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond)))
	t.Cleanup(conn.Close)
	return conn
}

func decode[T any](data []byte) (v T) { return must.Get(v, json.Unmarshal(data, &v)) }

func (l *lab) request(subject, body string) *nats.Msg {
	return must.Get(l.conn.RequestWithContext(l.Ctx, prefix+"."+subject, []byte(body)))
}

// do sends a command that has to succeed.
func (l *lab) do(name string, body object) []byte {
	l.Helper()
	subject, request := "cmd."+name, must.Get(json.Marshal(body))
	if name == "submit" {
		subject = "goals.submit"
	}
	reply := l.request(subject, string(request))
	if len(reply.Header) > 0 {
		l.Fatalf("%s: %s", name, reply.Data)
	}
	l.OK(conforms(name, request))
	if name != "diff" {
		l.OK(conforms(name+"_reply", reply.Data))
	}
	return reply.Data
}

func (l *lab) refused(reply *nats.Msg, status int, words string) {
	l.Helper()
	l.OK(conforms("error", reply.Data))
	code, line := reply.Header.Get(micro.ErrorCodeHeader), reply.Header.Get(micro.ErrorHeader)
	if code != strconv.Itoa(status) || len(reply.Header) != 2 || !strings.Contains(line, words) || !strings.Contains(decode[client.Error](reply.Data).Message, words) {
		l.Errorf("got %v %s, want %d with %q", reply.Header, reply.Data, status, words)
	}
}

func (l *lab) create() string { return decode[events.Session](l.do("create", nil)).ID }

func (l *lab) prompt(id, text string) {
	l.do("prompt", object{"session_id": id, "parts": []object{{"type": "text", "text": text}}})
}

func (l *lab) turn(id, text string) {
	l.prompt(id, text)
	l.do("wait", object{"session_id": id})
}

// enqueue returns once the queue has stored body.
func (l *lab) enqueue(body string) {
	if ack := l.request(queueSubject, body).Data; decode[jetstream.PubAck](ack).Sequence == 0 {
		l.Fatalf("the queue answered %s", ack)
	}
}

func goalCalled(id, condition string) string {
	return fmt.Sprintf(`{"id":%q,"condition":%q}`, id, condition)
}

func (l *lab) awaitAchieved(key string) {
	l.Helper()
	must.Eventually(l, "the goal "+key, func() bool {
		s, _ := l.Session(l.Ctx, events.SessionIDFor(key))
		return s.Goal != nil && s.Goal.Achieved
	})
}

func (l *lab) queued() uint64 {
	return must.Get(must.Get(jetstream.New(l.conn)).Stream(l.Ctx, natsd.QueueStream(prefix))).CachedInfo().State.Msgs
}

func (l *lab) subscribe(conn *nats.Conn, subject string) *nats.Subscription {
	sub := must.Get(conn.SubscribeSync(subject))
	l.OK(conn.Flush())
	return sub
}
