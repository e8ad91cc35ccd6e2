package tokens_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node"
	"harness-node/internal/node/commands"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
	"harness-node/internal/util/strictjson"
)

type lab struct{ *nodetest.Lab }

func newLab(t *testing.T) lab { return lab{nodetest.New(t, nodetest.Obey).Start()} }

// as makes a token, and returns a client that holds it.
func (l lab) as(name string, role client.TokenRole) *client.Client {
	c := *l.Client
	c.Token = must.Get(l.CreateToken(l.Ctx, client.NewToken{Name: name, Role: role})).Secret
	return &c
}

func goal(id string) client.Submission {
	return client.Submission{ID: id, Goal: events.Goal{Condition: "done"}}
}

func TestEveryRouteHoldsCallersToItsRoleAndSubmittersToTheirOwn(t *testing.T) {
	l := newLab(t)
	owner := l.as("owner", client.RoleSubmitter)
	id := must.Get(owner.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{goal("a")}})).Goals[0].SessionID
	fill := strings.NewReplacer("/session/{id}", "/session/"+id, "/batch/{id}", "/batch/night", "{id}", "x", "{name}", "x")
	for _, role := range []client.TokenRole{client.RoleViewer, client.RoleSubmitter, client.RoleOperator} {
		user := l.as("a-"+string(role), role)
		allowed := strings.Join(must.Get(user.WhoAmI(l.Ctx)).Operations, " ") + " "
		for _, c := range commands.Table(new(node.Node)) {
			mayCall := c.Role == commands.Anyone || role.Covers(c.Role)
			if listed := strings.Contains(" "+allowed, " "+c.Route.OperationID+" "); listed != mayCall {
				t.Errorf("whoami of a %s lists %s: %v", role, c.Name, listed)
			}
			if steersAnothers := role == client.RoleSubmitter && c.Role == role && strings.Contains(c.Route.Path, "{"); mayCall && !steersAnothers {
				continue
			}
			if status, reply := l.Raw(c.Route.Method, fill.Replace(c.Route.Path), "", "Authorization", "Bearer "+user.Token); status != http.StatusForbidden {
				t.Errorf("%s as a %s: %d %s", c.Name, role, status, reply)
			}
		}
		if status, _ := l.Raw(http.MethodGet, "/debug/pprof/", "", "Authorization", "Bearer "+user.Token); status != http.StatusForbidden {
			t.Errorf("a %s's profile: %d", role, status)
		}
	}
	other := l.as("other", client.RoleSubmitter)
	l.Refused(nodetest.ErrOf(other.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: []client.Submission{goal("b")}})), 403, "only its own")
	must.Get(owner.PauseBatch(l.Ctx, "night"))
	must.Get(l.as("oncall", client.RoleOperator).ResumeBatch(l.Ctx, "night", client.BatchLimits{}))
	l.OK(owner.Delete(l.Ctx, id))
}

func TestIDsBelongToTheirTokenAndEventsNameIt(t *testing.T) {
	l := newLab(t)
	ann, oncall := l.as("ann", client.RoleSubmitter), l.as("oncall", client.RoleOperator)
	id := must.Get(ann.Submit(l.Ctx, goal("same"))).SessionID
	if again := must.Get(ann.Submit(l.Ctx, goal("same"))); again.Created || again.SessionID != id {
		t.Errorf("a repeat gave %+v", again)
	}
	if !must.Get(oncall.Submit(l.Ctx, goal("same"))).Created || must.Get(l.Submit(l.Ctx, goal("same"))).SessionID != events.SessionIDFor("same") {
		t.Error("the ids of different tokens met, or the node's own has moved")
	}
	l.AwaitStatus(id, events.StatusAchieved)
	must.Get(oncall.Prompt(l.Ctx, id, client.Text("hello")))
	l.AwaitAnswer(id)
	for kind, want := range map[events.Type]string{events.TypeSessionCreated: "ann", events.TypeInputQueued: "oncall", events.TypeGoalAchieved: ""} {
		if by := l.AwaitEvent(id, kind).By; by != want {
			t.Errorf("%s is by %q, not %q", kind, by, want)
		}
	}
	if fork := must.Get(oncall.Fork(l.Ctx, id, client.Fork{})); fork.Submitter != "oncall" {
		t.Errorf("the fork is %q's", fork.Submitter)
	}
	must.Get(ann.Prompt(l.Ctx, must.Get(ann.Create(l.Ctx, client.NewSession{})).ID, client.Text("mine")))
}

func TestRevokingEndsOpenStreamsAndOutlastsARestart(t *testing.T) {
	l := newLab(t)
	kept, revoked := l.as("kept", client.RoleViewer), l.as("board", client.RoleViewer)
	l.NewSession()
	for _, err := range revoked.Follow(l.Ctx, client.Stream{}) {
		if err != nil {
			l.Refused(err, 401, "token")
			break
		}
		l.OK(l.RevokeToken(l.Ctx, "board"))
	}
	l.Restart()
	must.Get(kept.Stats(l.Ctx))
	l.as("board", client.RoleViewer)
	l.Refused(nodetest.ErrOf(revoked.Stats(l.Ctx)), 401, "token")
}

func TestBadInputIsRefusedByName(t *testing.T) {
	l := newLab(t)
	l.as("taken", client.RoleViewer)
	for body, want := range map[string]string{
		`{"name":"a b","role":"viewer"}`:                         "name:",
		`{"name":"node","role":"viewer"}`:                        "name:",
		`{"name":"taken","role":"viewer"}`:                       "already",
		`{"name":"a","role":"root"}`:                             "role:",
		`{"name":"a"}`:                                           "role:",
		`{"name":"a","role":"viewer","max_cost_usd_per_day":0}`:  "max_cost_usd_per_day",
		`{"name":"a","role":"viewer","max_cost_usd_per_day":-1}`: "max_cost_usd_per_day",
	} {
		if status, reply := l.Raw(http.MethodPost, "/token", body); status/100 != 4 || !strings.Contains(reply, want) {
			t.Errorf("%s: %d %s", body, status, reply)
		}
	}
	l.Refused(l.RevokeToken(l.Ctx, "nobody"), 404, "nobody")
}

func TestADailyBudgetHoldsWorkUntilItIsRaised(t *testing.T) {
	l := lab{nodetest.New(t, nodetest.Obey)}
	l.OK(strictjson.Unmarshal([]byte(`{"models":{"test/worker":{"price":{"input":100,"output":100}}}}`), &l.Config.Registry))
	l.Start()
	ann := l.as("ann", client.RoleSubmitter)
	l.AwaitStatus(must.Get(ann.Submit(l.Ctx, goal("first"))).SessionID, events.StatusAchieved)
	spent := must.Get(ann.WhoAmI(l.Ctx)).SpentTodayUSD
	if total := must.Get(l.Stats(l.Ctx)).CostUSD; spent <= 0 || spent < total*0.999 || spent > total*1.001 {
		t.Fatalf("the token has spent $%v, and its session $%v", spent, total)
	}

	must.Get(l.SetTokenBudget(l.Ctx, "ann", client.TokenBudget{MaxCostUSDPerDay: spent * 1.01}))
	held := must.Get(ann.Submit(l.Ctx, goal("second"))).SessionID
	l.OK(l.RevokeToken(l.Ctx, "ann")) // which must not lift the budget
	must.Eventually(t, "the goal waits for the budget", func() bool {
		waiting := must.Get(l.Session(l.Ctx, held)).Waiting
		return waiting != nil && waiting.For == events.WaitBudget
	})
	l.Pursue("another token's work goes on")
	if own := must.Get(l.Session(l.Ctx, held)).OwnUsage; own.CostUSD > 0 {
		t.Errorf("the held goal spent %+v", own)
	}
	l.as("ann", client.RoleSubmitter)
	l.AwaitStatus(held, events.StatusAchieved)
}

func TestABackupHoldsTokensButNoSecretAndUndoesNoRevocation(t *testing.T) {
	l := newLab(t)
	ann := l.as("ann", client.RoleViewer)
	download := must.Get(l.Backup(l.Ctx))
	defer download.Close()
	backup := must.Get(io.ReadAll(download))
	if plain := must.Get(io.ReadAll(must.Get(gzip.NewReader(bytes.NewReader(backup))))); bytes.Contains(plain, []byte(ann.Token[:20])) {
		t.Error("the backup holds the secret")
	}
	l.OK(l.RevokeToken(l.Ctx, "ann"))
	must.Get(l.Import(l.Ctx, bytes.NewReader(backup)))
	l.Refused(nodetest.ErrOf(ann.Stats(l.Ctx)), 401, "token")

	fresh := newLab(t)
	must.Get(fresh.Import(l.Ctx, bytes.NewReader(backup)))
	ann.URL = fresh.URL
	must.Get(ann.Stats(l.Ctx))
}
