package natsd

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// pingEvery finds a server that went silent within three times as long.
const pingEvery = 2 * time.Second

func connectExternal(o Options) (*nats.Conn, error) {
	c := o.Config
	options := slices.Concat(reconnectOptions(o), c.TLS.clientOptions(), []nats.Option{nats.PingInterval(pingEvery)})
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(c.CredentialsFile))
	} else if token := c.secret(); token != "" {
		options = append(options, nats.Token(token))
	}
	conn, err := nats.Connect(c.URL, options...)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, fmt.Errorf("nats.url: %w; check $%s or nats.credentials_file", err, SecretVariable)
	} else if err != nil {
		return nil, fmt.Errorf("nats.url: cannot connect: %w", err)
	}
	address := withoutUser(conn.ConnectedUrl())
	if !c.AllowAnonymous && admitsAnyone(address, c.TLS) {
		conn.Close()
		return nil, fmt.Errorf("nats.url: %s lets in clients without credentials, so an agent's commands could read and forge the journal; "+
			"give it a token and set $%s, or set nats.allow_anonymous", address, SecretVariable)
	}
	o.Logger.Info("using an external NATS; an acknowledged write survives a power cut only if its jetstream block has `sync_interval: always`", "url", address)
	return conn, nil
}

// admitsAnyone connects without credentials. What a server announces is no guide:
// one with a no_auth_user may ask for them and yet let anybody in.
func admitsAnyone(address string, t TLS) bool {
	conn, err := nats.Connect(address, append(TLS{CAFile: t.CAFile}.clientOptions(), nats.NoReconnect(), nats.Name("harness-node anonymous check"))...)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func withoutUser(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	u.User = nil
	return u.String()
}

func (t TLS) clientOptions() (options []nats.Option) {
	if t.CAFile != "" {
		options = append(options, nats.RootCAs(t.CAFile))
	}
	if t.CertFile != "" {
		options = append(options, nats.ClientCert(t.CertFile, t.KeyFile))
	}
	return options
}
