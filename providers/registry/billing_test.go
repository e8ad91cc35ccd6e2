package registry_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/providers"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

func near(got, want float64) bool { return math.Abs(got-want) < 1e-9 }

// ask makes a call with a tool on offer, as change leaves it.
func ask(t *testing.T, r *registry.Registry, model string, change func(*providers.Request)) (events.Usage, providers.Class) {
	req := providers.Request{
		Model: model, Purpose: events.PurposeWork, MaxOutput: 20_000, Messages: []events.Message{events.UserMessage(strings.Repeat("word", 1000))},
		Tools: []events.ToolSpec{{Name: "bash", Description: events.NewText("Run."), Schema: []byte(`{"type":"object"}`)}},
	}
	change(&req)
	reply, err := r.Stream(t.Context(), &req, nil)
	if failed, ok := errors.AsType[*providers.Error](err); ok {
		return reply.Usage, failed.Class
	}
	return reply.Usage, ""
}

func asIs(*providers.Request)          {}
func onFlex(req *providers.Request)    { req.Flex = true }
func forAnHour(req *providers.Request) { req.LongCache = true }

func withPrice(model, price string) registry.Config {
	config := new(registry.Config)
	return *must.Get(config, json.Unmarshal(fmt.Appendf(nil, `{"models":{%q:{"price":%s}}}`, model, price), config))
}

func TestAnIntroductoryRateEndsOnItsDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := open(t, registry.Config{}, always(providertest.Reply{Text: "ok", Usage: &providertest.Usage{Input: 1e6}}))
		time.Sleep(time.Until(time.Date(2026, 12, 31, 23, 59, 59, 0, time.UTC)))
		for _, want := range []float64{0.75, 1.5} {
			if usage, _ := ask(t, r, "gemini/gemini-3.8-flash", asIs); !near(usage.CostUSD, want) {
				t.Errorf("$%v at %v, want $%v", usage.CostUSD, time.Now(), want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestTheDefaultModelsAreInTheTable(t *testing.T) {
	r := open(t, registry.Config{}, site{})
	for model, window := range map[string]int{"anthropic/claude-sonnet-5-5": 1_000_000, "openai/gpt-6.2-sol": 922_000, "gemini/gemini-3.8-flash": 1_048_576} {
		if info := r.Info(model); !info.Priced || info.Window != window || info.Price.CacheRead >= info.Price.Input {
			t.Errorf("%s: %+v", model, info)
		}
	}
}

func TestConfiguredPricesHaveTiers(t *testing.T) {
	config := withPrice("anthropic/m", `{"input":1,"output":1,"tiers":[{"above_tokens":1000,"input":2,"output":1},{"above_tokens":2000,"input":3,"output":1}]}`)
	for tokens, want := range map[int]float64{1000: 0.001, 1001: 0.002002, 3000: 0.009} {
		r := open(t, config, always(providertest.Reply{Text: "ok", Usage: &providertest.Usage{Input: tokens}}))
		if usage, _ := ask(t, r, "anthropic/m", asIs); !near(usage.CostUSD, want) {
			t.Errorf("%d tokens cost $%v, want $%v", tokens, usage.CostUSD, want)
		}
	}
	for tiers, want := range map[string]string{
		`{"input":2,"output":2}`:                      "price.tiers[0].above_tokens: must be more than 0",
		`{"above_tokens":9,"input":2}`:                "price.tiers[0]: needs both",
		`{"above_tokens":9,"input":2,"output":-1}`:    "price.tiers[0]: must not be negative",
		`{"above_tokens":9,"input":2,"output":2}, {}`: "price.tiers[1].above_tokens: must be more than 9",
	} {
		if err := withPrice("anthropic/m", `{"input":1,"output":1,"tiers":[`+tiers+`]}`).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", tiers, err, want)
		}
	}
}

func TestACallIsPricedAsItWasServed(t *testing.T) {
	groq := withPrice("groq/m", `{"input":2,"output":2}`)
	groq.Providers = map[string]registry.ProviderConfig{"groq": {Type: registry.TypeOpenAI, BaseURL: "http://127.0.0.1/v1"}}
	for _, c := range []struct {
		model    string
		change   func(*providers.Request)
		standard bool
		want     float64
	}{
		{"openai/gpt-6.2-sol", onFlex, false, 0.125},
		{"openai/gpt-6.2-sol", onFlex, true, 0.25},
		{"gemini/gemini-4-argon", onFlex, false, 0.2},
		{"gemini/gemini-4-argon", onFlex, true, 0.4},
		{"groq/m", onFlex, false, 0.25},
		{"anthropic/claude-sonnet-5-5", onFlex, false, 0.25},
		{"anthropic/claude-sonnet-5-5", forAnHour, false, 0.4},
		{"openai/gpt-6.2-sol", forAnHour, false, 0.25},
	} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)))
			r := open(t, groq, always(providertest.Reply{Text: "ok", Standard: c.standard, Usage: &providertest.Usage{CacheWrite: 1e5}}))
			if usage, _ := ask(t, r, c.model, c.change); !near(usage.CostUSD, c.want) {
				t.Errorf("%s: got %+v, want $%v", c.model, usage, c.want)
			}
		})
	}
}

func TestOpenRouterCostsIncludeTheUpstreamsBill(t *testing.T) {
	for reported, want := range map[string]events.Usage{
		`"cost":0.05,"is_byok":true,"cost_details":{"upstream_inference_cost":1}`:    {CostUSD: 1.05},
		`"cost":0,"is_byok":true,"cost_details":{"upstream_inference_cost":1}`:       {CostUSD: 1},
		`"cost":1,"is_byok":false,"cost_details":{"upstream_inference_cost":1}`:      {CostUSD: 1},
		`"cost":0.05,"is_byok":true,"cost_details":{"upstream_inference_cost":null}`: {CostUnknown: true},
	} {
		stream := `data: {"choices":[{"delta":{"content":"ok"},"finish_reason":"stop"}],"usage":{"prompt_tokens":9,` + reported + "}}\n\ndata: [DONE]\n\n"
		usage, _ := ask(t, open(t, registry.Config{}, always(providertest.Reply{Raw: stream})), "openrouter/a/m", asIs)
		if !near(usage.CostUSD, want.CostUSD) || usage.CostUnknown != want.CostUnknown {
			t.Errorf("%s: got %+v", reported, usage)
		}
	}
}

func TestOnlyAMissingPriceIsUnknown(t *testing.T) {
	r := open(t, withPrice("ollama/free", `{"input":0,"output":0}`), always(providertest.Reply{Text: "ok"}))
	for model, want := range map[string]bool{"ollama/free": false, "ollama/other": true} {
		if usage, _ := ask(t, r, model, asIs); usage.CostUnknown != want {
			t.Errorf("%s: got %+v", model, usage)
		}
	}
}

func TestASilentCallGetsTimeToThinkAndIsCharged(t *testing.T) {
	const (
		reasoning = `data: {"type":"response.output_item.added","item":{"type":"reasoning","id":"rs_1"}}` + "\n\n"
		thinking  = `data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking"}}` + "\n\n"
	)
	for _, c := range []struct {
		model  string
		reply  providertest.Reply
		after  time.Duration
		output int
	}{
		{"openai/gpt-6.2-sol", providertest.Reply{Raw: reasoning, Hang: true, Delay: time.Minute}, 11 * time.Minute, 20_000},
		{"anthropic/claude-sonnet-5-5", providertest.Reply{Raw: thinking, Hang: true}, 10 * time.Minute, 20_000},
		{"openai/gpt-6.2-sol", providertest.Reply{Text: "Now the file.", Hang: true}, 5 * time.Minute, 15_000},
		{"gemini/gemini-3.8-flash", providertest.Reply{Delay: time.Hour}, 10 * time.Minute, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			usage, _ := ask(t, open(t, registry.Config{}, always(c.reply)), c.model, asIs)
			if time.Since(start) != c.after || usage.Input < 1000 || usage.Output != c.output || usage.CostUSD == 0 || !usage.Estimated {
				t.Errorf("%s: %+v after %v", c.model, usage, time.Since(start))
			}
		})
	}
}

func TestAnOptionThatIsRefusedIsLeftOut(t *testing.T) {
	progress := func(r providertest.Request) bool { return r.Progress }
	for _, c := range []struct {
		model, refusal string
		change         func(*providers.Request)
		asked          func(providertest.Request) bool
	}{
		{"anthropic/m", "tools.0.custom.eager_input_streaming: Extra inputs are not permitted", asIs, progress},
		{"openai/gpt-6.2-sol", "Your organization must be verified to generate reasoning summaries.", asIs, progress},
		{"openai/m", "Invalid service_tier argument", onFlex, func(r providertest.Request) bool { return r.Flex }},
		{"anthropic/m", "cache_control.ttl: Extra inputs are not permitted", forAnHour, func(r providertest.Request) bool { return r.LongCache }},
	} {
		r := open(t, registry.Config{}, site{answer: func(req providertest.Request) providertest.Reply {
			if c.asked(req) {
				return providertest.Reply{Status: 400, Error: c.refusal}
			}
			return providertest.Reply{Text: "ok"}
		}})
		for _, want := range []providers.Class{providers.Transient, ""} {
			if _, class := ask(t, r, c.model, c.change); class != want {
				t.Errorf("%s: got %q, want %q", c.refusal, class, want)
			}
		}
	}
}

func TestAFullFlexTierHoldsNoOtherCallBack(t *testing.T) {
	for refusal, want := range map[string]providers.Class{"Resource unavailable": providers.NoCapacity, "Rate limit reached": providers.Transient} {
		synctest.Test(t, func(t *testing.T) {
			r := open(t, registry.Config{}, always(providertest.Reply{Status: 429, Error: refusal}))
			usage, class := ask(t, r, "openai/m", onFlex)
			start := time.Now()
			ask(t, r, "openai/m", asIs)
			if held := time.Since(start) > 0; class != want || usage.Total() > 0 || held != (want == providers.Transient) {
				t.Errorf("%s: %q with %+v, and the next call waited %v", refusal, class, usage, time.Since(start))
			}
		})
	}
}
