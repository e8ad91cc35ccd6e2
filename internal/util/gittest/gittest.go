// Package gittest serves real git repositories to a test, over HTTP and behind a password.
package gittest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// The login that a Server wants.
const (
	User     = "robot"
	Password = "s3cret-token-for-git"
)

// Server is git http-backend.
type Server struct {
	URL string
	// Dir holds the bare repositories, each as NAME.git.
	Dir string

	t         testing.TB
	intercept atomic.Pointer[Interceptor]
}

// Interceptor handles a request that has the right login. serve is git's own answer.
type Interceptor func(w http.ResponseWriter, r *http.Request, serve http.Handler)

// New starts a server, or skips the test if there is no git.
func New(t testing.TB) *Server {
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}
	s := &Server{Dir: t.TempDir(), t: t}
	backend := &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, InheritEnv: []string{"PATH"}, Stderr: io.Discard,
		Env: []string{"GIT_PROJECT_ROOT=" + s.Dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + User},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != User || password != Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body, _ := io.ReadAll(r.Body) // CGI takes no chunks, and git refuses a body that was cut short
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		if intercept := s.intercept.Load(); intercept != nil {
			(*intercept)(w, r, backend)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Intercept replaces what comes between the server and git.
func (s *Server) Intercept(i Interceptor) { s.intercept.Store(&i) }

// IsPush reports whether a request carries the commits of a push.
func IsPush(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/git-receive-pack") }

// Add makes a repository by a script, which runs on the branch main and may call "commit MESSAGE". It returns the URL.
// The repository logs each change of a branch.
func (s *Server) Add(name, script string) string {
	s.t.Helper()
	s.shell(s.t.TempDir(), `commit() { git add -A; git commit -qm "$1"; }; git init -q -b main; `+script+
		`; git clone -q --mirror -c core.logAllRefUpdates=true . "$1"`, filepath.Join(s.Dir, name+".git"))
	return s.URL + "/" + name + ".git"
}

// In runs a script in a repository on the server, and returns what it prints.
func (s *Server) In(name, script string) string {
	s.t.Helper()
	return s.shell(filepath.Join(s.Dir, name+".git"), script)
}

func (s *Server) shell(dir, script string, args ...string) string {
	s.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@localhost", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@localhost",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}
