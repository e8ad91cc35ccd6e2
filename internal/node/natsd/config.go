package natsd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"harness-node/events/journal"
)

// SecretVariable holds an external server's token, or the secret from which an
// embedded server's passwords derive.
const SecretVariable = "HARNESS_NATS_TOKEN"

// Config is the configuration's nats key. Its zero value is a lone embedded server with no port.
type Config struct {
	// Prefix begins every subject. The default is journal.DefaultPrefix.
	Prefix string `json:"prefix"`

	// URL names an external server, or several with commas between them.
	URL             string `json:"url"`
	CredentialsFile string `json:"credentials_file"`
	// AllowAnonymous accepts an external server that lets anybody in.
	AllowAnonymous bool `json:"allow_anonymous"`

	// MaxBytes is how much the store may reserve in an account that requires max_bytes of every
	// stream. The default is the account's own limit.
	MaxBytes int64 `json:"max_bytes"`

	// Listen is the HOST:PORT on which an embedded server takes clients.
	Listen string `json:"listen"`
	// ClusterListen is the HOST:PORT on which it takes the other nodes' servers,
	// and ClusterAdvertise is where they reach that, if not at the same address.
	ClusterListen    string `json:"cluster_listen"`
	ClusterAdvertise string `json:"cluster_advertise"`
	// Peers are the other nodes' cluster addresses. This node's own may be among them.
	Peers []string `json:"peers"`

	TLS TLS `json:"tls"`

	// Secret takes the place of $HARNESS_NATS_TOKEN. It is never in the file.
	Secret string `json:"-"`
}

// TLS names PEM files: this node's certificate and key, and the authority that it trusts.
type TLS struct {
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
	CAFile   string `json:"ca_file"`
}

// External reports whether the node uses a server that is not its own.
func (c Config) External() bool { return c.URL != "" }

// Clustered reports whether the embedded server joins others.
func (c Config) Clustered() bool { return c.ClusterListen != "" }

// Alone reports whether no other node can share the store, so that this one need wait for nobody.
func (c Config) Alone() bool { return !c.External() && !c.Clustered() }

// Reachable reports whether anyone outside this process can subscribe.
func (c Config) Reachable() bool { return !c.Alone() || c.Listen != "" }

// Files points to each path, so that the caller can resolve those that are set.
func (c *Config) Files() []*string {
	return []*string{&c.CredentialsFile, &c.TLS.CertFile, &c.TLS.KeyFile, &c.TLS.CAFile}
}

func (c Config) prefix() string { return cmp.Or(c.Prefix, journal.DefaultPrefix) }

func (c Config) secret() string {
	return strings.TrimSpace(cmp.Or(c.Secret, os.Getenv(SecretVariable)))
}

// Validate names the first bad key.
func (c Config) Validate() error {
	if err := journal.CheckPrefix(c.prefix()); err != nil {
		return fmt.Errorf("nats.prefix: %w", err)
	}
	if (c.TLS.CertFile == "") != (c.TLS.KeyFile == "") {
		return errors.New("nats.tls: cert_file and key_file go together")
	}
	if c.MaxBytes < 0 {
		return errors.New("nats.max_bytes: must not be negative")
	}
	if c.External() {
		return c.validateExternal()
	}
	return c.validateEmbedded()
}

func (c Config) validateExternal() error {
	if c.Listen != "" || c.Clustered() || c.ClusterAdvertise != "" || len(c.Peers) > 0 {
		return errors.New("nats.url: an external server leaves no use for listen, cluster_listen, cluster_advertise or peers")
	}
	for address := range strings.SplitSeq(c.URL, ",") {
		if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
			address = "nats://" + address
		}
		// The error does not repeat the URL, which may hold a password.
		if u, err := url.Parse(address); err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return errors.New("nats.url: must be like nats://HOST:PORT or tls://HOST:PORT")
		}
	}
	return nil
}

func (c Config) validateEmbedded() error {
	switch {
	case c.CredentialsFile != "" || c.AllowAnonymous:
		return errors.New("nats.url: must be set, since credentials_file and allow_anonymous are for an external server")
	case !c.Clustered() && (len(c.Peers) > 0 || c.ClusterAdvertise != ""):
		return errors.New("nats.cluster_listen: must be set, so that the peers can reach this node")
	case c.Clustered() && len(c.Peers) < 2:
		return errors.New("nats.peers: must name at least two other nodes, since a cluster keeps three replicas")
	case c.TLS.CAFile != "" && c.TLS.CertFile == "":
		return errors.New("nats.tls: an embedded server needs cert_file and key_file")
	}
	err := cmp.Or(checkAddress("listen", c.Listen), checkAddress("cluster_listen", c.ClusterListen), checkAddress("cluster_advertise", c.ClusterAdvertise))
	for i, peer := range c.Peers {
		if _, _, bad := splitAddress(peer); bad != nil && err == nil {
			err = fmt.Errorf("nats.peers[%d]: %w", i, bad)
		}
	}
	return err
}

// checkAddress checks a key that may be left out.
func checkAddress(key, address string) error {
	if _, _, err := splitAddress(address); err != nil && address != "" {
		return fmt.Errorf("nats.%s: %w", key, err)
	}
	return nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, digits, _ := net.SplitHostPort(address) // a failure leaves no digits
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || n == 0 || strings.ContainsAny(host, "/@ ") {
		return "", 0, fmt.Errorf("must be HOST:PORT, with a port from 1 to 65535, not %q", address)
	}
	return host, int(n), nil
}

// everywhere reports whether listening on host means listening on every interface.
func everywhere(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
