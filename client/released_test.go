package client_test

import (
	"context"
	"io"
	"iter"
	"net/http"
	"testing"

	"harness-node/client"
	"harness-node/events"
)

// This file uses every exported name of the released client, with its released type.
// If it stops compiling, so do users' programs: change the client, not this file.

// a is a value of exactly the type T.
func a[T any]() (value T) { return value }

// is compiles only for a function with the signature F.
func is[F any](f F) F { return f }

func keep[T ~string](t *testing.T, constants map[string]T) {
	t.Helper()
	for released, now := range constants {
		if string(now) != released {
			t.Errorf("the %T that was released as %q is now %q", now, released, now)
		}
	}
}

var (
	_ = client.Accepted{Seq: a[uint64](), Status: a[events.Status](), Repeated: a[bool]()}
	_ = client.Client{URL: a[string](), Token: a[string](), HTTP: a[*http.Client]()}
	_ = client.Compact{KeepTurns: a[*int](), Model: a[string]()}
	_ = client.Damage{SessionID: a[string](), Error: a[string]()}
	_ = client.Decision{Decision: a[events.Decision](), Note: a[string]()}
	_ = client.Error{Status: a[int](), Message: a[string]()}
	_ = client.Filter{
		Statuses: a[[]events.Status](), Labels: a[map[string]string](), Parent: a[string](), Prefix: a[string](),
		Limit: a[int](),
	}
	_ = client.Fork{Seq: a[uint64](), Model: a[string](), Goal: a[*events.Goal]()}
	_ = client.Health{Version: a[string](), Node: a[string]()}
	_ = client.Imported{Sessions: a[[]string](), Skipped: a[[]string]()}
	_ = client.Model{
		Name: a[string](), Roles: a[[]string](), Window: a[int](), WindowSource: a[string](),
		CompactsAt: a[int](), Priced: a[bool](), Error: a[string](),
	}
	_ = client.NewSession{Model: a[string](), Workdir: a[string](), Repo: a[string](), Labels: a[map[string]string]()}
	_ = client.Node{
		Name: a[string](), ID: a[events.NodeID](), Version: a[string](), Sessions: a[int](), Capacity: a[int](),
		Draining: a[bool](),
	}
	_ = client.Prompt{Parts: a[[]events.Part](), Model: a[string](), Delivery: a[events.Delivery]()}
	_ = client.Signal{Name: a[string](), Text: a[string]()}
	_ = client.Standing{State: a[events.State](), Goal: a[*events.GoalStatus]()}
	_ = client.Stats{Sessions: a[int](), ByStatus: a[map[events.Status]int]()}
	_ = client.Stream{Session: a[string](), From: a[string](), Live: a[bool](), StoredOnly: a[bool]()}
	_ = client.Submission{ID: a[string](), Goal: a[events.Goal](), NewSession: a[client.NewSession]()}
	_ = client.Submitted{SessionID: a[string](), Created: a[bool]()}
	_ = client.Update{Event: a[events.Event](), Delta: a[*events.Delta](), Cursor: a[string](), JSON: a[[]byte]()}
	_ = client.Verified{Sessions: a[int](), Damaged: a[[]client.Damage]()}
	_ = client.Verify{SessionID: a[string]()}
)

var (
	_ = is[func(string, string) *client.Client](client.New)
	_ = is[func(*client.Error) string]((*client.Error).Error)
	_ = is[func(error) int](client.StatusOf)
	_ = is[func(context.Context, string) context.Context](client.WithKey)
	_ = is[func(*client.Client, context.Context, string) (io.ReadCloser, error)]((*client.Client).Diff)
	_ = is[func(*client.Client, context.Context, string) (io.ReadCloser, error)]((*client.Client).Archive)
	_ = is[func(*client.Client, context.Context, string) (io.ReadCloser, error)]((*client.Client).Export)
	_ = is[func(*client.Client, context.Context) (io.ReadCloser, error)]((*client.Client).Backup)
	_ = is[func(*client.Client, context.Context, io.Reader) (client.Imported, error)]((*client.Client).Import)
	_ = is[func(*client.Client, context.Context, client.Verify) (client.Verified, error)]((*client.Client).Verify)
	_ = is[func(*client.Client, context.Context) (client.Health, error)]((*client.Client).Health)
	_ = is[func(*client.Client, context.Context) (client.Stats, error)]((*client.Client).Stats)
	_ = is[func(*client.Client, context.Context) ([]client.Node, error)]((*client.Client).Nodes)
	_ = is[func(*client.Client, context.Context) ([]client.Model, error)]((*client.Client).Models)
	_ = is[func(*client.Client, context.Context, client.Filter) iter.Seq2[events.Session, error]]((*client.Client).Sessions)
	_ = is[func(*client.Client, context.Context) iter.Seq2[events.Approval, error]]((*client.Client).Approvals)
	_ = is[func(*client.Client, context.Context, client.Stream) iter.Seq2[client.Update, error]]((*client.Client).Follow)
	_ = is[func(*client.Client, context.Context, client.NewSession) (events.Session, error)]((*client.Client).Create)
	_ = is[func(*client.Client, context.Context, client.Submission) (client.Submitted, error)]((*client.Client).Submit)
	_ = is[func(*client.Client, context.Context, string) (events.Session, error)]((*client.Client).Session)
	_ = is[func(*client.Client, context.Context, string) error]((*client.Client).Delete)
	_ = is[func(*client.Client, context.Context, string, bool) ([]events.Message, error)]((*client.Client).Messages)
	_ = is[func(*client.Client, context.Context, string, client.Prompt) (client.Accepted, error)]((*client.Client).Prompt)
	_ = is[func(*client.Client, context.Context, string, client.Compact) (events.Compaction, error)]((*client.Client).Compact)
	_ = is[func(*client.Client, context.Context, string, events.Goal) (client.Accepted, error)]((*client.Client).SetGoal)
	_ = is[func(*client.Client, context.Context, string) (client.Accepted, error)]((*client.Client).PauseGoal)
	_ = is[func(*client.Client, context.Context, string, events.Limits) (client.Accepted, error)]((*client.Client).ResumeGoal)
	_ = is[func(*client.Client, context.Context, string) error]((*client.Client).ClearGoal)
	_ = is[func(*client.Client, context.Context, string) error]((*client.Client).Abort)
	_ = is[func(*client.Client, context.Context, string, client.Signal) (client.Accepted, error)]((*client.Client).Signal)
	_ = is[func(*client.Client, context.Context, string, client.Decision) (client.Accepted, error)]((*client.Client).Decide)
	_ = is[func(*client.Client, context.Context, string, client.Until) (client.Standing, error)]((*client.Client).Wait)
	_ = is[func(*client.Client, context.Context, string, client.Fork) (events.Session, error)]((*client.Client).Fork)
	_ = is[func(string) client.Prompt](client.Text)
	_ = is[func(client.Until, client.Standing) bool](client.Until.Reached)
)

func TestTheReleasedConstantsOfClientKeepTheirValues(t *testing.T) {
	keep(t, map[string]string{"now": client.FromNow})
	keep(t, map[string]client.Until{"idle": client.UntilIdle, "goal-done": client.UntilGoalDone})
}
