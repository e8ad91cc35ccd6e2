package bus

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/commands"
	"harness-node/internal/node/natsd"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/util/must"
)

func TestTheServiceIsFoundAndAGoalIsSubmittedOnce(t *testing.T) {
	onEitherNATS(t, func(l *lab) {
		info := must.Get(l.conn.RequestWithContext(l.Ctx, "$SRV.INFO."+serviceName, nil))
		if got := decode[micro.Info](info.Data).Endpoints; len(got) != len(busCommands()) || got[0].Subject != "lab.goals.submit" {
			l.Errorf("the endpoints are %v", got)
		}
		first := decode[client.Submitted](l.do("submit", object{"id": "a.*.> b", "condition": "done"}))
		again := decode[client.Submitted](l.request("goals.submit", "\ufeff"+goalCalled("a.*.> b", "done")+"\r\n\r\n").Data)
		if !first.Created || again.Created || first.SessionID != again.SessionID || !events.ValidSessionID(first.SessionID) {
			l.Errorf("got %+v, then %+v", first, again)
		}
		if end := decode[client.Standing](l.do("wait", object{"session_id": first.SessionID, "until": "goal-done"})); !end.Goal.Achieved {
			l.Errorf("the goal ended as %+v", end.Goal)
		}
	})
}

func TestAGoalIsSteeredOverTheBus(t *testing.T) {
	l := newLab(t, embedded)
	id := l.create()
	session := object{"session_id": id}
	goal := func() *events.GoalStatus { return decode[events.Session](l.do("get", session)).Goal }

	set := object{"session_id": id, "id": "once", "condition": "HANG"}
	l.do("set_goal", set)
	if !decode[client.Accepted](l.do("set_goal", set)).Repeated {
		t.Error("an id that was seen before counted again")
	}
	l.do("signal", object{"session_id": id, "name": "ci"})
	if reply := l.do("abort", session); string(reply) != "{}" || !goal().Paused {
		t.Errorf("abort answered %s, and left %+v", reply, goal())
	}
	if l.do("resume_goal", object{"session_id": id, "max_turns": 7}); goal().Paused {
		t.Error("the goal stayed paused")
	}
	l.do("set_goal", object{"session_id": id, "condition": "HANG on"})
	l.do("pause_goal", session)
	if l.do("clear_goal", session); goal() != nil {
		t.Error("the goal stayed")
	}
	l.do("delete", session)
	l.refused(l.request("cmd.get", `{"session_id":"`+id+`"}`), http.StatusNotFound, id)
}

func TestASessionIsReadOverTheBus(t *testing.T) {
	l := newLab(t, embedded)
	id := decode[events.Session](l.do("create", object{"id": "k", "labels": object{"team": "a.>"}})).ID
	session := object{"session_id": id}
	l.turn(id, `TOOL write_file {"path":"note.txt","content":"hello"}`)
	if patch := string(l.do("diff", session)); !strings.Contains(patch, "+hello") {
		t.Errorf("the patch is %q", patch)
	}
	if history := decode[[]events.Message](l.do("messages", object{"session_id": id, "all": true})); len(history) != 4 {
		t.Errorf("got %d messages", len(history))
	}
	must.Eventually(l, "the session is listed", func() bool {
		return len(decode[request.Page[events.Session]](l.do("list", object{"labels": object{"team": "a.>"}})).Items) == 1
	})
	if fork := decode[events.Session](l.do("fork", session)); fork.ID == id || fork.Messages != 4 {
		t.Errorf("the fork is %+v", fork)
	}
	for _, name := range []string{"approvals", "verify", "stats", "nodes", "models"} {
		l.do(name, nil)
	}
}

func TestBadRequestsAreRefusedByName(t *testing.T) {
	onEitherNATS(t, func(l *lab) {
		to := `{"session_id":"` + l.create() + `",`
		for _, c := range []struct {
			subject, body string
			status        int
			words         string
		}{
			{"goals.submit", ``, 400, "condition"},
			{"goals.submit", `{"condition":`, 400, "invalid JSON"},
			{"goals.submit", "{\"condition\":\"\xff\"}", 400, "invalid JSON"},
			{"goals.submit", `[]`, 400, "must be an object"},
			{"goals.submit", strings.Repeat("[", 900_000), 400, "nests"},
			{"goals.submit", `{"condition":"x","max_turns":"9"}`, 400, "max_turns: must be a whole number"},
			{"goals.submit", `{"condition":"x","max_cost_usd":0}`, 400, "max_cost_usd: must be above 0"},
			{"cmd.set_goal", to + `"condition":"x","max_tokens":0}`, 400, "max_tokens: must be above 0"},
			{"cmd.resume_goal", to + `"max_cost_usd":0}`, 400, "max_cost_usd: must be above 0"},
			{"cmd.fork", to + `"goal":{"condition":"x","max_cost_usd":0}}`, 400, "goal.max_cost_usd: must be above 0"},
			{"goals.submit", `{"condition":"x","\r\nNats-Msg-Id: 1":1}`, 400, "unknown field"},
			{"goals.submit", `{"condition":"x","id":"a\r\nPUB b 0"}`, 400, "id: must be UTF-8 without control"},
			{"goals.submit", `{"condition":"x","labels":{"a.>":"b"}}`, 400, "labels"},
			{"goals.submit", `{"condition":"x","model":"` + strings.Repeat("m", 900_000) + `"}`, 400, "model"},
			{"cmd.abort", `{}`, 400, "session_id: must be set"},
			{"cmd.delete", `{"session_id":">"}`, 404, "no session"},
			{"cmd.wait", `{"session_id":"*"}`, 404, "no session"},
			{"cmd.diff", `{"session_id":"../.."}`, 404, "no session"},
			{"cmd.decide", `{"decision":"approved"}`, 400, "approval_id: must be set"},
			{"cmd.decide", `{"approval_id":"*.>","decision":"approved"}`, 404, "no approval"},
			{"cmd.wait", to + `"timeout_s":-1}`, 400, "timeout_s"},
			{"cmd.compact", to + `"keep_turns":0}`, 400, "keep_turns"},
			{"cmd.abort", to + `"now":true}`, 400, "now: unknown field"},
			{"cmd.signal", to + `"name":"n","text":"` + strings.Repeat("t", 100_000) + `"}`, 413, "text"},
		} {
			l.refused(l.request(c.subject, c.body), c.status, c.words)
		}
	})
}

func TestAnErrorHeaderIsOneShortLine(t *testing.T) {
	got := headerLine("a\r\nB: c\x1b[2J\u2028\xff" + strings.Repeat("é", 1000))
	if !strings.HasPrefix(got, "a B: c [2J ?é") || len([]rune(got)) != maxHeaderRunes {
		t.Errorf("got %q", got)
	}
}

func TestAReplyTooLargeForNATSIsAClearError(t *testing.T) {
	l := newLab(t, external)
	id := l.create()
	for _, name := range []string{"a", "b"} {
		l.turn(id, fmt.Sprintf(`TOOL bash {"command":"seq 100000 > %s"}`, name))
	}
	l.refused(l.request("cmd.diff", `{"session_id":"`+id+`"}`), http.StatusRequestEntityTooLarge, "max_payload")
}

func TestNoReplyGoesToTheNodesOwnSubjects(t *testing.T) {
	l := newLab(t, external)
	own := l.subscribe(l.conn, "lab.events.x")
	l.OK(l.conn.PublishRequest("lab.cmd.stats", own.Subject, nil))
	l.do("stats", nil)
	l.service.Close(patience)
	conn, _ := l.Node.Bus()
	l.OK(conn.Publish(own.Subject, []byte("the end")))
	if first := must.Get(own.NextMsgWithContext(l.Ctx)); string(first.Data) != "the end" {
		t.Errorf("the node wrote %s", first.Data)
	}
}

func TestLongPollsHoldUpNothingAndEndAtAStop(t *testing.T) {
	l := newLab(t, embedded)
	id := l.create()
	l.prompt(id, "HANG")
	const polls = maxRunning + 1
	replies := l.subscribe(l.conn, nats.NewInbox())
	for range polls {
		l.OK(l.conn.PublishRequest("lab.cmd.wait", replies.Subject, []byte(`{"session_id":"`+id+`","timeout_s":3600}`)))
	}
	if got := decode[client.Standing](l.do("wait", object{"session_id": id, "timeout_s": 0})); got.State != events.StateBusy {
		t.Errorf("the session is %s", got.State)
	}
	l.service.Stop()
	for range polls {
		l.refused(must.Get(replies.NextMsgWithContext(l.Ctx)), http.StatusServiceUnavailable, "draining")
	}
}

func TestAPanicFailsOnlyItsRequest(t *testing.T) {
	l := newLab(t, external)
	broken := commands.Command{Name: "broken", Handler: commands.Report(func(context.Context) (struct{}, error) { panic("a bug") })}
	l.OK(l.service.micro.AddEndpoint(broken.Name, l.service.handler(broken), micro.WithEndpointSubject("lab.cmd.broken")))
	conn, _ := l.Node.Bus()
	l.OK(conn.Flush())
	l.refused(l.request("cmd.broken", ""), http.StatusServiceUnavailable, "internal error")
	l.create()
}

func TestANodeWithNoPortHasNoBus(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	l.Config.NATS = natsd.Config{Prefix: prefix, Secret: "a-secret-for-these-tests"}
	s := must.Get(Start(t.Context(), l.Start().Node, nil))
	defer s.Close(0)
	if s.micro != nil {
		t.Error("the service was registered")
	}
}

func withRoomFor(sessions int) setting {
	return func(_ testing.TB, c *config.Config) { c.MaxActiveSessions = sessions }
}

func TestADrainingNodeWithNoPeerSaysSoAndNotThatItIsFull(t *testing.T) {
	l := newLab(t, external)
	l.OK(l.Node.Drain(l.Ctx))
	must.Eventually(l, "its heartbeat", func() bool {
		nodes := must.Get(l.Nodes(l.Ctx))
		return len(nodes) == 1 && nodes[0].Draining
	})
	l.refused(l.request("goals.submit", goalCalled("x", "done")), http.StatusServiceUnavailable, "draining")
}
