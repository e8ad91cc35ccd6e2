package commands_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
	"harness-node/providers/registry"
)

const (
	callsATool = "TOOL bash {\"command\": \"true\"}"
	waits      = "TOOL wait {\"signal\": \"ci\"}"
)

// pricedLab has the models test/worker and test/other with a price, and test/free with a price of zero.
func pricedLab(t *testing.T) *nodetest.Lab {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	costing := func(usd float64) registry.ModelConfig {
		return registry.ModelConfig{Price: &registry.PriceConfig{Input: &usd, Output: &usd}}
	}
	l.Config.Models = map[string]registry.ModelConfig{"test/worker": costing(3), "test/other": costing(1), "test/free": costing(0)}
	return l.Start()
}

func reach(l *nodetest.Lab, condition string, limits events.Limits, status events.Status) events.Session {
	submitted := must.Get(l.Submit(l.Ctx, client.Submission{Goal: events.Goal{Condition: condition, Limits: limits}}))
	return l.AwaitStatus(submitted.SessionID, status)
}

func TestRaisingLowersNoLimitAndSetsNone(t *testing.T) {
	l := pricedLab(t)
	deadline := time.Now().Add(time.Hour).UTC()
	before := reach(l, callsATool, events.Limits{MaxSteps: 1, MaxCostUSD: 10, Deadline: deadline}, events.StatusPaused)
	raise := func(limits events.Limits) (client.Accepted, error) {
		return l.Resume(l.Ctx, before.ID, client.Resume{Limits: limits, RaiseOnly: true})
	}
	l.Refused(nodetest.ErrOf(raise(events.Limits{MaxCostUSD: -1})), http.StatusBadRequest, "max_cost_usd")
	status, reply := l.Raw(http.MethodPost, "/session/"+before.ID+"/goal/resume", `{"max_cost_usd": 0, "raise_only": true}`)
	if status != http.StatusBadRequest {
		t.Errorf("a cap of zero got %d %s", status, reply)
	}
	must.Get(raise(events.Limits{MaxSteps: 9, MaxCostUSD: 0.3, MaxTokens: 50_000, Deadline: deadline.Add(-time.Minute)}))
	want := before.Goal.Limits
	want.MaxSteps = 9
	if got := l.AwaitStatus(before.ID, events.StatusAchieved).Goal.Limits; got != want {
		t.Errorf("the limits are %+v, want %+v", got, want)
	}
	if late := must.Get(raise(events.Limits{MaxCostUSD: 20})); late.Seq != 0 {
		t.Errorf("an achieved goal was changed: %+v", late)
	}
}

func TestAnotherModelTakesOverWithNoMessage(t *testing.T) {
	l := pricedLab(t)
	before := reach(l, waits, events.Limits{MaxCostUSD: 1}, events.StatusWaiting)
	for model, cause := range map[string]string{"": "must not be empty", "tset/other": "unknown provider", "test/unpriced": "no known price"} {
		l.Refused(nodetest.ErrOf(l.SetModel(l.Ctx, before.ID, events.ModelChanged{Model: model})), http.StatusBadRequest, cause)
	}
	must.Get(l.SetModel(l.Ctx, before.ID, events.ModelChanged{Model: "test/other"}))
	l.Restart()
	if now := l.AwaitStatus(before.ID, events.StatusWaiting); now.Model != "test/other" || now.Messages != before.Messages || now.Queued > 0 {
		t.Errorf("after the change, the session is %+v", now)
	}
	must.Get(l.Signal(l.Ctx, before.ID, client.Signal{Name: "ci"}))
	l.AwaitStatus(before.ID, events.StatusAchieved)
	if history := must.Get(l.Messages(l.Ctx, before.ID, false)); history[len(history)-1].Model != "test/other" {
		t.Errorf("the last reply is %+v", history[len(history)-1])
	}
}

func TestAForkThatCannotGoOnNamesTheCause(t *testing.T) {
	l := pricedLab(t)
	waiting := reach(l, waits, events.Limits{MaxCostUSD: 1}, events.StatusWaiting)
	aborted := reach(l, waits, events.Limits{MaxCostUSD: 1}, events.StatusWaiting)
	l.OK(l.Abort(l.Ctx, aborted.ID))
	l.AwaitStatus(aborted.ID, events.StatusPaused)
	for _, from := range []string{waiting.ID, aborted.ID} {
		fork := must.Get(l.Fork(l.Ctx, from, client.Fork{Model: "test/unpriced"}))
		if g := l.AwaitStatus(fork.ID, events.StatusPaused).Goal; g.PauseReason != events.PauseBudget || !strings.Contains(g.PauseDetail, "test/unpriced has no known price") {
			t.Errorf("the fork paused with %s: %s", g.PauseReason, g.PauseDetail)
		}
		must.Get(l.SetModel(l.Ctx, fork.ID, events.ModelChanged{Model: "test/other"}))
		must.Get(l.ResumeGoal(l.Ctx, fork.ID, events.Limits{}))
	}
}

func TestAPriceOfZeroIsKnown(t *testing.T) {
	l := pricedLab(t)
	id := must.Get(l.Create(l.Ctx, client.NewSession{Model: "test/free"})).ID
	l.Turn(id, "hello")
	if stats := must.Get(l.Stats(l.Ctx)); stats.CostUnknown || must.Get(l.Session(l.Ctx, id)).Usage.Unpriced() {
		t.Errorf("the cost is unknown: %+v", stats)
	}
}

func TestAModelThatIsSetDuringTheSetupStays(t *testing.T) {
	l := pricedLab(t)
	for _, model := range []string{"", "test/free"} {
		dir := l.Folder()
		asked := client.Submission{Goal: events.Goal{Condition: "easy"}, NewSession: client.NewSession{Workdir: dir, Model: model}}
		asked.Setup = "touch begun; until [ -e go ]; do sleep 0.02; done"
		id := must.Get(l.Submit(l.Ctx, asked)).SessionID
		must.Eventually(t, "the setup begins", func() bool { return nodetest.ErrOf(os.Stat(filepath.Join(dir, "begun"))) == nil })
		must.Get(l.SetModel(l.Ctx, id, events.ModelChanged{Model: "test/other"}))
		l.OK(os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
		if got := l.AwaitStatus(id, events.StatusAchieved).Model; got != "test/other" {
			t.Errorf("submitted with %q, it ran on %s", model, got)
		}
	}
}
