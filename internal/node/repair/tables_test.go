package repair_test

import (
	"net/http"
	"os"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/storetest"
	"harness-node/internal/util/must"
)

// The server keeps a row's earlier versions in its file, so the loss of the last would bring one back.
func TestNoRowOfATableGoesBackOrIsLost(t *testing.T) {
	for name, harm := range map[string]func(file string, data []byte) error{
		"its last record is smashed": func(file string, data []byte) error {
			return os.WriteFile(file, storetest.Smash(data, len(data)-12), 0o600)
		},
		"it is cut in half": func(file string, data []byte) error { return os.Truncate(file, int64(len(data)*6/10)) },
		"its file is gone":  func(file string, _ []byte) error { return os.Remove(file) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.open.Store(true)
			kept := must.Get(l.CreateToken(l.Ctx, client.NewToken{Name: "kept", Role: client.RoleViewer}))
			revoked := must.Get(l.CreateToken(l.Ctx, client.NewToken{Name: "revoked", Role: client.RoleViewer}))
			l.OK(l.RevokeToken(l.Ctx, "revoked"))
			goals := []client.Submission{{Goal: events.Goal{Condition: "Work as payer.", Check: "true", Evaluator: "none"}}}
			must.Get(l.PutSchedule(l.Ctx, "deleted", client.NewSchedule{Cron: "@every 1h", Goals: goals}))
			l.OK(l.DeleteSchedule(l.Ctx, "deleted"))
			batch := must.Get(l.SubmitBatch(l.Ctx, client.NewBatch{ID: "night", Goals: goals, BatchLimits: client.BatchLimits{MaxCostUSD: 100}}))
			l.AwaitStatus(batch.Goals[0].SessionID, events.StatusAchieved)
			must.Get(l.ResumeBatch(l.Ctx, "night", client.BatchLimits{MaxCostUSD: 50}))
			batches := l.Node.Batches
			l.Stop()
			spent := func() float64 {
				return l.Node.Batches.Ledger.Spent(l.Node.Batches.Limits(events.Payer{Batch: "night"})[0].Name)
			}
			before := batches.Ledger.Spent(batches.Limits(events.Payer{Batch: "night"})[0].Name)
			for _, file := range storetest.Blocks(l.Config.SessionDir, "TABLE") {
				if data := must.Get(os.ReadFile(file)); len(data) > 0 {
					l.OK(harm(file, data))
				}
			}

			for range 2 {
				l.Restart()
				for token, want := range map[string]int{kept.Secret: http.StatusOK, revoked.Secret: http.StatusUnauthorized} {
					if status, _ := l.Raw("GET", "/session", "", "Authorization", "Bearer "+token); status != want {
						t.Errorf("the token %s gives %d", token, status)
					}
				}
				l.Refused(nodetest.ErrOf(l.Schedule(l.Ctx, "deleted")), http.StatusNotFound, "no schedule")
				if got := spent(); before == 0 || got != before {
					t.Errorf("the batch had spent %v, and now %v", before, got)
				}
				if got, err := l.Batch(l.Ctx, "night"); err != nil || got.MaxCostUSD != 50 {
					t.Errorf("the batch is %+v: %v", got, err)
				}
				if _, store := l.verified(); !store {
					t.Error("verify does not name the damage")
				}
			}
		})
	}
}
