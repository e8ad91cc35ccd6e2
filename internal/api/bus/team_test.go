package bus

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/webhooks"
	"harness-node/internal/util/must"
)

func TestARequestIsAnOperatorsUnlessItShowsAToken(t *testing.T) {
	l := newLab(t, embedded)
	if by := l.AwaitEvent(l.create(), events.TypeSessionCreated).By; by != "bus" {
		t.Errorf("the session was made by %q", by)
	}
	l.refused(l.request("cmd.tokens", "{}"), 403, "admin")
	as := func(secret, name string) *nats.Msg {
		return must.Get(l.conn.RequestMsgWithContext(l.Ctx, &nats.Msg{Subject: "lab.cmd." + name, Header: nats.Header{"authorization": {"Bearer " + secret}}}))
	}
	viewer := must.Get(l.CreateToken(l.Ctx, client.NewToken{Name: "board", Role: client.RoleViewer})).Secret
	if me := decode[client.Identity](as(viewer, "whoami").Data); me.Name != "board" {
		t.Errorf("the caller is %+v", me)
	}
	l.refused(as(viewer, "create"), 403, "submitter")
	l.refused(as("wrong", "whoami"), 401, "token")
}

func TestNodesOnOneStoreShareTokensAndSendEachNoticeOnce(t *testing.T) {
	var notices atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { notices.Add(1) }))
	t.Cleanup(receiver.Close)
	secret := filepath.Join(t.TempDir(), "secret")
	must.Get(0, os.WriteFile(secret, fmt.Appendf(nil, "%032d", 0), 0o600))
	var shared config.Config
	shared.NATS.Secret = "a-secret-for-these-tests"
	external(t, &shared)
	start := func() *nodetest.Lab {
		l := nodetest.New(t, nodetest.Obey)
		l.Config.NATS, l.Options.Webhooks = shared.NATS, true
		l.Config.Webhooks = []webhooks.Config{{URL: receiver.URL, SecretFile: secret, Events: []string{"goal.achieved"}}}
		return l.Start()
	}
	a, b := start(), start()
	ann := client.New(b.URL, must.Get(a.CreateToken(a.Ctx, client.NewToken{Name: "ann", Role: client.RoleSubmitter})).Secret)
	const goals = 6
	for range goals {
		id := must.Get(ann.Create(b.Ctx, client.NewSession{})).ID
		must.Get(ann.SetGoal(b.Ctx, id, events.Goal{Condition: "done"})) // which either node may take
		if by := a.AwaitEvent(id, events.TypeGoalSet).By; by != "ann" {
			t.Errorf("the goal was set by %q", by)
		}
	}
	must.Eventually(t, "every notice", func() bool { return notices.Load() >= goals })

	revoked := false
	for _, err := range ann.Follow(b.Ctx, client.Stream{}) {
		if err != nil {
			b.Refused(err, 401, "token")
		} else if !revoked {
			revoked = true
			a.OK(a.RevokeToken(a.Ctx, "ann"))
		}
	}

	a.Stop() // it came first, and so has delivered until now
	b.Pursue("done")
	must.Eventually(t, "the other node takes over", func() bool { return notices.Load() > goals })
	if b.Stop(); notices.Load() != goals+1 {
		t.Errorf("%d notices came for %d goals", notices.Load(), goals+1)
	}
}
