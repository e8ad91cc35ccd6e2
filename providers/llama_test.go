package providers_test

import (
	"flag"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
)

var llamaURL = flag.String("llama", "", "the address of a running llama-server, such as http://127.0.0.1:8080")

func TestARealLlamaServer(t *testing.T) {
	if *llamaURL == "" {
		t.Skip("needs -llama")
	}
	for _, wire := range []providertest.Wire{providertest.Chat, providertest.Messages, providertest.Responses} {
		t.Run(string(wire), func(t *testing.T) {
			c := newChat(t, wire)
			c.step(busy) // a small model cannot be relied on to call a tool
			c.dial(*llamaURL)
			c.Model, c.MaxOutput = "p/llama", 32
			c.models.Discover(t.Context(), c.Model)
			window := c.models.Info(c.Model).Window
			c.step(plain)
			c.step(plain)
			// A random model may end its reply with its first token.
			if reply := c.ask(plain); window == 0 || len(reply.Parts) == 0 && reply.Usage.Output > 1 || reply.Usage.CacheRead == 0 || reply.Usage.Output == 0 {
				t.Errorf("window %d, reply %+v", window, reply)
			}
			c.Messages = append(c.Messages, events.UserMessage(strings.Repeat("word ", 2*window)))
			if failed := c.failure(c.try(plain)); failed.Class != providers.Overflow || failed.Window != window || failed.PromptTokens <= window {
				t.Errorf("got %+v", failed)
			}
		})
	}
}
