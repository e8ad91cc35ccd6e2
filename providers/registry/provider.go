package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"harness-node/providers"
	"harness-node/providers/internal/wire"
)

// Models think in silence and local servers read long prompts slowly, so both are generous.
const (
	defaultFirstTokenS = 600
	defaultIdleS       = 300
)

// provider is one server, with the state that all of its callers share.
type provider struct {
	name    string
	config  ProviderConfig
	adapter providers.Provider
	// endpoint is nil for a provider in this process.
	endpoint     *wire.Endpoint
	keyVariables []string
	key          *keySource
	// unusable says why the provider cannot be called, such as a missing key.
	unusable error
	limiter  limiter
}

func connect(name string, config ProviderConfig, getenv func(string) string, options Options) *provider {
	b := builtinNamed(name)
	config, urlErr := config.withEnvironment(b, getenv)
	config = config.withDefaults(name)
	if name == "ollama" && !strings.HasSuffix(config.BaseURL, "/v1") {
		config.BaseURL += "/v1" // Ollama's address is usually given without it
	}
	p := &provider{name: name, config: config, keyVariables: b.keyVariables}
	p.limiter.maxRunning = config.MaxConcurrent
	if config.APIKeyEnv != "" {
		p.keyVariables = []string{config.APIKeyEnv}
	}
	var keyErr error
	p.key, keyErr = newKeySource(config, p.keyVariables, config.APIKeyEnv != "" || b.hosted(config.BaseURL), getenv, options.OnKey)
	if err := cmp.Or(urlErr, keyErr); err != nil {
		p.unusable = fmt.Errorf("provider %s: %w", name, err)
	}
	p.endpoint = &wire.Endpoint{
		Name: name, Authorize: p.authorize, Secrets: p.key.secrets, ExtraHeaders: config.ExtraHeaders,
		Transport: options.Transport, AllowUnterminated: config.AllowUnterminatedStream,
	}
	p.endpoint.SetURL(config.BaseURL)
	p.adapter = newAdapter(config.Type, p.endpoint)
	return p
}

// stream makes a call once the limiter lets it.
func (p *provider) stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	permit, err := p.limiter.acquire(ctx, req.Model)
	if err != nil {
		return providers.Reply{}, err
	}
	defer func() { permit.release(err) }()
	var reply providers.Reply
	key, err := p.key.get(ctx)
	if err != nil { // the next try may find it
		return reply, cmp.Or(ctx.Err(), error(p.errorf(providers.Transient, "%v", err)))
	}
	reply, err = p.streamWithTimeouts(ctx, req, permit.accepted, progress)
	// A key that rotates can expire early. Only a new key that is refused too needs the operator.
	if failed, ok := errors.AsType[*providers.Error](err); ok && failed.Status == http.StatusUnauthorized && p.key.replace(ctx, key) {
		reply, err = p.streamWithTimeouts(ctx, req, permit.accepted, progress)
	}
	// A full flex tier is no reason for the limiter to hold back calls at the standard one.
	if failed, ok := errors.AsType[*providers.Error](err); ok && req.Flex && lacksCapacity(failed) {
		failed.Class = providers.NoCapacity
	}
	return reply, err
}

var capacityWords = regexp.MustCompile(`(?i)resource.unavailable|capacity|flex|sufficient resources`)

// lacksCapacity tells a full flex tier from a rate limit, which has the same status.
func lacksCapacity(err *providers.Error) bool {
	return err.Class == providers.Slow || err.Class == providers.Transient && (err.Status == http.StatusServiceUnavailable ||
		err.Status == http.StatusRequestTimeout || err.Status == http.StatusTooManyRequests && capacityWords.MatchString(err.Message))
}

var errSilent = errors.New("no output in time")

// streamWithTimeouts ends a call that gives no output for too long. Adapters report no progress
// for pings. A model that has begun to think has as long as it had for its first token.
func (p *provider) streamWithTimeouts(ctx context.Context, req *providers.Request, first func(), progress func(providers.Delta)) (providers.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := seconds(p.config.FirstTokenTimeoutS)
	if req.Flex && !req.FlexUntil.IsZero() {
		patience = min(patience, time.Until(req.FlexUntil))
	}
	timer := time.AfterFunc(patience, func() { cancel(errSilent) })
	defer timer.Stop()
	started := false
	reply, err := p.adapter.Stream(ctx, req, func(delta providers.Delta) {
		if !started {
			started = true
			first()
		}
		if patience = seconds(p.config.IdleTimeoutS); delta.Thinking {
			patience = max(patience, seconds(p.config.FirstTokenTimeoutS))
		}
		timer.Reset(patience)
		progress(delta)
	})
	switch {
	case err == nil || !errors.Is(context.Cause(ctx), errSilent):
		return reply, err
	case started:
		return reply, stalled{p.errorf(providers.Transient, "the reply stalled for %gs (idle_timeout_s)", patience.Seconds())}
	case req.Flex:
		return reply, p.errorf(providers.Slow, "the flex tier gave no output within %.0fs", patience.Seconds())
	}
	return reply, stalled{p.errorf(providers.Slow, "no output within %gs (first_token_timeout_s)", p.config.FirstTokenTimeoutS)}
}

func (p *provider) errorf(class providers.Class, format string, args ...any) *providers.Error {
	return wire.Errorf(class, p.name+": "+format, args...)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
