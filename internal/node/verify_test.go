//go:build linux

package node

import (
	"errors"
	"io"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/node/request"
	"harness-node/internal/util/must"
)

func TestVerifyReportsEachSessionsDamage(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), start(t, testConfig(t))
	goal := events.Goal{Condition: "easy", Check: "echo data >file"}
	harms := map[string]func(id string, last journal.Record) error{
		"": func(string, journal.Record) error { return nil },
		"object": func(id string, _ journal.Record) error {
			return n.store.DeleteObject(ctx, id, must.Get(n.store.ListObjects(ctx, id))[0])
		},
		"index": func(id string, _ journal.Record) error { return n.store.DeleteEntry(ctx, id) },
		"snapshot": func(id string, last journal.Record) error {
			return n.store.SaveSnapshot(ctx, id, journal.Snapshot{Position: last.Position, State: []byte("{}")})
		},
		"cannot follow": func(id string, last journal.Record) error {
			_, err := n.store.Append(ctx, events.Event{SessionID: id, Seq: last.Seq + 1, Body: &events.SessionCreated{}}, last.Position)
			return err
		},
	}
	want := map[string]string{}
	for text, harm := range harms {
		id := must.Get(n.Sessions.Submit(ctx, request.Target{}, client.Submission{Goal: goal})).SessionID
		must.Eventually(t, "the goal", func() bool { return must.Get(n.Sessions.Get(ctx, id)).Goal.Achieved })
		if err := errors.Join(n.supervisor.Evict(ctx, id), n.supervisor.Reindex(ctx, id), harm(id, must.Get(n.store.Last(ctx, id)))); err != nil {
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
