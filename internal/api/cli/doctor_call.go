package cli

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/config"
	"harness-node/providers"
	"harness-node/providers/registry"
)

const (
	// callTimeout leaves a local server time to load its model.
	callTimeout = 2 * time.Minute
	// callOutput is the least that every API accepts. A reply that it cuts off is an answer too.
	callOutput = 16
)

// callModels makes one tiny request of each model that can be called, which shows
// what no other check can: a wrong key, no credit, or a name that the provider does not know.
func callModels(ctx context.Context, cfg config.Config, models []client.Model) []finding {
	reachable, err := registry.New(cfg.Registry, os.Getenv, registry.Options{})
	if err != nil {
		return []finding{{"call", levelFail, err.Error()}}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	findings := make([]finding, len(models))
	var calling sync.WaitGroup
	for i, m := range models {
		calling.Go(func() {
			began := time.Now()
			_, err := reachable.Stream(ctx, &providers.Request{
				Model: m.Name, Purpose: events.PurposeWork, MaxOutput: callOutput, Messages: []events.Message{events.UserMessage("Say OK.")},
			}, nil)
			findings[i] = finding{"call", levelOK, fmt.Sprintf("%s answered in %.1f s", m.Name, time.Since(began).Seconds())}
			if err != nil {
				findings[i].Level, findings[i].Detail = levelFail, fmt.Sprintf("%s: %v", m.Name, err)
			}
		})
	}
	calling.Wait()
	return findings
}
