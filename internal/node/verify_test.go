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
	"harness-node/internal/util/must"
)

func TestVerifyReportsEachSessionsDamage(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), start(t, testConfig(t))
	goal := events.Goal{Condition: "easy", Check: "echo data >file"}
	harms := map[string]func(id string, last journal.Record) error{
		"": func(string, journal.Record) error { return nil },
		"object": func(id string, _ journal.Record) error {
			return n.journal.DeleteObject(ctx, id, must.Get(n.journal.ListObjects(ctx, id))[0])
		},
		"index": func(id string, _ journal.Record) error { return n.journal.DeleteEntry(ctx, id) },
		"snapshot": func(id string, last journal.Record) error {
			return n.journal.SaveSnapshot(ctx, id, journal.Snapshot{Position: last.Position, State: []byte("{}")})
		},
		"cannot follow": func(id string, last journal.Record) error {
			_, err := n.journal.Append(ctx, events.Event{SessionID: id, Seq: last.Seq + 1, Body: &events.SessionCreated{}}, last.Position)
			return err
		},
	}
	want := map[string]string{}
	for text, harm := range harms {
		id := must.Get(n.Submit(ctx, Target{}, client.Submission{Goal: goal})).SessionID
		must.Eventually(t, "the goal", func() bool { return must.Get(n.Session(ctx, id)).Goal.Achieved })
		if err := errors.Join(n.sessions.Evict(ctx, id), n.sessions.Reindex(ctx, id), harm(id, must.Get(n.journal.Last(ctx, id)))); err != nil {
			t.Fatal(err)
		}
		if text != "" {
			want[id] = text
		}
	}
	verified := must.Get(n.Verify(ctx, Target{}, client.Verify{}))
	if verified.Sessions != len(harms) || len(verified.Damaged) != len(want) {
		t.Fatalf("got %+v", verified)
	}
	for _, damage := range verified.Damaged {
		if text, ok := want[damage.SessionID]; !ok || !strings.Contains(damage.Error, text) {
			t.Errorf("got %q, want %q", damage.Error, text)
		}
	}
	if err := n.Backup(ctx, io.Discard); err == nil {
		t.Error("a backup that cannot be restored was made")
	}
	for id := range want {
		if err := n.Delete(ctx, Target{ID: id}); err != nil {
			t.Error(err)
		}
	}
	if err := n.Backup(ctx, io.Discard); err != nil {
		t.Error(err)
	}
}
