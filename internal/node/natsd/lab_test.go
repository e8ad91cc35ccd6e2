package natsd

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"log/slog"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/util/must"
)

const (
	testSecret = "a secret of more than sixteen bytes"
	// longEnough bounds waits that a loaded machine may stretch.
	longEnough = 40 * time.Second
)

func TestMain(m *testing.M) {
	os.Unsetenv(SecretVariable)
	// The tests mostly wait for elections, so more of them can run than there are cores.
	must.Do(flag.Set("test.parallel", "8"))
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(longEnough); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func freeAddress(t *testing.T) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	return l.Addr().String()
}

type logbook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// node is a link, with its log and perhaps a journal.
type node struct {
	*Link
	log     *logbook
	journal *journal.Journal
	stop    func()
}

func start(t *testing.T, c Config, dir string) *node {
	t.Helper()
	n := &node{log: &logbook{}}
	var err error
	n.Link, err = Start(t.Context(), Options{Config: c, Dir: dir, Name: "test", Logger: slog.New(slog.NewTextHandler(n.log, nil))})
	check(t, err)
	n.stop = sync.OnceFunc(func() {
		if n.journal != nil {
			n.journal.Close()
		}
		n.Close()
	})
	t.Cleanup(func() {
		if n.stop(); t.Failed() {
			t.Log(n.log)
		}
	})
	return n
}

func refusal(t *testing.T, c Config, dir string) error {
	l, err := Start(t.Context(), Options{Config: c, Dir: dir, Name: "test"})
	if err == nil {
		l.Close()
	}
	return err
}

func (n *node) open(t *testing.T) *node {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), longEnough)
	defer cancel()
	var err error
	n.journal, err = journal.Open(ctx, n.Conn, journal.Options{Partitions: 1, Full: n.Full})
	check(t, err)
	return n
}

// writer appends to one session.
type writer struct {
	id  string
	seq uint64
	at  journal.Position
}

func newWriter() *writer { return &writer{id: events.NewSessionID()} }

func (w *writer) append(ctx context.Context, n *node, text string) error {
	e := events.Event{SessionID: w.id, Seq: w.seq + 1, Body: &events.MessageAdded{Message: events.UserMessage(text)}}
	at, err := n.journal.Append(ctx, e, w.at)
	if err == nil {
		w.seq, w.at = e.Seq, at
	}
	return err
}

// verify checks that n has exactly what was acknowledged.
func (w *writer) verify(t *testing.T, n *node) {
	t.Helper()
	var seq uint64
	for record, err := range n.journal.Read(t.Context(), w.id, 0) {
		check(t, err)
		if seq++; record.Seq != seq {
			t.Fatalf("event %d stands in place %d", record.Seq, seq)
		}
	}
	if seq != w.seq {
		t.Fatalf("%d events are stored, and %d were acknowledged", seq, w.seq)
	}
}

func (n *node) guest(t *testing.T, role Role, options ...nats.Option) *nats.Conn {
	t.Helper()
	c, err := n.embedded.Config.Credentials(n.embedded.Dir, role)
	check(t, err)
	conn, err := nats.Connect(c.URL, append(options, nats.UserInfo(c.User, c.Password), nats.Timeout(longEnough))...)
	check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// selfSigned makes a certificate for loopback that is its own authority.
func selfSigned(t *testing.T) TLS {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	save := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	certFile := save("CERTIFICATE", cert)
	return TLS{CertFile: certFile, KeyFile: save("PRIVATE KEY", private), CAFile: certFile}
}
