package providers_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
)

func chatWith(t *testing.T, model string) *chat {
	c := newChat(t, providertest.Chat)
	c.Model = model
	return c
}

func callWithID(id string) providertest.Reply {
	return providertest.Reply{Reasoning: "Hm.", Calls: []providertest.Call{{ID: id, Name: "bash", Arguments: `{}`}}}
}

func (c *chat) callIDsSeen() (ids []string) {
	for _, m := range c.seen.Messages {
		for _, call := range m.Calls {
			ids = append(ids, call.ID)
		}
	}
	return ids
}

func TestAServersCallIDsGoBackOnlyToTheModelThatWroteThem(t *testing.T) {
	c := chatWith(t, "openrouter/moonshotai/kimi-k3")
	for _, id := range []string{"functions.bash:0", "functions.bash:1", "functions.bash:1", "c00000005", ""} {
		c.step(callWithID(id))
	}
	c.ask(plain)
	if got := fmt.Sprint(c.callIDsSeen()); got != "[functions.bash:0 functions.bash:1 c00000003 c00000004 call_0]" {
		t.Errorf("its own model was sent %s", got)
	}
	c.Model = "p/other"
	c.ask(plain)
	if got := fmt.Sprint(c.callIDsSeen()); got != "[c00000001 c00000002 c00000003 c00000004 c00000005]" {
		t.Errorf("another model was sent %s", got)
	}
}

func TestGeminiThroughOpenRouterFindsTheCallOfItsSignature(t *testing.T) {
	c := chatWith(t, "openrouter/google/gemini-4-argon")
	c.step(callWithID("tool_bash_x1"))
	c.step(callWithID("tool_bash_x2"))
	if body := string(c.seen.Body); !strings.Contains(body, "reasoning.encrypted") || !strings.Contains(body, `"session_id":"s1"`) {
		t.Errorf("the request lacks the signature or the session: %s", body)
	}
}

func TestTheImagesOfAnErrorStillReachTheModel(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		c.step(busy)
		results := &c.Messages[len(c.Messages)-1]
		failed, other := results.Parts[0], results.Parts[1]
		failed.IsError = true
		results.Parts = []events.Part{failed, {Type: events.PartBlob, CallID: failed.CallID, MediaType: "image/png", Data: "AAAA"}, other}
		if c.ask(plain); c.seen.Last().Images != 1 || len(c.seen.Last().Results) != 2 {
			t.Errorf("the server saw %+v", c.seen.Last())
		}
	})
}

func TestMistralTakesAPromptAfterAResultAndThinksInItsContent(t *testing.T) {
	c := chatWith(t, "p/mistral-large")
	if reply := c.ask(busy); reply.Parts[0].Type != events.PartReasoning || reply.Parts[0].Text.String() != busy.Reasoning {
		t.Errorf("the reply begins with %+v", reply.Parts[0])
	}
	c.step(busy)
	c.Messages = append(c.Messages, events.UserMessage("Resume."))
	if c.ask(plain); c.seen.Last().Text != "Resume." {
		t.Errorf("the last message is %+v", c.seen.Last())
	}
}

func TestCallsThatLostTheirReasoningAreGivenSome(t *testing.T) {
	for _, model := range []string{"p/deepseek-flash", "p/kimi-k3", "openrouter/xiaomi/mimo-v3", "openrouter/deepseek/deepseek-v4-pro"} {
		c := chatWith(t, model)
		c.step(providertest.Reply{Calls: busy.Calls})
		c.step(busy)
		if c.ask(plain); c.seen.Messages[3].Reasoning != busy.Reasoning {
			t.Errorf("%s was sent the reasoning %q", model, c.seen.Messages[3].Reasoning)
		}
	}
}

func TestADialectIsLearnedFromItsRefusal(t *testing.T) {
	for refusal, sent := range map[string]string{
		"Unexpected role 'user' after role 'tool'":                                            "I have the results.",
		"thinking is enabled but reasoning_content is missing in assistant tool call message": "reasoning_content",
	} {
		c := chatWith(t, "p/house-model")
		c.step(providertest.Reply{Calls: busy.Calls})
		c.Messages = append(c.Messages, events.UserMessage("Resume."))
		_, err := c.try(providertest.Reply{Status: 400, Error: refusal})
		if failed, ok := errors.AsType[*providers.Error](err); !ok || failed.Class != providers.Transient || c.seen.Has(sent) {
			t.Errorf("%q gave %v", refusal, err)
		}
		if c.ask(plain); !c.seen.Has(sent) {
			t.Errorf("after %q the request is %s", refusal, c.seen.Body)
		}
	}
}
