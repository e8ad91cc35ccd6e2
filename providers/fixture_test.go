package providers_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

const key = "sk-not-a-real-key"

// chat is a conversation with one server, kept as the runtime would keep it.
type chat struct {
	providers.Request
	t      testing.TB
	wire   providertest.Wire
	models *registry.Registry
	// answer is what the server says next, and seen what it last accepted.
	answer providertest.Reply
	seen   providertest.Request
	server *providertest.Server
	calls  int
}

func connect(t testing.TB, wire providertest.Wire, transport http.RoundTripper) *registry.Registry {
	t.Helper()
	config := registry.ProviderConfig{Type: registry.Type(wire), BaseURL: "http://127.0.0.1/v1", APIKeyEnv: "KEY"}
	models, err := registry.New(
		registry.Config{Providers: map[string]registry.ProviderConfig{"p": config, "openrouter": config}},
		func(string) string { return key }, registry.Options{Transport: transport})
	if err != nil {
		t.Fatal(err)
	}
	return models
}

func newChat(t testing.TB, wire providertest.Wire) *chat {
	c := &chat{t: t, wire: wire, answer: providertest.Reply{Text: "ok"}, Request: providers.Request{
		Model: "p/m", Purpose: events.PurposeWork, SessionID: "s1", System: events.NewText("Be brief."), MaxOutput: 1000,
		Tools:    []events.ToolSpec{{Name: "bash", Description: events.NewText("Runs it."), Schema: jsontext.Value(`{"type":"object"}`)}},
		Messages: []events.Message{events.UserMessage("Go.")},
	}}
	c.server = &providertest.Server{Answer: func(r providertest.Request) providertest.Reply {
		c.seen = r
		return c.answer
	}}
	c.models = connect(t, wire, c.server)
	return c
}

func onEveryWire(t *testing.T, test func(*testing.T, *chat)) {
	for _, wire := range providertest.Wires() {
		t.Run(string(wire), func(t *testing.T) { test(t, newChat(t, wire)) })
	}
}

func (c *chat) try(answer providertest.Reply) (providers.Reply, error) {
	c.answer = answer
	return c.models.Stream(c.t.Context(), &c.Request, nil)
}

func (c *chat) ask(answer providertest.Reply) providers.Reply {
	c.t.Helper()
	reply, err := c.try(answer)
	if err != nil {
		c.t.Fatal(err)
	}
	return reply
}

// step adds the answer to the history, and then its results or another prompt.
func (c *chat) step(answer providertest.Reply) {
	c.t.Helper()
	parts := c.ask(answer).Parts
	next := events.Message{Role: events.RoleTool}
	for i := range parts {
		if parts[i].Type == events.PartToolCall {
			c.calls++
			parts[i].CallID = fmt.Sprintf("c%08d", c.calls)
			next.Parts = append(next.Parts, events.Part{Type: events.PartToolResult, CallID: parts[i].CallID, Content: events.NewText("done")})
		}
	}
	if next.Parts == nil {
		next = events.UserMessage("Go on.")
	}
	c.Messages = append(c.Messages, events.Message{Role: events.RoleAssistant, Model: c.Model, Parts: parts}, next)
}

var (
	plain = providertest.Reply{Text: "ok"}
	busy  = providertest.Reply{
		Reasoning: "The folder may hold a clue, so I will list it first.", Text: "Let me look at \"it\",\nnaïvely <and> at some length. 🙂",
		Calls: []providertest.Call{{Name: "bash", Arguments: `{"command":"ls \"a b\" && echo a-long-enough-tail"}`}, {Name: "bash", Arguments: `{}`}},
	}
)
