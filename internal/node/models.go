package node

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"sync"

	"harness-node/actors/session"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/providers"
	"harness-node/providers/registry"
)

// openModels refuses a misspelt model in the configuration, but not a missing key:
// a node without one can still show and manage its sessions.
func (n *Node) openModels(_ context.Context, o Options) error {
	options := registry.Options{InProcess: o.Providers}
	withAllKeys, err := registry.New(n.config.Registry, func(string) string { return "set" }, options)
	if err != nil {
		return invalid("%s: %v", n.config.File, err)
	}
	for _, named := range config.ModelsOf(n.config.Settings) {
		if err := withAllKeys.Check(named.Model); err != nil {
			return invalid("%s: %s: %v", n.config.File, named.Key, err)
		}
	}
	n.models, err = registry.New(n.config.Registry, os.Getenv, options)
	return err
}

// checkModel accepts an empty name, which leaves the choice to the configuration.
func (n *Node) checkModel(field, model string) error {
	if model == "" {
		return nil
	}
	if err := n.models.Check(model); err != nil {
		return invalid("%s: %v", field, err)
	}
	return nil
}

func (n *Node) checkEvaluator(terms events.Goal) error {
	if terms.Evaluator == events.NoEvaluator {
		return nil
	}
	return n.checkModel("evaluator", terms.Evaluator)
}

// chooseModel picks a new session's model. It checks every other that the session
// would call as well, since nobody may be there when the first verdict is due.
func (n *Node) chooseModel(asked string, project events.Settings) (model string, err error) {
	for _, named := range config.ModelsOf(events.Settings{Model: asked}.Over(project.Over(n.config.Settings))) {
		if slices.Contains(config.ModelsOf(project), named) {
			named.Key = config.ProjectFile + ": " + named.Key
		}
		if err := n.checkModel(named.Key, named.Model); err != nil {
			return "", err
		}
	}
	if model = cmp.Or(asked, project.Model, n.config.Model); model == "" {
		if model, err = n.models.DefaultModel(); err != nil {
			return "", invalid("model: %v", err)
		}
	}
	return model, nil
}

// Models lists the models that the configuration names, or implies by a provider's key.
func (n *Node) Models(ctx context.Context) ([]client.Model, error) {
	settings := n.config.Settings
	if settings.Model == "" {
		settings.Model, _ = n.models.DefaultModel() // with no key there is none to list
	}
	named := config.ModelsOf(settings)
	for _, model := range slices.Sorted(maps.Keys(n.config.Models)) {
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
		asking.Go(func() { n.describeModel(ctx, &models[i]) })
	}
	asking.Wait()
	return models, ctx.Err()
}

func (n *Node) describeModel(ctx context.Context, m *client.Model) {
	if err := n.models.Check(m.Name); err != nil {
		m.Error = err.Error()
	}
	n.models.Discover(ctx, m.Name)
	info := n.models.Info(m.Name)
	if n.config.ContextWindowTokens != 0 {
		m.WindowSource = string(providers.SourceConfig)
	}
	m.WindowSource = cmp.Or(m.WindowSource, string(info.WindowSource), "unknown")
	m.Window, m.CompactsAt = session.Thresholds(n.config.Settings, info)
	m.Priced = info.Priced
}
