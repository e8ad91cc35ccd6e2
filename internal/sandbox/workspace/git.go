package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"harness-node/internal/refusal"
	"harness-node/internal/sandbox"
)

// maxComplaint bounds how much of git's error output is passed on.
const maxComplaint = 1000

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
