package natsd

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
)

// minSecret is the shortest secret, in bytes. Whoever holds one password can try guesses at it offline.
const minSecret = 16

// Role is a kind of user of an embedded server, and that user's name.
type Role string

const (
	// Observer reads events, live or through durable pull consumers.
	Observer Role = "observer"
	// Submitter also submits goals and sends commands.
	Submitter Role = "submitter"

	roleNode  Role = "node"
	roleRoute Role = "route"
)

// Credentials let a client into an embedded server.
type Credentials struct {
	URL      string `json:"url"`
	User     string `json:"user"`
	Password string `json:"password"`
}

// Credentials returns those of role, for the node whose data folder is dir. It need not be running.
func (c Config) Credentials(dir string, role Role) (Credentials, error) {
	switch {
	case role != Observer && role != Submitter:
		return Credentials{}, fmt.Errorf("the role must be %s or %s, not %q", Observer, Submitter, role)
	case c.External():
		return Credentials{}, errors.New("nats.url: an external server has users of its own")
	case c.Listen == "":
		return Credentials{}, errors.New("nats.listen: must be set, or the embedded server takes no clients")
	}
	host, port, err := splitAddress(c.Listen)
	if err != nil {
		return Credentials{}, fmt.Errorf("nats.listen: %w", err)
	}
	if everywhere(host) {
		host = "127.0.0.1"
	}
	scheme := "nats://"
	if c.TLS.CertFile != "" {
		scheme = "tls://"
	}
	s, err := c.embeddedSecret(dir)
	if err != nil {
		return Credentials{}, err
	}
	return Credentials{scheme + net.JoinHostPort(host, strconv.Itoa(port)), string(role), s.password(role)}, nil
}

// secret is what an embedded server's passwords derive from. No password reveals another.
type secret string

func (s secret) password(role Role) string {
	mac := hmac.New(sha256.New, []byte(s))
	mac.Write([]byte("harness-node nats " + role))
	return hex.EncodeToString(mac.Sum(nil)[:20])
}

// embeddedSecret is the operator's secret. A lone server can do without, and makes its own.
func (c Config) embeddedSecret(dir string) (secret, error) {
	given := c.secret()
	switch {
	case !c.Reachable():
		return secret(rand.Text()), nil
	case given == "" && c.Alone():
		made, err := readOrCreate(filepath.Join(dir, "nats-secret"), rand.Text())
		return secret(made), err
	case len(given) < minSecret:
		return "", fmt.Errorf("$%s: must be a secret of at least %d characters, the same on every node; `openssl rand -hex 32` makes one", SecretVariable, minSecret)
	}
	return secret(given), nil
}

// readOrCreate returns what is in the private file at path. If there is no such file, it
// first creates one that holds value.
func readOrCreate(path, value string) (string, error) {
	kept, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(kept), err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft")
	if err != nil {
		return "", err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(value)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return "", err
	}
	// A link shows the file whole or not at all, and of two writers the first wins.
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	kept, err = os.ReadFile(path)
	return string(kept), err
}
