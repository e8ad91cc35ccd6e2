package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"harness-node/internal/api/host"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/node/telemetry"
	"harness-node/internal/sandbox"
)

// embed starts a node in this process for one command. It opens no port.
func (a *app) embed(ctx context.Context, cfg config.Config, options node.Options) (*host.Host, error) {
	options.Logger = slog.New(slog.NewTextHandler(a.errs, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return a.startNode(ctx, cfg, options)
}

func (a *app) startNode(ctx context.Context, cfg config.Config, options node.Options) (*host.Host, error) {
	options.Version = a.version
	telemetry.LogTracingErrors(options.Logger)
	return host.Start(ctx, cfg, options)
}

func sandboxFlag(cmd *cobra.Command, mode *string) {
	modes := []string{string(sandbox.ModeOn), string(sandbox.ModePartial), string(sandbox.ModeOff)}
	cmd.Flags().StringVar(mode, "sandbox", "", "sandbox `mode`: on, partial (Landlock alone, for hosts that deny user namespaces) or off (commands can do all that you can)")
	_ = cmd.RegisterFlagCompletionFunc("sandbox", cobra.FixedCompletions(modes, cobra.ShellCompDirectiveNoFileComp))
}

// loadConfigWith lays the --sandbox flag over the configuration.
func loadConfigWith(mode string) (config.Config, error) {
	cfg, err := loadConfig()
	if err != nil || mode == "" {
		return cfg, err
	}
	cfg.Sandbox.Mode = sandbox.Mode(mode)
	if err := cfg.Sandbox.Validate(); err != nil {
		return cfg, usagef("--sandbox: %w", err)
	}
	return cfg, nil
}

// sandboxStatus says what a configuration comes to on this machine.
func sandboxStatus(cfg config.Config) (sandbox.Status, error) {
	box, err := sandbox.New(cfg.Sandbox)
	if err != nil {
		return sandbox.Status{}, err
	}
	defer box.Close()
	return box.Status(), nil
}
