package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"strings"
	"unicode"

	"harness-node/internal/refusal"
	"harness-node/internal/util/textfile"
)

// Git is how the node clones and pushes.
type Git struct {
	Credentials []Credential `json:"credentials,omitempty"`
	// Name and Email are those of the node's commits.
	Name  string `json:"name,omitzero"`
	Email string `json:"email,omitzero"`
}

// Credential is a login for the repositories at or below URL.
type Credential struct {
	URL       string `json:"url"`
	Username  string `json:"username,omitzero"`
	TokenEnv  string `json:"token_env,omitzero"`
	TokenFile string `json:"token_file,omitzero"`
}

// Validate names the first bad key.
func (g Git) Validate() error {
	for i, c := range g.Credentials {
		if err := c.validate(); err != nil {
			return fmt.Errorf("git.credentials[%d].%w", i, err)
		}
	}
	return nil
}

func (c Credential) validate() error {
	switch u, err := url.Parse(c.URL); {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return errors.New("url: must be an https or http URL with no login and no query")
	case strings.ContainsFunc(c.Username, unicode.IsControl):
		return errors.New("username: must be one line of text")
	case (c.TokenEnv == "") == (c.TokenFile == ""):
		return errors.New("token_env: give either this or token_file")
	}
	return nil
}

// TokenFiles are to be hidden from agents.
func (g Git) TokenFiles() (paths []string) {
	for _, c := range g.Credentials {
		if c.TokenFile != "" {
			paths = append(paths, c.TokenFile)
		}
	}
	return paths
}

// Token is read each time, so that a file can be given a new one while the node runs.
func (c Credential) Token() (string, error) {
	token, from := os.Getenv(c.TokenEnv), "$"+c.TokenEnv
	if c.TokenFile != "" {
		data, err := os.ReadFile(c.TokenFile)
		if err != nil {
			return "", refusal.New(refusal.Invalid, "git.credentials: the token for %s: %v", c.URL, err)
		}
		token, from = textfile.Decode(data), c.TokenFile
	}
	if token = strings.TrimSpace(token); token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return "", refusal.New(refusal.Invalid, "git.credentials: the token for %s: %s must hold one line of text", c.URL, from)
	}
	return token, nil
}

// credentialFor gives the credential with the longest URL that covers a repository.
func (g Git) credentialFor(repo string) (best Credential, found bool) {
	where, longest := prefixOf(repo), 0
	for _, c := range g.Credentials {
		if prefix := prefixOf(c.URL); len(prefix) > longest && strings.HasPrefix(where, prefix) {
			best, longest = c, len(prefix)
		}
	}
	return best, longest > 0
}

var defaultPorts = map[string]string{"https": "443", "http": "80"}

// prefixOf spells a URL so that it begins with those that cover it. It ends with a slash, so that
// /team does not cover /team-b. It is empty if a server might read the path in another way.
func prefixOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	folder := strings.TrimRight(u.Path, "/")
	if folder != "" && path.Clean(folder) != folder || strings.ContainsAny(folder, `\;%`) {
		return ""
	}
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + " " + cmp.Or(u.Port(), defaultPorts[u.Scheme]) + strings.TrimSuffix(folder, ".git") + "/"
}

// source is a repository with the login that the node has for it. One in the URL comes first.
func (m *Manager) source(repo string) (source, error) {
	from, err := m.guard.parseRepo(repo)
	credential, found := m.gitConfig.credentialFor(from.address)
	if err != nil || !found {
		return from, err
	}
	// A name alone, as some servers put into the URLs that they show, is no login.
	if _, hasPassword := from.login.Password(); hasPassword {
		return from, nil
	}
	token, err := credential.Token()
	if err != nil {
		return from, err
	}
	if m.onToken != nil {
		m.onToken(token)
	}
	from.login = url.UserPassword(cmp.Or(credential.Username, "git"), token)
	return from, nil
}
