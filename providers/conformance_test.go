package providers_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness-node/providers/providertest"
)

func TestAReplyGoesBackAsItCame(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		c.Effort = "high"
		c.step(busy)
		c.ask(plain)
		want := providertest.Message{Role: "assistant", Text: busy.Text, Reasoning: busy.Reasoning, Calls: []providertest.Call{
			{ID: "c00000001", Name: "bash", Arguments: busy.Calls[0].Arguments}, {ID: "c00000002", Name: "bash", Arguments: "{}"},
		}}
		if c.wire == providertest.Gemini {
			want.Reasoning = "" // the signature on the call stands for it
		}
		if diff := cmp.Diff(want, c.seen.Messages[1]); diff != "" {
			t.Error(diff)
		}
		if r := c.seen; r.Model != "m" || r.System != "Be brief." || r.Purpose != "work" || r.Effort != "high" || r.MaxOutput != 1000 || len(r.Tools) != 1 {
			t.Errorf("the request lost a setting: %s", r.Body)
		}
	})
}
