//go:build linux

package integration

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/providers/providertest"
)

var (
	llamaURL     = flag.String("llama", "", "the URL of a llama-server that runs with -c 8192, such as http://127.0.0.1:8080")
	llamaWindow  = flag.Int("llama-window", 0, "context_window_tokens for that server; by default the node has to find out")
	llamaPrompts = flag.Int("llama-prompts", 200, "how many prompts each session gets")
)

func TestALongConversationWithARealServerCompletes(t *testing.T) {
	if *llamaURL == "" {
		t.Skip("needs -llama URL")
	}
	for wire, path := range map[providertest.Wire]string{providertest.Chat: "/v1", providertest.Messages: "", providertest.Responses: "/v1"} {
		t.Run(string(wire), func(t *testing.T) {
			f := newFleet(t, lone, 1, chat)
			f.settings["providers"] = settings{"test": settings{"type": wire, "base_url": *llamaURL + path}}
			if *llamaWindow > 0 {
				f.settings["context_window_tokens"] = *llamaWindow
			}
			n := f.start().nodes[0]
			id := n.create()
			defer func() { logContext(t, n.journal(id)) }()
			for i := range *llamaPrompts {
				n.converse(id, fmt.Sprintf("Note %d. %s", i, strings.Repeat("Please answer in one word. ", 1+i%8)))
			}
			session := n.session(id)
			t.Logf("%d prompts completed; context %+v; usage %+v", *llamaPrompts, session.Context, session.Usage)
			if session.CompactionCount == 0 {
				t.Error("nothing was compacted")
			}
		})
	}
}

// logContext tells what the context went through.
func logContext(t *testing.T, journal []events.Event) {
	counts := map[string]int{}
	for _, e := range journal {
		switch body := e.Body.(type) {
		case *events.HistoryCompacted:
			t.Logf("event %d: folded %d tokens to %d in %d calls", e.Seq, body.TokensBefore, body.TokensAfter, body.Calls)
		case *events.TurnStalled:
			t.Logf("event %d: stalled: %s", e.Seq, body.Error)
		case *events.CompactionFailed, *events.ContextOverflowed:
			t.Logf("event %d: %s %+v", e.Seq, body.Type(), body)
		}
		counts[string(e.Body.Type())]++
	}
	t.Log(counts)
}
