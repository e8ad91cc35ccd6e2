package goal

import (
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
)

func termsOf(t *testing.T, members string) (terms events.Goal) {
	t.Helper()
	if err := json.Unmarshal([]byte(`{"condition":"x",`+members+`}`), &terms); err != nil {
		t.Fatal(err)
	}
	return terms
}

func TestBadEvidenceIsRefusedByName(t *testing.T) {
	for members, want := range map[string]string{
		`"protect":["[a"]`:                                          "protect[0]",
		`"protect":["a","../b"]`:                                    "protect[1]",
		`"hidden_files":[{"path":"a"}]`:                             "need a check",
		`"files":[{"path":"../a"}]`:                                 "files[0].path",
		`"files":[{"path":"/etc/a"}]`:                               "files[0].path",
		`"files":[{"path":""}]`:                                     "files[0].path",
		`"files":[{"path":"a/.git/hooks/x"}]`:                       ".git",
		`"files":[{"path":"a"},{"path":"a"}]`:                       "twice",
		`"files":[{"path":"a/b"},{"path":"a"}]`:                     "cannot hold",
		`"files":[{"path":"a","text":"x","data":"eA=="}]`:           "not both",
		`"output_schema":[]`:                                        "must be a JSON object",
		`"output_schema":{"type":7}`:                                "output_schema",
		`"output_schema":{"$ref":"https://example.com/s"}`:          "must point into",
		`"output_schema":{"$ref":"#"}`:                              "circle",
		`"output_schema":{"items":{"anyOf":[{"$ref":"#/items"}]}}`:  "circle",
		`"output_schema":{"type":"array","items":{"$ref":"#"}}`:     "",
		`"protect":[],"check":"make","hidden_files":[{"path":"a"}]`: "",

		`"files":[{"path":"a","text":"` + strings.Repeat("x", MaxFileBytes+1) + `"}]`: "8 MiB",
	} {
		if err := Validate(termsOf(t, members), time.Now()); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s gave %v, want %q", members, err, want)
		}
	}
}

func TestTheResultIsTheLastJSONThatFits(t *testing.T) {
	schema := jsontext.Value(`{"$schema":"http://json-schema.org/draft-04/schema#","type":"object","required":["n"],"properties":{"n":{"type":"integer"}}}`)
	for report, want := range map[string]string{
		`{"n": 2}`: `{"n":2}`,
		"There are two [1].\n```json\n{\n \"n\": 2\n}\n```\nThat is all.": `{"n":2}`,
		`First {"n":1}, and at last: {"n":2}`:                             `{"n":2}`,
		`{"rows":[{"n":1}], oops`:                                         "no JSON",
		`{"rows":[{"n":1}]}`:                                              "required",
		`{"n":"two"}`:                                                     "integer",
		"There are two.":                                                  "no JSON",
	} {
		value, err := resultOf(report, schema)
		if err == nil && string(value) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %s, %v", report, value, err)
		}
	}
	if value, err := resultOf("The count:\n42", jsontext.Value(`{"type":"number"}`)); string(value) != "42" {
		t.Errorf("a bare number gave %s, %v", value, err)
	}
}

func TestNewEvidenceStartsARevisionAndKeepsTheBaseline(t *testing.T) {
	for members, revises := range map[string]bool{
		`"max_turns":5`:                             false,
		`"hidden_files":[{"path":"a"}]`:             false, // as a status shows it
		`"hidden_files":[{"path":"a","text":"2"}]`:  true,
		`"hidden_files":[]`:                         true,
		`"protect":[]`:                              true,
		`"output_schema":{"type":"object"}`:         true,
		`"files":[{"path":"in","data":"aW5wdXQ="}]`: false,
	} {
		g := New(termsOf(t, `"check":"make","hidden_files":[{"path":"a","text":"1"}],"files":[{"path":"in","text":"input"}]`), 1)
		g.Apply(events.Event{Seq: 2, Body: &events.GoalStarted{Baseline: "first"}})
		g.Instructed()
		terms, err := g.Update(termsOf(t, members))
		g.Apply(events.Event{Seq: 3, Body: &events.GoalUpdated{Goal: terms}})
		if baseline, _ := g.Baseline(); err != nil || (g.Revision == 3) != revises || baseline != "first" {
			t.Errorf("%s gave revision %d on baseline %q, %v", members, g.Revision, baseline, err)
		}
		if _, err := g.Update(termsOf(t, `"files":[{"path":"in","text":"other"}]`)); err == nil {
			t.Error("the input files were changed behind the baseline")
		}
	}
}
