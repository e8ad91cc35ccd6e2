package registry_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// site serves documents by their path, and leaves calls to a scripted server.
type site struct {
	documents map[string]string
	answer    func(providertest.Request) providertest.Reply
}

func (s site) RoundTrip(r *http.Request) (*http.Response, error) {
	if text, ok := s.documents[r.URL.Path]; ok {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(text))}, nil
	}
	return (&providertest.Server{Answer: s.answer}).RoundTrip(r)
}

func always(reply providertest.Reply) site {
	return site{answer: func(providertest.Request) providertest.Reply { return reply }}
}

func open(t *testing.T, config registry.Config, s site) *registry.Registry {
	t.Helper()
	r, err := registry.New(config, onlyKeys, registry.Options{Transport: s})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func local(p registry.ProviderConfig) registry.Config {
	p.Type, p.BaseURL = registry.TypeCompat, "http://127.0.0.1/v1"
	return registry.Config{Providers: map[string]registry.ProviderConfig{"local": p}}
}

func call(r *registry.Registry, model, prompt string) (providers.Reply, providers.Class) {
	req := providers.Request{Model: model, Purpose: events.PurposeWork, Messages: []events.Message{events.UserMessage(prompt)}}
	reply, err := r.Stream(context.Background(), &req, nil)
	if failed, ok := errors.AsType[*providers.Error](err); ok {
		return reply, failed.Class
	}
	return reply, ""
}

func crowd(t *testing.T, r *registry.Registry, n int) {
	var group sync.WaitGroup
	for range n {
		group.Go(func() {
			if _, class := call(r, "local/m", "hi"); class != "" {
				t.Errorf("a call failed as %s", class)
			}
		})
	}
	group.Wait()
}

func TestDeadlinesIgnorePings(t *testing.T) {
	for _, c := range []struct {
		reply providertest.Reply
		class providers.Class
		after time.Duration
	}{
		{providertest.Reply{Ping: time.Second}, providers.Slow, 600 * time.Second},
		{providertest.Reply{Text: "ok", Ping: time.Second}, providers.Transient, 300 * time.Second},
		{providertest.Reply{Text: "ok", Delay: 599 * time.Second}, "", 599 * time.Second},
	} {
		for _, model := range []string{"anthropic/m", "openai/m", "gemini/m", "openrouter/m"} {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				if _, class := call(open(t, registry.Config{}, always(c.reply)), model, "hi"); class != c.class || time.Since(start) != c.after {
					t.Errorf("%s: %q after %v, want %q after %v", model, class, time.Since(start), c.class, c.after)
				}
			})
		}
	}
}

func TestMaxConcurrentQueuesCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		crowd(t, open(t, local(registry.ProviderConfig{MaxConcurrent: 2}), always(providertest.Reply{Text: "ok", Delay: time.Second})), 10)
		if took := time.Since(start); took != 5*time.Second {
			t.Errorf("took %v", took)
		}
	})
}

func TestThrottlingHoldsEveryoneAndThenRampsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int32
		r := open(t, local(registry.ProviderConfig{}), site{answer: func(providertest.Request) providertest.Reply {
			if sent.Add(1) == 1 {
				return providertest.Reply{Status: http.StatusTooManyRequests, RetryAfter: 5 * time.Second}
			}
			return providertest.Reply{Text: "ok", Delay: time.Second}
		}})
		call(r, "local/m", "hi")
		var group sync.WaitGroup
		group.Go(func() { crowd(t, r, 15) })
		time.Sleep(4500 * time.Millisecond)
		for second, want := range []int32{0, 1, 3, 7, 15} {
			if got := sent.Load() - 1; got != want {
				t.Errorf("second %d: %d calls sent, want %d", 4+second, got, want)
			}
			time.Sleep(time.Second)
		}
		group.Wait()
	})
}

func TestASpentModelIsLeftAloneAndOthersGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		r := open(t, local(registry.ProviderConfig{}), site{answer: func(req providertest.Request) providertest.Reply {
			if req.Model == "other" {
				return providertest.Reply{Text: "ok"}
			}
			asked++
			return providertest.Reply{Status: http.StatusTooManyRequests, Error: "requests per day", RetryAfter: time.Hour}
		}})
		call(r, "local/m", "hi")
		_, spent := call(r, "local/m", "hi")
		_, other := call(r, "local/other", "hi")
		if spent != providers.Quota || other != "" || asked != 1 {
			t.Errorf("got %q and %q after %d requests", spent, other, asked)
		}
		time.Sleep(time.Hour)
		if call(r, "local/m", "hi"); asked != 2 {
			t.Error("the model was not tried after its reset")
		}
	})
}

func TestWindowsAreDiscovered(t *testing.T) {
	for _, c := range []struct{ model, path, document string }{
		{"anthropic/m", "/v1/models/m", `{"max_input_tokens":4096}`},
		{"gemini/m", "/v1beta/models/m", `{"inputTokenLimit":4096}`},
		{"openrouter/a/m", "/api/v1/models", `{"data":[{"id":"a/m","context_length":9,"top_provider":{"context_length":4096,"max_completion_tokens":null}}]}`},
		{"local/m", "/v1/models", `{"data":[{"id":"m","max_model_len":4096}]}`},
		{"local/m", "/props", `{"default_generation_settings":{"n_ctx":4096}}`},
		{"local/m", "/api/v1/models", `{"models":[{"key":"m","loaded_instances":[{"config":{"context_length":4096}}]}]}`},
		{"ollama/m", "/api/ps", `{"models":[{"name":"m:latest","context_length":4096}]}`},
	} {
		r := open(t, local(registry.ProviderConfig{}), site{documents: map[string]string{c.path: c.document}})
		r.Discover(t.Context(), c.model)
		if info := r.Info(c.model); info.Window != 4096 || info.WindowSource != providers.SourceProvider {
			t.Errorf("%s at %s: got %+v", c.model, c.path, info)
		}
	}
}

func TestCallsArePriced(t *testing.T) {
	config := registry.Config{Models: map[string]registry.ModelConfig{
		"anthropic/mine": {Price: &registry.PriceConfig{Input: new(1.0), Output: new(2.0)}},
	}}
	r := open(t, config, always(providertest.Reply{Text: "ok", Usage: &providertest.Usage{Input: 1e5, Output: 1e4, CacheRead: 1e5, CacheWrite: 1e5}}))
	for model, want := range map[string]float64{
		"anthropic/claude-sonnet-5-5":          0.2 + 0.1 + 0.01 + 0.25,
		"anthropic/claude-sonnet-5-5-20261101": 0.2 + 0.1 + 0.01 + 0.25,
		"openai/gpt-6.2-sol":                   0.4 + 0.15 + 0.02 + 0.5, // a long prompt
		"anthropic/mine":                       0.1 + 0.02 + 0.1 + 0.125,
		"anthropic/unknown":                    0,
	} {
		if reply, _ := call(r, model, "hi"); math.Abs(reply.Usage.CostUSD-want) > 1e-9 || r.Info(model).Priced != (want > 0) {
			t.Errorf("%s cost %v, want %v", model, reply.Usage.CostUSD, want)
		}
	}
}

func TestSilentTruncationIsAnOverflow(t *testing.T) {
	s := always(providertest.Reply{Text: "ok", Usage: &providertest.Usage{Input: 2050, Output: 1}})
	s.documents = map[string]string{"/api/ps": `{"models":[{"name":"m","context_length":4096}]}`}
	r := open(t, registry.Config{}, s)
	if _, class := call(r, "ollama/m", strings.Repeat("word ", 2000)); class != "" {
		t.Errorf("a prompt that fits failed as %s", class)
	}
	if reply, class := call(r, "ollama/m", strings.Repeat("word ", 9000)); class != providers.Overflow || reply.Parts != nil || reply.Usage.Input == 0 {
		t.Errorf("got %+v, %q", reply, class)
	}
}

func TestAnUnterminatedStreamNeedsLeave(t *testing.T) {
	for allow, want := range map[bool]providers.Class{false: providers.Transient, true: ""} {
		r := open(t, local(registry.ProviderConfig{AllowUnterminatedStream: allow}), always(providertest.Reply{Text: "ok", Cut: true}))
		if _, class := call(r, "local/m", "hi"); class != want {
			t.Errorf("allowed %v: got %q", allow, class)
		}
	}
}

func TestAMissingKeyNamesItsVariable(t *testing.T) {
	r, err := registry.New(registry.Config{}, func(string) string { return "" }, registry.Options{Transport: site{}})
	if err != nil {
		t.Fatal(err)
	}
	if err := r.Check("openai/m"); err == nil || !strings.Contains(err.Error(), "OPENAI_API_KEY") {
		t.Errorf("got %v", err)
	}
	if err := r.Check("ollama/m"); err != nil {
		t.Error(err)
	}
}

// onlyKeys is an environment with every provider's key, and no gateway.
func onlyKeys(name string) string {
	if strings.HasSuffix(name, "KEY") {
		return "a-key"
	}
	return ""
}
