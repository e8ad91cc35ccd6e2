package cli

import (
	"context"
	"maps"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/compaction"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/node/natsd"
	"harness-node/internal/util/words"
)

const noModel = "No model is configured and no key is set. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or \"model\" in the configuration."

func (a *app) modelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "models [MODEL...]",
		Short: "Show each model's window, where it compacts and why, and whether it has a price",
		Long: `Show each configured model's window, where that figure came from, the size at
which its context is compacted and why, and whether it has a price. Named models are added.
It shows what 'run' would use in this folder, and needs no running node.`,
		Args:              cobra.ArbitraryArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	return a.withJSON(a.local(cmd, func(ctx context.Context, args []string) error {
		cfg, err := loadConfig()
		if err != nil {
			return err
		}
		models, err := a.localModels(ctx, cfg, args...)
		if err != nil {
			return err
		}
		return table(a, models, noModel, []string{"MODEL", "WINDOW", "FROM", "COMPACTS AT", "BECAUSE", "PRICE", "NAMED BY"}, modelRow)
	}))
}

// localModels asks a node of its own, so that the figures are the ones that sessions get.
func (a *app) localModels(ctx context.Context, cfg config.Config, also ...string) ([]client.Model, error) {
	project, err := config.Project(".")
	if err != nil {
		return nil, usagef("%w", err)
	}
	cfg.NATS = natsd.Config{} // the models do not depend on the store, and this node must not join it
	cfg.Settings = project.Over(cfg.Settings)
	cfg.Models = withKeys(cfg.Models, also)
	if cfg.SessionDir, err = os.MkdirTemp("", program+"-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(cfg.SessionDir)
	n, err := a.embed(ctx, cfg, node.Options{DataDir: cfg.SessionDir})
	if err != nil {
		return nil, err
	}
	defer n.Close()
	return n.Client.Models(ctx)
}

// withKeys returns a copy of m that has at least these keys.
func withKeys[V any](m map[string]V, keys []string) map[string]V {
	all := map[string]V{}
	for _, key := range keys {
		all[key] = m[key]
	}
	maps.Copy(all, m)
	return all
}

var foldReasons = map[compaction.Reason]string{
	"":                     "no known window",
	compaction.ByThreshold: "threshold",
	compaction.ByReserve:   "reserve",
	compaction.ByCost:      "a fold pays from here",
	compaction.ByPriceTier: "dearer rates follow",
}

func modelRow(m client.Model) []term.Cell {
	window, compacts, price := "unknown", "overflow", "unknown"
	if m.Window > 0 {
		window = words.Number(m.Window)
	}
	if m.CompactsAt > 0 {
		compacts = words.Number(m.CompactsAt)
	}
	if m.Priced {
		price = "known"
	}
	row := term.Cells(m.Name, window, m.WindowSource, compacts, foldReasons[compaction.Reason(m.CompactsFor)], price, strings.Join(m.Roles, ", "))
	if last := &row[len(row)-1]; m.Error != "" {
		last.Text, last.Style = last.Text+"; unusable: "+m.Error, term.Red
	}
	return row
}
