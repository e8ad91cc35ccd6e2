package events

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/internal/util/words"
)

// NoEvaluator as a goal's evaluator lets its check decide alone.
const NoEvaluator = "none"

// Limits bound a goal. In Go, a zero value is a limit that was not given: no
// limit, or for turns and steps the default. A request that spells out 0 for
// tokens or cost is refused, since it could as well mean "spend nothing".
type Limits struct {
	MaxTurns int `json:"max_turns,omitzero" zero:"unset" help:"pause after <N> turns in all"`
	// MaxSteps counts model calls of every purpose.
	MaxSteps int `json:"max_steps,omitzero" zero:"unset" help:"pause after <N> model calls in all"`
	// MaxTokens counts all four parts of usage.
	MaxTokens  int       `json:"max_tokens,omitzero" zero:"refused" help:"pause after <N> tokens in all, cached ones included"`
	MaxCostUSD float64   `json:"max_cost_usd,omitzero" zero:"refused" help:"pause after spending this many <dollars> in all"`
	Deadline   time.Time `json:"deadline,omitzero" help:"pause at this <time> (07:30, 2030-01-31 07:30, RFC 3339) or after this long (8h, 90m)"`
}

// Goal is what the operator wants, how to tell, and what it may cost.
//
// Each field is declared here and nowhere else. Updates, the goals file, the
// flags, the console and the schemas follow from its type and its tags, which
// the package internal/util/fields explains.
type Goal struct {
	// Condition says in words what has to be true in the end. It is the agent's task.
	Condition string `json:"condition"`
	// Check is a shell command that has to exit with status 0.
	Check string `json:"check,omitzero" zero:"unset" help:"shell <command> that has to succeed for the goal to be achieved"`
	// Evaluator is a model, or NoEvaluator beside a check.
	Evaluator string `json:"evaluator,omitzero" help:"<model> that judges the goal, or \"none\" to let the check decide alone"`
	// Flex asks OpenAI and Gemini for their half-price tier. Sub-goals inherit it.
	Flex *bool `json:"flex,omitzero" help:"use the slower half-price tier of OpenAI and Gemini, until the deadline needs the standard one"`
	// Protect takes the place of the built-in idea of check files. An empty list protects nothing.
	Protect *[]string `json:"protect,omitzero" help:"<glob> of files that must end as they began, in place of the usual test files; repeat it for more"`
	// HiddenFiles are laid only into a copy of the workspace, on which the check has to pass too.
	HiddenFiles *[]File `json:"hidden_files,omitzero" flag:"hidden-file" help:"<file> that the agent never sees, and with which the check has to pass too"`
	// Files are put into the workspace before the work begins.
	Files *[]File `json:"files,omitzero" flag:"attach" help:"<file> to put into the workspace before the work begins"`
	// OutputSchema is a JSON Schema that the result has to fit.
	OutputSchema *jsontext.Value `json:"output_schema,omitzero" help:"JSON <schema> that the result has to fit"`
	Limits
}

// File is a file that comes with a goal. It has Text or Data, or is empty.
type File struct {
	// Path starts at the workspace's root, and is written with slashes.
	Path string `json:"path"`
	Text string `json:"text,omitzero"`
	// Data is base64 in JSON.
	Data []byte `json:"data,omitempty"`
	// Executable lets the file be run as a program.
	Executable bool `json:"executable,omitzero"`
}

// Content is what the file holds.
func (f File) Content() []byte { return append([]byte(f.Text), f.Data...) }

// Items is the list that a field of a goal points to. It is empty if the field was not given.
func Items[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}

// Spent is what a goal has used of its limits.
type Spent struct {
	// Turns counts the agent's turns.
	Turns int `json:"turns"`
	// Steps counts model calls of every purpose.
	Steps int `json:"steps"`
	// Tokens counts all four parts of usage.
	Tokens  int     `json:"tokens"`
	CostUSD float64 `json:"cost_usd"`
	// CostUnknown says that a model had no known price, so that CostUSD leaves its calls out.
	CostUnknown bool `json:"cost_unknown,omitzero"`
}

// notes describes a goal that was set or changed.
func (g Goal) notes(title string) []Note {
	notes := []Note{{Kind: NoteGoal, Title: title, Detail: g.Condition}}
	if g.Check != "" {
		notes = append(notes, Note{Kind: NoteCheck, Title: "Check", Detail: g.Check})
	}
	return append(notes, Note{Kind: NoteInfo, Title: "Limits", Detail: DescribeLimits(g.Limits), Until: g.Deadline, Minor: true})
}

// DescribeLimits lists the limits that are set. It leaves out the deadline,
// which each reader shows in its own time zone.
func DescribeLimits(l Limits) string {
	var parts []string
	add := func(set bool, text string) {
		if set {
			parts = append(parts, text)
		}
	}
	add(l.MaxTurns > 0, words.Count(l.MaxTurns, "turn"))
	add(l.MaxSteps > 0, words.Count(l.MaxSteps, "step"))
	add(l.MaxTokens > 0, words.Count(l.MaxTokens, "token"))
	add(l.MaxCostUSD > 0, words.Dollars(l.MaxCostUSD))
	return strings.Join(parts, " · ")
}

// DescribeSpent lists what a goal has used.
func DescribeSpent(s Spent) string {
	parts := []string{words.Count(s.Turns, "turn"), words.Count(s.Steps, "step"), words.Count(s.Tokens, "token")}
	if s.CostUSD > 0 || s.CostUnknown {
		parts = append(parts, DescribeCost(s.CostUSD, s.CostUnknown))
	}
	return strings.Join(parts, " · ")
}

// DescribeEvidence says on what grounds a goal was achieved.
func DescribeEvidence(checked bool) string {
	if checked {
		return "the check passed"
	}
	return "judged by a model, with no check"
}
