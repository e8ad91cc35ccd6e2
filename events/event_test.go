package events

import (
	"bytes"
	stdjson "encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "write the fixtures in testdata anew")

func sampleEvent(body Body) Event {
	return Event{SessionID: sampleSession, Seq: 7, Time: sampleTime, Node: "alpha~K3QZ7M2A", Key: "request-1", Body: body}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func encode(t testing.TB, e Event) []byte {
	t.Helper()
	data, err := e.MarshalJSON()
	check(t, err)
	return data
}

func TestEveryTypeHasASample(t *testing.T) {
	var sampled []Type
	for _, body := range samples() {
		sampled = append(sampled, body.Type())
	}
	slices.Sort(sampled)
	if diff := cmp.Diff(Types(), sampled); diff != "" {
		t.Error(diff)
	}
}

func TestEventsAreWrittenAsTheirFixtures(t *testing.T) {
	for _, body := range samples() {
		path, got := filepath.Join("testdata", string(body.Type())+".json"), jsontext.Value(encode(t, sampleEvent(body)))
		check(t, got.Indent(jsontext.WithIndent("  ")))
		if *update {
			check(t, os.WriteFile(path, append(got, '\n'), 0o644))
		}
		want, err := os.ReadFile(path)
		check(t, err)
		if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), string(got)+"\n"); diff != "" {
			t.Errorf("%s is a public contract; if the change is meant, run with -update:\n%s", path, diff)
		}
	}
}

func TestEventsSurviveBothJSONPackages(t *testing.T) {
	for name, codec := range map[string]struct {
		marshal   func(any) ([]byte, error)
		unmarshal func([]byte, any) error
	}{
		"encoding/json": {stdjson.Marshal, stdjson.Unmarshal},
		"json v2":       {func(v any) ([]byte, error) { return json.Marshal(v) }, func(data []byte, v any) error { return json.Unmarshal(data, v) }},
	} {
		for _, body := range samples() {
			want := sampleEvent(body)
			data, err := codec.marshal(want)
			check(t, err)
			var got Event
			check(t, codec.unmarshal(data, &got))
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, %s: %s", name, body.Type(), diff)
			}
		}
	}
}

func TestAnyTextIsStoredOnOneLineAndCanBeReadBack(t *testing.T) {
	const text, want = "a\r\n\x00\x1b\"\xff", "a\r\n\x00\x1b\"\ufffd"
	e := sampleEvent(&ApprovalRequested{Approval{Rule: text, Arguments: jsontext.Value("{\n\"a\": 1\n}")}})
	data := encode(t, e)
	check(t, e.UnmarshalJSON(data))
	if bytes.ContainsAny(data, "\r\n") || e.Body.(*ApprovalRequested).Approval.Rule != want || NewText(text).String() != want {
		t.Errorf("got %q", data)
	}
}

func TestALaterVersionsEventsCanBeRead(t *testing.T) {
	for data, want := range map[string]Body{
		`{"type":"goal.dreamt","seq":3,"of":"sheep"}`:   &Unknown{Name: "goal.dreamt"},
		`{"type":"goal.cleared","seq":3,"mood":"calm"}`: &GoalCleared{},
	} {
		var got Event
		if check(t, got.UnmarshalJSON([]byte(data))); !cmp.Equal(got, Event{Seq: 3, Body: want}) {
			t.Errorf("%s gave %+v", data, got)
		}
	}
}

func TestADamagedEventNamesItsFault(t *testing.T) {
	for data, want := range map[string]string{
		`{"seq":1}`:                                           "type is missing",
		`{"type":"message","seq":-1}`:                         "/seq",
		`{"type":"message","type":"turn.end"}`:                `duplicate object member name "type"`,
		`{"type":"history.compacted","compact_summary":true}`: "/compact_summary",
	} {
		if err := new(Event).UnmarshalJSON([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", data, err, want)
		}
	}
}

// What decodes can be stored, and storing it again changes nothing.
func FuzzEventDecoding(f *testing.F) {
	for _, body := range samples() {
		f.Add(encode(f, sampleEvent(body)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var e Event
		if e.UnmarshalJSON(data) != nil {
			return
		}
		first := encode(t, e)
		check(t, e.UnmarshalJSON(first))
		if second := encode(t, e); !bytes.Equal(first, second) {
			t.Errorf("%s became %s", first, second)
		}
	})
}

const (
	sampleSession = "ses_0193a1b2c3d47e5f8a6b7c8d9e0f1a2b"
	sampleChild   = "ses_5d1f0c9e8b7a5c6d9e4f3a2b1c0d9e8f"
	sampleModel   = "example/large"
	sampleCall    = "c00000700"
)

var (
	sampleTime      = time.Date(2030, 1, 2, 3, 4, 5, 678_000_000, time.UTC)
	sampleLater     = sampleTime.Add(time.Hour)
	sampleUsage     = Usage{Input: 120, Output: 45, CacheRead: 9000, CacheWrite: 300, CostUSD: 0.0048}
	sampleLimits    = Limits{MaxTurns: 20, MaxSteps: 400, MaxTokens: 5_000_000, MaxCostUSD: 2.5, Deadline: sampleLater}
	sampleGoal      = Goal{Condition: "The tests pass.", Check: "go test ./...", Evaluator: "example/small", Limits: sampleLimits}
	samplePlace     = Place{Repo: "https://example.com/app.git", Pin: "alpha", Base: "1"}
	sampleLineage   = Lineage{Parent: sampleSession, Depth: 1, Allowance: 3}
	sampleArguments = jsontext.Value(`{"command":"make deploy"}`)
)

// samples holds a body of every type.
func samples() []Body {
	return append(goalSamples(),
		&SessionCreated{
			Format: FormatVersion, Model: sampleModel, Place: samplePlace, Labels: map[string]string{"team": "web", "batch": "7"},
			System: NewText("You work unattended.\n"), Effort: "low", Project: Settings{CompactionThreshold: 0.7},
			Tools: []ToolSpec{{Name: "read_file", Description: NewText("Read a file."), Schema: jsontext.Value(`{"type":"object"}`), ReadOnly: true}},
		},
		&ChangesPushed{Branch: "agent/fix", Commit: "4b825dc642cb6eb9a060e54bf8d69288fbee4904", Checkpoint: "2"},
		&SessionQueued{}, &SessionStalled{Error: "the server answered 503", Attempt: 2, RetryAt: sampleLater},
		&SessionPrepared{Model: sampleModel, Base: samplePlace.Base, System: NewText("You work unattended.\n"), Tools: []ToolSpec{}, Briefing: "The schema is in place."},
		&ChildSpent{Child: sampleChild, Steps: 2, Usage: sampleUsage},
		&SessionRecovered{}, &SessionReleased{}, &SessionClaimed{},
		&SessionDamaged{Detail: "its events from number 1 on are lost", Unusable: true},
		&SessionForked{From: sampleChild, Model: sampleModel, Place: Place{Workdir: "/srv/app", Pin: "alpha"}},
		&RevertRequested{},
		&FilesReverted{Checkpoint: "local-EXAMPLE", Reverted: Reverted{
			Restored: 2, Removed: 1, Git: true, Kept: []KeptFile{{Path: "a.txt", Reason: "both changed it"}}, Backup: "/srv/harness/reverted",
		}},
		&StopRequested{Gentle: true},
		&StopDecided{Reason: PauseBudget, Detail: "max_turns is 20"},
		&InputQueued{Delivery: DeliverSteer, Model: sampleModel, Parts: []Part{
			TextPart("Why is this \"café\" grey?"), {Type: PartBlob, MediaType: "image/png", Data: "iVBORw0KGgo="},
		}},
		&MessageAdded{Usage: sampleUsage, Context: Context{Tokens: 9465, Window: 200_000}, Message: Message{
			ID: "msg_7", Role: RoleAssistant, Model: sampleModel, CreatedAt: sampleTime, Stop: StopDone, Parts: []Part{
				{Type: PartReasoning, Text: NewText("It is built."), ProviderData: jsontext.Value(`{"signature":"c2ln"}`)},
				TextPart("I will deploy it."),
				{Type: PartToolCall, CallID: sampleCall, Name: "bash", Arguments: sampleArguments},
			},
		}},
		&TurnStalled{Stall{Purpose: PurposeWork, Error: "overloaded", Attempt: 3, RetryAt: sampleLater, NextModel: "example/small", Slow: true}},
		&TurnEnd{Outcome: OutcomeError, Error: "the key was refused", Halt: PauseProviderError},
		&UsageAdded{Purpose: PurposeSummary, Calls: 1, Usage: sampleUsage},
		&CompactionRequested{KeepTurns: 2, Model: sampleModel},
		&CompactionFailed{Error: "the summary was empty", Tokens: 165_000, Calls: 3, Usage: sampleUsage},
		&HistoryCompacted{
			FirstID: "msg_2", LastID: "msg_5", TurnsFolded: 1, SummaryID: "msg_6", Summary: NewText("The parser is fixed."),
			TokensBefore: 165_000, TokensAfter: 24_000, Window: 200_000, Calls: 1, Usage: sampleUsage,
		},
		&ContextOverflowed{Model: sampleModel, Error: "the prompt is too long", Window: 128_000, Tokens: 131_000},
		&RequestRefused{Error: "tools.0: the schema is not valid", Mend: MendTools, Tools: []string{"mcp__db__query"}},
		&ReasoningDropped{Error: "the signature is not valid"},
		&WaitStarted{CallID: sampleCall, Until: sampleLater, Signal: "review"},
		&SignalReceived{Name: "review", Text: "Looks good."},
		&ApprovalRequested{Approval{
			ID: ApprovalID(sampleSession, sampleCall), SessionID: sampleSession, CallID: sampleCall, Tool: "bash",
			Arguments: sampleArguments, Rule: "make deploy*", RequestedAt: sampleTime, ExpiresAt: sampleLater,
		}},
		&ApprovalDecided{ApprovalID: ApprovalID(sampleSession, sampleCall), Decision: DecisionDenied, Note: "Not today."},
	)
}

func goalSamples() []Body {
	return []Body{
		&GoalSet{sampleGoal},
		&GoalUpdated{Goal{Condition: "The linter passes.", Check: "make lint", Evaluator: NoEvaluator}},
		&JobsStopped{Commands: []string{"npm run dev"}},
		&GoalStarted{Baseline: "ckpt-1", Check: &CheckRun{Output: "FAIL", Failure: "00f1"}},
		&FilesCompared{Comparison: Comparison{Print: "00a7", Changes: Changes{Files: 1, Added: 2, List: []FileChange{{Path: "a.go", Kind: FileAdded, Added: 2}}}}},
		&GoalChecked{Revision: 2, Passed: true, Output: "ok\n", Checkpoint: "5"},
		&GoalEval{Revision: 2, Verdict: VerdictNotMet, Reason: "One test was deleted.", Model: "example/small", Usage: sampleUsage},
		&GoalEvalFailed{Revision: 2, Error: "the reply holds no verdict", Usage: sampleUsage},
		&GoalStalled{Stall{Purpose: PurposeEvaluation, Error: "the reply was empty", Attempt: 1, RetryAt: sampleLater, Empty: true, Usage: sampleUsage}},
		&GoalPaused{Reason: PauseBudget, Detail: "max_turns is 20"},
		&GoalResumed{sampleLimits},
		&GoalAchieved{Reason: "Every test passes.", Checked: true, Spent: Spent{Turns: 2, Steps: 31, Tokens: 410_000, CostUSD: 0.42}},
		&GoalCleared{},
		&ModelChanged{Model: "openai/gpt-5"},
		&ChildrenPlanned{CallID: sampleCall, Children: []Child{{SessionID: sampleChild, Goal: sampleGoal, Lineage: sampleLineage}}},
		&ChildrenAborted{}, &ChildrenPaused{}, &ChildrenResumed{},
		&ChildReported{Child: sampleChild, Achieved: true, Report: "Done.", Steps: 12, Descendants: 1, Usage: sampleUsage},
		&ParentNotified{},
	}
}
