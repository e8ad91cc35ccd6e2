package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"harness-node/internal/api/cli/term"
	"harness-node/internal/api/host"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/node/natsd"
)

const defaultAddr = "127.0.0.1:7777"

func (a *app) serveCommand() *cobra.Command {
	var addr, name, dir, sandbox string
	var given natsd.Config
	var level slog.Level
	var cert certificate
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a node, with its HTTP API and web console",
		Long: `Run a node, with its HTTP API and web console.
It embeds NATS unless --nats names a server.

SIGTERM or Ctrl-C drains it: running tools finish, and the work goes on elsewhere or
at the next start. A second one exits at once, and loses nothing that was acknowledged.
SIGHUP reloads the models, keys, approvals, webhooks and certificate, and stops no work.`,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&addr, "addr", defaultAddr, "serve HTTP on this `HOST:PORT`; port 0 picks a free one")
	pathFlag(flags, &cert.certFile, "tls-cert", "serve HTTPS, with the certificate chain in this PEM `file`")
	pathFlag(flags, &cert.keyFile, "tls-key", "the PEM `file` with the key of --tls-cert")
	flags.StringVar(&name, "name", "", "the node's lasting `name`, fixed at its first start (default made from the host's)")
	pathFlag(flags, &dir, "session-dir", "keep the node's data in this `folder`, in place of session_dir")
	sandboxFlag(cmd, &sandbox)
	flags.TextVar(&level, "log-level", slog.LevelInfo, "log from this `level` up: debug, info, warn or error")
	natsFlags(flags, &given)
	load := func() (config.Config, *tls.Certificate, error) {
		cfg, configErr := loadConfigWith(sandbox)
		natsErr := overrideNATS(&cfg, given)
		cfg.SessionDir = cmp.Or(dir, cfg.SessionDir)
		pair, err := cert.read()
		return cfg, pair, cmp.Or(configErr, natsErr, err)
	}
	return a.local(cmd, func(ctx context.Context, _ []string) error {
		cfg, pair, err := load()
		if err != nil {
			return err
		}
		if name != "" {
			if err := config.NameNode(cfg.SessionDir, name); err != nil {
				return usagef("--name: %w", err)
			}
		}
		log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
		return (&server{app: a, cfg: cfg, cert: &cert, load: load, log: log}).serve(ctx, addr, pair)
	})
}

// server is a running serve.
type server struct {
	*app
	// cfg is the configuration at the start, and load reads it and the certificate again.
	cfg  config.Config
	load func() (config.Config, *tls.Certificate, error)
	cert *certificate
	log  *slog.Logger
	// node is nil until it has started.
	node atomic.Pointer[host.Host]
}

func (s *server) queued() int {
	if n := s.node.Load(); n != nil {
		return n.Queued()
	}
	return 0
}

func (s *server) serve(ctx context.Context, addr string, pair *tls.Certificate) error {
	cfg := s.cfg
	// A hangup during the start would otherwise end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	tuneRuntime(s.queued)
	// The port comes first: a node that could not serve should not take up any session.
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("--addr: %w", err)
	}
	defer listener.Close()
	// The trial of the sandbox takes a process of its own, and the start mostly waits for the disk.
	box := sync.OnceValue(func() finding { return checkSandbox(cfg) })
	go box()
	defer box()
	n, err := s.startNode(ctx, cfg, node.Options{Webhooks: true, SecretFiles: []string{s.cert.keyFile}, Logger: s.log})
	if err != nil {
		return err
	}
	defer n.Close()
	s.node.Store(n)
	go runtime.GC() // so that the work uses the room of the start's garbage, and takes no more
	token, err := cfg.Token()
	if err != nil {
		return err
	}
	if err := s.cert.use(cfg, pair); err != nil {
		return err
	}
	listener, scheme := s.cert.secure(listener)
	if err := cfg.Announce(scheme + localAddress(listener.Addr().(*net.TCPAddr))); err != nil {
		return err
	}
	// Whoever has the port next must not be sent the token.
	defer cfg.Announce("") //nolint:errcheck // the node has stopped either way

	if err := n.ServeBus(ctx); err != nil {
		return err
	}
	api := n.HTTP(token)
	stopped := make(chan error, 1)
	go func() { stopped <- api.Serve(listener) }()
	health, _ := n.Client.Live(context.WithoutCancel(ctx)) // a node that has just started is live
	s.introduceNode(cfg, health.Node, scheme+listener.Addr().String(), box())

	for {
		select {
		case <-hangups:
			s.reload(ctx, n)
			continue
		case err = <-stopped:
		case <-n.Failed(): // whatever keeps the node running starts it again
			_, err = n.Client.Live(ctx)
		case <-ctx.Done():
			s.errs.Overwrite("")
			s.log.Info("draining; a second signal exits at once", "grace", cfg.DrainGrace())
		}
		_ = n.Drain(context.Background()) // it logs what was cut short
		return err
	}
}

// reloadWithin keeps a store that is down from holding up a later signal.
const reloadWithin = 30 * time.Second

func (s *server) reload(ctx context.Context, n *host.Host) {
	ctx, cancel := context.WithTimeout(ctx, reloadWithin)
	defer cancel()
	var needRestart []string
	cfg, pair, err := s.load()
	if err == nil {
		needRestart, err = n.Reload(ctx, cfg)
	}
	if err != nil {
		s.log.Error("the reload was refused, and the old configuration stays in force", "error", err)
		return
	}
	if err := s.cert.use(s.cfg, pair); err != nil {
		s.log.Error("the CLI on this machine cannot know the new certificate", "error", err)
	}
	if len(needRestart) > 0 {
		s.log.Warn("these keys have changed, and take effect only after a restart", "keys", strings.Join(needRestart, ", "))
	}
	s.log.Info("reloaded the configuration")
}

// localAddress is where this machine reaches a listener.
func localAddress(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		addr = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: addr.Port}
	}
	return addr.String()
}

func (a *app) introduceNode(cfg config.Config, name, url string, box finding) {
	token := "in " + filepath.Join(cfg.SessionDir, "token")
	if os.Getenv(config.TokenVariable) != "" {
		token = "from $" + config.TokenVariable
	}
	a.errs.Fields([]term.Field{
		{Name: "Node", Value: name + ", version " + a.version},
		{Name: "Data", Value: cfg.SessionDir},
		{Name: "NATS", Value: describeNATS(cfg.NATS)},
		{Name: "Sandbox", Value: box.Detail, Style: levelStyles[box.Level]},
		{Name: "Token", Value: token},
		{Name: "Listening", Value: url, Style: term.Bold},
	})
}
