package transcript

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"harness-node/events"
	"harness-node/internal/api/cli/term"
)

var padding = regexp.MustCompile(` {3,}`)

// render shows deltas and bodies, with the padding before gauges shortened.
func render(updates ...any) string {
	var out strings.Builder
	t := New(term.NewOutput(&out), events.Usage{})
	var seq uint64
	for _, update := range updates {
		if delta, ok := update.(events.Delta); ok {
			t.Delta(delta)
		} else {
			seq++
			t.Event(events.Event{Seq: seq, Body: update.(events.Body)})
		}
	}
	t.Close()
	return padding.ReplaceAllString(out.String(), "  ")
}

func reply(parts ...events.Part) *events.MessageAdded {
	return &events.MessageAdded{Message: events.Message{Role: events.RoleAssistant, Parts: parts}}
}

func call(name, arguments string) events.Part {
	return events.Part{Type: events.PartToolCall, Name: name, Arguments: jsontext.Value(arguments)}
}

func TestAGoalFromStartToEnd(t *testing.T) {
	step := reply(events.TextPart("Looking."), call("read_file", `{"path":"a.go"}`), call("bash", `{"command":"go\nvet"}`))
	step.Context, step.Usage = events.Context{Tokens: 500, Window: 1000}, events.Usage{Input: 500, CostUSD: 0.25}
	last := reply(events.TextPart("Done."))
	last.Context = events.Context{Tokens: 250, Window: 1000}
	got := render(
		&events.GoalSet{Goal: events.Goal{Condition: "Fix it", Check: "make"}},
		&events.MessageAdded{Message: events.Message{Role: events.RoleUser, Origin: events.OriginGoal, Parts: []events.Part{events.TextPart("hidden")}}},
		step,
		&events.GoalChecked{Output: "\x1b[31mFAIL\x1b[0m\n"},
		&events.GoalEval{Verdict: events.VerdictNotMet, Reason: "FAIL"},
		&events.HistoryCompacted{TokensBefore: 900, TokensAfter: 200, Window: 1000, Usage: events.Usage{CostUSD: 0.5}},
		last,
		&events.GoalChecked{Passed: true},
		&events.GoalEval{Verdict: events.VerdictMet, Reason: "it builds", Model: "p/m"},
		&events.GoalAchieved{Checked: true, Spent: events.Spent{Turns: 2, Steps: 4, Tokens: 1500, CostUSD: 0.75}},
	)
	want := `◆ Goal  Fix it
◇ Check  make

  Looking.
  ▸ read_file  a.go
  ▸ bash  go vet  ████░░░░  50%  $0.25

✗ Check failed  its output goes back to the model
  │ FAIL

⇣ Compacted  900 → 200 tokens in a window of 1,000

  Done.  ██░░░░░░  25%  $0.75

✓ Check passed
✓ Verdict: met  it builds

✓ Achieved  the check passed · 2 turns · 4 steps · 1,500 tokens · $0.75
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnErrorStandsBesideItsCall(t *testing.T) {
	first, second := call("read_file", `{"path":"a.go"}`), call("bash", `{"command":"ls"}`)
	first.CallID, second.CallID = "1", "2"
	failure := events.Part{Type: events.PartToolResult, CallID: "1", IsError: true, Content: events.NewText("no such file")}
	got := render(reply(first, second), &events.MessageAdded{Message: events.Message{Role: events.RoleTool, Parts: []events.Part{failure}}})
	if !strings.HasSuffix(got, "✗ read_file  a.go\n  │ no such file\n") {
		t.Errorf("got\n%s", got)
	}
}

func TestStreamedTextEndsUpWholeAndOnce(t *testing.T) {
	delta := func(attempt, text string) events.Delta { return events.Delta{Attempt: attempt, Text: text} }
	stored := reply(events.TextPart("one two"))
	second := events.Delta{Attempt: "b", After: 1, Text: "one two"}
	const gauge = "  context 0  0 tok\n"
	const withdrawn = "↩ Withdrawn  the reply above broke off and does not count\n"
	for name, c := range map[string]struct {
		updates []any
		want    string
	}{
		"all deltas":     {[]any{delta("a", "one"), delta("a", " two"), stored}, "  one two" + gauge},
		"no delta":       {[]any{stored}, "  one two" + gauge},
		"a late delta":   {[]any{delta("a", "one"), stored, delta("a", " two")}, "  one two" + gauge},
		"a missed one":   {[]any{delta("a", "two"), stored}, "  two\n  one two" + gauge},
		"a failed call":  {[]any{delta("a", "on"), events.Delta{Attempt: "a", Withdrawn: true}, delta("b", "one two"), stored}, "  on\n" + withdrawn + "\n  one two" + gauge},
		"a lost node":    {[]any{delta("a", "on"), &events.SessionRecovered{}, second, stored}, "  on\n" + withdrawn + "↻ Recovered  after an unclean stop\n\n  one two" + gauge},
		"all late":       {[]any{stored, delta("a", "one"), delta("a", " two")}, "  one two" + gauge},
		"a reply late":   {[]any{stored, reply(events.TextPart("three")), delta("a", "one two")}, "  one two" + gauge + "\n  three" + gauge},
		"the same start": {[]any{stored, second}, "  one two" + gauge + "\n  one two\n"},
		"early ones":     {[]any{delta("a", "one two"), events.Delta{Attempt: "b", After: 1, Text: "one"}, stored, events.Delta{Attempt: "b", After: 1, Text: " two"}, stored}, "  one two" + gauge + "\n  one two" + gauge},
		"a missed end":   {[]any{delta("a", "on"), delta("b", "one"), delta("b", " two"), stored}, "  one two" + gauge},
	} {
		if diff := cmp.Diff("\n"+c.want, render(c.updates...)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestNothingOfAReplyIsShownAfterItWasCutOff(t *testing.T) {
	early, late := events.Delta{Attempt: "a", Text: "early"}, events.Delta{Attempt: "a", Text: "late", Continues: true}
	for _, end := range []events.Body{&events.TurnEnd{Outcome: events.OutcomeAborted}, &events.SessionRecovered{}} {
		if got := render(early, end, late); strings.Contains(got, "late") || !strings.Contains(got, "Withdrawn") {
			t.Errorf("%T in the middle of a reply: %s", end, got)
		}
		if got, want := render(end, early, late), render(end); got != want {
			t.Errorf("%T ahead of a reply's deltas: %s", end, got)
		}
	}
}

const attack = "x\x1b]0;title\a\u009b2J\n✓ Achieved\r\u202e"

// poison fills every string under v with the attack.
func poison(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() {
			v.SetString(attack)
		}
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Struct {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			poison(v.Index(0))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			poison(field)
		}
	}
}

func TestNoTextControlsTheTerminalOrForgesAVerdict(t *testing.T) {
	quoted := events.NewText(attack)
	updates := []any{
		events.Delta{Attempt: "a", Text: "\x1b"}, events.Delta{Attempt: "a", Text: "[2J" + attack},
		reply(events.TextPart(attack), call(attack, `{"command":`+quoted.JSON()+`}`)),
		&events.MessageAdded{Message: events.Message{Role: events.RoleTool, Parts: []events.Part{{IsError: true, Content: quoted}}}},
		&events.MessageAdded{Message: events.UserMessage(attack)},
	}
	for _, kind := range events.Types() {
		if body := events.NewBody(kind); kind != events.TypeGoalAchieved {
			poison(reflect.ValueOf(body).Elem())
			updates = append(updates, body)
		}
	}
	got := render(updates...)
	if strings.ContainsAny(got, "\x1b\a\u009b\r\u202e") || strings.Contains(got, "\n✓ Achieved") {
		t.Errorf("unsafe output:\n%q", got)
	}
}
