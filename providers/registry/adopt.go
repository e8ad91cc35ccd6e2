package registry

import (
	"context"
	"maps"
	"reflect"
	"sync"
	"time"
)

// Adopt gives r the configuration of next, which must be new and is not to be used again.
// Calls under way end as they began. A provider whose settings are the same keeps its
// limiter, and fetches its key anew. Only one Adopt may run at a time.
func (r *Registry) Adopt(ctx context.Context, next *Registry) {
	r.mu.RLock()
	inUse := maps.Clone(r.models)
	r.mu.RUnlock()
	for name, p := range r.providers {
		if next.providers[name] != nil && reflect.DeepEqual(r.config.Providers[name], next.config.Providers[name]) {
			next.providers[name] = p
			p.key.expire()
		}
	}
	for name, m := range inUse {
		if next.providers[m.provider.name] == m.provider && reflect.DeepEqual(r.config.Models[name], next.config.Models[name]) {
			next.models[name] = m
		}
	}
	// A running session does not ask twice, so what it knew of a window or a price must not lapse.
	var asking sync.WaitGroup
	for name := range inUse {
		asking.Go(func() { next.Discover(ctx, name) })
	}
	asking.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.config, r.providers, r.models = next.config, next.providers, next.models
}

// allProviders returns a map that Adopt replaces, and nothing changes.
func (r *Registry) allProviders() map[string]*provider {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.providers
}

func (k *keySource) expire() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.expires = time.Time{}
}
