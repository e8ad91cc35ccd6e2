package workspace

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"harness-node/internal/refusal"
	"harness-node/internal/sandbox"
)

const (
	maxRepo      = 4096
	cloneTimeout = 10 * time.Minute
)

var (
	repoSchemes = []string{"https", "http", "ssh", "git", "file"}
	// scpLike is git's short form for SSH, as in git@example.com:team/app.git.
	scpLike = regexp.MustCompile(`^\w[\w.-]*@\w[\w.-]*:[\w~/][^@]*$`)
)

// source is a repository to clone.
type source struct {
	// address holds no secret, so it may be journalled and left in .git/config.
	address string
	local   bool
	// login, if set, is for the server at origin.
	login  *url.Userinfo
	origin string
}

// parseRepo never quotes a repo that may hold a password.
func (g guard) parseRepo(repo string) (source, error) {
	switch {
	case len(repo) > maxRepo:
		return source{}, refusal.New(refusal.Invalid, "repo: must be at most %d bytes", maxRepo)
	case strings.ContainsFunc(repo, unicode.IsControl):
	case scpLike.MatchString(repo):
		return source{address: repo}, nil
	case strings.Contains(repo, "://"):
		return g.parseURL(repo)
	case filepath.IsAbs(repo) || !strings.HasPrefix(repo, "-") && !strings.Contains(repo, ":"):
		return g.localSource(repo)
	}
	return source{}, errRepoForm
}

var errRepoForm = refusal.New(refusal.Invalid, "repo: must be an https, http, ssh or git URL with no query, user@host:path, or a folder on the node")

func (g guard) parseURL(repo string) (source, error) {
	u, err := url.Parse(repo)
	switch {
	case err != nil || !slices.Contains(repoSchemes, u.Scheme) || u.RawQuery != "" || u.Fragment != "":
		return source{}, errRepoForm
	case u.Scheme == "file" && u.Host == "":
		return g.localSource(u.Path)
	case u.Scheme == "file" || u.Host == "" || strings.HasPrefix(u.Host, "-") || strings.HasPrefix(u.User.Username(), "-"):
		return source{}, errRepoForm
	}
	login := u.User
	if u.User = nil; u.Scheme == "ssh" && login != nil {
		u.User, login = url.User(login.Username()), nil
	}
	return source{address: u.String(), login: login, origin: u.Scheme + "://" + u.Host}, nil
}

func (g guard) localSource(path string) (source, error) {
	real, err := g.check("repo", path)
	return source{address: real, local: true}, err
}

// cloneCommand keeps the login out of the arguments, which other processes can read.
func (s source) cloneCommand() sandbox.Command {
	c := sandbox.Command{
		Argv:        []string{"git"},
		Env:         []string{"GIT_ALLOW_PROTOCOL=" + strings.Join(repoSchemes, ":")},
		Timeout:     cloneTimeout,
		NodeNetwork: true,
	}
	if s.login != nil {
		password, _ := s.login.Password()
		c.Env = append(c.Env, "REPO_USER="+s.login.Username(), "REPO_PASSWORD="+password)
		c.Argv = append(c.Argv, "-c", "credential."+s.origin+`.helper=!f() { printf 'username=%s\npassword=%s\n' "$REPO_USER" "$REPO_PASSWORD"; }; f`)
	}
	// A local clone's hard links would let the agent change the source.
	c.Argv = append(c.Argv, "clone", "--quiet", "--no-local", "--", s.address, ".")
	if s.local {
		c.Read = []string{s.address}
	}
	return c
}

// clone makes a managed workspace from a repository, and returns its first checkpoint.
func (m *Manager) clone(ctx context.Context, sessionID string, from source) (string, error) {
	scratch, discard, err := m.gitScratch()
	if err != nil {
		return "", err
	}
	defer discard()
	err = m.runGit(ctx, scratch, from.cloneCommand())
	if failure, ok := errors.AsType[gitFailure](err); ok {
		return "", refusal.New(refusal.Invalid, "repo: cannot clone %s: %s", from.address, failure)
	} else if err != nil {
		return "", err
	}
	t, err := m.saveWhole(ctx, sessionID, "repo", filesIn(scratch), scratch)
	if err != nil {
		return "", err
	}
	l := m.acquire(sessionID)
	defer m.release(l)
	return t.saved.id(), l.adopt(filesIn(scratch), t)
}
