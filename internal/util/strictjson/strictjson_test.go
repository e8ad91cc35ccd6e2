package strictjson_test

import (
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/internal/util/strictjson"
)

func TestErrorsNameTheField(t *testing.T) {
	for input, want := range map[string]string{
		`{"max_trns":1}`:                       "max_trns: unknown field",
		`{"max_turns":"1"}`:                    "max_turns: must be a whole number",
		`{"max_turns":1.5}`:                    "max_turns: must be a whole number",
		`{"max_turns":99999999999999999999}`:   "max_turns: the number is out of range",
		`{"deadline":"tomorrow"}`:              "deadline: must be a time such as",
		`{"parts":[{},{"text":3}]}`:            "parts[1].text: must be a string",
		`{"parts":{}}`:                         "parts: must be an array",
		`{"\u001b[2J":1}`:                      `\x1b[2J: unknown field`,
		`[]`:                                   "the JSON: must be an object",
		"{\n\"check\":\"a\",\n\"check\":\"\"}": "line 3: check: given twice",
		"{\r\n\"check\":\"a\"\r\n\"b\":1}":     "line 3: invalid JSON",
		`{"check":"a"`:                         "line 1: invalid JSON: unexpected EOF",
		`{} {}`:                                "line 1: invalid JSON",
		strings.Repeat("[", 33):                "more than 32 levels",
		`{"parts":[` + strings.Repeat("{},", 50_000) + `{}]}`: "more than 100000",
	} {
		var v struct {
			events.Goal
			Parts []events.Part `json:"parts"`
		}
		if err := strictjson.Unmarshal([]byte(input), &v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50s: got %v, want %q", input, err, want)
		}
	}
}

func TestBlankInputChangesNothing(t *testing.T) {
	limits := events.Limits{MaxTurns: 3}
	if err := strictjson.Unmarshal([]byte(" \r\n"), &limits); err != nil || limits.MaxTurns != 3 {
		t.Errorf("got %+v, %v", limits, err)
	}
}
