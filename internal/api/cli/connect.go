package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
)

const (
	urlVariable = "HARNESS_URL"
	dialTimeout = 10 * time.Second
)

var errNoNode = failf(exitUnreachable, "no node is running here: start one with '%s serve', or name one with --server or %s", program, urlVariable)

func (a *app) serverFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.server, "server", "", "the node's `URL` (default $"+urlVariable+", else the node on this machine)")
}

// remote completes a command that talks to a running node.
func (a *app) remote(cmd *cobra.Command, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	a.serverFlag(cmd)
	return a.local(cmd, func(ctx context.Context, args []string) error {
		c, err := a.connect()
		if err != nil {
			return err
		}
		return explainConnection(c, run(ctx, c, args))
	})
}

// onSession completes a command whose first argument is a session. run gets the arguments after it.
func (a *app) onSession(cmd *cobra.Command, run func(ctx context.Context, c *client.Client, id string, args []string) error) *cobra.Command {
	if cmd.ValidArgsFunction = a.completeSession(); cmd.Args == nil {
		cmd.Args = cobra.ExactArgs(1)
	}
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		id, err := resolve(ctx, c, args[0])
		if err != nil {
			return err
		}
		return run(ctx, c, id, args[1:])
	})
}

// connect returns a client for the node that the user names, or else for this
// machine's. The token on disk goes to that one node and to no other address.
func (a *app) connect() (*client.Client, error) {
	named := cmp.Or(a.server, os.Getenv(urlVariable))
	token := strings.TrimSpace(os.Getenv(config.TokenVariable))
	var local, localToken string
	var localTrust *tls.Config
	if named == "" || token == "" {
		cfg, err := loadConfig()
		if err != nil {
			return nil, err
		}
		local, localToken = cfg.Local()
		localTrust = trustLocal(cfg)
	}
	if named == "" && local == "" {
		return nil, errNoNode
	}
	c := client.New(cmp.Or(named, local), token)
	if u, err := url.Parse(c.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(c.URL, "@?#") {
		return nil, usagef("the node's URL must be like http://HOST:PORT, with no token in it: that goes in %s", config.TokenVariable)
	}
	trust, err := trustRemote()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		TLSClientConfig:     trust,
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		MaxIdleConnsPerHost: submitConcurrency,
	}
	if strings.Replace(c.URL, "//localhost:", "//127.0.0.1:", 1) == local {
		c.Token, transport.Proxy, transport.TLSClientConfig = localToken, nil, localTrust
	}
	if c.Token == "" {
		return nil, failf(exitUnreachable, "set %s to the token of the node at %s", config.TokenVariable, c.URL)
	}
	c.HTTP = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return c, nil
}

func explainConnection(c *client.Client, err error) error {
	if unknown, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return failf(exitUnreachable, "cannot trust the node at %s: %w; set %s to the file of that authority's certificate", c.URL, unknown, caVariable)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failf(exitUnreachable, "cannot reach the node at %s: %w", c.URL, failed.Err)
	}
	if client.StatusOf(err) == http.StatusUnauthorized {
		return failf(exitUnreachable, "the node at %s refused the token: set %s to that node's", c.URL, config.TokenVariable)
	}
	return err
}

func loadConfig() (config.Config, error) {
	cfg, err := config.Load()
	if err != nil {
		return cfg, usagef("%w", err)
	}
	return cfg, nil
}

// commandLine spells out a command of this program that reaches the same node.
func (a *app) commandLine(args ...string) string {
	if a.server != "" {
		args = append(args, "--server", a.server)
	}
	return term.ShellCommand(append([]string{os.Args[0]}, args...)...)
}
