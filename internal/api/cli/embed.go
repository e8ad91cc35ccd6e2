package cli

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/sandbox"
)

// embedded is a node in this process. It opens no port.
type embedded struct {
	client *client.Client
	close  func()
}

func (a *app) embed(ctx context.Context, cfg config.Config, options node.Options) (embedded, error) {
	options.Version = a.version
	options.Logger = slog.New(slog.NewTextHandler(a.errs, &slog.HandlerOptions{Level: slog.LevelWarn}))
	n, err := node.Start(ctx, cfg, options)
	if err != nil {
		return embedded{}, err
	}
	c := client.New("embedded", rand.Text())
	server := api.New(n, c.Token, options.Logger)
	pipes := newPipeListener()
	c.HTTP = &http.Client{Transport: &http.Transport{DialContext: pipes.dial}}
	go server.Serve(pipes) //nolint:errcheck // a pipeListener fails only when Shutdown closes it
	return embedded{c, func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel() // the only client has finished, so there is no request to wait for
		_ = server.Shutdown(ctx)
		n.Close()
	}}, nil
}

// pipeListener is a net.Listener whose connections are in memory.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipeListener() *pipeListener {
	return &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.conns <- far:
		return near, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

func sandboxFlag(cmd *cobra.Command, mode *string) {
	modes := []string{string(sandbox.ModeOn), string(sandbox.ModePartial), string(sandbox.ModeOff)}
	cmd.Flags().StringVar(mode, "sandbox", "", "sandbox `mode`: on, partial (as far as an old kernel can) or off (commands can do all that you can)")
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
