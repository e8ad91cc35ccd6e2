package goalfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"harness-node/client"
	"harness-node/events"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func parse(t *testing.T, f File) []Entry {
	t.Helper()
	entries, err := f.Parse(now)
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestEveryBadLineIsNamed(t *testing.T) {
	lines := [][2]string{
		{`{"id": "a", "condition": "fine"}`, ""},
		{``, ""},
		{`{"condition": "x", "chek": "y"}`, "line 3: chek: unknown field"},
		{`{"condition": "x"`, "line 4: invalid JSON"},
		{`{"check": "true"}`, "line 5: condition"},
		{`{"condition": "x", "max_turns": -1}`, "line 6: max_turns"},
		{`{"condition": "x", "max_cost_usd": "5"}`, "line 7: max_cost_usd"},
		{`{"condition": "x", "deadline": "2020-01-01T00:00:00Z"}`, "line 8: deadline"},
		{`{"id": "a", "condition": "again"}`, `line 9: id: "a" is on line 1`},
		{`{"condition": "x"} {"condition": "y"}`, "line 10: invalid JSON"},
		{`{"condition": "x", "workdir": "a", "repo": "b"}`, "line 11: workdir"},
		{`{"condition": "x", "max_cost_usd": 0}`, "line 12: max_cost_usd: must be above 0"},
		{`{"condition": "x", "max_tokens": 0}`, "line 13: max_tokens: must be above 0"},
	}
	var text string
	for _, line := range lines {
		text += line[0] + "\n"
	}
	_, err := File{Text: text}.Parse(now)
	for _, line := range lines {
		if err == nil || !strings.Contains(err.Error(), line[1]) {
			t.Errorf("want %q in: %v", line[1], err)
		}
	}
}

func TestAFileWithoutGoalsIsRefused(t *testing.T) {
	if _, err := (File{Text: "\n  \n"}).Parse(now); err == nil {
		t.Error("no error")
	}
}

func TestALineKeepsItsIDWhenTheFileIsEdited(t *testing.T) {
	before := parse(t, File{Text: `{"condition":"a","check":"c"}` + "\n" + `{"condition":"a","check":"c"}`})
	after := parse(t, File{
		Text:     `{"condition":"new"}` + "\n\n" + `{ "check": "c", "condition": "a" }` + "\n\ufeff" + `{"condition":"a","check":"c"}`,
		Defaults: client.Submission{Goal: events.Goal{Limits: events.Limits{Deadline: now.Add(time.Hour)}}},
	})
	if before[0].ID == before[1].ID {
		t.Error("two equal lines became one goal")
	}
	if before[0].ID != after[1].ID || before[1].ID != after[2].ID || after[0].ID == before[0].ID {
		t.Errorf("before: %v\nafter: %v", before, after)
	}
}

func TestADeadlineInAnotherZoneIsTheSameGoal(t *testing.T) {
	utc := parse(t, File{Text: `{"condition":"a","deadline":"2031-01-01T12:00:00Z"}`})
	local := parse(t, File{Text: `{"condition":"a","deadline":"2031-01-01T17:30:00+05:30"}`})
	if utc[0].ID != local[0].ID {
		t.Errorf("%s is not %s", local[0].ID, utc[0].ID)
	}
}

func TestTheSameLineForAnotherRepositoryIsAnotherGoal(t *testing.T) {
	idFor := func(repo string) string {
		return parse(t, File{Text: `{"condition":"a"}`, Defaults: client.Submission{NewSession: client.NewSession{Repo: repo}}})[0].ID
	}
	if idFor("https://example.com/a") == idFor("https://example.com/b") {
		t.Error("both have one ID")
	}
}

func TestDefaultsAndRelativePaths(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "lib"), 0o700); err != nil {
		t.Fatal(err)
	}
	got := parse(t, File{
		Text: `{"id":"1","condition":"a","workdir":"app","max_turns":3,"labels":{"team":"web"}}
{"id":"2","condition":"b","repo":"lib"}
{"id":"3","condition":"c"}`,
		Dir: dir,
		Defaults: client.Submission{
			Goal:       events.Goal{Limits: events.Limits{MaxTurns: 9}},
			NewSession: client.NewSession{Repo: "git@example.com:x", Labels: map[string]string{"team": "core"}},
		},
	})
	entry := func(line int, id, condition string, turns int, workdir, repo, team string) Entry {
		return Entry{line, client.Submission{
			ID:         id,
			Goal:       events.Goal{Condition: condition, Limits: events.Limits{MaxTurns: turns}},
			NewSession: client.NewSession{Workdir: workdir, Repo: repo, Labels: map[string]string{"team": team}},
		}}
	}
	want := []Entry{
		entry(1, "1", "a", 3, filepath.Join(dir, "app"), "", "web"),
		entry(2, "2", "b", 9, "", filepath.Join(dir, "lib"), "core"),
		entry(3, "3", "c", 9, "", "git@example.com:x", "core"),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFormatGivesTheSameGoals(t *testing.T) {
	const a = `{"id": "1", "condition": "Fix #12: it", "check": "true", "repo": "https://example.com/a", "ref": "1.10", "labels": {"v": "2.0"}, "max_turns": 3}`
	const b = `{"condition": "Two\nlines\n", "check": "true", "after": ["1"], "deadline": "2031-01-01T12:00:00Z", "flex": true}`
	const asYAML = `# tonight
- id: 1
  condition: "Fix #12: it"
  <<: &common {check: true}
  repo: https://example.com/a  # the library
  ref: 1.10
  labels: {v: 2.0}
  max_turns: 3
  setup:
- <<: *common
  condition: |
    Two
    lines
  after: 1
  deadline: 2031-01-01T12:00:00Z
  flex: yes
`
	want := parse(t, File{Text: a + "\n" + b})
	for name, text := range map[string]string{
		"array.jsonl": "[\n" + a + ",\n" + b + "\n]\n",
		"jq.json":     strings.ReplaceAll(a+"\n"+b, "{", "{\n"),
		"goals.yaml":  asYAML,
		"-":           strings.ReplaceAll("---\ngoals:\n"+asYAML+"---\n", "\n", "\r\n"),
		"flow.yml":    a + "\n---\n" + b,
	} {
		got := parse(t, File{Name: name, Text: text})
		if len(got) != 2 || got[1].Line <= got[0].Line {
			t.Fatalf("%s: %+v", name, got)
		}
		got[0].Line, got[1].Line = 1, 2
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestWhatCouldBeMisreadIsRefusedByLine(t *testing.T) {
	for text, want := range map[string]string{
		"- condition: a\n  check: ! grep -q TODO a":                                                           "line 2: check: put the value in quotes",
		"- condition: a\n  check: [ -f done ]":                                                                "line 2: check: put the value in quotes",
		"- condition: a\n- condition: Fix bug #12":                                                            "line 2: condition: put the value in quotes",
		"- condition: a\n- condition: Fix: it":                                                                "line 2: invalid YAML",
		"- condition: a\n  check: x\n  check: y":                                                              "line 3: invalid YAML",
		"- condition: a\n\n- condition: b\n  chek: x":                                                         "line 3: chek: unknown field",
		"- condition: a\n  max_cost_usd: $5":                                                                  "line 1: max_cost_usd: must be a number",
		"- condition: a\n  deadline: 2031-01-01 07:30:00":                                                     "line 1: deadline: must be a time such as",
		"- {condition: a, repo: 'https://h/r', push: x}\n- {condition: b, repo: 'https://H/r.git/', push: x}": "line 2: push: line 1",
		"Make the tests pass":                                                                                 "line 1: a goal must be a mapping",
		"[\n{\"condition\": \"a\"},\n]":                                                                       "invalid JSON",
		"[\n{\"condition\": \"a\"},\n{\"condition\": \"b\"}":                                                  "line 3: invalid JSON",
		"[\n{\"condition\": \"a\"},\n{\n\"chek\": \"b\"}]":                                                    "line 3: chek: unknown field",
		"- {id: a, condition: a, after: b}\n- {id: b, condition: b, after: a}":                                "line 1: after: ",
		"- {condition: a, repo: r, push: x}\n- {condition: b, repo: r, push: x}":                              "line 2: push: line 1",
	} {
		if _, err := (File{Text: text}).Parse(now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAGoalFollowsThoseThatItComesAfter(t *testing.T) {
	var order string
	for _, e := range parse(t, File{Text: "- {id: c, condition: x, after: [b, elsewhere]}\n- {id: b, condition: x, after: a}\n- {id: a, condition: x}\n- {id: d, condition: x}"}) {
		order += e.ID
	}
	if order != "abcd" {
		t.Errorf("the order is %s", order)
	}
}

func TestAPathFromTheHomeFolderIsLeftToTheNode(t *testing.T) {
	if got := parse(t, File{Text: `{"condition":"a","workdir":"~/app"}`, Dir: t.TempDir()})[0].Workdir; got != "~/app" {
		t.Errorf("the workdir is %s", got)
	}
}
