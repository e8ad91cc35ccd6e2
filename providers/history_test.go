package providers_test

import (
	"slices"
	"testing"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
)

func TestASummaryMayStandNextToAKeptPrompt(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		summary := events.UserMessage("So far.")
		summary.Summary = true
		c.Messages = slices.Insert(c.Messages, 0, summary)
		c.ask(plain)
		if got := c.seen.Last().Text; got != "So far.\n\nGo." {
			t.Errorf("got %q", got)
		}
	})
}

func TestCallsThatShareAnIDStayApart(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		twins := providertest.Reply{Calls: []providertest.Call{
			{ID: "call_0", Name: "bash", Arguments: `{"n":1}`}, {ID: "call_0", Name: "bash", Arguments: `{"n":2}`},
		}}
		c.step(twins)
		c.step(twins)
		c.ask(plain)
		if calls := c.seen.Messages[3].Calls; len(calls) != 2 || calls[1].Arguments != `{"n":2}` {
			t.Errorf("got %+v", calls)
		}
	})
}

func TestASessionMayChangeProviderAtAnyStep(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		home := c.models
		for _, other := range providertest.Wires() {
			c.models, c.Model = connect(t, other, c.server), "p/"+string(other)
			c.step(busy)
			c.models, c.Model = home, "p/m"
			c.step(busy)
		}
		if got, want := len(c.seen.Messages), len(c.Messages)-2; got != want {
			t.Errorf("the server saw %d messages of %d", got, want)
		}
	})
}

func TestARefusedSignatureIsStaleReasoning(t *testing.T) {
	c := newChat(t, providertest.Messages)
	c.step(busy)
	c.Messages[0] = events.UserMessage("Another beginning.")
	if err := c.failure(c.try(plain)); err.Class != providers.StaleReasoning || len(c.server.Stats().Invalid) != 1 {
		t.Errorf("got %v", err)
	}
}
