//go:build unix

package tools

import (
	"context"
	"strings"
	"testing"

	"harness-node/tool"
)

func TestBuiltinSchemasStaySmall(t *testing.T) {
	want := map[string]string{
		"bash":       `{"command":{"type":"string"},"timeout_s":{"type":"number"},"background":{"type":"boolean"}},"required":["command"]}`,
		"edit_file":  `{"path":{"type":"string"},"old":{"type":"string"},"new":{"type":"string"},"replace_all":{"type":"boolean"}},"required":["path","old","new"]}`,
		"job":        `{"id":{"type":"string"},"action":{"type":"string","enum":["read","stop"]}},"required":["id","action"]}`,
		"read_file":  `{"path":{"type":"string"},"offset":{"type":"integer"},"limit":{"type":"integer"}},"required":["path"]}`,
		"write_file": `{"path":{"type":"string"},"content":{"type":"string"}},"required":["path","content"]}`,
	}
	for _, builtin := range builtins {
		if spec := builtin.Spec(); string(spec.Schema) != `{"type":"object","properties":`+want[spec.Name] {
			t.Errorf("%s: %s", spec.Name, spec.Schema)
		}
	}
}

func TestBadToolsAreRefused(t *testing.T) {
	named := func(name string) tool.Func[struct{}] {
		return tool.New(name, "", func(context.Context, tool.Call, struct{}) (tool.Result, error) { return tool.Result{}, nil })
	}
	for _, c := range []struct {
		tool  tool.Tool
		cause string
	}{
		{nil, "tool 1 is nil"},
		{named("first"), `"first": another tool has that name`},
		{named("bash"), `"bash": another tool has that name`},
		{named(""), "1 to 64 letters"},
		{named("a.b"), "1 to 64 letters"},
		{named("9lives"), "begins with a letter"},
		{named(strings.Repeat("x", 65)), "1 to 64 letters"},
		{named("mcp__s__x"), "kept for MCP servers"},
		{named("list").WithSchema(`{"type":"array"}`), "its schema"},
		{named("cut").WithSchema(`{"type":"object"`), "its schema"},
	} {
		if _, err := New(Options{Custom: []tool.Tool{named("first"), c.tool}}); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("got %v, want %q", err, c.cause)
		}
	}
}
