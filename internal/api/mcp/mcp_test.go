package mcp

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"harness-node/client"
	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

type object = map[string]any

func TestAnAgentHandsOverGoalsAndCollectsTheResults(t *testing.T) {
	l := nodetest.New(t, nodetest.Obey).Start()
	anothers, agent := l.NewSession(), *l.Client
	agent.Token = must.Get(l.CreateToken(l.Ctx, client.NewToken{Name: "agent", Role: client.RoleSubmitter})).Secret
	near, far := sdk.NewInMemoryTransports()
	must.Get(NewServer("test", func() (*client.Client, error) { return &agent, nil }).Connect(l.Ctx, far, nil))
	session := must.Get(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(l.Ctx, near, nil))
	defer session.Close()
	use := func(name string, arguments object, fails bool, want string) []byte {
		t.Helper()
		result := must.Get(session.CallTool(l.Ctx, &sdk.CallToolParams{Name: name, Arguments: arguments}))
		text := result.Content[0].(*sdk.TextContent).Text
		if result.IsError != fails || !strings.Contains(text, want) {
			t.Fatalf("%s: want %q in %s", name, want, text)
		}
		return []byte(text)
	}

	listed := must.Get(session.ListTools(l.Ctx, nil)).Tools
	if text := string(must.Get(json.Marshal(listed))); len(listed) != len(tools) || len(text) > 24<<10 || strings.Contains(text, "$ref") {
		t.Errorf("%d of %d tools are listed, in %d bytes", len(listed), len(tools), len(text))
	}
	var submitted client.Submitted
	goal := object{"condition": `TOOL bash {"command":"echo hello > note.txt"}`, "labels": object{"team": "a"}}
	l.OK(json.Unmarshal(use("submit", goal, false, `"created":true`), &submitted))
	id := submitted.SessionID
	use("wait", object{"session_id": id, "until": "goal-done", "timeout_s": 60}, false, `"achieved":true`)
	use("get", object{"session_id": id}, false, `"submitter":"agent"`)
	use("diff", object{"session_id": id}, false, "+hello")
	use("list", object{"labels": object{"team": "a"}}, false, id)
	use("submit_batch", object{"id": "night", "goals": []object{{"condition": "done"}}}, false, "ses_")
	use("get_batch", object{"batch_id": "night"}, false, "by_status")
	var page struct {
		Next string `json:"next"`
	}
	l.OK(json.Unmarshal(use("list", object{"limit": 2}, false, id), &page))
	use("list", object{"after": page.Next}, false, anothers)

	use("submit", object{"condition": "done", "chek": "true"}, true, "chek")
	use("get", object{}, true, "session_id")
	use("abort", object{"session_id": anothers}, true, "only its own")
}
