package tool_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/tool"
)

func call(name, arguments string) tool.Call {
	return tool.Call{ToolCall: events.ToolCall{Name: name, Arguments: []byte(arguments)}}
}

func ExampleNew() {
	type arguments struct {
		City string `json:"city" jsonschema:"its English name"`
		Days int    `json:"days,omitzero"`
	}
	forecast := tool.New("forecast", "Get the weather.", func(_ context.Context, _ tool.Call, a arguments) (tool.Result, error) {
		return tool.Textf("Rain in %s.", a.City), nil
	}).ReadOnly()

	fmt.Println(string(forecast.Spec().Schema))
	fmt.Println(tool.Run(context.Background(), forecast, call("forecast", `{"city":"Bergen"}`)).Text)
	// Output:
	// {"type":"object","properties":{"city":{"type":"string","description":"its English name"},"days":{"type":"integer"}},"required":["city"]}
	// Rain in Bergen.
}

type order struct {
	Count int `json:"count"`
	Items []struct {
		Name *string `json:"name"`
	} `json:"items,omitzero"`
}

var shop = tool.New("shop", "", func(context.Context, tool.Call, order) (tool.Result, error) {
	return tool.Textf("ignored"), errors.New("closed")
})

func TestFailuresNameTheirCause(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"count":1}`:              "closed",
		`{"cwd":"/"}`:              `there is no argument "cwd", only count, items`,
		`{"count":"one"}`:          "count must be a whole number",
		`{"count":1.5}`:            "count must be a whole number",
		`{"items":{}}`:             "items must be an array",
		`{"items":[{"name":1}]}`:   "name must be a string",
		`{"count":1,"count":2}`:    "the arguments must be a JSON object, with each name once",
		`{}`:                       "count is required",
		`{"count":null}`:           "count is required",
		`{"count":1,"items":[{}]}`: "items: name is required",
		`{"count":1,"items":"[]"}`: "items must be an array",
		`{"count":1,"items":[{"name":"a","description":"b"}]}`: `there is no argument "description"`,
		`[]`: "the arguments must be a JSON object, with each name once",
	} {
		if got := tool.Run(t.Context(), shop, call("shop", arguments)); !got.IsError || got.Text != "shop: "+want {
			t.Errorf("%s: got %+v, want %q", arguments, got, want)
		}
	}
}

func TestNestedSchemasArePlain(t *testing.T) {
	const want = `{"type":"object","properties":{"count":{"type":"integer"},"items":{"type":"array","items":` +
		`{"type":"object","properties":{"name":{"type":"string"}},"required":["name"]}}},"required":["count"]}`
	if got := string(shop.Spec().Schema); got != want {
		t.Error(got)
	}
}

func TestOptionsLeaveTheOriginalAlone(t *testing.T) {
	changed := shop.ReadOnly().WithSchema(`{"type":"object"}`).Spec()
	if !changed.ReadOnly || string(changed.Schema) != `{"type":"object"}` {
		t.Errorf("changed: %+v", changed)
	}
	if original := shop.Spec(); original.ReadOnly || !strings.Contains(string(original.Schema), "count") {
		t.Errorf("original: %+v", original)
	}
}

func TestArgumentsMustBeAStruct(t *testing.T) {
	defer func() {
		if p := fmt.Sprint(recover()); p != "tool echo: its arguments must be a struct, not string" {
			t.Error(p)
		}
	}()
	tool.New("echo", "", func(context.Context, tool.Call, string) (tool.Result, error) { return tool.Result{}, nil })
}

func TestSlipsWithOneMeaningAreForgiven(t *testing.T) {
	type arguments struct {
		Count  int64   `json:"count"`
		Share  float64 `json:"share,omitzero"`
		Urgent bool    `json:"urgent,omitzero"`
		Reason string  `json:"reason,omitzero"`
		Sizes  []int   `json:"sizes,omitzero"`
	}
	echo := tool.New("echo", "", func(_ context.Context, _ tool.Call, a arguments) (tool.Result, error) {
		return tool.Textf("%v", a), nil
	})
	for arguments, want := range map[string]string{
		`{"count":" 2","share":"0.5","urgent":"True"}`:    "{2 0.5 true  []}",
		`{"count":2.0,"urgent":"false","sizes":["1",2]}`:  "{2 0 false  [1 2]}",
		`{"count":"9007199254740993"}`:                    "{9007199254740993 0 false  []}",
		`{"count":0,"description":"Count","reason":"12"}`: "{0 0 false 12 []}",
		`{"count":1,"share":"","urgent":null,"cwd":null}`: "{1 0 false  []}",
	} {
		if got := tool.Run(t.Context(), echo, call("echo", arguments)); got.Text != want {
			t.Errorf("%s: got %q, want %q", arguments, got.Text, want)
		}
	}
	if got := tool.Run(t.Context(), echo.WithSchema(`{"type":"object"}`), call("echo", `{}`)); got.IsError {
		t.Errorf("a schema that requires nothing: %s", got.Text)
	}
}
