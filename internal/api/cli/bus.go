package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
	"harness-node/internal/node/natsd"
)

// natsFlags adds a flag for each key under "nats" in the configuration.
func natsFlags(flags *pflag.FlagSet, c *natsd.Config) {
	flags.StringVar(&c.URL, "nats", "", "use the NATS server at this `URL`, with the token in $"+natsd.SecretVariable)
	pathFlag(flags, &c.CredentialsFile, "nats-credentials", "credentials `file` for that server")
	flags.BoolVar(&c.AllowAnonymous, "nats-allow-anonymous", false, "accept a server that lets anybody in, an agent's commands included")
	flags.StringVar(&c.Prefix, "nats-prefix", "", "begin every subject with this `word` (default harness)")
	flags.StringVar(&c.Listen, "nats-listen", "", "let clients into the embedded server on this `HOST:PORT`")
	flags.StringVar(&c.ClusterListen, "cluster-listen", "", "take other nodes on this `HOST:PORT`; all share the secret in $"+natsd.SecretVariable)
	flags.StringVar(&c.ClusterAdvertise, "cluster-advertise", "", "the `HOST:PORT` at which other nodes reach this one, if it differs")
	flags.StringSliceVar(&c.Peers, "peers", nil, "the other nodes' cluster `addresses`, with commas between them")
	pathFlag(flags, &c.TLS.CertFile, "nats-tls-cert", "this node's certificate for NATS, as a PEM `file`")
	pathFlag(flags, &c.TLS.KeyFile, "nats-tls-key", "its key, as a PEM `file`")
	pathFlag(flags, &c.TLS.CAFile, "nats-tls-ca", "the authority to trust for NATS, as a PEM `file`")
}

// overrideNATS lays the flags that were given over the configuration.
func overrideNATS(cfg *config.Config, given natsd.Config) error {
	c := &cfg.NATS
	for key, flag := range map[*string]string{
		&c.URL: given.URL, &c.CredentialsFile: given.CredentialsFile, &c.Prefix: given.Prefix,
		&c.Listen: given.Listen, &c.ClusterListen: given.ClusterListen, &c.ClusterAdvertise: given.ClusterAdvertise,
		&c.TLS.CertFile: given.TLS.CertFile, &c.TLS.KeyFile: given.TLS.KeyFile, &c.TLS.CAFile: given.TLS.CAFile,
	} {
		*key = cmp.Or(flag, *key)
	}
	if len(given.Peers) > 0 {
		c.Peers = given.Peers
	}
	c.AllowAnonymous = c.AllowAnonymous || given.AllowAnonymous
	if err := c.Validate(); err != nil {
		return usagef("%w", err)
	}
	return nil
}

// describeNATS leaves out an external server's URL, which may hold a password.
func describeNATS(c natsd.Config) string {
	text := "embedded"
	switch {
	case c.External():
		return "external"
	case !c.Reachable():
		return "embedded, with no port"
	case c.Clustered():
		text += ", cluster on " + c.ClusterListen
	}
	if c.Listen != "" {
		text += ", clients on " + c.Listen
	}
	return text
}

func (a *app) busCredentialsCommand() *cobra.Command {
	var given natsd.Config
	cmd := &cobra.Command{
		Use:   "bus-credentials {observer | submitter}",
		Short: "Print a user and password for the embedded NATS server",
		Long: `Print a user and password for the embedded NATS server, as the variables that the
nats command reads. An observer can only read events; a submitter can also submit
goals and send commands. Give it the same NATS flags and secret as 'serve'.`,
		Example:           `  eval "$(harness-node bus-credentials observer --nats-listen 127.0.0.1:4222)"`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.FixedCompletions([]string{string(natsd.Observer), string(natsd.Submitter)}, cobra.ShellCompDirectiveNoFileComp),
	}
	natsFlags(cmd.Flags(), &given)
	return a.withJSON(a.local(cmd, func(_ context.Context, args []string) error {
		cfg, err := loadConfig()
		if err := cmp.Or(err, overrideNATS(&cfg, given)); err != nil {
			return err
		}
		c, err := cfg.NATS.Credentials(cfg.SessionDir, natsd.Role(args[0]))
		if err != nil {
			return usagef("%w", err)
		}
		return a.result(c, term.ShellCommand("export", "NATS_URL="+c.URL, "NATS_USER="+c.User, "NATS_PASSWORD="+c.Password))
	}))
}
