// Package approval decides which tool calls wait for the operator. It guards against
// an agent's mistakes; it is no sandbox, since a script can hide what it runs.
package approval

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
)

const maxExpiry = 365 * 24 * time.Hour

// Rule is one entry of "approvals". It has either Tool or Command; in both, * and ? are wildcards.
type Rule struct {
	// Tool matches a tool's name.
	Tool string `json:"tool,omitzero"`
	// Command is a program's name, then words that must all be among its arguments.
	Command string `json:"command,omitzero"`
	// Expiry is how many seconds a request stands. Zero is for ever.
	Expiry float64 `json:"expires_s,omitzero"`
}

type rule struct {
	Rule
	// words is the tool's pattern, or one for each word of the command.
	words []*regexp.Regexp
}

// Compile returns a function that names the first rule that a call matches, or "".
// It is nil if there are no rules. An error names the bad key.
func Compile(rules []Rule) (func(events.ToolCall) (rule string, expiry time.Duration), error) {
	if len(rules) == 0 {
		return nil, nil
	}
	var compiled policy
	for i, r := range rules {
		words := strings.Fields(r.Tool + r.Command)
		switch {
		case len(words) == 0 || (r.Tool != "" && r.Command != ""):
			return nil, fmt.Errorf("approvals[%d]: needs either tool or command", i)
		case r.Tool != "" && len(words) > 1:
			return nil, fmt.Errorf("approvals[%d].tool: must be one name or pattern", i)
		case strings.ContainsAny(r.Command, `|&;<>"'`):
			return nil, fmt.Errorf("approvals[%d].command: must be a program and plain words, without quotes or shell operators", i)
		case r.Expiry < 0 || r.Expiry > maxExpiry.Seconds():
			return nil, fmt.Errorf("approvals[%d].expires_s: must be between 0 and %.0f", i, maxExpiry.Seconds())
		}
		compiled = append(compiled, rule{r, globs(words)})
	}
	return compiled.firstMatch, nil
}

func globs(words []string) []*regexp.Regexp {
	wildcards := strings.NewReplacer(`\*`, `.*`, `\?`, `.`)
	patterns := make([]*regexp.Regexp, len(words))
	for i, word := range words {
		patterns[i] = regexp.MustCompile(`(?s)^` + wildcards.Replace(regexp.QuoteMeta(word)) + `$`)
	}
	return patterns
}

type policy []rule

func (p policy) firstMatch(call events.ToolCall) (string, time.Duration) {
	var found []command
	for _, script := range scriptsOf(call) {
		found = append(found, commandsIn(script, 0)...)
	}
	for _, r := range p {
		if r.matches(call.Name, found) {
			return cmp.Or(r.Tool, r.Command), time.Duration(r.Expiry * float64(time.Second))
		}
	}
	return "", 0
}

func (r rule) matches(tool string, found []command) bool {
	if r.Tool != "" {
		return r.words[0].MatchString(tool)
	}
	return slices.ContainsFunc(found, r.matchesCommand)
}

func (r rule) matchesCommand(c command) bool {
	argv := c.fromProgram(func(program string) bool {
		return r.words[0].MatchString(program) || r.words[0].MatchString(path.Base(program))
	})
	if argv == nil {
		return false
	}
	for _, word := range r.words[1:] {
		if !slices.ContainsFunc(argv[1:], word.MatchString) {
			return false
		}
	}
	return true
}

// scriptsOf returns the shell code that a call would have run.
func scriptsOf(call events.ToolCall) []string {
	if call.Name != "bash" && call.Name != "delegate" {
		return nil
	}
	var args struct {
		Command string `json:"command"`
		Goals   []struct {
			Check string `json:"check"`
		} `json:"goals"`
	}
	_ = json.Unmarshal(call.Arguments, &args) // the tool itself refuses arguments that do not decode
	scripts := []string{args.Command}
	for _, goal := range args.Goals {
		scripts = append(scripts, goal.Check)
	}
	return scripts
}
