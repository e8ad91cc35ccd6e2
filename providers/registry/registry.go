// Package registry reaches every configured model by its "provider/model" name.
// Around each wire format it adds what all of them need: limits and prices,
// deadlines, and one limiter for each provider.
package registry

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"harness-node/providers"
)

// maxRemembered bounds each cache whose keys users choose.
const maxRemembered = 4096

// Options connect a Registry to the rest of the program.
type Options struct {
	// Transport carries every HTTP request. Nil means a pool of real connections.
	Transport http.RoundTripper
	// InProcess adds providers by name, in place of any other of that name.
	InProcess map[string]providers.Provider
	// OnKey, if set, is told each key that a file or a command gives, so that it can be kept secret.
	OnKey func(key string)
}

// Registry is safe for concurrent use.
type Registry struct {
	mu        sync.RWMutex
	config    Config
	providers map[string]*provider
	models    map[string]*model
}

// New validates config and reads the keys through getenv. A missing key is not
// an error until a model needs it.
func New(config Config, getenv func(string) string, options Options) (*Registry, error) {
	if err := config.validate(slices.Collect(maps.Keys(options.InProcess))); err != nil {
		return nil, err
	}
	if options.Transport == nil {
		options.Transport = newTransport()
	}
	if options.OnKey == nil {
		options.OnKey = func(string) {}
	}
	r := &Registry{config: config, providers: map[string]*provider{}, models: map[string]*model{}}
	for _, name := range config.providerNames() {
		r.providers[name] = connect(name, config.Providers[name], getenv, options)
	}
	for name, adapter := range options.InProcess {
		r.providers[name] = &provider{name: name, adapter: adapter, key: &keySource{}, config: ProviderConfig{}.withDefaults(name)}
	}
	return r, nil
}

// Check says why a model cannot be called, and what to set. It asks no server.
func (r *Registry) Check(model string) error {
	m, err := r.model(model)
	if err != nil {
		return err
	}
	if p := m.provider; p.unusable == nil && p.config.APIKeyFile != "" {
		if _, err := p.key.get(context.Background()); err != nil {
			return fmt.Errorf("provider %s: %w", p.name, err)
		}
	}
	return m.provider.unusable
}

// CheckName is Check for the name alone, whatever keys are set.
func (r *Registry) CheckName(model string) error {
	_, err := r.model(model)
	return err
}

// DefaultModel picks a model of the first built-in provider that has a key.
func (r *Registry) DefaultModel() (string, error) {
	var variables []string
	for _, b := range builtins {
		p := r.allProviders()[b.name]
		if b.defaultModel == "" || p.endpoint == nil {
			continue
		}
		if p.key.configured() {
			return b.defaultModel, nil
		}
		variables = append(variables, p.keyVariables[0])
	}
	return "", fmt.Errorf("no model is chosen and no key is set: set one of %s, or name a local model such as ollama/qwen3", strings.Join(variables, ", "))
}

// KeyVariables lists the environment variables from which a key may be read.
func (r *Registry) KeyVariables() []string {
	var names []string
	for _, p := range r.allProviders() {
		names = append(names, p.keyVariables...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ExtraHeaders gives each provider's, from the configuration or the environment. They often hold a gateway's key.
func (r *Registry) ExtraHeaders() (all []map[string]string) {
	for _, p := range r.allProviders() {
		all = append(all, p.config.ExtraHeaders)
	}
	return all
}

// Info returns what is known of a model so far, without waiting.
func (r *Registry) Info(model string) providers.Info {
	m, err := r.model(model)
	if err != nil {
		return providers.Info{}
	}
	return m.info()
}

// Discover asks the provider about a model, if it has not lately. Failure is not an error.
func (r *Registry) Discover(ctx context.Context, model string) {
	if m, err := r.model(model); err == nil {
		m.discover(ctx)
	}
}

// Stream makes one attempt at a model call, and prices it. progress may be nil.
func (r *Registry) Stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	m, err := r.model(req.Model)
	if err == nil {
		err = m.provider.unusable
	}
	if err != nil {
		return providers.Reply{}, &providers.Error{Class: providers.Permanent, Message: err.Error()}
	}
	return m.stream(ctx, req, progress)
}

func (r *Registry) model(name string) (*model, error) {
	r.mu.RLock()
	m := r.models[name]
	r.mu.RUnlock()
	if m != nil {
		return m, nil
	}
	providerName, id, err := splitModel(name)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.providers[providerName]
	if p == nil {
		return nil, fmt.Errorf("%q names an unknown provider: use one of %s, or add providers.%s to the configuration",
			name, strings.Join(slices.Sorted(maps.Keys(r.providers)), ", "), providerName)
	}
	if r.models[name] == nil {
		if len(r.models) == maxRemembered {
			clear(r.models)
		}
		r.models[name] = newModel(p, id, r.config.Models[name])
	}
	return r.models[name], nil
}
