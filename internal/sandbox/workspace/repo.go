package workspace

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/usergit"
)

const (
	maxRepo = 4096
	maxRef  = 255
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
	// folders are those that git needs, if it is on the node.
	folders []string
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
	if err != nil {
		return source{}, err
	}
	local := source{address: real, folders: []string{real}}
	// A linked worktree or a submodule keeps its commits elsewhere. The guard covers the home folder.
	if repo := usergit.Find(real, ""); repo.Checkout == real && !realpath.Within(repo.Common, real) && g.whyProtected(repo.Common) == nil {
		local.folders = append(local.folders, repo.Common)
	}
	return local, nil
}

// badRef matches what git-check-ref-format(1) forbids, and what git would take for an option or a refspec.
var badRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-+/]|(^|/)\.|\.lock(/|$)|[/.]$|^@$`)

// CheckRef refuses a field that cannot name a branch, a tag or a commit. It may be empty.
func CheckRef(field, ref string) error {
	if len(ref) > maxRef || badRef.MatchString(ref) {
		return refusal.New(refusal.Invalid, "%s: %.80q is not a name that git allows, of at most %d bytes", field, ref, maxRef)
	}
	return nil
}
