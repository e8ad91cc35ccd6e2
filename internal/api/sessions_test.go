package api_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"image"
	"image/png"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func TestAConversationIsStoredCompactedAndDeleted(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	if skipped := must.Get(l.Compact(l.Ctx, id, client.Compact{})); skipped.TurnsFolded != 0 || skipped.SkipReason == "" {
		t.Errorf("compacting nothing: %+v", skipped)
	}
	for range 3 {
		l.Turn(id, strings.Repeat("a long remark ", 300))
	}
	folded := must.Get(l.Compact(l.Ctx, id, client.Compact{KeepTurns: new(1)}))
	seen, everything := must.Get(l.Messages(l.Ctx, id, false)), must.Get(l.Messages(l.Ctx, id, true))
	if folded.TurnsFolded != 2 || len(seen) != 3 || seen[0].ID != folded.Summary.ID || len(everything) != 7 {
		t.Errorf("folded %+v, leaving %d of %d messages", folded, len(seen), len(everything))
	}
	if s := must.Get(l.Session(l.Ctx, id)); s.CompactionCount != 1 || s.Usage.Output == 0 || s.Context.Window != 100_000 {
		t.Errorf("got %+v", s)
	}

	must.Get(l.Prompt(l.Ctx, id, client.Text("HANG")))
	l.Refused(nodetest.ErrOf(l.Compact(l.Ctx, id, client.Compact{})), http.StatusConflict, "busy")
	if status, reply := l.Raw(http.MethodGet, "/session/"+id+"/wait?timeout_s=0.01", ""); status != http.StatusOK || !strings.Contains(reply, `"busy"`) {
		t.Errorf("a wait that times out: %d %s", status, reply)
	}
	l.OK(l.Delete(l.Ctx, id))
	l.Refused(nodetest.ErrOf(l.Session(l.Ctx, id)), http.StatusNotFound, id)
	if left := nodetest.All(l.Sessions(l.Ctx, client.Filter{})); len(left) != 0 {
		t.Errorf("still listed: %+v", left)
	}
}

func TestAPromptTakesEffectOnceAndMayHoldAnImage(t *testing.T) {
	l := newLab(t)
	keyed := client.WithKey(l.Ctx, "once")
	id := must.Get(l.Create(keyed, client.NewSession{})).ID
	if again := must.Get(l.Create(keyed, client.NewSession{})).ID; again != id {
		t.Errorf("one key made %s and %s", id, again)
	}
	var picture bytes.Buffer
	l.OK(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	wrapped := base64.StdEncoding.EncodeToString(picture.Bytes()) + "\r\n"
	prompt := client.Prompt{Parts: []events.Part{events.TextPart(""), {Type: events.PartBlob, MediaType: "image/png", Data: wrapped}}}
	first, second := must.Get(l.Prompt(keyed, id, prompt)), must.Get(l.Prompt(keyed, id, prompt))
	if first.Repeated || first.Status != events.StatusRunning || !second.Repeated || second.Seq != first.Seq {
		t.Errorf("got %+v, then %+v", first, second)
	}
	if said := l.AwaitAnswer(id); said != "heard 1 images" || must.Get(l.Session(l.Ctx, id)).Messages != 2 {
		t.Errorf("the model said %q", said)
	}
}

func TestAWorkdirBringsItsSettingsAndInstructions(t *testing.T) {
	l := newLab(t)
	dir := l.Folder(config.ProjectFile, `{"model":"test/other","context_window_tokens":50000}`, "AGENTS.md", "Use tabs.", "note", "hello")
	s := must.Get(l.Create(l.Ctx, client.NewSession{Workdir: dir}))
	if s.Model != "test/other" || s.Context.Window != 50_000 || s.Pin != must.Get(l.Health(l.Ctx)).Node {
		t.Errorf("got %+v", s)
	}
	if setup := l.AwaitEvent(s.ID, events.TypeSessionCreated).Body.(*events.SessionCreated); !strings.Contains(setup.System.String(), "Use tabs.") {
		t.Errorf("the system prompt is %q", setup.System)
	}
	if said := l.Turn(s.ID, `TOOL read_file {"path":"note"}`); !strings.Contains(said, "hello") {
		t.Errorf("the model said %q", said)
	}
	if asked := must.Get(l.Create(l.Ctx, client.NewSession{Workdir: dir, Model: "test/asked"})); asked.Model != "test/asked" {
		t.Errorf("the request lost to %s", asked.Model)
	}
	l.Refused(nodetest.ErrOf(l.Archive(l.Ctx, s.ID)), http.StatusConflict, "managed workspace")
}

func TestAManagedWorkspaceComesBackAsAPatchOrAnArchive(t *testing.T) {
	l := newLab(t)
	id := l.NewSession()
	l.Turn(id, `TOOL write_file {"path":"made.txt","content":"by the agent\n"}`)
	patch := must.Get(l.Diff(l.Ctx, id))
	defer patch.Close()
	if text := string(must.Get(io.ReadAll(patch))); !strings.Contains(text, "+++ b/made.txt\n@@ -0,0 +1 @@\n+by the agent\n") {
		t.Errorf("the patch is %q", text)
	}
	archive := must.Get(l.Archive(l.Ctx, id))
	defer archive.Close()
	files := tar.NewReader(must.Get(gzip.NewReader(archive)))
	if name, text := must.Get(files.Next()).Name, string(must.Get(io.ReadAll(files))); name != "made.txt" || text != "by the agent\n" {
		t.Errorf("the archive holds %s: %q", name, text)
	}
}

func TestListsArePagedAndFiltered(t *testing.T) {
	l := newLab(t)
	var ids []string
	for _, team := range []string{"a", "b&c=d", "a", "a", "b&c=d"} {
		ids = append(ids, must.Get(l.Create(l.Ctx, client.NewSession{Labels: map[string]string{"team": team}})).ID)
	}
	slices.Reverse(ids)
	must.Get(l.Prompt(l.Ctx, ids[2], client.Text("HANG")))
	must.Eventually(l, "the running session", func() bool { return must.Get(l.Stats(l.Ctx)).ByStatus[events.StatusRunning] == 1 })
	for _, c := range []struct {
		filter client.Filter
		want   []string
	}{
		{client.Filter{Limit: 2}, ids},
		{client.Filter{Limit: 1, Labels: map[string]string{"team": "b&c=d"}}, []string{ids[0], ids[3]}},
		{client.Filter{Statuses: []events.Status{events.StatusRunning, events.StatusPaused}}, ids[2:3]},
		{client.Filter{Prefix: strings.TrimPrefix(ids[1], "ses_")[:30]}, ids[1:2]},
		{client.Filter{Parent: ids[0]}, nil},
	} {
		var got []string
		for _, s := range nodetest.All(l.Sessions(l.Ctx, c.filter)) {
			got = append(got, s.ID)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%+v: %s", c.filter, diff)
		}
	}
	if stats := must.Get(l.Stats(l.Ctx)); stats.Sessions != 5 || len(stats.ByStatus) != len(events.Statuses()) {
		t.Errorf("got %+v", stats)
	}
}

func TestANodeDescribesItselfAndItsModels(t *testing.T) {
	l := newLab(t, func(c *config.Config) { c.GoalEvaluatorModel, c.CompactionModel = "test/worker", "locked/small" })
	if n := must.Get(l.Nodes(l.Ctx))[0]; n.ID.Name() != n.Name || n.Version != "test" || n.Capacity != l.Config.MaxActiveSessions {
		t.Errorf("got %+v", n)
	}
	models := must.Get(l.Models(l.Ctx))
	want := client.Model{Name: "test/worker", Roles: []string{"model", "goal_evaluator_model"}, Window: 100_000, WindowSource: "config", CompactsAt: 80_000, CompactsFor: "threshold"}
	if diff := cmp.Diff(want, models[0]); diff != "" || !strings.Contains(models[1].Error, "KEY_THAT_IS_NOT_SET") {
		t.Errorf("%s%+v", diff, models[1])
	}
	l.Refused(nodetest.ErrOf(l.Create(l.Ctx, client.NewSession{})), http.StatusBadRequest, "compaction_model: ")
}
