package sandbox

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(err)
	}
}

// behindProxy makes a server of the test's the node's own proxy, so that every host that the
// sandbox lets through ends there, and no name is looked up. It serves files by host and path,
// over HTTPS too. The user gets an empty home, which is returned.
func behindProxy(t *testing.T, files map[string]string) (home string) {
	serve := func(w http.ResponseWriter, r *http.Request) {
		if text, found := files[r.Host+r.URL.Path]; found {
			w.Header().Set("Content-Type", "text/html") // pip asks for that of an index, and the rest do not care
			_, _ = io.WriteString(w, text)
		} else {
			http.NotFound(w, r)
		}
	}
	secure := httptest.NewTLSServer(http.HandlerFunc(serve)) // its certificate is for example.com
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			serve(w, r)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		defer client.Close()
		if server, err := net.Dial("tcp", secure.Listener.Addr().String()); err == nil {
			defer server.Close()
			_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			go io.Copy(client, server) //nolint:errcheck // it ends with either side
			io.Copy(server, client)    //nolint:errcheck // the same
		}
	}))
	t.Cleanup(secure.Close)
	t.Cleanup(proxy.Close)

	for _, m := range managers { // toolchains stay where they are
		if dir := filepath.Join(userHome(), m.dir); os.Getenv(m.variable) == "" {
			t.Setenv(m.variable, dir)
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if upper := strings.ToUpper(name); registryVariable.MatchString(name) || strings.HasSuffix(upper, "_PROXY") ||
			strings.Contains(upper, "CONFIG") || name == "CARGO_HOME" || name == "GOENV" || name == "GOFLAGS" {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	home = t.TempDir()
	roots := write(t, filepath.Join(home, "roots.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	t.Setenv("HOME", home)
	t.Setenv("ALL_PROXY", proxy.URL)
	for _, name := range certificateVars {
		t.Setenv(name, roots)
	}
	t.Setenv("SSL_CERT_DIR", t.TempDir())
	return home
}

func zipOf(namesAndTexts ...string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for i := 0; i < len(namesAndTexts); i += 2 {
		file, _ := archive.Create(namesAndTexts[i])
		_, _ = io.WriteString(file, namesAndTexts[i+1])
	}
	archive.Close()
	return data.String()
}

func tarOf(namesAndTexts ...string) string {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for i := 0; i < len(namesAndTexts); i += 2 {
		_ = archive.WriteHeader(&tar.Header{Name: namesAndTexts[i], Mode: 0o644, Size: int64(len(namesAndTexts[i+1]))})
		_, _ = io.WriteString(archive, namesAndTexts[i+1])
	}
	archive.Close()
	zipped.Close()
	return data.String()
}

// Each program finds its registry in the user's own settings, which are all that allows the host.
func TestProgramsFetchWithNoSetUp(t *testing.T) {
	crate := tarOf("dep-1.0.0/Cargo.toml", "[package]\nname='dep'\nversion='1.0.0'", "dep-1.0.0/src/lib.rs", "// fetched")
	const pom = "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>%s</project>"
	const parent = "<groupId>org</groupId><artifactId>dep</artifactId><version>1</version>"
	for program, c := range map[string]struct {
		settings, text string
		files          map[string]string
		script         string
	}{
		"go": {".config/go/env", "GOPROXY=https://example.com\nGOSUMDB=off", map[string]string{
			"example.com/a.test/dep/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
			"example.com/a.test/dep/@v/v1.0.0.mod":  "module a.test/dep",
			"example.com/a.test/dep/@v/v1.0.0.zip":  zipOf("a.test/dep@v1.0.0/dep.go", "package fetched"),
		}, "go mod download a.test/dep@v1.0.0 && cat $GOMODCACHE/a.test/dep@v1.0.0/dep.go"},
		"npm": {".npmrc", "registry=https://example.com/\naudit=false\ncafile=~/roots.pem", map[string]string{
			"example.com/dep":     `{"name":"dep","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"dep","version":"1.0.0","dist":{"tarball":"https://example.com/dep.tgz"}}}}`,
			"example.com/dep.tgz": tarOf("package/package.json", `{"name":"dep","version":"1.0.0"}`, "package/index.js", "// fetched"),
		}, "echo {} > package.json && npm install --fetch-retries 0 dep && cat node_modules/dep/index.js"},
		"pip": {".config/pip/pip.conf", "[global]\nindex-url = https://example.com/simple\ndisable-pip-version-check = true", map[string]string{
			"example.com/simple/dep/": `<a href="/dep-1-py3-none-any.whl">dep-1-py3-none-any.whl</a>`,
			"example.com/dep-1-py3-none-any.whl": zipOf("dep.py", "# fetched", "dep-1.dist-info/RECORD", "",
				"dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n", "dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
		}, "pip download dep && python3 -m zipfile -e dep-1-*.whl lib && cat lib/dep.py"},
		"cargo": {".cargo/config.toml", "source.crates-io.replace-with = 'ours'\nsource.ours.registry = 'sparse+https://example.com/'", map[string]string{
			"example.com/config.json":           `{"dl":"https://example.com/dl"}`,
			"example.com/3/d/dep":               fmt.Sprintf(`{"name":"dep","vers":"1.0.0","deps":[],"features":{},"cksum":"%x"}`, sha256.Sum256([]byte(crate))),
			"example.com/dl/dep/1.0.0/download": crate,
		}, `cargo init -q --vcs none --name app && echo 'dep = "1"' >> Cargo.toml && cargo fetch && cat ~/.cargo/registry/src/*/dep-1.0.0/src/lib.rs`},
		"mvn": {".m2/settings.xml", "<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>https://example.com/</url></mirror></mirrors></settings>", map[string]string{
			"example.com/org/dep/1/dep-1.pom": fmt.Sprintf(pom, parent+"<name>fetched</name>"),
		}, `keytool -importcert -noprompt -file $SSL_CERT_FILE -keystore /tmp/roots -storepass changeit &&
			echo '` + fmt.Sprintf(pom, "<parent>"+parent+"</parent><artifactId>app</artifactId>") + `' > pom.xml &&
			MAVEN_OPTS="$MAVEN_OPTS -Djavax.net.ssl.trustStore=/tmp/roots -Djavax.net.ssl.trustStorePassword=changeit" mvn -B validate && cat ~/.m2/repository/org/dep/1/*.pom`},
		"git": {".gitconfig", "[url \"https://example.com/\"]\ninsteadOf = ours:", map[string]string{
			"example.com/dep/info/refs": strings.Repeat("1", 40) + "\trefs/heads/fetched\n",
			"example.com/dep/HEAD":      "ref: refs/heads/fetched\n",
		}, "git ls-remote ours:dep"},
		"node": {".npmrc", "registry=https://example.com/", map[string]string{"example.com/a": "fetched"}, // neither of its clients knows a proxy
			`node -e 'const url = "https://example.com/a"; globalThis.fetch ? fetch(url).then(r => r.text()).then(console.log) : https.get(url, r => r.pipe(process.stdout))'`},
		"curl": {".npmrc", "registry=https://example.com/", map[string]string{"example.com/a": "fetched"}, "curl -sSf https://example.com/a"},
	} {
		t.Run(program, func(t *testing.T) {
			need(t, program)
			home := behindProxy(t, c.files)
			write(t, filepath.Join(home, c.settings), c.text)
			if output := newLab(t, Config{}).can(c.script); !strings.Contains(output, "fetched") {
				t.Error(output)
			}
		})
	}
}

func TestARefusedHostIsNamed(t *testing.T) {
	need(t, "curl")
	behindProxy(t, map[string]string{"example.com/": "reached"})
	for want, config := range map[string]Config{
		`refused example.com:443; the operator can allow it by adding "example.com" to sandbox.hosts`: {},
		"refused example.com:443, because sandbox.network is false":                                   {Network: new(false), Hosts: []string{"example.com"}},
		"reached": {Hosts: []string{"example.com"}},
	} {
		l := newLab(t, config)
		command, output := l.command("curl -sS https://example.com/")
		command.Keep = true
		_, err := l.Run(t.Context(), command)
		if got := fmt.Sprint(output, l.NetworkNotes(l.private, ""), err); !strings.Contains(got, want) || strings.Contains(got, "reached") != (want == "reached") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAProgramThatKnowsNoProxyReachesTheAllowedNames(t *testing.T) {
	need(t, "curl")
	behindProxy(t, map[string]string{"example.com/": "reached"})
	for want, hosts := range map[string][]string{
		`refused example.com; the operator can allow it by adding "example.com" to sandbox.hosts, with ":PORT"`: nil,
		"reached": {"example.com"},
	} {
		l := newLab(t, Config{Hosts: hosts})
		command, output := l.command("curl -sS --noproxy '*' https://example.com/")
		command.Keep = true
		_, err := l.Run(t.Context(), command)
		if got := fmt.Sprint(output, l.NetworkNotes(l.private, output.String()), err); !strings.Contains(got, want) || strings.Contains(got, "reached") != (want == "reached") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestASessionsOwnAddressesDoNotGoToTheProxy(t *testing.T) {
	need(t, "curl")
	behindProxy(t, nil)
	if output, _ := newLab(t, Config{}).run(`curl -sS "$(uname -n):9"`); !strings.Contains(output, "curl: (7)") { // nobody listens
		t.Error(output)
	}
}

func TestAllowedPortsAppearInside(t *testing.T) {
	need(t, "curl")
	allowed, other := httptest.NewServer(http.NotFoundHandler()), listen(t, "tcp", "127.0.0.1:0")
	defer allowed.Close()
	// The test's proxy answers for the name and the address, so nothing is sent to either.
	behindProxy(t, map[string]string{"example.com:5432/": "by name ", "example.com:5433/": "by address"})
	l := newLab(t, Config{Hosts: []string{allowed.Listener.Addr().String(), "example.com:5432", "192.0.2.1:5432", "192.0.2.1:5433"}})
	if !l.connects(allowed.Listener) || l.connects(other) {
		t.Error("sandbox.hosts does not decide which of the machine's ports are reached")
	}
	got := l.can("curl -sS --noproxy '*' " + allowed.URL + " https://example.com:5432/ https://example.com:5433/ --connect-to example.com:5433:192.0.2.1:5433")
	if got != "404 page not found\nby name by address" {
		t.Errorf("got %q", got)
	}
}
