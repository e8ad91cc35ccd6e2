package natsd

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// clusterFolder keeps a replica apart from a lone store, whose streams a cluster would delete as orphans.
	clusterFolder = "cluster"
	// The disk is the only limit on the store. The server adds limits up, so this leaves it room to.
	maxStore       = math.MaxInt64 / 1024
	maxMemoryStore = 64 << 20
	// handshakeSeconds is for TLS and for a password. A loaded machine needs more than the server's 2.
	handshakeSeconds = 10
)

func (e *embedded) serverOptions() (*server.Options, error) {
	c := e.Config
	o := &server.Options{}
	if err := o.ProcessConfigString(accounts(c, e.secret)); err != nil {
		return nil, fmt.Errorf("nats: %w", err)
	}
	o.ServerName, o.NoSigs, o.DontListen = e.Name, true, c.Listen == ""
	o.JetStream, o.JetStreamMaxStore, o.JetStreamMaxMemory = true, maxStore, maxMemoryStore
	o.SyncAlways = e.SyncAlways
	// Each reply has a subject of its own, and each wildcard subscription would search the whole cache.
	o.NoSublistCache = true
	o.AuthTimeout, o.TLSTimeout = handshakeSeconds, handshakeSeconds
	o.StoreDir = filepath.Dir(e.store)

	var err error
	if c.Listen != "" {
		o.Host, o.Port, _ = splitAddress(c.Listen) // Validate has seen every address
		if o.TLSConfig, err = c.TLS.serverConfig(false); err != nil {
			return nil, err
		}
	}
	if c.Clustered() {
		err = e.joinCluster(o)
	}
	return o, err
}

// storeDir refuses a folder that holds the other kind of store, whose sessions would seem to be gone.
func storeDir(dir string, clustered bool) (string, error) {
	use, other := dir, filepath.Join(dir, clusterFolder)
	problem := "a cluster's replica, and cannot be used without nats.cluster_listen and nats.peers"
	if clustered {
		use, other = other, use
		problem = "a lone node's sessions, which cannot join a cluster in place; back them up, start with an empty session_dir, and restore them"
	}
	if _, err := os.Stat(filepath.Join(other, server.JetStreamStoreDir, nodeAccount)); err == nil {
		return "", fmt.Errorf("session_dir: %s holds %s", dir, problem)
	}
	return use, nil
}

func (e *embedded) joinCluster(o *server.Options) (err error) {
	c := e.Config
	user, password := string(roleRoute), e.secret.password(roleRoute)
	o.Cluster = server.ClusterOpts{
		Name: c.prefix(), Advertise: c.ClusterAdvertise, Username: user, Password: password,
		AuthTimeout: handshakeSeconds, TLSTimeout: handshakeSeconds,
		// One account does all the work, so more connections would carry nothing.
		PoolSize: 1,
	}
	o.Cluster.Host, o.Cluster.Port, _ = splitAddress(c.ClusterListen)
	if o.DontListen {
		// The server opens no route before it has a client port. This one needs a password too.
		o.DontListen, o.Host, o.Port, o.Cluster.NoAdvertise = false, "127.0.0.1", server.RANDOM_PORT, true
	}
	for _, peer := range c.Peers {
		o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", User: url.UserPassword(user, password), Host: peer})
	}
	if o.Cluster.TLSConfig, err = c.TLS.serverConfig(true); err != nil {
		return err
	}
	o.ServerName, err = replicaName(c, o.StoreDir)
	return err
}

// replicaName is how Raft knows this server. It is the cluster address that the server
// first had, so that a node which comes back there with an empty disk is refilled, and
// does not join as a stranger beside a replica that is missing for ever.
func replicaName(c Config, dir string) (string, error) {
	host, port, err := splitAddress(cmp.Or(c.ClusterAdvertise, c.ClusterListen))
	if everywhere(host) {
		host, err = os.Hostname()
	}
	if err != nil {
		return "", fmt.Errorf("nats.cluster_advertise: must be set: %w", err)
	}
	// The name is kept twice. If the two differ, one is damaged, and the present address has to tell which.
	address, files := net.JoinHostPort(host, strconv.Itoa(port)), []string{filepath.Join(dir, "name"), filepath.Join(dir, "name.copy")}
	name, err := readOrCreate(files[0], address)
	if err != nil {
		return "", err
	}
	again, err := readOrCreate(files[1], name)
	switch {
	case err != nil || name == again:
		return name, err
	case name == address || again == address:
		return address, errors.Join(os.Remove(files[0]), os.Remove(files[1]))
	}
	return "", fmt.Errorf("session_dir: %s and %s differ; remove the one that is damaged", files[0], files[1])
}

// serverConfig is nil without a certificate. Routes are mutual: each end shows one.
func (t TLS) serverConfig(mutual bool) (*tls.Config, error) {
	if t.CertFile == "" {
		return nil, nil
	}
	config, err := server.GenTLSConfig(&server.TLSConfigOpts{CertFile: t.CertFile, KeyFile: t.KeyFile, CaFile: t.CAFile, Verify: mutual})
	if err != nil {
		return nil, fmt.Errorf("nats.tls: %w", err)
	}
	config.RootCAs = config.ClientCAs
	return config, nil
}
