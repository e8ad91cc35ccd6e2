package providers_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/go-json-experiment/json"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"google.golang.org/genai"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
)

func sse(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func delta(members string) string { return `{"choices":[{"delta":{` + members + `}}]}` }

const finish = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`

// oddStreams are what real servers send and providertest does not.
var oddStreams = []struct {
	name string
	wire providertest.Wire
	body string
	// want is the reply's stop and then each part, and replayed what the next request holds.
	want, replayed string
	usage          events.Usage
}{
	{name: "BOM, CRLF, comments, split data and no last line", wire: providertest.Chat, want: "done|a",
		body: "\ufeffdata:{\"choices\":\r\ndata: [{\"delta\":{\"content\":\"a\"}}]}\r\n\r\n: ping\r\n\r\ndata: " + finish},
	{name: "DeepSeek's usage", wire: providertest.Chat, want: "done", usage: events.Usage{Input: 3, CacheRead: 7, Output: 2},
		body: sse(`{"choices":[{"finish_reason":"stop"}],"usage":{"prompt_tokens":10,"prompt_cache_hit_tokens":7,"completion_tokens":2}}`, `{"usage":null}`)},
	{name: "OpenRouter's cost and overlapping counts", wire: providertest.Chat, want: "done", usage: events.Usage{CacheRead: 8, CacheWrite: 4, CostUSD: 0.5},
		body: sse(finish, `{"usage":{"prompt_tokens":10,"cost":0.5,"prompt_tokens_details":{"cached_tokens":8,"cache_write_tokens":4}}}`)},
	{name: "calls without indexes or IDs", wire: providertest.Chat, want: `done|a{"x":1}|a{"x":2}`, body: sse(
		delta(`"tool_calls":[{"function":{"name":"a","arguments":"{\"x\":1}"}},{"function":{"name":"a","arguments":{"x":2}}}]`), finish)},
	{name: "interleaved calls", wire: providertest.Chat, want: `done|a{}|b{}`, body: sse(
		delta(`"tool_calls":[{"index":0,"function":{"name":"a","arguments":"{"}},{"index":1,"function":{"name":"b","arguments":null}}]`),
		delta(`"tool_calls":[{"index":0,"function":{"name":"a","arguments":"}"}}]`), finish)},
	{name: "a refusal member", wire: providertest.Chat, want: "refused|no", body: sse(delta(`"refusal":"no"`), finish)},
	{name: "Ollama's reasoning", wire: providertest.Chat, want: "done|r|a", replayed: `"reasoning":"r"`, body: sse(delta(`"reasoning":"r","content":"a"`), finish)},
	{name: "OpenRouter's details", wire: providertest.Chat, want: "done|rs|a", replayed: `[{"signature":"x","text":"rs","type":"reasoning.text"}]`, body: sse(
		delta(`"reasoning":"r","reasoning_details":[{"type":"reasoning.text","text":"r"}]`),
		delta(`"reasoning":"s","reasoning_details":[{"type":"reasoning.text","text":"s","signature":"x"}]`), delta(`"content":"a"`), finish)},
	{name: "unsigned thinking and a whole call", wire: providertest.Messages, want: `done|r|a{"x":1}`, replayed: `"content":[{"type":"tool_use"`,
		usage: events.Usage{Input: 9, Output: 4, CacheRead: 2}, body: sse(
			`{"type":"message_start","message":{"usage":{"input_tokens":5,"output_tokens":1,"cache_read_input_tokens":2}}}`,
			`{"type":"content_block_start","content_block":{"type":"thinking","thinking":"r"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","name":"a","input":{"x":1}}}`, `{"type":"content_block_stop","index":1}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":9,"output_tokens":4,"cache_read_input_tokens":null}}`, `{"type":"message_stop"}`)},
	{name: "a signature on an empty text behind a call", wire: providertest.Gemini, want: `done|a{}|`, replayed: `},{"text":"","thoughtSignature":"skip_thought_signature_validator"}]`, body: sse(
		`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"a","args":{}}}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"text":"","thoughtSignature":"skip_thought_signature_validator"}]},"finishReason":"STOP"}]}`)},
	{name: "Mistral's lists of content", wire: providertest.Chat, want: "done|r|a", body: sse(
		delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"r"}]},{"type":"text","text":"a"}]`), delta(`"content":null`), finish)},
	{name: "items only in the response", wire: providertest.Responses, want: "refused|no", body: sse(
		`{"type":"response.completed","response":{"usage":null,"output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}}`)},
	{name: "deltas only", wire: providertest.Responses, want: "cut_off|a", body: sse(
		`{"type":"response.output_text.delta","delta":"a"}`, `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`)},
	{name: "a blocked prompt", wire: providertest.Gemini, want: "refused", usage: events.Usage{Input: 8},
		body: sse(`{"promptFeedback":{"blockReason":"OTHER"},"usageMetadata":{"promptTokenCount":5,"toolUsePromptTokenCount":3}}`)},
}

func TestOddStreams(t *testing.T) {
	for _, odd := range oddStreams {
		t.Run(odd.name, func(t *testing.T) {
			c, answer := newChat(t, odd.wire), providertest.Reply{Raw: odd.body}
			reply := c.ask(answer)
			got := string(reply.Stop)
			for _, p := range reply.Parts {
				got += "|" + p.Text.String() + p.Name + string(p.Arguments)
			}
			reply.Usage.CostUnknown = false // the model has no price, whatever the stream
			if unreported := odd.usage.Total() == 0; got != odd.want || reply.Usage.Estimated != unreported || !unreported && reply.Usage != odd.usage {
				t.Errorf("got %s with %+v, want %s with %+v", got, reply.Usage, odd.want, odd.usage)
			}
			c.step(answer)
			if c.ask(plain); !strings.Contains(string(c.seen.Body), odd.replayed) {
				t.Errorf("%s lacks %s", c.seen.Body, odd.replayed)
			}
		})
	}
}

func TestAFailedResponseKeepsItsUsage(t *testing.T) {
	c := newChat(t, providertest.Responses)
	reply, err := c.try(providertest.Reply{Raw: sse(`{"type":"response.failed","response":{"error":{"code":"server_error"},"usage":{"input_tokens":7}}}`)})
	if got := c.failure(reply, err); got.Status != 500 || reply.Usage.Input != 7 {
		t.Errorf("got %+v, %+v", reply, *got)
	}
}

func TestAServerThatLingersDoesNotHoldTheReply(t *testing.T) {
	for _, body := range []string{sse(finish), sse(finish, "[DONE]")} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			newChat(t, providertest.Chat).ask(providertest.Reply{Raw: body, Ping: time.Second / 10})
			if took := time.Since(start); took > 5*time.Second {
				t.Errorf("took %v", took)
			}
		})
	}
}

// closing notes whether the last request gave its connection up.
type closing struct {
	canned
	closed bool
}

func (c *closing) RoundTrip(r *http.Request) (*http.Response, error) {
	c.closed = r.Close
	return c.canned.RoundTrip(r)
}

func TestConnectionsToLlamaCppAreNotReused(t *testing.T) {
	for _, name := range []string{"llama.cpp", "uvicorn"} {
		c, server := newChat(t, providertest.Chat), &closing{canned: canned{200, http.Header{"Server": {name}}, sse(finish)}}
		c.models = connect(t, c.wire, server)
		c.step(plain)
		if c.ask(plain); server.closed != (name == "llama.cpp") {
			t.Errorf("%s: closed is %v", name, server.closed)
		}
	}
}

// The vendors' own types must find each call where we put it.
func TestTheSDKsReadOurRequests(t *testing.T) {
	onEveryWire(t, func(t *testing.T, c *chat) {
		c.step(busy)
		c.ask(plain)
		var id string
		switch c.wire {
		case providertest.Messages:
			id = decoded[struct {
				Messages []anthropic.Message `json:"messages"`
			}](c).Messages[1].Content[2].AsToolUse().ID
		case providertest.Chat:
			id = decoded[openai.ChatCompletionNewParams](c).Messages[2].OfAssistant.ToolCalls[0].OfFunction.ID
		case providertest.Responses:
			id = decoded[struct {
				Input []responses.ResponseOutputItemUnion `json:"input"`
			}](c).Input[3].AsFunctionCall().CallID
		case providertest.Gemini:
			id = decoded[struct {
				Contents []genai.Content `json:"contents"`
			}](c).Contents[1].Parts[1].FunctionCall.ID
		}
		if id != c.seen.Messages[1].Calls[0].ID {
			t.Errorf("got call %q", id)
		}
	})
}

func decoded[T any](c *chat) (v T) {
	if err := json.Unmarshal(c.seen.Body, &v); err != nil {
		c.t.Fatal(err)
	}
	return v
}

// billedStreams hold the members that decide a call's price, and the starts of hidden reasoning.
var billedStreams = []string{
	sse(finish, `{"usage":{"prompt_tokens":10,"cost":0.05,"is_byok":true,"cost_details":{"upstream_inference_cost":1}}}`),
	sse(delta(`"reasoning_details":[{"type":"reasoning.encrypted","id":"a:0","data":"x"}],"tool_calls":[{"id":"a:0","function":{"name":"a"},"extra_content":{"google":{}}}]`), finish),
	sse(`{"type":"message_start","message":{"usage":{"cache_creation_input_tokens":9,"cache_creation":{"ephemeral_1h_input_tokens":4}}}}`,
		`{"type":"content_block_start","content_block":{"type":"thinking"}}`, `{"type":"message_stop"}`),
	sse(`{"type":"response.output_item.added","item":{"type":"reasoning"}}`, `{"type":"response.reasoning_summary_text.delta","delta":"r"}`,
		`{"type":"response.completed","response":{"service_tier":"flex","usage":{"input_tokens":9,"input_tokens_details":{"cache_write_tokens":4}}}}`),
	sse(`{"candidates":[{"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":5,"serviceTier":"flex","trafficType":"ON_DEMAND_FLEX"}}`),
}

// Whatever a server sends, the result is a classified error or a reply that can be journalled,
// and it takes nothing off the bill.
func FuzzStream(f *testing.F) {
	for _, odd := range oddStreams {
		f.Add(odd.body)
	}
	for _, body := range billedStreams {
		f.Add(body)
	}
	for _, wire := range providertest.Wires() {
		c := newChat(f, wire)
		c.models = connect(f, wire, seeder{f, c.server})
		c.ask(busy)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, wire := range providertest.Wires() {
			reply, err := newChat(t, wire).receive(canned{200, nil, body})
			if _, classified := errors.AsType[*providers.Error](err); classified == (reply.Stop != "") {
				t.Fatalf("%s: got %+v, %v", wire, reply, err)
			}
			u := reply.Usage
			if _, err := json.Marshal(u); err != nil || min(u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Total()) < 0 || u.CostUSD < 0 {
				t.Fatalf("%s: the usage is %+v, %v", wire, u, err)
			}
			for _, p := range reply.Parts {
				p.Arguments = nil // the runtime checks these
				if _, err := json.Marshal(p); err != nil {
					t.Fatalf("%s: %v", wire, err)
				}
			}
		}
	})
}

// seeder adds every response to the corpus.
type seeder struct {
	f    *testing.F
	next http.RoundTripper
}

func (s seeder) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := s.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	s.f.Add(string(body))
	return canned{resp.StatusCode, nil, string(body)}.RoundTrip(r)
}

func BenchmarkStep(b *testing.B) {
	for _, wire := range providertest.Wires() {
		b.Run(string(wire), func(b *testing.B) {
			c := newChat(b, wire)
			for range 100 {
				c.step(busy)
				c.Messages[len(c.Messages)-1].Parts[0].Content = events.NewText(strings.Repeat("some output\n", 300))
			}
			c.server.Cheap = true
			b.ReportAllocs()
			for b.Loop() {
				c.ask(busy)
			}
		})
	}
}
