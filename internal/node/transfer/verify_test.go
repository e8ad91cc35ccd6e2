//go:build linux

package transfer_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/node/request"
	"harness-node/internal/util/must"
)

func TestVerifyReportsEachSessionsDamage(t *testing.T) {
	t.Parallel()
	l := nodetest.New(t, nodetest.Obey).Start()
	ctx, n := l.Ctx, l.Node
	goal := events.Goal{Condition: "easy", Check: "echo data >file"}
	harms := map[string]func(id string, last journal.Record) error{
		"": func(string, journal.Record) error { return nil },
		"object": func(id string, _ journal.Record) error {
			return n.Sessions.Store.DeleteObject(ctx, id, must.Get(n.Sessions.Store.ListObjects(ctx, id))[0])
		},
		"index": func(id string, _ journal.Record) error { return n.Sessions.Store.DeleteEntry(ctx, id) },
		"snapshot": func(id string, last journal.Record) error {
			return n.Sessions.Store.SaveSnapshot(ctx, id, journal.Snapshot{Position: last.Position, State: must.Get(new(session.State).Snapshot())})
		},
		"cannot follow": func(id string, last journal.Record) error {
			_, err := n.Sessions.Store.Append(ctx, events.Event{SessionID: id, Seq: last.Seq + 1, Body: &events.SessionCreated{}}, last.Position)
			return err
		},
	}
	want := map[string]string{}
	for text, harm := range harms {
		id := must.Get(n.Sessions.Submit(ctx, request.Target{}, client.Submission{Goal: goal})).SessionID
		must.Eventually(t, "the goal", func() bool { return must.Get(n.Sessions.Get(ctx, id)).Goal.Achieved })
		if err := errors.Join(n.Sessions.Supervisor.Evict(ctx, id), n.Sessions.Store.DeleteEntry(ctx, id), n.Sessions.Supervisor.Reindex(ctx, id),
			harm(id, must.Get(n.Sessions.Store.Last(ctx, id)))); err != nil {
			t.Fatal(err)
		}
		if text != "" {
			want[id] = text
		}
	}
	verified := must.Get(n.Transfer.Verify(ctx, request.Target{}, client.Verify{}))
	if verified.Sessions != len(harms) || len(verified.Damaged) != len(want) {
		t.Fatalf("got %+v", verified)
	}
	for _, damage := range verified.Damaged {
		if text, ok := want[damage.SessionID]; !ok || !strings.Contains(damage.Error, text) {
			t.Errorf("got %q, want %q", damage.Error, text)
		}
	}
	if err := n.Transfer.Backup(ctx, io.Discard); err == nil {
		t.Error("a backup that cannot be restored was made")
	}
	for id := range want {
		if err := n.Sessions.Delete(ctx, request.Target{ID: id}); err != nil {
			t.Error(err)
		}
	}
	if err := n.Transfer.Backup(ctx, io.Discard); err != nil {
		t.Error(err)
	}
}
