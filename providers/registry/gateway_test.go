package registry_test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"harness-node/events"
	"harness-node/internal/util/must"
	"harness-node/providers"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// recorder is a server in memory, whatever the host, that refuses the keys in expired.
type recorder struct {
	*registry.Registry
	seen    []providertest.Request
	expired string
	told    []string
}

func record(config map[string]registry.ProviderConfig, env map[string]string) *recorder {
	r := new(recorder)
	server := &providertest.Server{Answer: func(req providertest.Request) providertest.Reply {
		r.seen = append(r.seen, req)
		if key := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "); key != "" && strings.Contains(r.expired, key) {
			return providertest.Reply{Status: http.StatusUnauthorized, Error: "bad key " + key}
		}
		return providertest.Reply{Text: "ok"}
	}}
	r.Registry = must.Get(registry.New(registry.Config{Providers: config}, func(name string) string { return env[name] },
		registry.Options{Transport: server, OnKey: func(key string) { r.told = append(r.told, key) }}))
	return r
}

func (r *recorder) call(t *testing.T, model string) (providertest.Request, error) {
	_, err := r.Stream(t.Context(), &providers.Request{Model: model, MaxOutput: 100, Messages: []events.Message{events.UserMessage("Hi.")}}, nil)
	if len(r.seen) == 0 {
		return providertest.Request{}, err
	}
	return r.seen[len(r.seen)-1], err
}

func keysOf(header http.Header) (keys []string) {
	for _, name := range []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "X-Team"} {
		if value := header.Get(name); value != "" {
			keys = append(keys, name+": "+value)
		}
	}
	return keys
}

func TestEachServiceGetsItsAddressAndItsKindOfKey(t *testing.T) {
	type env = map[string]string
	const vertex = "https://aiplatform.googleapis.com/v1/projects/p/locations/global"
	custom := func(wire registry.Type, address string) map[string]registry.ProviderConfig {
		return map[string]registry.ProviderConfig{"x": {Type: wire, BaseURL: address, APIKeyEnv: "KEY"}}
	}
	for name, c := range map[string]struct {
		config                 map[string]registry.ProviderConfig
		env                    env
		model, url, keys, body string
	}{
		"the vendor": {model: "anthropic/m", env: env{"ANTHROPIC_API_KEY": "k", "ANTHROPIC_AUTH_TOKEN": "t"},
			url: "https://api.anthropic.com/v1/messages", keys: "Authorization: Bearer k"},
		"a gateway's token": {model: "anthropic/m", env: env{"ANTHROPIC_BASE_URL": "https://gw.test/claude/", "ANTHROPIC_AUTH_TOKEN": "t", "ANTHROPIC_CUSTOM_HEADERS": "x-team: web\n"},
			url: "https://gw.test/claude/v1/messages", keys: "Authorization: Bearer t, X-Team: web"},
		"a gateway's key": {model: "anthropic/m", env: env{"ANTHROPIC_BASE_URL": "https://gw.test", "ANTHROPIC_API_KEY": "k"},
			url: "https://gw.test/v1/messages", keys: "Authorization: Bearer k, X-Api-Key: k"},
		"the configuration first": {model: "openai/m", config: map[string]registry.ProviderConfig{"openai": {BaseURL: "https://mine.test/v1"}},
			env: env{"OPENAI_BASE_URL": "https://gw.test/v1", "OPENAI_CUSTOM_HEADERS": "X-Team: web"}, url: "https://mine.test/v1/responses"},
		"OpenAI's variable": {model: "openai/m", env: env{"OPENAI_BASE_URL": "https://gw.test/v1", "OPENAI_API_KEY": "k"},
			url: "https://gw.test/v1/responses", keys: "Authorization: Bearer k"},
		"Google's variable": {model: "gemini/m", env: env{"GOOGLE_GEMINI_BASE_URL": "https://gw.test", "GEMINI_API_KEY": "k"},
			url: "https://gw.test/v1beta/models/m:streamGenerateContent?alt=sse", keys: "X-Goog-Api-Key: k"},
		"Ollama by name":       {model: "ollama/m", env: env{"OLLAMA_HOST": "gpu.test"}, url: "http://gpu.test:11434/v1/chat/completions"},
		"Ollama on every host": {model: "ollama/m", env: env{"OLLAMA_HOST": "0.0.0.0:8080"}, url: "http://127.0.0.1:8080/v1/chat/completions"},
		"Ollama by port":       {model: "ollama/m", env: env{"OLLAMA_HOST": ":8080"}, url: "http://127.0.0.1:8080/v1/chat/completions"},
		"Ollama by IPv6":       {model: "ollama/m", env: env{"OLLAMA_HOST": "::1"}, url: "http://[::1]:11434/v1/chat/completions"},
		"Ollama by URL":        {model: "ollama/m", env: env{"OLLAMA_HOST": "https://gpu.test/llm"}, url: "https://gpu.test/llm/v1/chat/completions"},
		"Azure's Responses": {model: "x/m", config: custom(registry.TypeOpenAI, "https://r.cognitiveservices.azure.com/openai/?api-version=2025-04-01-preview"), env: env{"KEY": "k"},
			url: "https://r.cognitiveservices.azure.com/openai/responses?api-version=2025-04-01-preview", keys: "Api-Key: k", body: "reasoning.encrypted_content"},
		"Azure's chat, by Entra ID": {model: "x/m", config: custom(registry.TypeCompat, "https://r.services.ai.azure.com/openai/v1"), env: env{"KEY": "eyJx"},
			url: "https://r.services.ai.azure.com/openai/v1/chat/completions", keys: "Authorization: Bearer eyJx", body: "max_completion_tokens"},
		"Foundry": {model: "x/m", config: custom(registry.TypeAnthropic, "https://r.services.ai.azure.com/anthropic"), env: env{"KEY": "k"},
			url: "https://r.services.ai.azure.com/anthropic/v1/messages", keys: "X-Api-Key: k"},
		"Bedrock": {model: "x/anthropic.m", config: custom(registry.TypeAnthropic, "https://bedrock-mantle.us-east-1.api.aws/anthropic"), env: env{"KEY": "k"},
			url: "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages", keys: "Authorization: Bearer k, X-Api-Key: k"},
		"Claude on Vertex": {model: "x/m@1", config: custom(registry.TypeAnthropic, vertex), env: env{"KEY": "k"},
			url: vertex + "/publishers/anthropic/models/m@1:streamRawPredict", keys: "Authorization: Bearer k", body: "anthropic_version"},
		"Gemini on Vertex": {model: "x/m", config: custom(registry.TypeGemini, vertex), env: env{"KEY": "k"},
			url: vertex + "/publishers/google/models/m:streamGenerateContent?alt=sse", keys: "Authorization: Bearer k"},
	} {
		req, err := record(c.config, c.env).call(t, c.model)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if keys := strings.Join(keysOf(req.Header), ", "); req.URL.String() != c.url || keys != c.keys || !req.Has(c.body) {
			t.Errorf("%s: went to %s with %q and %s", name, req.URL, keys, req.Body)
		}
	}
}

func TestABadGatewayAddressNeverFallsBackOnTheVendor(t *testing.T) {
	for _, address := range []string{"gw.test", "https://me:hunter2@gw.test", "https://gw.test?key=hunter2"} {
		r := record(nil, map[string]string{"ANTHROPIC_BASE_URL": address, "ANTHROPIC_API_KEY": "k"})
		r.Discover(t.Context(), "anthropic/m")
		_, err := r.call(t, "anthropic/m")
		if err == nil || !strings.Contains(err.Error(), "ANTHROPIC_BASE_URL") || strings.Contains(err.Error(), "hunter2") || len(r.seen) > 0 {
			t.Errorf("%s gave %v after %d requests", address, err, len(r.seen))
		}
	}
}

func TestAKeyThatRotatesIsFetchedAgain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("api_key_command needs sh")
	}
	file := filepath.Join(t.TempDir(), "key")
	for life, config := range map[time.Duration]registry.ProviderConfig{time.Second: {APIKeyFile: file}, 5 * time.Minute: {APIKeyCommand: "cat " + file}} {
		synctest.Test(t, func(t *testing.T) {
			r := record(map[string]registry.ProviderConfig{"openai": config}, map[string]string{"OPENAI_API_KEY": "unused"})
			sends := func(inFile, want string) {
				t.Helper()
				must.Do(os.WriteFile(file, []byte(inFile+"\r\n"), 0o600))
				if req, err := r.call(t, "openai/m"); err != nil || req.Header.Get("Authorization") != "Bearer "+want {
					t.Fatalf("sent %q, and got %v; want %s", req.Header.Get("Authorization"), err, want)
				}
			}
			sends("first-key", "first-key")
			time.Sleep(life - time.Millisecond)
			sends("second-key", "first-key")
			time.Sleep(time.Millisecond)
			sends("second-key", "second-key")
			r.expired = "second-key"
			sends("third-key", "third-key")
			if got := strings.Join(r.told, " "); got != "first-key second-key third-key" {
				t.Errorf("OnKey was told %q", got)
			}

			fails := func(class providers.Class, cause string) {
				t.Helper()
				_, err := r.call(t, "openai/m")
				if failed, ok := errors.AsType[*providers.Error](err); !ok || failed.Class != class || !strings.Contains(err.Error(), cause) {
					t.Errorf("got %v, want a %s error with %q", err, class, cause)
				}
			}
			r.expired = "third-key"
			fails(providers.Permanent, "bad key [hidden]")
			must.Do(os.Remove(file))
			fails(providers.Transient, "api_key_")
		})
	}
}
