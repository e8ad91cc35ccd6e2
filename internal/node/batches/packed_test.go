package batches_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go/jetstream"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

// fillBacklog queues so many goals in the batch "long" that any further one is packed.
// They come after the goal "gate", which waits for the signal "go".
func fillBacklog(l *nodetest.Lab) (gate string) {
	goals := []client.Submission{goal("gate", `TOOL wait {"signal": "go"}`)}
	goals = append(goals, slices.Repeat([]client.Submission{goal("", "easy", "gate")}, 1000)...)
	gate = must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "long", Goals: goals})).Goals[0].SessionID
	l.AwaitStatus(gate, events.StatusWaiting)
	must.Eventually(l.T, "the backlog is long", func() bool { return l.Node.Sessions.Supervisor.Queued() >= 1000 })
	return gate
}

func stream(l *nodetest.Lab, name string) (jetstream.JetStream, *jetstream.StreamInfo) {
	js := must.Get(jetstream.New(l.Node.Sessions.Conn))
	return js, must.Get(js.Stream(l.Ctx, name)).CachedInfo()
}

func TestAPackedGoalTakesEveryCommand(t *testing.T) {
	l := start(t, 4)
	fillBacklog(l)
	gate := must.Get(l.Submit(l.Ctx, goal("gate", `TOOL wait {"signal": "go"}`))).SessionID
	l.AwaitStatus(gate, events.StatusWaiting)
	ids := map[string]string{}
	for _, name := range []string{"plain", "paused", "aborted", "prompted", "deleted", "forked", "typed"} {
		asked := goal(name, "easy", "gate")
		if name == "typed" {
			asked.OutputSchema = new(jsontext.Value("{\n\t\"type\": \"object\"\n}"))
		}
		ids[name] = must.Get(l.Submit(l.Ctx, asked)).SessionID
	}
	ids["later"] = must.Get(l.Submit(l.Ctx, goal("later", "easy", "plain"))).SessionID
	l.Restart()
	if _, info := stream(l, "HARNESS_BUNDLES"); info.State.Msgs < uint64(len(ids)) {
		t.Fatalf("%d goals are in %d bundles", len(ids), info.State.Msgs)
	}

	if must.Get(l.Submit(l.Ctx, goal("plain", "easy", "gate"))).Created {
		t.Error("a packed goal was made twice")
	}
	l.Refused(nodetest.ErrOf(l.Submit(l.Ctx, goal("plain", "other", "gate"))), http.StatusConflict, "different terms")
	other, export := startAnother(t, 1), must.Get(l.Export(l.Ctx, ids["typed"]))
	defer export.Close()
	if got := must.Get(other.Import(l.Ctx, export)).Sessions; !slices.Equal(got, []string{ids["typed"]}) {
		t.Errorf("the export held %q", got)
	}
	if verified := must.Get(l.Verify(l.Ctx, client.Verify{SessionID: ids["plain"]})); len(verified.Damaged) > 0 {
		t.Errorf("verify found %+v", verified)
	}
	ids["fork"] = must.Get(l.Fork(l.Ctx, ids["forked"], client.Fork{})).ID
	must.Get(l.PauseGoal(l.Ctx, ids["paused"]))
	l.OK(l.Abort(l.Ctx, ids["aborted"]))
	must.Get(l.Prompt(l.Ctx, ids["prompted"], client.Prompt{Parts: events.UserMessage("one more thing").Parts}))
	l.OK(l.Delete(l.Ctx, ids["deleted"]))
	l.Restart()

	l.Refused(nodetest.ErrOf(l.Session(l.Ctx, ids["deleted"])), http.StatusNotFound, "")
	if !must.Get(l.Submit(l.Ctx, goal("deleted", "easy, with other terms", "gate"))).Created {
		t.Error("a deleted goal's id stayed taken")
	}
	for _, name := range []string{"paused", "aborted"} {
		l.AwaitStatus(ids[name], events.StatusPaused)
		must.Get(l.ResumeGoal(l.Ctx, ids[name], events.Limits{}))
	}
	must.Get(l.Signal(l.Ctx, gate, client.Signal{Name: "go"}))
	delete(ids, "typed")
	for _, id := range ids {
		l.AwaitStatus(id, events.StatusAchieved)
	}
	if !slices.ContainsFunc(must.Get(l.Messages(l.Ctx, ids["prompted"], true)), func(m events.Message) bool { return strings.Contains(m.Text(), "one more thing") }) {
		t.Error("the prompt was lost")
	}
}

// A packed goal has to be unpacked before it is deleted, for which the others make room.
func TestABatchCanBeDeletedFromStreamsThatAreFull(t *testing.T) {
	l := start(t, 4)
	fillBacklog(l)
	must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "long", Goals: slices.Repeat([]client.Submission{goal("", "packed", "gate")}, 200)}))
	for n := range journal.DefaultPartitions {
		js, info := stream(l, journal.StreamName(journal.DefaultPrefix, n))
		info.Config.MaxBytes = int64(info.State.Bytes) + 300 // enough for the gate to leave memory
		must.Get(js.UpdateStream(l.Ctx, info.Config))
	}
	l.OK(l.DeleteBatch(l.Ctx, "long"))
	if left := must.Get(l.Stats(l.Ctx)).Sessions; left > 0 {
		t.Errorf("%d sessions are left", left)
	}
}
