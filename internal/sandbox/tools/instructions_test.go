//go:build unix

package tools

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"harness-node/internal/sandbox/tools/mcp"
)

func TestInstructionsAreFoundUpToTheTopOfTheRepository(t *testing.T) {
	l, outside := newLab(t, Config{}), t.TempDir()
	for name, text := range map[string]string{
		"AGENTS.md": "outside", "repo/.git": "", "repo/AGENTS.md": "top", "repo/CLAUDE.md": "hidden", "repo/a/b/CLAUDE.md": "own",
		"repo/linked/x/AGENTS.md": "own", "plain/a/notes": "",
	} {
		put(t, filepath.Join(outside, name), text)
	}
	must(t, os.Symlink(filepath.Join(outside, "AGENTS.md"), filepath.Join(outside, "repo/linked/AGENTS.md")))
	for dir, want := range map[string]string{
		"repo":          "\n\n# AGENTS.md\ntop",
		"repo/a/b":      "\n\n# ../../AGENTS.md\ntop\n\n# CLAUDE.md\nown",
		"repo/linked/x": "\n\n# ../../AGENTS.md\ntop\n\n# AGENTS.md\nown",
		"plain/a":       "",
	} {
		system, _, err := l.box.Describe(t.Context(), filepath.Join(outside, dir))
		if got := strings.Replace(system, basePrompt, "", 1); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", dir, got, err, want)
		}
	}
}

func TestAFoldersInstructionsComeWithTheCallsThatTouchIt(t *testing.T) {
	l := newLab(t, Config{})
	for name, text := range map[string]string{"AGENTS.md": "top", "a/AGENTS.md": "outer", "a/b/CLAUDE.md": "inner", "a/b/f": "x", "node_modules/m/AGENTS.md": "foreign"} {
		put(t, l.path(name), text)
	}
	for _, c := range []struct {
		tool string
		args args
		want string
	}{
		{"read_file", args{"path": l.path("a/b/f")}, "outer inner "},
		{"write_file", args{"path": "a/new/f", "content": ""}, "outer "},
		{"bash", args{"command": `cat "a/b/f" && cd a`}, "outer inner "},
		{"read_file", args{"path": "a/b"}, "outer inner "},
		{"edit_file", args{"path": "a/b/f", "old": "x", "new": "y"}, "outer inner "},
		{"bash", args{"command": "ln -s a/b/f link"}, "outer inner "},
		{"read_file", args{"path": "link"}, "outer inner "},
		{"read_file", args{"path": "a/b/missing"}, "outer inner "},
		{"read_file", args{"path": "a/b/f", "offset": -1}, ""}, // refused before it touches anything
		{"read_file", args{"path": "node_modules/m"}, ""},
		{"bash", args{"command": "ls . .. /etc"}, ""},
	} {
		got := ""
		for _, note := range l.call(c.tool, c.args).Notes {
			_, text, _ := strings.Cut(note, "\n")
			got += text + " "
		}
		if got != c.want {
			t.Errorf("%v: got %q, want %q", c.args, got, c.want)
		}
	}
}

func TestSkillsAsPeopleWriteThem(t *testing.T) {
	for front, want := range map[string]string{
		"description: Use when: a release\n  is due\nname: x":         "Use when: a release is due",
		"hint: [a] [b]\ndescription: \"Quoted: fine\"":                "Quoted: fine",
		"description: [beta] Ship it":                                 "[beta] Ship it",
		"name: x":                                                     "Title",
		"description: Ship\ndisable-model-invocation: false":          "Ship",
		"description: Ship\ndisable-model-invocation: true":           "",
		"description: Ship: now\ndisable-model-invocation: true # me": "",
	} {
		l := newLab(t, Config{})
		put(t, l.path(".claude/skills/s/SKILL.md"), "---\n"+front+"\n---\n\n# Title\nBody.\n")
		system, _ := l.describe()
		if _, got, _ := strings.Cut(system, "SKILL.md: "); got != want || want == "" && strings.Contains(system, "Skills") {
			t.Errorf("%q: got %q, want %q", front, got, want)
		}
	}
}

func TestThePromptHoldsAnMCPServersInstructions(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{Instructions: "Search before you file."})
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(web.Close)
	system, _ := newLab(t, Config{MCPServers: map[string]mcp.Config{"tickets": {URL: web.URL}}}).describe()
	if !strings.Contains(system, "# MCP server tickets, on its tools\nSearch before you file.") {
		t.Errorf("got %q", system)
	}
}
