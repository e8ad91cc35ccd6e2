//go:build unix

package workspace

import (
	"errors"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	core "harness-node/actors/session"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/must"
)

func wantRefusal(t *testing.T, err error, kind refusal.Kind, parts ...string) {
	t.Helper()
	cause, ok := errors.AsType[*refusal.Error](err)
	if !ok || cause.Kind != kind {
		t.Errorf("error = %v, want a refusal (%s) with %q", err, kind, parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(cause.Message, part) {
			t.Errorf("%q lacks %q", cause.Message, part)
		}
	}
}

func TestFoldersAreCheckedAgainstTheRules(t *testing.T) {
	top := resolve(t.TempDir())
	shell(t, top, `mkdir -p root/users/home/app root/etc root/dotfiles root/var/data/workspaces root-sibling
		cd root; touch file dotfiles/real.json; ln -s ../dotfiles/real.json etc/config.json; ln -s ../root-sibling out; ln -s users/home/app in`)
	root := top + "/root/"
	g := newGuard(Rules{Roots: []string{root}, Home: root + "users/home", ConfigFile: root + "etc/config.json", SessionDir: root + "var/data"})
	for path, want := range map[string]string{
		"../root-sibling": "workdir_roots", "out": "workdir_roots",
		"users/home": "home folder", "users": "home folder",
		"etc": "configuration", "dotfiles": "configuration",
		"var": "session_dir", "var/data/workspaces": "inside session_dir",
		"missing": "does not exist", "file": "not a folder",
	} {
		_, err := g.check("workdir", root+path)
		wantRefusal(t, err, refusal.Invalid, "workdir: ", want)
		for _, repo := range []string{root + path, "file://" + root + path} {
			_, err = g.parseRepo(repo)
			wantRefusal(t, err, refusal.Invalid, "repo: ", want)
		}
	}
	if got := must.Get(g.check("workdir", root+"in")); got != root+"users/home/app" {
		t.Errorf("resolved to %s", got)
	}
}

func TestOpenChecksAWorkdirAgain(t *testing.T) {
	_, err := newCluster(t).node().Open(t.Context(), events.NewSessionID(), events.Place{Workdir: t.TempDir()}, "")
	wantRefusal(t, err, refusal.Invalid, "workdir_roots")
}

func TestRepoIsAnAddressAndNothingElse(t *testing.T) {
	for _, repo := range []string{
		"--upload-pack=true", "ext::true", "fd::3", "ssh://-oOption=x/app", "ssh://-o@example.com/app", "-o@example.com:app",
		"helper://example.com/app", "https://example.com/app?token=hunter2", "https://me:hunter2@example.com/\n",
		"https://me:hunter2%zz@example.com/", "me:hunter2@example.com:app", "file://example.com/app", strings.Repeat("a", maxRepo+1),
	} {
		_, err := guard{}.parseRepo(repo)
		if wantRefusal(t, err, refusal.Invalid, "repo: must be"); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
	for repo, want := range map[string]string{
		"git@example.com:team/app.git":        "git@example.com:team/app.git",
		"ssh://git:hunter2@example.com/app":   "ssh://git@example.com/app",
		"https://hunter2@example.com/app.git": "https://example.com/app.git",
	} {
		if got := must.Get(guard{}.parseRepo(repo)).address; got != want {
			t.Errorf("%s gives %s", repo, got)
		}
	}
}

const smallRepo = "git init -q .; echo hello >README; git add .; git commit -qm first"

func TestCloneLogsInAndKeepsNoPassword(t *testing.T) {
	c := newCluster(t)
	m, repo := c.node(), c.project(smallRepo)
	backend := &cgi.Handler{Path: must.Get(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + c.projects, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "hunter2 $'" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	address := server.URL + "/" + filepath.Base(repo)

	s := start(t, m, strings.Replace(address, "://", "://me:hunter2%20$'@", 1))
	shell(t, m.dir, "! grep -r hunter2 .")
	if got := s.passing("cat README; git remote get-url origin"); got != "hello\n"+address || s.place.Repo != address {
		t.Errorf("clone of %s:\n%s", s.place.Repo, got)
	}
	_, err := m.Create(t.Context(), events.NewSessionID(), "", strings.Replace(address, "://", "://me:hunter3@", 1))
	if wantRefusal(t, err, refusal.Invalid, "repo: cannot clone", "Authentication failed"); strings.Contains(err.Error(), "hunter3") {
		t.Errorf("the password is in %q", err)
	}
}

func TestCloneOfAnotherUsersRepository(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a folder away")
	}
	c := newCluster(t)
	s := start(t, c.node(), c.project(smallRepo+"; chmod 755 .; chown -R 1234 ."))
	if got := shell(t, s.dir, "cat README"); got != "hello\n" {
		t.Errorf("README = %q", got)
	}
}

func TestAWorktreeIsClonedAndPushedTo(t *testing.T) {
	c := newCluster(t)
	m, repo, tree := c.node(), c.project(smallRepo), filepath.Join(c.projects, "tree")
	shell(t, repo, "git worktree add -q -b feature "+tree+"; cd "+tree+"; echo feature >README; git commit -qam feature")
	s := start(t, m, tree)
	if got := shell(t, s.dir, "cat README"); got != "feature\n" {
		t.Errorf("README = %q", got)
	}
	s.step("echo work >README")
	checkout := events.Checkout{Commit: strings.TrimSpace(shell(t, tree, "git rev-parse HEAD"))}
	must.Get(m.Push(t.Context(), s.id, core.Push{Repo: tree, Branch: "result", Checkout: checkout, Base: s.place.Base, Checkpoint: s.checkpoint, Message: "Work"}))
	if got := shell(t, repo, "git show result:README"); got != "work\n" {
		t.Errorf("the branch has %q", got)
	}

	if m.sandbox.Mode() == sandbox.ModeOn {
		forged := c.project("cp " + filepath.Join(tree, ".git") + " .")
		_, err := m.Create(t.Context(), events.NewSessionID(), "", forged)
		wantRefusal(t, err, refusal.Invalid, "repo: cannot clone")
	}
}

func TestRepeatedCreateKeepsTheSessionsFiles(t *testing.T) {
	c := newCluster(t)
	m, repo := c.node(), c.project(smallRepo)
	s := start(t, m, repo)
	s.step("echo work >README")
	must.Get(m.Create(t.Context(), s.id, "", repo))
	if got := shell(t, s.dir, "cat README"); got != "work\n" {
		t.Errorf("README = %q", got)
	}
}

func TestSourceBeyondTheLimitsIsRefused(t *testing.T) {
	c := newCluster(t)
	c.limits.MaxFileBytes = 5
	m, repo := c.node(), c.project(smallRepo)
	_, err := m.Create(t.Context(), events.NewSessionID(), "", repo)
	wantRefusal(t, err, refusal.TooLarge, "repo: ", "5 bytes")
	_, err = m.CopyWorkdir(t.Context(), repo, events.NewSessionID())
	wantRefusal(t, err, refusal.TooLarge, "workdir: ", "5 bytes")
	if c.store.puts.Load() != 0 {
		t.Error("something was uploaded")
	}
}
