package registry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"harness-node/providers"
)

const (
	discoveryTimeout = 3 * time.Second
	// A local server can come back with another window, so answers expire too.
	rediscoverAfterAnswer  = 15 * time.Minute
	rediscoverAfterFailure = time.Minute
	bytesPerToken          = 4
	// sparseBytesPerToken turns bytes into a count of tokens that is rarely too high.
	sparseBytesPerToken = 5
)

// model is one model of a provider.
type model struct {
	provider           *provider
	id                 string
	configured, listed facts
	known              atomic.Pointer[modelInfo]
	prompts            promptSizes
	capabilities       *capabilities
	failure            atomic.Pointer[Failure]

	mu sync.Mutex
	// discovering is closed when the discovery under way has ended.
	discovering chan struct{}
}

// modelInfo is every source merged. It is replaced whole, so that reading takes no lock.
type modelInfo struct {
	info    providers.Info
	price   *schedule
	found   discovery
	expires time.Time
}

func newModel(p *provider, id string, config ModelConfig) *model {
	m := &model{provider: p, id: id, configured: config.facts(), listed: listed(id), capabilities: knownCapabilities(id)}
	m.learn(discovery{}, time.Time{})
	return m
}

func (m *model) learn(found discovery, expires time.Time) {
	k := &modelInfo{found: found, expires: expires, price: cmp.Or(m.configured.price, found.price, m.listed.price)}
	k.info.Window, k.info.WindowSource = firstKnown(m.configured.window, found.window, m.listed.window)
	k.info.MaxOutput, k.info.OutputSource = firstKnown(m.configured.maxOutput, found.maxOutput, m.listed.maxOutput)
	k.info.Priced, k.info.ShortCache, k.info.Flex = k.price != nil, m.hasShortCache(), m.mayHaveFlex()
	m.known.Store(k)
}

func (m *model) info() providers.Info {
	k := m.known.Load()
	info := k.info
	if info.Priced {
		info.Price = k.price.at(time.Now())
	}
	return info
}

func firstKnown(configured, found, listed int) (int, providers.Source) {
	switch {
	case configured > 0:
		return configured, providers.SourceConfig
	case found > 0:
		return found, providers.SourceProvider
	case listed > 0:
		return listed, providers.SourceTable
	}
	return 0, ""
}

func (m *model) discover(ctx context.Context) {
	if p := m.provider; p.endpoint != nil && p.unusable == nil && !time.Now().Before(m.known.Load().expires) {
		m.awaitDiscovery(ctx)
	}
}

// awaitDiscovery starts a discovery or joins the one under way, which no single caller can cancel.
func (m *model) awaitDiscovery(ctx context.Context) {
	m.mu.Lock()
	if m.discovering == nil {
		m.discovering = make(chan struct{})
		go m.refresh()
	}
	done := m.discovering
	m.mu.Unlock()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (m *model) refresh() {
	ctx, cancel := context.WithTimeout(context.Background(), discoveryTimeout)
	defer cancel()
	found, lasts := m.provider.describe(ctx, m.id), rediscoverAfterAnswer
	if found.window <= 0 {
		old := m.known.Load().found
		found, lasts = discovery{old.facts, old.truncates || found.truncates}, rediscoverAfterFailure
	}
	m.learn(found, time.Now().Add(lasts))
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.discovering)
	m.discovering = nil
}

func (m *model) stream(ctx context.Context, req *providers.Request, progress func(providers.Delta)) (providers.Reply, error) {
	k := m.known.Load()
	req = new(m.capabilities.adapt(*req))
	if limit := k.info.MaxOutput; limit > 0 {
		req.MaxOutput = min(req.MaxOutput, limit)
	}
	req.Flex, req.LongCache = req.Flex && k.info.Flex, req.LongCache && k.info.ShortCache
	var seen output
	reply, err := m.provider.stream(ctx, req, func(delta providers.Delta) {
		seen.add(delta)
		if progress != nil {
			progress(delta)
		}
	})
	m.noteOutcome(ctx, err)
	reply.Usage = m.priced(req, seen.complete(req, reply, err))
	if err == nil && reply.Usage.Measured() && (k.found.truncates || m.provider.name == "ollama") {
		err = m.checkTruncation(ctx, req, reply.Usage.Prompt())
	}
	if err = unnamedOverflow(req, m.capabilities.learn(req, err), k.info.Window); err != nil {
		return providers.Reply{Usage: reply.Usage}, err
	}
	return reply, nil
}

// unnamedOverflow recognises an overflow by its size where the server's words did not
// show one: a bad request that cannot have fitted.
func unnamedOverflow(req *providers.Request, err error, window int) error {
	failed, ok := errors.AsType[*providers.Error](err)
	if ok && failed.Class == providers.Permanent && failed.Status == http.StatusBadRequest && 0 < window && window < req.TextBytes()/sparseBytesPerToken {
		return &providers.Error{Class: providers.Overflow, Message: failed.Message, Status: failed.Status}
	}
	return err
}
