package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Config is the part of the configuration file that concerns models.
type Config struct {
	Providers map[string]ProviderConfig `json:"providers,omitempty"`
	// Models is keyed by "provider/model".
	Models map[string]ModelConfig `json:"models,omitempty"`
}

// Type names a wire format.
type Type string

// The wire formats.
const (
	TypeAnthropic Type = "anthropic"
	TypeOpenAI    Type = "openai"
	TypeCompat    Type = "openai-compat"
	TypeGemini    Type = "gemini"
)

// ProviderConfig adjusts a built-in provider or describes a new one.
type ProviderConfig struct {
	Type      Type   `json:"type,omitzero"`
	BaseURL   string `json:"base_url,omitzero"`
	APIKeyEnv string `json:"api_key_env,omitzero"`
	// APIKeyFile and APIKeyCommand are for keys that change while the node runs.
	APIKeyFile    string            `json:"api_key_file,omitzero"`
	APIKeyCommand string            `json:"api_key_command,omitzero"`
	ExtraHeaders  map[string]string `json:"extra_headers,omitempty"`
	// MaxConcurrent caps this node's calls in flight. Zero is no cap.
	MaxConcurrent      int     `json:"max_concurrent,omitzero"`
	FirstTokenTimeoutS float64 `json:"first_token_timeout_s,omitzero"`
	IdleTimeoutS       float64 `json:"idle_timeout_s,omitzero"`
	// AllowUnterminatedStream takes a clean end of the stream for the end of the reply.
	AllowUnterminatedStream bool `json:"allow_unterminated_stream,omitzero"`
}

// ModelConfig overrides what is known of a model.
type ModelConfig struct {
	ContextWindowTokens int          `json:"context_window_tokens,omitzero"`
	MaxOutputTokens     int          `json:"max_output_tokens,omitzero"`
	Price               *PriceConfig `json:"price,omitzero"`
}

const (
	maxModelName = 256
	maxTimeoutS  = 24 * 60 * 60
)

var (
	providerName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$`)
	apiVersionQuery = regexp.MustCompile(`^api-version=[\w.-]+$`)
	variableName    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Validate names the first key that has a bad value.
func (c Config) Validate() error { return c.validate(nil) }

func (c Config) validate(inProcess []string) error {
	for _, name := range slices.Sorted(maps.Keys(c.Providers)) {
		if !providerName.MatchString(name) {
			return fmt.Errorf("providers: %q is not a name of letters, digits, dots, dashes and underscores", name)
		}
		if err := c.Providers[name].withDefaults(name).validate(); err != nil {
			return fmt.Errorf("providers.%s.%w", name, err)
		}
	}
	known := append(c.providerNames(), inProcess...)
	for _, model := range slices.Sorted(maps.Keys(c.Models)) {
		name, _, err := splitModel(model)
		if err != nil {
			return fmt.Errorf("models: %w", err)
		}
		if !slices.Contains(known, name) {
			return fmt.Errorf("models.%s: there is no provider %q", model, name)
		}
		if err := c.Models[model].validate(); err != nil {
			return fmt.Errorf("models.%s.%w", model, err)
		}
	}
	return nil
}

// providerNames lists the built-in and the configured providers.
func (c Config) providerNames() []string {
	names := slices.Collect(maps.Keys(c.Providers))
	for _, b := range builtins {
		names = append(names, b.name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (p ProviderConfig) withDefaults(name string) ProviderConfig {
	b := builtinNamed(name)
	p.Type = cmp.Or(p.Type, b.wire)
	p.BaseURL = strings.TrimRight(cmp.Or(p.BaseURL, b.baseURL), "/")
	p.FirstTokenTimeoutS = cmp.Or(p.FirstTokenTimeoutS, defaultFirstTokenS)
	p.IdleTimeoutS = cmp.Or(p.IdleTimeoutS, defaultIdleS)
	return p
}

// validate never quotes a value that might be a key put in the wrong place.
func (p ProviderConfig) validate() error {
	urlErr := validateURL(p.BaseURL)
	switch {
	case !slices.Contains([]Type{TypeAnthropic, TypeOpenAI, TypeCompat, TypeGemini}, p.Type):
		return fmt.Errorf("type: must be openai-compat, openai, anthropic or gemini, not %q", p.Type)
	case urlErr != nil:
		return fmt.Errorf("base_url: %w", urlErr)
	case len(slices.DeleteFunc([]string{p.APIKeyEnv, p.APIKeyFile, p.APIKeyCommand}, func(s string) bool { return s == "" })) > 1:
		return errors.New("api_key_env: only one of api_key_env, api_key_file and api_key_command may be set")
	case p.APIKeyEnv != "" && !variableName.MatchString(p.APIKeyEnv):
		return errors.New("api_key_env: must be the name of an environment variable, not the key itself")
	case p.MaxConcurrent < 0:
		return errors.New("max_concurrent: must not be negative")
	case p.FirstTokenTimeoutS < 0 || p.FirstTokenTimeoutS > maxTimeoutS:
		return fmt.Errorf("first_token_timeout_s: must be between 0 and %d", maxTimeoutS)
	case p.IdleTimeoutS < 0 || p.IdleTimeoutS > maxTimeoutS:
		return fmt.Errorf("idle_timeout_s: must be between 0 and %d", maxTimeoutS)
	}
	if err := validateHeaders(p.ExtraHeaders); err != nil {
		return fmt.Errorf("extra_headers: %w", err)
	}
	return nil
}

func validateURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("must be an http or https URL, such as http://127.0.0.1:8080/v1")
	case u.User != nil || strings.Contains(address, "#") || strings.Contains(address, "?") && !apiVersionQuery.MatchString(u.RawQuery):
		return errors.New("must hold no password, no fragment and no query but api-version; use api_key_env or extra_headers")
	}
	return nil
}

func validateHeaders(headers map[string]string) error {
	for name, value := range headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("%q or its value is not valid in HTTP", name)
		}
	}
	return nil
}

// KeyFiles lists the files that hold keys, which no agent may read.
func (c Config) KeyFiles() (files []string) {
	for _, p := range c.Providers {
		if p.APIKeyFile != "" {
			files = append(files, p.APIKeyFile)
		}
	}
	return files
}

func (m ModelConfig) validate() error {
	switch {
	case m.ContextWindowTokens < 0:
		return errors.New("context_window_tokens: must not be negative")
	case m.MaxOutputTokens < 0:
		return errors.New("max_output_tokens: must not be negative")
	case m.Price != nil:
		return m.Price.validate()
	}
	return nil
}

// splitModel parts "provider/model". The model's own ID may hold more slashes.
func splitModel(model string) (provider, id string, err error) {
	if len(model) > maxModelName {
		return "", "", fmt.Errorf("a model's name may have at most %d bytes", maxModelName)
	}
	provider, id, _ = strings.Cut(model, "/")
	if provider == "" || id == "" || strings.ContainsFunc(model, func(r rune) bool { return r <= ' ' || r == 0x7f }) {
		return "", "", fmt.Errorf("%q is not of the form provider/model, such as %s", model, builtins[0].defaultModel)
	}
	return provider, id, nil
}
