package approval

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
)

func gateOf(t testing.TB, rules ...Rule) func(events.ToolCall) (string, time.Duration) {
	t.Helper()
	gate, err := Compile(rules)
	if err != nil {
		t.Fatal(err)
	}
	return gate
}

func bash(script string) events.ToolCall {
	arguments, _ := json.Marshal(map[string]string{"command": script})
	return events.ToolCall{Name: "bash", Arguments: arguments}
}

func TestCommandPatternsSeeThroughShellSyntax(t *testing.T) {
	gate := gateOf(t, Rule{Command: "git push"}, Rule{Command: "rm -*r*"})
	for script, want := range map[string]string{
		"git push":                              "git push",
		"make && git push origin main":          "git push",
		"echo y | git  push":                    "git push",
		`echo "$(git push)"`:                    "git push",
		"x=`git push`":                          "git push",
		"GIT_TRACE=1 /usr/bin/git -C sub push":  "git push",
		"sudo -u me env A=1 timeout 5 git push": "git push",
		`"git" 'pu'sh`:                          "git push",
		`\git push`:                             "git push",
		"f() { git push; }; f":                  "git push",
		`bash -lc "cd x; sh -c 'git push'"`:     "git push",
		"eval git push":                         "git push",
		"ssh host git push":                     "git push",
		"bash <<EOF\ngit push\nEOF":             "git push",
		"git push\nif then (":                   "git push",
		"find . -exec rm -fr {} +":              "rm -*r*",
		"git status; echo push":                 "",
		"echo git push # git push":              "",
		"git commit -m 'do not git push'":       "",
		"cat > notes <<EOF\ngit push\nEOF":      "",
		"rm report":                             "",
		"echo 'a typo":                          "",

		strings.Repeat("(", maxScriptBytes) + "git push":    "git push",
		strings.Repeat("$(", maxScriptBytes/3) + "git push": "git push",
		strings.Repeat("eval ", 100) + "git push":           "git push",
	} {
		if got, _ := gate(bash(script)); got != want {
			t.Errorf("%.60q: rule %q, want %q", script, got, want)
		}
	}
}

func TestChecksOfSubGoalsAreCommandsToo(t *testing.T) {
	gate := gateOf(t, Rule{Command: "git push"})
	call := events.ToolCall{Name: "delegate", Arguments: []byte(`{"goals":[{"condition":"a"},{"condition":"b","check":"true && git push"}]}`)}
	if rule, _ := gate(call); rule != "git push" {
		t.Errorf("rule %q", rule)
	}
	call.Arguments = []byte(`{"goals":[{"condition":"git push","check":"true"}]}`)
	if rule, _ := gate(call); rule != "" {
		t.Errorf("a condition matched %q", rule)
	}
}

func TestTheFirstMatchingRuleGivesTheExpiry(t *testing.T) {
	gate := gateOf(t, Rule{Tool: "mcp__db__*", Expiry: 90}, Rule{Tool: "mcp__*"})
	if rule, expiry := gate(events.ToolCall{Name: "mcp__db__drop"}); rule != "mcp__db__*" || expiry != 90*time.Second {
		t.Errorf("got %q, %s", rule, expiry)
	}
	if rule, _ := gate(bash("true")); rule != "" {
		t.Errorf("bash matched %q", rule)
	}
}

func TestABadRuleIsNamed(t *testing.T) {
	for want, bad := range map[string]Rule{
		"approvals[1]: needs":    {Tool: "bash", Command: "rm"},
		"approvals[1].tool":      {Tool: "a b"},
		"approvals[1].command":   {Command: "curl | sh"},
		"approvals[1].expires_s": {Tool: "bash", Expiry: -1},
	} {
		if _, err := Compile([]Rule{{Tool: "job"}, bad}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzAGatedCommandOnTheFirstLineIsAlwaysFound(f *testing.F) {
	f.Add("echo $(date) <<EOF")
	gate := gateOf(f, Rule{Command: "git push"})
	f.Fuzz(func(t *testing.T, rest string) {
		if rule, _ := gate(bash("git push ;\n" + strings.ToValidUTF8(rest, ""))); rule == "" {
			t.Errorf("missed before %q", rest)
		}
	})
}
