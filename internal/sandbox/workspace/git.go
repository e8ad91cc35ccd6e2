package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"harness-node/internal/refusal"
	"harness-node/internal/sandbox"
)

const (
	// maxComplaint bounds how much of git's error output is passed on.
	maxComplaint = 1000
	gitTimeout   = 10 * time.Minute
)

// gitFailure is what git said when it failed.
type gitFailure string

func (f gitFailure) Error() string { return string(f) }

// errorOutput keeps the start of a command's error output.
type errorOutput struct{ text []byte }

func (c *errorOutput) Write(p []byte) (int, error) {
	c.text = append(c.text, p[:min(len(p), maxComplaint-len(c.text))]...)
	return len(p), nil
}

// gitSettings lets git clone a repository that the operator named but another user owns, as in a container.
const gitSettings = "[safe]\n\tdirectory = *\n"

// gitScratch is Scratch, laid out for runGit.
func (m *Manager) gitScratch() (dir string, discard func(), err error) {
	if dir, discard, err = m.Scratch(); err != nil {
		return "", nil, err
	}
	home := sandbox.HomeDir(privateIn(dir))
	err = errors.Join(os.Mkdir(filesIn(dir), 0o700), os.MkdirAll(home, 0o700), os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitSettings), 0o600))
	if err != nil {
		discard()
	}
	return dir, discard, err
}

// runGit runs a command in the sandbox, in the files of a scratch folder.
func (m *Manager) runGit(ctx context.Context, scratch string, c sandbox.Command) error {
	var stderr errorOutput
	c.Dir, c.Private, c.Stderr = filesIn(scratch), privateIn(scratch), &stderr
	result, err := m.sandbox.Run(ctx, c)
	switch {
	case errors.Is(err, sandbox.ErrUnavailable):
		return refusal.New(refusal.Conflict, "git cannot run: %v", err)
	case err != nil:
		return err
	case result.TimedOut:
		return gitFailure(fmt.Sprintf("git took more than %v", c.Timeout))
	case result.ExitCode != 0:
		return gitFailure(strings.ToValidUTF8(strings.TrimSpace(string(stderr.text)), "?"))
	}
	return nil
}

// git runs git in a scratch folder, with neither a login nor the node's network, and returns its output.
func (m *Manager) git(ctx context.Context, scratch string, args ...string) (string, error) {
	return m.gitOutput(ctx, scratch, gitCommand(args...))
}

func (m *Manager) gitOutput(ctx context.Context, scratch string, c sandbox.Command) (string, error) {
	var out strings.Builder
	c.Stdout = &out
	err := m.runGit(ctx, scratch, c)
	return strings.TrimSpace(out.String()), err
}

func gitCommand(args ...string) sandbox.Command {
	return sandbox.Command{Argv: append([]string{"git"}, args...), Timeout: gitTimeout}
}

// command is one that reaches the source. It keeps the login out of the arguments, which other processes can read.
func (s source) command(args ...string) sandbox.Command {
	c := gitCommand()
	c.Env, c.NodeNetwork = []string{"GIT_ALLOW_PROTOCOL=" + strings.Join(repoSchemes, ":")}, true
	if s.login != nil {
		password, _ := s.login.Password()
		c.Env = append(c.Env, "REPO_USER="+s.login.Username(), "REPO_PASSWORD="+password)
		c.Argv = append(c.Argv, "-c", "credential."+s.origin+`.helper=!f() { printf 'username=%s\npassword=%s\n' "$REPO_USER" "$REPO_PASSWORD"; }; f`)
	}
	c.Argv, c.Read = append(c.Argv, args...), s.folders
	return c
}

// explain turns a failure of git into a refusal with git's own words.
func (s source) explain(err error, format string, args ...any) error {
	failure, ok := errors.AsType[gitFailure](err)
	if !ok {
		return err
	}
	words := string(failure)
	if password, _ := s.login.Password(); password != "" { // a server may repeat it
		words = strings.ReplaceAll(words, password, "***")
	}
	if s.login == nil && strings.Contains(words, "could not read Username") {
		words += "; the server wants a login, and no entry of git.credentials covers it"
	}
	return refusal.New(refusal.Invalid, "%s: %s", fmt.Sprintf(format, args...), words)
}
