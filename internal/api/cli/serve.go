package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/node/natsd"
)

const defaultAddr = "127.0.0.1:7777"

func (a *app) serveCommand() *cobra.Command {
	var addr, name, dir, sandbox string
	var given natsd.Config
	var level slog.Level
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node, with its HTTP API and web console",
		Long: `Run a node, with its HTTP API and web console.
It embeds NATS unless --nats names a server.

SIGTERM or Ctrl-C drains it: running tools finish, and the work goes on elsewhere or
at the next start. A second one exits at once, and loses nothing that was acknowledged.`,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&addr, "addr", defaultAddr, "serve HTTP on this `HOST:PORT`; port 0 picks a free one")
	flags.StringVar(&name, "name", "", "the node's lasting `name`, fixed at its first start (default made from the host's)")
	pathFlag(flags, &dir, "session-dir", "keep the node's data in this `folder`, in place of session_dir")
	sandboxFlag(cmd, &sandbox)
	flags.TextVar(&level, "log-level", slog.LevelInfo, "log from this `level` up: debug, info, warn or error")
	natsFlags(flags, &given)
	return a.local(cmd, func(ctx context.Context, _ []string) error {
		cfg, err := loadConfigWith(sandbox)
		if err := cmp.Or(err, overrideNATS(&cfg, given)); err != nil {
			return err
		}
		cfg.SessionDir = cmp.Or(dir, cfg.SessionDir)
		if name != "" {
			if err := config.NameNode(cfg.SessionDir, name); err != nil {
				return usagef("--name: %w", err)
			}
		}
		log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
		return a.serve(ctx, cfg, log, addr)
	})
}

func (a *app) serve(ctx context.Context, cfg config.Config, log *slog.Logger, addr string) error {
	tuneRuntime()
	// The port comes first: a node that could not serve should not take up any session.
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("--addr: %w", err)
	}
	defer listener.Close()
	n, err := a.startNode(ctx, cfg, node.Options{Logger: log})
	if err != nil {
		return err
	}
	defer n.Close()
	token, err := cfg.Token()
	if err != nil {
		return err
	}
	url := localURL(listener.Addr().(*net.TCPAddr))
	if err := cfg.Announce(url); err != nil {
		return err
	}
	// Whoever has the port next must not be sent the token.
	defer cfg.Announce("") //nolint:errcheck // the node has stopped either way

	if err := n.ServeBus(ctx); err != nil {
		return err
	}
	server := n.HTTP(token)
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	health, _ := n.Client.Live(context.WithoutCancel(ctx)) // a node that has just started is live
	a.introduceNode(cfg, health.Node, listener.Addr())

	select {
	case err = <-stopped:
	case <-ctx.Done():
		a.errs.Overwrite("")
		log.Info("draining; a second signal exits at once", "grace", cfg.DrainGrace())
	}
	_ = n.Drain(context.Background()) // it logs what was cut short
	return err
}

// localURL is where this machine reaches a listener.
func localURL(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: addr.Port}
	}
	return "http://" + addr.String()
}

func (a *app) introduceNode(cfg config.Config, name string, addr net.Addr) {
	token := "in " + filepath.Join(cfg.SessionDir, "token")
	if os.Getenv(config.TokenVariable) != "" {
		token = "from $" + config.TokenVariable
	}
	box := checkSandbox(cfg)
	a.errs.Fields([]term.Field{
		{Name: "Node", Value: name + ", version " + a.version},
		{Name: "Data", Value: cfg.SessionDir},
		{Name: "NATS", Value: describeNATS(cfg.NATS)},
		{Name: "Sandbox", Value: box.Detail, Style: levelStyles[box.Level]},
		{Name: "Token", Value: token},
		{Name: "Listening", Value: "http://" + addr.String(), Style: term.Bold},
	})
}
