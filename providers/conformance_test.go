package providers_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness-node/events"
	"harness-node/providers"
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
		if c.wire == providertest.Chat {
			want.Calls[0].ID, want.Calls[1].ID = "call_0", "call_1" // the server's own
		}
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

func TestProgressAddsUpToTheReply(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		var text, reasoning string
		c.answer = busy
		_, err := c.models.Stream(t.Context(), &c.Request, func(d providers.Delta) { text, reasoning = text+d.Text, reasoning+d.Reasoning })
		if err != nil || text != busy.Text || reasoning != busy.Reasoning {
			t.Errorf("text %q, reasoning %q, error %v", text, reasoning, err)
		}
	})
}

func TestUsageIsDisjoint(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		want := events.Usage{Input: 100, Output: 21, CacheRead: 3000, CacheWrite: 40, CostUnknown: true}
		if c.wire == providertest.Gemini {
			want.Input, want.CacheWrite = 140, 0
		}
		got := c.ask(providertest.Reply{Text: "ok", Usage: &providertest.Usage{Input: 100, Output: 21, CacheRead: 3000, CacheWrite: 40}}).Usage
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestACancelledCallKeepsItsUsage(t *testing.T) {
	c := newChat(t, providertest.Messages)
	c.answer = providertest.Reply{Text: "ok", Hang: true, Usage: &providertest.Usage{Input: 77}}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reply, err := c.models.Stream(ctx, &c.Request, func(providers.Delta) { cancel() })
	if !errors.Is(err, context.Canceled) || reply.Usage.Input != 77 {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestStopReasons(t *testing.T) {
	own := map[providertest.Wire]map[providertest.Stop]events.Stop{
		providertest.Messages:  {"stop_sequence": events.StopDone, "model_context_window_exceeded": events.StopCutOff, "pause_turn": events.StopCutOff},
		providertest.Responses: {"max_messages": ""},
		providertest.Chat:      {"function_call": events.StopDone, "error": "", "insufficient_system_resource": "", "abort": "", "repetition": ""},
		providertest.Gemini: {
			"RECITATION": events.StopRefused, "PROHIBITED_CONTENT": events.StopRefused, "CONTINUATION": events.StopCutOff,
			"MALFORMED_FUNCTION_CALL": events.StopCutOff, "OTHER": "",
		},
	}
	onEveryWire(t, func(t *testing.T, c *chat) {
		stops := own[c.wire]
		stops[providertest.Done], stops[providertest.Length], stops[providertest.Refusal] = events.StopDone, events.StopCutOff, events.StopRefused
		stops["novel"] = ""
		for stop, want := range stops {
			reply, err := c.try(providertest.Reply{Text: "ok", Stop: stop})
			if reply.Stop != want || reply.Usage.Output == 0 || (err != nil) != (want == "") || err != nil && !strings.Contains(err.Error(), string(stop)) {
				t.Errorf("%q: got %+v, %v", stop, reply, err)
			}
		}
	})
}

func TestACallThatUsedUpTheOutputIsCutOff(t *testing.T) {
	for _, wire := range []providertest.Wire{providertest.Chat, providertest.Responses} {
		c := newChat(t, wire)
		if reply := c.ask(providertest.Reply{Calls: busy.Calls, Usage: &providertest.Usage{Input: 1, Output: c.MaxOutput}}); reply.Stop != events.StopCutOff {
			t.Errorf("%s: stop is %q", wire, reply.Stop)
		}
	}
}

func (c *chat) editParts(edit func([]events.Part) []events.Part) {
	for i := range c.Messages {
		c.Messages[i].Parts = edit(c.Messages[i].Parts)
	}
}

func TestHistoryStaysValidWithoutItsReasoning(t *testing.T) {
	for name, change := range map[string]func(*chat){
		"another model": func(c *chat) { c.Model = "p/other" },
		"a fold": func(c *chat) {
			c.Messages[0] = events.UserMessage("A summary.")
			c.editParts(func(parts []events.Part) []events.Part {
				return slices.DeleteFunc(parts, func(p events.Part) bool { return p.Type == events.PartReasoning })
			})
		},
		"no provider data": func(c *chat) {
			c.editParts(func(parts []events.Part) []events.Part {
				for i := range parts {
					parts[i].ProviderData = nil
				}
				return parts
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onEveryWire(t, func(t *testing.T, c *chat) {
				c.step(busy)
				change(c)
				c.step(busy)
				if c.seen.Has(busy.Reasoning) || !c.seen.Has(busy.Text) {
					t.Errorf("sent %s", c.seen.Body)
				}
				c.ask(plain)
			})
		})
	}
}

func TestBlanksNeverSpoilARequest(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		c.System, c.Messages[0] = events.NewText(" \n"), events.UserMessage("")
		c.step(providertest.Reply{})
		c.step(providertest.Reply{Reasoning: "Only a thought."})
		c.step(providertest.Reply{Reasoning: "Hm.", Text: "\n\t\v\u00a0", Calls: busy.Calls})
		results := c.Messages[len(c.Messages)-1].Parts
		results[0].Content, results[1].Content = events.Text{}, events.NewText("\r\n")
		c.Messages = append(c.Messages, events.UserMessage(" "))
		c.ask(plain)
		if len(c.seen.Messages) != 3 || len(c.seen.Last().Results) != 2 {
			t.Errorf("sent %s", c.seen.Body)
		}
	})
}

func TestImagesArriveFromPromptsAndResults(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		image := events.Part{Type: events.PartBlob, MediaType: "image/png", Data: strings.Repeat("AAAA", 50_000)}
		c.Messages[0].Parts = append(c.Messages[0].Parts, image)
		c.step(busy)
		results := c.Messages[2].Parts
		image.CallID = results[0].CallID
		c.Messages = append(c.Messages[:2], events.Message{Role: events.RoleTool, Parts: []events.Part{results[0], image}},
			events.Message{Role: events.RoleTool, Parts: results[1:]}, events.UserMessage("And this."))
		c.ask(plain)
		if last := c.seen.Last(); c.seen.Messages[0].Images != 1 || last.Images != 1 || len(last.Results) != 2 || last.Text != "And this." {
			t.Errorf("got %+v", c.seen.Messages)
		}
	})
}

const breakpoint = `,"cache_control":{"type":"ephemeral"}`

func TestRequestsOnlyGrowAtTheEnd(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		var history []byte
		for _, answer := range []providertest.Reply{busy, plain, busy, busy, plain} {
			c.step(answer)
			body := bytes.ReplaceAll(c.seen.Body, []byte(breakpoint), nil)
			if !bytes.HasPrefix(body, history) {
				t.Fatalf("%s\ndoes not start with\n%s", body, history)
			}
			history = body[:bytes.LastIndexByte(body, ']')]
		}
	})
}

func TestAWideStepKeepsABreakpointAtThePreviousEnd(t *testing.T) {
	c := newChat(t, providertest.Messages)
	c.step(busy)
	c.step(providertest.Reply{Calls: slices.Repeat(busy.Calls, 15)})
	c.Purpose, c.Messages = events.PurposeSummary, append(c.Messages, events.UserMessage("Summarise."))
	c.ask(plain)
	marked := strings.Split(string(c.seen.Body), breakpoint)
	for i, end := range []string{`"Be brief."`, `"c00000002","content":"done"`, `"Summarise."`} {
		if len(marked) != 4 || !strings.HasSuffix(marked[i], end) {
			t.Fatalf("no breakpoint after %s in %s", end, c.seen.Body)
		}
	}
}

func TestOneOffRequestsWriteNoCache(t *testing.T) {
	for wire, model := range map[providertest.Wire]string{
		providertest.Messages: "p/m", providertest.Responses: "p/gpt-6.2-sol", providertest.Chat: "openrouter/anthropic/m",
	} {
		c := newChat(t, wire)
		c.Model, c.Tools = model, nil
		for _, c.Purpose = range []events.Purpose{events.PurposeWork, events.PurposeSummary, events.PurposeEvaluation} {
			c.ask(plain)
			writes := c.seen.Has("cache_control") || wire == providertest.Responses && !c.seen.Has("explicit")
			if writes != (c.Purpose == events.PurposeWork) || c.seen.Purpose != string(c.Purpose) {
				t.Errorf("%s: %s", c.Purpose, c.seen.Body)
			}
		}
	}
}

func TestStepsShareOneConnection(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		var opened atomic.Int32
		server := httptest.NewUnstartedServer(c.server)
		server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				opened.Add(1)
			}
		}
		server.Start()
		defer server.Close()
		transport := &http.Transport{MaxConnsPerHost: 1, Proxy: func(*http.Request) (*url.URL, error) { return url.Parse(server.URL) }}
		c.models = connect(t, c.wire, transport)
		const steps = 10
		for range steps {
			c.step(busy)
		}
		if n := opened.Load(); n > steps/2 { // a starved machine may give one up
			t.Errorf("%d connections for %d steps", n, steps)
		}
	})
}
