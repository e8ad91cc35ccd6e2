package cli

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"os"
	"sync/atomic"

	"harness-node/internal/config"
)

// caVariable names a PEM file of the authorities that the CLI trusts, in place of the system's.
const caVariable = "HARNESS_CA_FILE"

// certificate is what serve shows to its clients. Without files, it serves plain HTTP.
type certificate struct {
	certFile, keyFile string
	current           atomic.Pointer[tls.Certificate]
}

// read gives nil for plain HTTP.
func (c *certificate) read() (*tls.Certificate, error) {
	if c.certFile == "" && c.keyFile == "" {
		return nil, nil
	} else if c.certFile == "" || c.keyFile == "" {
		return nil, usagef("--tls-cert and --tls-key go together")
	}
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return nil, usagef("--tls-cert and --tls-key: %w", err)
	}
	return &pair, nil
}

// use shows pair to each new connection, and tells this machine's CLI to expect it.
func (c *certificate) use(cfg config.Config, pair *tls.Certificate) error {
	if pair == nil {
		return nil
	}
	c.current.Store(pair)
	return cfg.AnnounceCertificate(pair.Certificate[0])
}

// secure returns the listener to serve on, and the start of its URL.
func (c *certificate) secure(plain net.Listener) (_ net.Listener, scheme string) {
	if c.current.Load() == nil {
		return plain, "http://"
	}
	current := func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.current.Load(), nil }
	return tls.NewListener(plain, &tls.Config{GetCertificate: current}), "https://"
}

// trustLocal accepts only the certificate that this machine's node has announced. That seldom
// names 127.0.0.1, and may have no known authority, so the usual checks would refuse it.
func trustLocal(cfg config.Config) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error { //nolint:gosec // it is verified here
		if !bytes.Equal(state.PeerCertificates[0].Raw, cfg.LocalCertificate()) {
			return errors.New("its certificate is not that of this machine's node")
		}
		return nil
	}}
}

// trustRemote gives nil for the system's authorities.
func trustRemote() (*tls.Config, error) {
	file := os.Getenv(caVariable)
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, usagef("%s: %w", caVariable, err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, usagef("%s: %s holds no certificate in PEM form", caVariable, file)
	}
	return &tls.Config{RootCAs: authorities}, nil
}
