package cli

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"

	"harness-node/client"
	"harness-node/internal/util/fields"
	"harness-node/internal/util/must"
)

func TestEveryFieldOfASubmissionHasAFlag(t *testing.T) {
	flags := new(app).submitCommand().Flags()
	for _, f := range fields.Of(reflect.TypeFor[client.Submission]()) {
		// The condition is the argument, and labels are given one by one with --label.
		if f.Name != "condition" && f.Name != "labels" && flags.Lookup(flagName(f)) == nil {
			t.Errorf("%s has no flag: give it a help tag", f.Name)
		}
	}
}

func TestAFieldsTypeDecidesHowItsFlagIsTyped(t *testing.T) {
	type item struct {
		Path string `json:"path"`
	}
	type request struct {
		Globs  []string       `json:"globs,omitzero" help:"a <glob>"`
		Items  []item         `json:"some_items,omitzero" help:"a <list>"`
		Schema jsontext.Value `json:"schema,omitzero" help:"a <schema>"`
		Cheap  *bool          `json:"cheap,omitzero" help:"save money"`
		Rank   int            `json:"rank,omitzero" help:"a <number>"`
	}
	for _, c := range []struct {
		args []string
		want string
	}{
		{nil, `{}`},
		{[]string{"--globs", "a,b", "--globs", "c"}, `{"globs":["a,b","c"]}`},
		{[]string{"--globs", ""}, `{"globs":[]}`},
		{[]string{"--some-items", `[{"path":"a"}]`, "--schema", `{"type":"object"}`}, `{"some_items":[{"path":"a"}],"schema":{"type":"object"}}`},
		{[]string{"--cheap", "--rank", "-1"}, `{"cheap":true,"rank":-1}`},
		{[]string{"--cheap=false"}, `{"cheap":false}`},
		{[]string{"--some-items", `[{"paht":"a"}]`}, "refused"},
		{[]string{"--schema", ""}, "refused"},
		{[]string{"--rank", "high"}, "refused"},
	} {
		var r request
		flags, got := pflag.NewFlagSet("", pflag.ContinueOnError), "refused"
		if fieldFlags(flags, &r); flags.Parse(c.args) == nil {
			got = string(must.Get(json.Marshal(r)))
		}
		if got != c.want {
			t.Errorf("%q gave %s, want %s", c.args, got, c.want)
		}
	}
}
