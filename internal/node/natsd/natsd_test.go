package natsd

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

func TestValidateNamesTheKey(t *testing.T) {
	two := []string{"a.example.com:6222", "b.example.com:6222"}
	for key, c := range map[string]Config{
		"nats.prefix":            {Prefix: "a.b"},
		"nats.url: must be like": {URL: "http://user:hunter2@example.com"},
		"nats.url: an external":  {URL: "example.com", Listen: ":4222"},
		"nats.url: must be set":  {AllowAnonymous: true},
		"nats.listen":            {Listen: "4222"},
		"nats.cluster_listen":    {Peers: two},
		"nats.cluster_advertise": {ClusterListen: ":6222", ClusterAdvertise: "example.com:0", Peers: two},
		"nats.peers: ":           {ClusterListen: ":6222", Peers: two[:1]},
		"nats.peers[2]":          {ClusterListen: ":6222", Peers: append(two, "")},
		"nats.tls":               {TLS: TLS{CertFile: "cert.pem"}},
	} {
		err := c.Validate()
		if wantError(t, err, key); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q shows a password", err)
		}
	}
	for _, c := range []Config{{}, {URL: "nats://a.example.com:4222, b.example.com"}, {Listen: "[::1]:4222", ClusterListen: ":6222", Peers: two}} {
		check(t, c.Validate())
	}
}

func TestALoneServerOpensNoPortAndLogsNothing(t *testing.T) {
	t.Parallel()
	n := start(t, Config{}, t.TempDir()).open(t)
	if s := n.embedded.current.Load(); s.Addr() != nil || s.ClusterAddr() != nil {
		t.Errorf("it listens on %v and %v", s.Addr(), s.ClusterAddr())
	}
	check(t, n.StepDown(t.Context()))
	if n.stop(); n.log.String() != "" {
		t.Error("a quiet run left a log")
	}
}

func TestSyncAlwaysReachesTheServer(t *testing.T) {
	t.Parallel()
	for _, always := range []bool{true, false} {
		l, err := Start(t.Context(), Options{Dir: t.TempDir(), SyncAlways: always})
		check(t, err)
		if got := l.embedded.current.Load().JetStreamConfig().SyncAlways; got != always {
			t.Errorf("the server has %t, want %t", got, always)
		}
		l.Close()
	}
}

func TestTheStoreOutlastsARestartAndANewPort(t *testing.T) {
	t.Parallel()
	dir, w := t.TempDir(), newWriter()
	first := start(t, Config{}, dir).open(t)
	check(t, w.append(t.Context(), first, "hello"))
	first.stop()
	w.verify(t, start(t, Config{Listen: freeAddress(t)}, dir).open(t))
}

func TestAFolderServesOneNodeAtATime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start(t, Config{}, dir)
	wantError(t, refusal(t, Config{}, dir), "another node is using")
	wantError(t, refusal(t, Config{URL: freeAddress(t)}, dir), "another node is using")
}

func TestATakenPortIsRefusedAndFreesTheFolder(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	dir, peers := t.TempDir(), []string{freeAddress(t), freeAddress(t)}
	wantError(t, refusal(t, Config{Listen: taken.Addr().String()}, dir), taken.Addr().String())
	check(t, refusal(t, Config{}, dir))
	wantError(t, refusal(t, Config{ClusterListen: taken.Addr().String(), Peers: peers, Secret: testSecret}, t.TempDir()), taken.Addr().String())
}

func TestALoneServerKeepsTheSecretThatItMade(t *testing.T) {
	t.Parallel()
	c, dir := Config{Listen: freeAddress(t)}, t.TempDir()
	early, err := c.Credentials(dir, Observer)
	check(t, err)
	start(t, c, dir)
	conn, err := nats.Connect(early.URL, nats.UserInfo(early.User, early.Password), nats.Timeout(longEnough))
	check(t, err)
	conn.Close()
	info, err := os.Stat(filepath.Join(dir, "nats-secret"))
	if check(t, err); info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the secret has the mode %v", info.Mode())
	}
	_, err = c.Credentials(dir, roleNode)
	wantError(t, err, "observer or submitter")
	_, err = Config{}.Credentials(dir, Observer)
	wantError(t, err, "nats.listen")
}

func externalServer(t *testing.T, address string, o server.Options) *server.Server {
	o.Host, o.Port, _ = splitAddress(address)
	o.NoSigs, o.JetStream, o.AuthTimeout, o.TLSTimeout = true, true, handshakeSeconds, handshakeSeconds
	if o.StoreDir == "" {
		o.StoreDir = t.TempDir()
	}
	s, err := server.NewServer(&o)
	check(t, err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(longEnough) {
		t.Fatal("the server did not start")
	}
	return s
}

func TestAnExternalServerIsUsedThroughARestart(t *testing.T) {
	t.Parallel()
	address, files := freeAddress(t), selfSigned(t)
	mutual, err := files.serverConfig(true)
	check(t, err)
	options := server.Options{Authorization: testSecret, TLSConfig: mutual, StoreDir: t.TempDir()}
	s := externalServer(t, address, options)
	wantError(t, refusal(t, Config{URL: address, TLS: files, Secret: "wrong"}, t.TempDir()), SecretVariable)

	n, w := start(t, Config{URL: address, TLS: files, Secret: testSecret}, t.TempDir()).open(t), newWriter()
	check(t, w.append(t.Context(), n, "before"))
	s.Shutdown()
	externalServer(t, address, options)
	check(t, w.append(t.Context(), n, "after"))
	w.verify(t, n)
	if log := n.log.String(); !strings.Contains(log, "sync_interval: always") || strings.Contains(log, testSecret) {
		t.Error("the log must name the setting, and not the token")
	}
}

func TestAnExternalServerThatAdmitsAnyoneIsRefused(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]server.Options{
		"no users":     {},
		"no_auth_user": {Users: []*server.User{{Username: "node", Password: "secret"}, {Username: "guest"}}, NoAuthUser: "guest"},
	} {
		t.Run(name, func(t *testing.T) {
			address := freeAddress(t)
			externalServer(t, address, o)
			url := "nats://node:secret@" + address
			wantError(t, refusal(t, Config{URL: url}, t.TempDir()), "nats.allow_anonymous")
			check(t, refusal(t, Config{URL: url, AllowAnonymous: true}, t.TempDir()))
		})
	}
}

func TestAnExternalServerThatCannotBeReachedIsNamed(t *testing.T) {
	t.Parallel()
	wantError(t, refusal(t, Config{URL: freeAddress(t)}, t.TempDir()), "nats.url")
	wantError(t, refusal(t, Config{URL: freeAddress(t), CredentialsFile: filepath.Join(t.TempDir(), "missing.creds")}, t.TempDir()), "missing.creds")
}
