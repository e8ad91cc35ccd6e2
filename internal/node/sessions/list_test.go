package sessions_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func TestListsAndTotalsFindTheSameSessions(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	l.Config.Model = "test/model-42"
	l.Start()
	const write, wait = "\nTOOL bash {\"command\": \"echo x > new\"}", "\nTOOL wait {\"signal\": \"ci\"}"
	ids := map[string]string{}
	submit := func(name, rest, team string, goal events.Goal, until events.Status) {
		goal.Condition = name + rest
		ids[name] = must.Get(l.Submit(l.Ctx, client.Submission{Goal: goal, NewSession: client.NewSession{Labels: map[string]string{"team": team}}})).SessionID
		l.AwaitStatus(ids[name], until)
	}
	submit("Ticket 42", write, "web", events.Goal{}, events.StatusAchieved)
	submit("Ticket 142", "", "webhooks", events.Goal{Check: "echo Lint MODE=strict"}, events.StatusAchieved)
	submit("Übung", write, "web", events.Goal{Limits: events.Limits{MaxSteps: 1}}, events.StatusPaused)
	submit("Await", wait, "ops", events.Goal{}, events.StatusWaiting)

	agree := func(f client.Filter, want ...string) {
		t.Helper()
		must.Eventually(t, f.Search+" finds "+strings.Join(want, ", "), func() bool {
			var got []string
			sum := client.Stats{ByCause: map[events.Cause]int{}}
			for _, s := range nodetest.All(l.Sessions(l.Ctx, f)) {
				name, _, _ := strings.Cut(s.Goal.Condition, "\n")
				got, sum.Tokens = append(got, name), sum.Tokens+s.OwnUsage.Total()
				sum.ByCause[s.Cause]++
			}
			slices.Sort(got)
			stats := must.Get(l.Totals(l.Ctx, f))
			return slices.Equal(got, want) && stats.Sessions == len(want) && stats.Tokens == sum.Tokens &&
				maps.Equal(stats.ByCause, sum.ByCause) && stats.CostUnknown == (len(want) > 0)
		})
	}
	for search, want := range map[string][]string{
		"team=web":              {"Ticket 42", "Übung"},
		"team=we":               nil,
		"team=web team=ops":     nil,
		"ticket 42":             {"Ticket 42"},
		"ticket model-42":       {"Ticket 142", "Ticket 42"},
		" LINT\tmode=STRICT ":   {"Ticket 142"},
		"übung":                 {"Übung"},
		"limit reached":         {"Übung"},
		"max_steps":             {"Übung"},
		ids["Await"][:30] + "…": {"Await"},
		ids["Await"][4:]:        {"Await"},
		ids["Await"][20:]:       nil,
	} {
		agree(client.Filter{Search: search, Limit: 1}, want...)
	}
	agree(client.Filter{Causes: []events.Cause{events.CauseReady, "signal"}}, "Await", "Ticket 42")
	agree(client.Filter{Causes: []events.Cause{"achieved", "budget"}, Search: "ticket"}, "Ticket 142")

	must.Get(l.SetGoal(l.Ctx, ids["Übung"], events.Goal{Condition: "Ticket 7", Limits: events.Limits{MaxSteps: 9}}))
	l.OK(l.Delete(l.Ctx, ids["Ticket 42"]))
	agree(client.Filter{Search: "ticket"}, "Ticket 142", "Ticket 7")
	l.Restart()
	agree(client.Filter{Causes: []events.Cause{"signal"}, Search: "await"}, "Await")

	l.Refused(nodetest.ErrOf(l.Totals(l.Ctx, client.Filter{Causes: []events.Cause{"tired"}})), http.StatusBadRequest, "cause: must be one of")
	l.Refused(nodetest.ErrOf(l.Totals(l.Ctx, client.Filter{Search: strings.Repeat("x", 1001)})), http.StatusRequestEntityTooLarge, "search")
}

func TestASearchFindsWhatARowSaysAndNoDigitsOfAnID(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey)
	l.Start()
	submit := func(batch string, goal events.Goal, until events.Status) {
		submitted := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: batch, Goals: []client.Submission{{Goal: goal}}}))
		l.AwaitStatus(submitted.Goals[0].SessionID, until)
	}
	submit("batch-3fa42bc09e1d", events.Goal{Condition: "Ticket 7"}, events.StatusAchieved)
	submit("sprint-9", events.Goal{Condition: "Ticket 42", Check: "false", Limits: events.Limits{MaxTurns: 1}}, events.StatusPaused)
	for search, want := range map[string]string{
		"ticket 42":        "Ticket 42",
		"batch-3fa42":      "Ticket 7",
		"sprint 9":         "Ticket 42",
		"The check fails.": "Ticket 42",
		"Judged, with no":  "Ticket 7",
	} {
		t.Run(search, func(t *testing.T) {
			t.Parallel()
			must.Eventually(t, "it finds only "+want, func() bool {
				found := nodetest.All(l.Sessions(l.Ctx, client.Filter{Search: search}))
				return len(found) == 1 && found[0].Goal.Condition == want
			})
		})
	}
}
