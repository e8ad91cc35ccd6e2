//go:build unix

package tools

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/tool"
)

func (l lab) describe() (string, []events.ToolSpec) {
	l.Helper()
	system, specs, err := l.box.Describe(l.Context(), l.session.Dir)
	must(l, err)
	return system, specs
}

func TestThePromptAndToolsFitASmallWindow(t *testing.T) {
	system, specs := newLab(t, Config{}).describe()
	encoded, err := json.Marshal(specs)
	must(t, err)
	if size := events.NewText(system).Len() + len(encoded); size >= 2000 {
		t.Errorf("they take %d bytes", size)
	}
	if !slices.IsSortedFunc(specs, func(a, b events.ToolSpec) int { return strings.Compare(a.Name, b.Name) }) {
		t.Error("the tools are not sorted")
	}
}

func TestThePromptIsTheSameHoweverFilesWereSaved(t *testing.T) {
	want := basePrompt + "\n\n# AGENTS.md\nUse tabs.\nBe brief.\n\n# Skills\nWhen one fits the task, read its file first.\n" +
		"- .agents/skills/broken/SKILL.md: No front matter.\n- .agents/skills/ship/SKILL.md: Cut a release"
	for _, save := range []func(string) string{
		func(s string) string { return s },
		func(s string) string { return "\xef\xbb\xbf" + strings.ReplaceAll(s+"\n\n", "\n", "\r\n") },
	} {
		l := newLab(t, Config{})
		put(t, l.path("AGENTS.md"), save("Use tabs.\nBe brief.\n"))
		put(t, l.path(".agents/skills/ship/SKILL.md"), save("---\nname: ship\ndescription: >\n  Cut a\n  release\n---\nThe body.\n"))
		put(t, l.path(".agents/skills/broken/SKILL.md"), save("No front matter."))
		must(t, os.Symlink(".agents", l.path(".claude")))
		if system, _ := l.describe(); system != want {
			t.Errorf("got %q", system)
		}
	}
}

func TestInstructionsCannotLinkOutOfTheWorkspace(t *testing.T) {
	l := newLab(t, Config{})
	must(t, os.Symlink(put(t, t.TempDir()+"/key", "secret"), l.path("AGENTS.md")))
	if _, _, err := l.box.Describe(t.Context(), l.session.Dir); err == nil || !strings.HasPrefix(err.Error(), "AGENTS.md") {
		t.Errorf("got %v", err)
	}
}

func TestTheOperatorsSkillsCanBeReadButNotChanged(t *testing.T) {
	skills, elsewhere := t.TempDir(), t.TempDir()
	put(t, elsewhere+"/SKILL.md", "---\ndescription: Fill in forms\n---\n")
	put(t, elsewhere+"/fill.sh", "echo filled")
	must(t, os.Symlink(elsewhere, skills+"/forms"))
	l := newLab(t, Config{SkillDirs: []string{skills}})
	if system, _ := l.describe(); !strings.HasSuffix(system, elsewhere+"/SKILL.md: Fill in forms") {
		t.Errorf("got %q", system)
	}
	l.gives("read_file", args{"path": elsewhere + "/fill.sh"}, "echo filled")
	l.gives("bash", args{"command": "sh " + elsewhere + "/fill.sh"}, "filled\n")
	l.fails("write_file", args{"path": elsewhere + "/fill.sh", "content": ""}, "outside the workspace")
}

func TestALinkInPlaceOfASkillOpensNothing(t *testing.T) {
	skills, secret := t.TempDir(), put(t, t.TempDir()+"/key", "secret")
	put(t, skills+"/forms/SKILL.md", "---\ndescription: Fill in forms\n---\n")
	l := newLab(t, Config{SkillDirs: []string{skills}})
	must(t, os.RemoveAll(skills+"/forms"))
	must(t, os.Symlink(strings.TrimSuffix(secret, "/key"), skills+"/forms"))
	l.fails("read_file", args{"path": secret}, "key")
	l.fails("read_file", args{"path": skills + "/forms/key"}, "key")
	if sandbox.Strongest() != sandbox.ModeOff {
		l.fails("bash", args{"command": "cat " + secret}, "cat: ")
	}
}

func TestABadCallNamesItsCause(t *testing.T) {
	l := newLab(t, Config{})
	l.fails("grep", args{}, "grep: there is no such tool")
	l.fails("bash", args{}, "command is required")
	l.fails("bash", args{"command": []string{"ls"}}, "command must be a string")
	l.fails("bash", args{"command": "ls", "cwd": "/"}, `no argument "cwd"`)
	l.fails("bash", args{"command": "ls", "timeout_s": -1}, "timeout_s must be")
	l.fails("bash", args{"command": strings.Repeat(":", maxCommandBytes+1)}, "put it in a file")
	l.ok("bash", args{"command": "#" + strings.Repeat(":", maxCommandBytes-1)})
	l.fails("read_file", args{}, "path is required")
	l.fails("read_file", args{"path": "f", "limit": 1.5}, "limit must be a whole number")
	l.fails("write_file", args{"path": "f"}, "content is required")
	l.fails("write_file", args{"path": "f", "content": 1}, "content must be a string")
	l.fails("edit_file", args{"path": "f", "old": "a"}, "new is required")
	l.fails("job", args{"id": "x", "action": "kill"}, "action must be")
	if output := l.Run(t.Context(), tool.Call{ToolCall: events.ToolCall{Name: "bash", Arguments: []byte(`[1]`)}}); !strings.Contains(output.Text, "JSON object") {
		t.Errorf("got %+v", output)
	}
}
