package strictjson

import (
	"strings"
	"testing"

	"harness-node/events"
)

func TestAZeroLimitIsRefusedHoweverItIsWritten(t *testing.T) {
	type request struct {
		events.Goal
		Fork  *events.Goal   `json:"fork"`
		Batch []events.Goal  `json:"batch"`
		Other map[string]int `json:"other"`
	}
	for text, want := range map[string]string{
		`{"max_cost_usd":0}`:              "max_cost_usd: must be above 0",
		`{"max_cost_usd":-0.0}`:           "max_cost_usd: must be above 0",
		`{"max_cost_usd":1e-999}`:         "max_cost_usd: must be above 0",
		`{"max_cost_us\u0064":0e3}`:       "max_cost_usd: must be above 0",
		`{"fork":{"max_tokens":0}}`:       "fork.max_tokens: must be above 0",
		`{"batch":[{},{"max_tokens":0}]}`: "batch[1].max_tokens: must be above 0",
		`{"colour":0}`:                    "colour: unknown field",
		`{"max_cost_usd":0.001}`:          "",
		`{"max_cost_usd":null}`:           "",
		`{"max_turns":0,"max_steps":0}`:   "",
		`{"other":{"max_tokens":0}}`:      "",
	} {
		err := Unmarshal([]byte(text), new(request))
		if (err == nil) != (want == "") || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}
