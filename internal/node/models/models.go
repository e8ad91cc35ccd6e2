// Package models checks the models that the configuration and requests name, chooses one
// for a new session, and describes them to users.
package models

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/internal/node/request"
	"harness-node/providers"
	"harness-node/providers/registry"
)

// Catalog is the models that a node can call.
type Catalog struct {
	// Registry is what sessions call the models through.
	Registry *registry.Registry
	config   atomic.Pointer[config.Config]
}

// Open refuses a misspelt model in the configuration, but not a missing key:
// a node without one can still show and manage its sessions.
func Open(c config.Config, options registry.Options) (*Catalog, error) {
	models, err := registry.New(c.Registry, os.Getenv, options)
	if err != nil {
		return nil, request.Invalid("%s: %v", c.Source(), err)
	}
	for _, named := range config.ModelsOf(c.Settings) {
		if err := models.CheckName(named.Model); err != nil {
			return nil, request.Invalid("%s: %s: %v", c.Source(), named.Key, err)
		}
	}
	catalog := &Catalog{Registry: models}
	catalog.config.Store(&c)
	return catalog, nil
}

// Adopt replaces the configuration by that of next, a catalog that has just been opened.
func (c *Catalog) Adopt(ctx context.Context, next *Catalog) {
	c.Registry.Adopt(ctx, next.Registry)
	c.config.Store(next.config.Load())
}

// Check refuses a model that the node cannot call. It accepts an empty name, which leaves the choice to the configuration.
func (c *Catalog) Check(field, model string) error {
	if model == "" {
		return nil
	}
	if err := c.Registry.Check(model); err != nil {
		return request.Invalid("%s: %v", field, err)
	}
	return nil
}

// CheckEvaluator is Check for the model that judges a goal.
func (c *Catalog) CheckEvaluator(terms events.Goal) error {
	if terms.Evaluator == events.NoEvaluator {
		return nil
	}
	return c.Check("evaluator", terms.Evaluator)
}

// Choose picks a new session's model. It checks every other that the session
// would call as well, since nobody may be there when the first verdict is due.
func (c *Catalog) Choose(asked string, project events.Settings) (model string, err error) {
	for _, named := range config.ModelsOf(events.Settings{Model: asked}.Over(project.Over(c.config.Load().Settings))) {
		if slices.Contains(config.ModelsOf(project), named) {
			named.Key = config.ProjectFile + ": " + named.Key
		}
		if err := c.Check(named.Key, named.Model); err != nil {
			return "", err
		}
	}
	if model = cmp.Or(asked, project.Model, c.config.Load().Model); model == "" {
		if model, err = c.Registry.DefaultModel(); err != nil {
			return "", request.Invalid("model: %v", err)
		}
	}
	return model, nil
}

// List gives the models that the configuration names, or implies by a provider's key.
func (c *Catalog) List(ctx context.Context) ([]client.Model, error) {
	settings := c.config.Load().Settings
	if settings.Model == "" {
		settings.Model, _ = c.Registry.DefaultModel() // with no key there is none to list
	}
	named := config.ModelsOf(settings)
	for _, model := range slices.Sorted(maps.Keys(c.config.Load().Models)) {
		named = append(named, config.NamedModel{Key: "models", Model: model})
	}
	var models []client.Model
	for _, m := range named {
		if i := slices.IndexFunc(models, func(seen client.Model) bool { return seen.Name == m.Model }); i >= 0 {
			models[i].Roles = append(models[i].Roles, m.Key)
		} else {
			models = append(models, client.Model{Name: m.Model, Roles: []string{m.Key}})
		}
	}
	var asking sync.WaitGroup
	for i := range models {
		asking.Go(func() { c.describe(ctx, &models[i]) })
	}
	asking.Wait()
	return models, ctx.Err()
}

func (c *Catalog) describe(ctx context.Context, m *client.Model) {
	if err := c.Registry.Check(m.Name); err != nil {
		m.Error = err.Error()
	}
	failure := c.Registry.LastFailure(m.Name)
	m.Failure, m.FailedAt = failure.Message, failure.At
	c.Registry.Discover(ctx, m.Name)
	info := c.Registry.Info(m.Name)
	if c.config.Load().ContextWindowTokens != 0 {
		m.WindowSource = string(providers.SourceConfig)
	}
	m.WindowSource = cmp.Or(m.WindowSource, string(info.WindowSource), "unknown")
	window, compactsAt, why := session.Thresholds(c.config.Load().Settings, info)
	m.Window, m.CompactsAt, m.CompactsFor, m.Priced = window, compactsAt, string(why), info.Priced
}
