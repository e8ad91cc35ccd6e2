package registry_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"harness-node/providers/registry"
)

func TestABadValueIsNamedAndNeverQuoted(t *testing.T) {
	for key, text := range map[string]string{
		"providers.x.type":                      `{"providers":{"x":{"base_url":"http://127.0.0.1"}}}`,
		"providers.x.base_url":                  `{"providers":{"x":{"type":"openai"}}}`,
		"providers.openai.base_url":             `{"providers":{"openai":{"base_url":"https://me:sk-secret@example.com"}}}`,
		"providers.openai.api_key_env":          `{"providers":{"openai":{"api_key_env":"sk-secret"}}}`,
		"providers.openai.extra_headers":        `{"providers":{"openai":{"extra_headers":{"X":"sk-secret\n"}}}}`,
		"providers.openai.max_concurrent":       `{"providers":{"openai":{"max_concurrent":-1}}}`,
		"providers.openai.idle_timeout_s":       `{"providers":{"openai":{"idle_timeout_s":-1}}}`,
		"models":                                `{"models":{"bare":{}}}`,
		"models.x/m":                            `{"models":{"x/m":{}}}`,
		"models.openai/m.context_window_tokens": `{"models":{"openai/m":{"context_window_tokens":-1}}}`,
		"models.openai/m.price":                 `{"models":{"openai/m":{"price":{"input":1}}}}`,
	} {
		var config registry.Config
		if err := json.Unmarshal([]byte(text), &config); err != nil {
			t.Fatal(err)
		}
		if err := config.Validate(); err == nil || !strings.HasPrefix(err.Error(), key+":") || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestTheDefaultModelFollowsTheKey(t *testing.T) {
	env := map[string]string{}
	choose := func() (string, error) {
		r, err := registry.New(registry.Config{}, func(name string) string { return env[name] }, registry.Options{Transport: site{}})
		if err != nil || !slices.Contains(r.KeyVariables(), "GOOGLE_API_KEY") {
			t.Fatalf("got %v, or a key variable is missing", err)
		}
		return r.DefaultModel()
	}
	if _, err := choose(); err == nil || !strings.Contains(err.Error(), "ANTHROPIC_API_KEY") {
		t.Errorf("got %v", err)
	}
	env["GOOGLE_API_KEY"] = "a-key"
	if model, err := choose(); err != nil || !strings.HasPrefix(model, "gemini/") {
		t.Errorf("got %q, %v", model, err)
	}
}
